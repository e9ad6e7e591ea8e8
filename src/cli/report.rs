use std::path::PathBuf;

use super::open::ModelArguments;
use super::{Failure, Outcome, output};
use crate::files;
use crate::ide::Document;
use crate::ide::schedules::Schedules;

/// Write one HTML page with the graph, the time per layer and the memory over time
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior report kws.avior -o kws.html")]
pub struct Report {
    /// The page to write [default: MODEL with the extension .html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
}

impl Report {
    pub fn run(self) -> Outcome {
        let path = self.output.unwrap_or_else(|| self.model.path.with_extension("html"));
        if files::identity(&path) == files::identity(&self.model.path) {
            return Err(Failure::Usage(format!("the report would replace `{}`", path.display())));
        }
        let opened = self.model.open()?;
        let (db, model) = (&opened.db, opened.checked(|_| true)?);
        let mut schedules = Schedules::default();
        if let Some(job) = model.job(db) {
            schedules.record(model, job.clone(), job.run(&()));
        }
        // A model that is over its budget is the one whose report is wanted most.
        let report = crate::report::Report::gather(
            Document { db, unit: opened.unit, schedules: &schedules },
            model,
        );
        files::write(&path, report.to_html().as_bytes())?;
        output::remark(&format!("Wrote {}", path.display()));
        opened.show(&schedules.diagnostics(db, opened.unit))
    }
}
