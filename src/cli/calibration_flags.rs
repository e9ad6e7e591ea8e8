//! The flags with which a command that compiles takes a float model.

use std::path::PathBuf;

use super::open::ModelArguments;
use super::progress::Progress;
use super::quantize::open_float;
use super::sample_flags::SampleFlags;
use super::{Failure, Outcome, destination, output};
use crate::analysis::driver::Opened;
use crate::calibration::{self, Calibrated, Calibration, Preparation};
use crate::project::{Quantizing, Search};
use crate::quantize::Activations;
use crate::quantize::report::Report;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "A float model")]
pub struct CalibrationFlags {
    /// Quantize the model first, as `avior quantize` does, with these samples for its inputs
    #[arg(long, value_name = "DATA", num_args = 1..)]
    calibration: Option<Vec<PathBuf>>,
    /// The activations' type: i8, i16, or mixed (the default) for 16 bits only where they pay
    #[arg(long, value_name = "TYPE")]
    activations: Option<Activations>,
    #[command(flatten)]
    samples: SampleFlags,
}

impl CalibrationFlags {
    /// The model, quantized if the flags or the project give samples, and then also what that cost.
    pub fn open(
        &self,
        arguments: &ModelArguments,
        outputs: &[PathBuf],
    ) -> Outcome<(Opened, Option<Report>)> {
        let Some(calibration) = self.calibration(arguments)? else {
            return Ok((arguments.open()?, None));
        };
        // A file may open only with the shapes that the samples give, so an error here is none yet.
        if self.calibration.is_none()
            && let Some(opened) = arguments.open().ok().filter(calibration::is_needless)
        {
            return Ok((opened, None));
        }
        let (float, opened, model) = open_float(arguments, &calibration, None)?;
        destination::check(outputs, &[opened.files_read(), calibration.data].concat())?;
        let Calibrated { opened, report, is_from_cache } =
            float.calibrated(&opened.db, model, cache_folder().as_deref(), &Progress::new())?;
        let origin = if is_from_cache { "Took the quantized model from the cache.\n" } else { "" };
        output::status(&format!("{origin}{report}"));
        report.notes.iter().for_each(|note| output::note(note));
        Ok((opened, Some(report)))
    }

    /// Whether the flags or the project give samples.
    pub fn applies(&self, arguments: &ModelArguments) -> Outcome<bool> {
        Ok(self.calibration(arguments)?.is_some())
    }

    /// The samples, and the weights file of a float model's text.
    pub fn files(&self, arguments: &ModelArguments) -> Vec<PathBuf> {
        let calibration = self.calibration(arguments).ok().flatten();
        let with_weights = |own: Calibration| {
            [own.data, vec![arguments.path.with_extension("safetensors")]].concat()
        };
        calibration.map(with_weights).unwrap_or_default()
    }

    fn calibration(&self, arguments: &ModelArguments) -> Outcome<Option<Calibration>> {
        let preparation =
            Some(self.samples.preparation()).filter(|own| *own != Preparation::default());
        let needs_data = self.activations.is_some() || preparation.is_some();
        let flags = Quantizing {
            data: self.calibration.clone(),
            activations: self.activations,
            preparation,
        };
        match Search::default().options_for(&arguments.path)?.quantizing.under(flags).calibration()
        {
            None if needs_data => {
                Err(Failure::Usage("the flags for a float model need `--calibration`".to_owned()))
            }
            calibration => Ok(calibration),
        }
    }
}

fn cache_folder() -> Option<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).map(PathBuf::from).filter(|own| own.is_absolute());
    let folder = named("XDG_CACHE_HOME").or_else(|| named("LOCALAPPDATA"));
    Some(
        folder
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))?
            .join("avior")
            .join("quantized"),
    )
}
