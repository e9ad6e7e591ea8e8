mod json;
mod sarif;

use super::calibration_flags::CalibrationFlags;
use super::deny::Deny;
use super::open::ModelArguments;
use super::progress::Progress;
use super::{Failure, Outcome, output};
use crate::analysis::driver::{Built, Opened, Purpose};
use crate::analysis::render::printable;
use crate::analysis::{Diagnostic, Model};
use crate::db::Db;
use crate::diagnostics::counted;
use crate::ethosu::host::Host;
use crate::graph::Placement;
use crate::import;

/// Show a model's diagnostics, and where each operator runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior check kws.avior --target ethos-u55-256")]
pub struct Check {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// First apply the fixes that keep the results exact
    #[arg(long)]
    fix: bool,
    #[command(flatten)]
    deny: Deny,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    float: CalibrationFlags,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

impl Check {
    pub fn run(self) -> Outcome {
        if self.fix && import::is_foreign(&self.model.path) {
            return Err(Failure::Usage(
                "`--fix` edits text; `avior import` the model first".into(),
            ));
        }
        let opened = self.open().inspect_err(|failure| {
            let report = match (failure, self.format) {
                (Failure::Input(cause), Format::Json) => json::unreadable(&self.model.path, cause),
                (Failure::Input(cause), Format::Sarif) => {
                    sarif::unreadable(&self.model.path, cause)
                }
                _ => return,
            };
            output::result(&format!("{report:#}"));
        })?;
        let db = &opened.db;
        let mut diagnostics = opened.diagnostics().to_vec();
        // Only compiling finds some errors, and `build` must not be the first to tell.
        let builds = opened.models().into_iter().map(|model| {
            let is_needed = model.job(db).is_some();
            let host = Host { cache: None, monitor: &Progress::new() };
            let Built { scheduled, errors, warnings } =
                is_needed.then(|| opened.build(model, Purpose::Measure, &host))?;
            diagnostics.extend(errors.into_iter().chain(warnings));
            scheduled?.ok()
        });
        let builds: Vec<_> = builds.collect();
        match self.format {
            Format::Text => {
                opened.show(&diagnostics)?;
                opened.models().into_iter().for_each(|model| output::result(&table(db, model)));
            }
            Format::Json => {
                output::result(&format!("{:#}", json::report(&opened, &builds, &diagnostics)));
            }
            Format::Sarif => output::result(&format!("{:#}", sarif::log(db, &diagnostics))),
        }
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Failure::Reported);
        }
        self.deny.judge(&self.model.path, &diagnostics)
    }

    /// The model that `build` would compile, after any fixes to its text.
    fn open(&self) -> Outcome<Opened> {
        if self.fix {
            let mut opened = self.model.open()?;
            super::fix::apply_exact_fixes(&mut opened)?;
            if !self.float.applies(&self.model)? {
                return Ok(opened);
            }
        }
        Ok(self.float.open(&self.model, &[])?.0)
    }
}

fn table(db: &dyn Db, model: Model) -> String {
    let (graph, placements) = (&model.expansion(db).graph, &model.placement(db).placements);
    let names = graph.nodes.iter().map(|node| node.name.chars().count()).max().unwrap_or(0).min(80);
    let operators = graph.nodes.iter().map(|node| node.op.name().len()).max().unwrap_or(0);
    let rows = graph.nodes.iter().zip(placements).map(|(node, placement)| {
        let results = node.outputs.iter().map(|&id| &graph[id].ty);
        let results: Vec<_> = results.map(|ty| format!("{}{}", ty.dtype(), ty.shape)).collect();
        let (place, name, op) = (placement.name(), printable(&node.name), node.op.name());
        format!("  {place:4}  {name:names$}  {op:operators$}  {}\n", results.join(", "))
    });
    let count = |wanted| placements.iter().filter(|&&placement| placement == wanted).count();
    format!(
        "{}{}: {} on {}, {} on the CPU",
        rows.collect::<String>(),
        graph.name,
        counted(count(Placement::Npu), "operator"),
        model.target(db).npu.name(),
        count(Placement::Cpu)
    )
}
