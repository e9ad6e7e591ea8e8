use std::path::PathBuf;

use super::calibration_flags::CalibrationFlags;
use super::open::ModelArguments;
use super::progress::Progress;
use super::{Outcome, destination, output};
use crate::analysis::driver::{Built, Purpose};
use crate::ethosu::cache::Cache;
use crate::ethosu::host::Host;

/// Write one HTML page with the graph, the time per layer and the memory over time
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior report kws.avior -o kws.html")]
pub struct Report {
    /// The page to write [default: MODEL with the extension .html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArguments,
    #[command(flatten)]
    float: CalibrationFlags,
}

impl Report {
    pub fn run(self) -> Outcome {
        let path = self.output.unwrap_or_else(|| self.model.path.with_extension("html"));
        let (opened, quantization) = self.float.open(&self.model, std::slice::from_ref(&path))?;
        self.model.spare_inputs(&opened, std::slice::from_ref(&path))?;
        let model = opened.checked(|_| true)?;
        // The cache lets the chart of SRAM against latency reuse the build's searches.
        let (cache, progress) = (Cache::default(), Progress::new());
        let host = Host { cache: Some(&cache), monitor: &progress };
        // A model that is over its budget is the one whose report is wanted most.
        let Built { scheduled, errors, warnings } = opened.build(model, Purpose::Measure, &host);
        let diagnostics = [opened.diagnostics(), &errors, &warnings].concat();
        let mut report =
            crate::report::Report::gather(&opened.db, model, scheduled.as_ref(), &diagnostics);
        report.quantization = quantization.map(|cost| {
            let tables = [cost.fidelity.table(), cost.loss_table()];
            serde_json::json!({ "lines": ([cost.summary(), cost.notes].concat()), "tables": tables })
        });
        let page = report.to_html(&host);
        drop(progress);
        destination::write(&[(&path, page.as_bytes())])?;
        output::status(&format!("Wrote {}", path.display()));
        opened.show(&errors)
    }
}
