use std::path::PathBuf;

use super::target_flags::TargetFlags;
use super::{Failure, Outcome, output};
use crate::diagnostics::counted;
use crate::engine::arena::is_planned;
use crate::import;
use crate::inspect::{Depth, Inspection, compiled_for, disassemble, inspect};

/// Verify a file compiled by Avior or Vela, and report its sizes and cycles
#[derive(clap::Args)]
#[command(after_help = "The NPU is read from the file; the other target options say which \
                        memories to time it with.\n\n\
                        Example:\n  avior inspect kws_vela.tflite --memory-mode Sram_Only")]
pub struct Inspect {
    /// A compiled .tflite file
    #[arg(value_name = "COMPILED")]
    path: PathBuf,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,
    /// Also list every command
    #[arg(long)]
    disassemble: bool,
    /// Also list the layout of each feature map that the NPU writes (JSON always does)
    #[arg(long)]
    layouts: bool,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

impl Inspect {
    pub fn run(self) -> Outcome {
        if self.disassemble && self.format == Format::Json {
            return Err(Failure::Usage("`--disassemble` has no JSON form".to_owned()));
        }
        let path = self.path.display();
        let graph = import::is_foreign(&self.path).then(|| import::read_graph(&self.path));
        let graph = graph.transpose()?.filter(is_planned).ok_or_else(|| {
            format!("`{path}` is not compiled for an NPU\n`avior build` compiles a model, and `avior check` shows where each operator would run")
        })?;
        let mut options = self.target.options()?;
        if options.leaves_npu_open() {
            options.accelerator_config = compiled_for(&graph).map(|npu| npu.name().to_owned());
        }

        let failed = |error| format!("cannot inspect `{path}`: {error}");
        let inspection = inspect(&graph, &options.resolve()?, Depth::Weights).map_err(failed)?;
        if self.disassemble {
            output::result(&disassemble(&graph).map_err(failed)?);
        }
        if self.layouts && self.format == Format::Text {
            output::result(&inspection.layouts());
        }
        match self.format {
            Format::Text => output::result(&inspection.to_string()),
            Format::Json => output::result(&format!("{:#}", inspection.to_json())),
        }
        note_overrun(&inspection);
        match inspection.violations.len() {
            0 => Ok(()),
            count => Err(format!("`{path}` has {}", counted(count, "violation")).into()),
        }
    }
}

/// Vela overruns the SRAM it was given without saying so.
fn note_overrun(inspection: &Inspection) {
    let target = &inspection.target;
    let needed = target.sram_of(inspection.arena_bytes, inspection.fast_scratch_bytes);
    if let Some(size) = target.arena_cache_size.filter(|&size| needed as u64 > size) {
        output::note(&format!(
            "the model needs {needed} bytes of SRAM, and this target has {size}\n\
             `--memory-mode` and `--arena-cache-size` describe your board"
        ));
    }
}
