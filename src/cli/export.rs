use std::path::PathBuf;

use super::open::ModelArguments;
use super::{Outcome, destination};
use crate::analysis::Diagnostic;
use crate::formats::{tflite, tosa};
use crate::import;

/// Write a model's uncompiled graph in another format
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior export kws.avior -o plain.tflite")]
pub struct Export {
    /// The .tflite or .tosa file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    model: ModelArguments,
}

impl Export {
    pub fn run(self) -> Outcome {
        let opened = self.model.open_for(&self.output)?;
        let model = opened.checked(Diagnostic::is_error)?;
        opened.show_findings(model.placeholders(&opened.db))?;
        let write = if import::names_tosa(&self.output) { tosa::write } else { tflite::write };
        let bytes = write(&model.live_graph(&opened.db))
            .map_err(|error| format!("cannot export `{}`: {error}", self.model.path.display()))?;
        destination::write(&[(&self.output, &bytes)])
    }
}
