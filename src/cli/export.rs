use std::path::PathBuf;

use super::open::ModelArguments;
use super::{Outcome, destination};
use crate::analysis::Diagnostic;
use crate::formats::{pytorch, tflite, tosa};
use crate::{files, import};

/// Write a model's uncompiled graph in another format
#[derive(clap::Args)]
#[command(after_help = "Example:\n  avior export kws.avior -o plain.tflite")]
pub struct Export {
    /// The .tflite or .tosa file to write, or a .py file with a PyTorch module to train
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Overwrite a .py file whose text differs from the result's
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    model: ModelArguments,
}

impl Export {
    pub fn run(self) -> Outcome {
        if self.output.extension().is_some_and(|own| own.eq_ignore_ascii_case("py")) {
            return self.write_module();
        }
        let opened = self.model.open_for(&self.output)?;
        let model = opened.checked(Diagnostic::is_error)?;
        opened.show_findings(model.placeholders(&opened.db))?;
        let write = if import::names_tosa(&self.output) { tosa::write } else { tflite::write };
        let bytes = write(&model.live_graph(&opened.db))
            .map_err(|error| format!("cannot export `{}`: {error}", self.model.path.display()))?;
        destination::write(&[(&self.output, &bytes)])
    }

    fn write_module(&self) -> Outcome {
        let (opened, model, _) = self.model.open_sketch(None)?;
        self.model.spare_inputs(&opened, std::slice::from_ref(&self.output))?;
        let text = pytorch::write(&model.live_graph(&opened.db))
            .map_err(|error| format!("cannot export `{}`: {error}", self.model.path.display()))?;
        let is_same = |old: String| old.lines().eq(text.lines());
        if !self.force
            && self.output.is_file()
            && !files::read_text(&self.output).is_ok_and(is_same)
        {
            let path = self.output.display();
            return Err(
                format!("`{path}` exists, and may hold edits\n`--force` overwrites it").into()
            );
        }
        destination::write(&[(&self.output, text.as_bytes())])
    }
}
