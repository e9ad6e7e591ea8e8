use std::path::{Path, PathBuf};

use super::output::{self, Format};
use super::progress::Progress;
use super::target_flags::TargetFlags;
use super::{Failure, Outcome, deployed};
use crate::diagnostics::counted;
use crate::engine::arena::is_planned;
use crate::ethosu::host::Monitor;
use crate::ethosu::target::{ConfigFile, TIMING_RECORD, is_timing_record};
use crate::formats::raw::Deployment;
use crate::import;
use crate::inspect::{Depth, Inspection, compiled_for, disassemble, inspect_with};

/// Verify a file compiled by Avior or Vela, and report its sizes and cycles
#[derive(clap::Args)]
#[command(after_help = "The NPU is read from the file, and so are the memories if Avior wrote \
                        it; target options time it with others.\n\n\
                        Example:\n  avior inspect kws_vela.tflite --memory-mode Sram_Only")]
pub struct Inspect {
    /// A compiled .tflite or .npz file, or an ExecuTorch .pte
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

impl Inspect {
    pub fn run(self) -> Outcome {
        if self.disassemble && self.format == Format::Json {
            return Err(Failure::Usage("`--disassemble` has no JSON form".to_owned()));
        }
        let path = self.path.display();
        let deployment = self.read()?;
        let inspection = measure(&deployment, &self.path, &self.target, Depth::Weights)?;
        let failed = |error| format!("cannot inspect `{path}`: {error}");
        for part in deployment.parts.iter().filter(|_| self.disassemble) {
            output::result(&disassemble(part).map_err(failed)?);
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

    fn read(&self) -> Outcome<Deployment> {
        if let Some(deployment) = deployed::read(&self.path)? {
            return Ok(deployment);
        }
        let graph = import::is_foreign(&self.path).then(|| import::read_as_stored(&self.path));
        let graph = graph.transpose()?.flatten().filter(is_planned).ok_or_else(|| {
            format!("`{}` is not compiled for an NPU\n`avior build` compiles a model, and `avior check` shows where each operator would run", self.path.display())
        })?;
        Ok(Deployment { parts: vec![graph], ..Deployment::default() })
    }
}

/// Verifies and times the file at `path`, for the NPU and the memories that it names unless `flags` do.
pub fn measure(
    Deployment { parts, cpu_operators, compile_flags, comment }: &Deployment,
    path: &Path,
    flags: &TargetFlags,
    depth: Depth,
) -> Outcome<Inspection> {
    let (mut options, path) = (flags.options()?, path.display());
    if options.leaves_npu_open() {
        options.accelerator_config = compiled_for(&parts[0]).map(|npu| npu.name().to_owned());
    }
    let entry = parts[0].metadata.iter().find(|(name, _)| name == TIMING_RECORD);
    let text = String::from_utf8_lossy(entry.map_or(&comment[..], |(_, text)| text)).into_owned();
    if is_timing_record(&text) {
        options.recall(&ConfigFile { name: path.to_string(), text });
    }
    let target = deployed::with_recorded_memories(options, compile_flags).resolve()?;

    let inspect = |part| {
        let line = Progress::new();
        inspect_with(part, &target, depth, &|share| line.share_done("Verifying", share))
            .map_err(|error| format!("cannot inspect `{path}`: {error}"))
    };
    let mut inspection = inspect(&parts[0])?;
    for part in &parts[1..] {
        inspection.append(inspect(part)?);
    }
    inspection.cpu_operators.extend_from_slice(cpu_operators);
    Ok(inspection)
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
