use std::path::PathBuf;

use super::open::ModelArguments;
use super::progress::Progress;
use super::{Outcome, destination, output};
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
        let opened = self.model.open_for(&path)?;
        let (db, model) = (&opened.db, opened.checked(|_| true)?);
        let mut schedules = Schedules::default();
        if let Some(job) = model.job(db) {
            schedules.record(model, job.clone(), job.run(&Progress::new(&())));
        }
        // A model that is over its budget is the one whose report is wanted most.
        let report = crate::report::Report::gather(
            Document { db, unit: opened.unit, schedules: &schedules },
            model,
        );
        let page = report.to_html(&Progress::new(&()));
        destination::write(&[(&path, page.as_bytes())])?;
        output::status(&format!("Wrote {}", path.display()));
        opened.show(&schedules.diagnostics(db, opened.unit))
    }
}
