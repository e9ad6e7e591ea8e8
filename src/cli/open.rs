//! What the commands that take a model share: opening it, and showing its diagnostics.

use std::path::{Path, PathBuf};

use super::progress::Progress;
use super::shape_flags::ShapeFlags;
use super::target_flags::TargetFlags;
use super::{Failure, Outcome, destination, output};
use crate::analysis::build::Build;
use crate::analysis::driver::{Opened, Purpose};
use crate::analysis::render::{render, worth_showing};
use crate::analysis::{Diagnostic, Model, Settings, locate};
use crate::diagnostics::{Severity, alternatives, counted};
use crate::ethosu::cache::Cache;
use crate::ethosu::host::Host;
use crate::graph::Graph;
use crate::import::{self, sketch};
use crate::sema::Finding;
use crate::{files, project};

#[derive(clap::Args)]
pub struct ModelArguments {
    /// A .avior file, or a .tflite, .tosa or .onnx file to import in memory
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// Which of the file's models, if it has several
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    #[command(flatten)]
    pub shapes: ShapeFlags,
    #[command(flatten)]
    pub target: TargetFlags,
    #[arg(skip)]
    pub outputs_in_arena: bool,
}

impl ModelArguments {
    pub fn open(&self) -> Outcome<Opened> {
        self.select(Opened::open(&self.path, self.settings()?)?)
    }

    pub fn settings(&self) -> Outcome<Settings> {
        let mut settings = self.target.settings(&self.path)?;
        settings.outputs_in_arena = self.outputs_in_arena;
        let outputs = self.shapes.outputs(&self.path)?;
        Ok(Settings { input_shapes: self.shapes.shapes(&self.path)?, outputs, ..settings })
    }

    /// The graph in a file of another format, compiled or not.
    pub fn read(&self) -> Outcome<Graph> {
        self.shapes.read(&self.path)
    }

    /// The model, and the files that its settings come from.
    pub fn root_files(&self) -> Vec<PathBuf> {
        [std::slice::from_ref(&self.path), &self.target.config[..], &project::files_for(&self.path)]
            .concat()
    }

    /// As [`Self::open`], for a command that will write `output`.
    pub fn open_for(&self, output: &Path) -> Outcome<Opened> {
        let opened = self.open()?;
        self.spare_inputs(&opened, &[output.to_owned()])?;
        Ok(opened)
    }

    /// The checked model as it was written, without any `#[trained]`, and that text if it has one.
    pub fn open_sketch(
        &self,
        flash_budget: Option<u64>,
    ) -> Outcome<(Opened, Model, Option<String>)> {
        let mut settings = self.settings()?;
        settings.budget.flash = flash_budget.or(settings.budget.flash);
        let mut opened = self.select(Opened::open(&self.path, settings)?)?;
        let mut text = None;
        if let ([only], false) = (&opened.models()[..], import::is_foreign(&self.path)) {
            let emptied = sketch::emptied(&files::read_text(&self.path)?, only.id.name(&opened.db));
            opened.edit(&self.path, text.insert(emptied).clone());
        }
        let model =
            opened.checked(|found| found.is_error() && !found.rule.name.starts_with("npu-"))?;
        Ok((opened, model, text))
    }

    /// Refuses `outputs` if one is among the files that the model is made of.
    pub fn spare_inputs(&self, opened: &Opened, outputs: &[PathBuf]) -> Outcome {
        destination::check(outputs, &[self.root_files(), opened.files_read()].concat())
    }

    /// As [`Self::open`], for a file that has been read already.
    pub fn import(&self, graph: &Graph) -> Outcome<Opened> {
        self.select(Opened::import(graph, &self.path, self.settings()?)?)
    }

    pub fn select(&self, opened: Opened) -> Outcome<Opened> {
        opened.only(self.model.as_ref(), &self.path)
    }
}

/// The driver's steps, with their diagnostics shown on the terminal.
impl Opened {
    /// Works on the model called `name` alone, if there is a name. `path` is the file's.
    pub(super) fn only(self, name: Option<&String>, path: &Path) -> Outcome<Self> {
        let opened = self.select(name.cloned());
        let Some(name) = name.filter(|_| opened.models().is_empty()) else { return Ok(opened) };
        // A syntax error may be why it is missing.
        opened.show(opened.diagnostics())?;
        Err(format!("`{}` has no model `{name}`{}", path.display(), opened.choices()).into())
    }

    /// Prints `diagnostics`, and fails if one is an error.
    pub(super) fn show(&self, diagnostics: &[Diagnostic]) -> Outcome {
        let shown = worth_showing(diagnostics);
        for diagnostic in &shown {
            output::remark(&(render(&self.db, diagnostic, true) + "\n"));
        }
        if let hidden @ 1.. = diagnostics.len() - shown.len() {
            output::note(&format!(
                "{hidden} more not shown\n`avior check --format json` lists all"
            ));
        }
        let Some(first) = diagnostics.iter().find(|diagnostic| diagnostic.is_error()) else {
            return Ok(());
        };
        let errors = diagnostics.iter().filter(|found| found.severity == Severity::Error).count();
        let (path, rule) = (self.unit.file(&self.db).path(&self.db).display(), first.rule.name);
        Err(format!("`{path}` has {}\n`avior explain {rule}` says more", counted(errors, "error"))
            .into())
    }

    pub(super) fn show_findings(&self, findings: impl IntoIterator<Item = Finding>) -> Outcome {
        self.show(&findings.into_iter().map(|found| locate(&self.db, found)).collect::<Vec<_>>())
    }

    /// Shows the errors and warnings that `relevant` accepts, and gives the one model to work on.
    pub(super) fn checked(&self, relevant: impl Fn(&Diagnostic) -> bool) -> Outcome<Model> {
        let serious = self.diagnostics().iter().filter(|found| found.severity > Severity::Note);
        self.show(&serious.filter(|found| relevant(found)).cloned().collect::<Vec<_>>())?;
        let path = self.unit.file(&self.db).path(&self.db).display();
        match self.models()[..] {
            [only] => Ok(only),
            [] => Err(format!("`{path}` holds no `model`").into()),
            // TensorFlow Lite Micro runs only the first.
            [first, ..] if import::is_foreign(self.unit.file(&self.db).path(&self.db)) => {
                let name = first.id.name(&self.db);
                output::note(&format!(
                    "`{path}` has several signatures; this is `{name}`{}",
                    self.choices()
                ));
                Ok(first)
            }
            _ => Err(Failure::Usage(format!("`{path}` holds several models{}", self.choices()))),
        }
    }

    /// The verified binary of a checked model, within its budget.
    pub(super) fn binary(
        &self,
        model: Model,
        purpose: Purpose,
        cache: Option<&Cache>,
    ) -> Outcome<Build> {
        let built = self.build(model, purpose, &Host { cache, monitor: &Progress::new() });
        self.show(&built.warnings)?;
        built.accepted().map_err(|errors| self.show(&errors).err().unwrap_or(Failure::Reported))
    }

    fn choices(&self) -> String {
        match &self.unit.models(&self.db)[..] {
            [] => String::new(),
            models => format!(
                "\n`--model` takes {}",
                alternatives(models.iter().map(|m| m.id.name(&self.db)))
            ),
        }
    }
}
