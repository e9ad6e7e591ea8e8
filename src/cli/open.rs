//! What the commands that take a model share: opening it, and showing its diagnostics.

use std::path::{Path, PathBuf};

use super::progress::Progress;
use super::target_flags::TargetFlags;
use super::{Failure, Outcome, destination, output};
use crate::analysis::build::Build;
use crate::analysis::render::{render, worth_showing};
use crate::analysis::{Diagnostic, Model, Unit, locate};
use crate::db::Database;
use crate::diagnostics::{Severity, alternatives, counted};
use crate::ethosu::host::Host;
use crate::graph::Graph;
use crate::project;
use crate::sema::Finding;

#[derive(clap::Args)]
pub struct ModelArguments {
    /// A .avior file, or a .tflite or .tosa file to import in memory
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// Which of the file's models, if it has several
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    #[command(flatten)]
    pub target: TargetFlags,
}

pub struct Opened {
    pub db: Database,
    pub unit: Unit,
    /// The one that `--model` names, or else all.
    pub models: Vec<Model>,
}

impl ModelArguments {
    pub fn open(&self) -> Outcome<Opened> {
        let mut db = Database::default();
        let unit = Unit::open(&mut db, &self.path, self.target.settings(&self.path)?)?;
        self.select(db, unit)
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

    /// Refuses `outputs` if one is among the files that the model is made of.
    pub fn spare_inputs(&self, opened: &Opened, outputs: &[PathBuf]) -> Outcome {
        // Checking is what reads the weights and the used files.
        opened.diagnostics();
        destination::check(outputs, &[self.root_files(), opened.db.files_read()].concat())
    }

    /// As [`Self::open`], for a file that has been read already.
    pub fn import(&self, graph: &Graph) -> Outcome<Opened> {
        let mut db = Database::default();
        let unit = Unit::import(&mut db, graph, &self.path, self.target.settings(&self.path)?)?;
        self.select(db, unit)
    }

    fn select(&self, db: Database, unit: Unit) -> Outcome<Opened> {
        let all = unit.models(&db);
        let Some(name) = &self.model else { return Ok(Opened { db, unit, models: all }) };
        let Some(&model) = all.iter().find(|model| model.id.name(&db) == name) else {
            let opened = Opened { db, unit, models: all };
            // A syntax error may be why it is missing.
            opened.show(&opened.unit.diagnostics(&opened.db, &[]))?;
            return Err(format!(
                "`{}` has no model `{name}`{}",
                self.path.display(),
                opened.choices()
            )
            .into());
        };
        Ok(Opened { db, unit, models: vec![model] })
    }
}

impl Opened {
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.unit.diagnostics(&self.db, &self.models)
    }

    /// Prints `diagnostics`, and fails if one is an error.
    pub fn show(&self, diagnostics: &[Diagnostic]) -> Outcome {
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

    pub fn show_findings(&self, findings: impl IntoIterator<Item = Finding>) -> Outcome {
        self.show(&findings.into_iter().map(|found| locate(&self.db, found)).collect::<Vec<_>>())
    }

    /// Shows the error `finding`.
    pub fn fail(&self, finding: Finding) -> Failure {
        self.show_findings([finding]).err().unwrap_or(Failure::Reported)
    }

    /// Shows the errors and warnings that `relevant` accepts, and gives the one model to work on.
    pub fn checked(&self, relevant: impl Fn(&Diagnostic) -> bool) -> Outcome<Model> {
        let serious =
            self.diagnostics().into_iter().filter(|found| found.severity > Severity::Note);
        self.show(&serious.filter(relevant).collect::<Vec<_>>())?;
        let path = self.unit.file(&self.db).path(&self.db).display();
        match self.models[..] {
            [only] => Ok(only),
            [] => Err(format!("`{path}` holds no `model`").into()),
            _ => Err(Failure::Usage(format!("`{path}` holds several models{}", self.choices()))),
        }
    }

    /// The verified binary of a checked model, within its budget.
    pub fn build(&self, model: Model, host: &dyn Host) -> Outcome<Build> {
        let build = model.build(&self.db, &Progress::new(host));
        let build = build.map_err(|finding| self.fail(*finding))?;
        self.show_findings(model.overspending(&self.db, &build))?;
        Ok(build)
    }

    fn choices(&self) -> String {
        match &self.models[..] {
            [] => String::new(),
            models => format!(
                "\n`--model` takes {}",
                alternatives(models.iter().map(|m| m.id.name(&self.db)))
            ),
        }
    }
}
