use std::path::PathBuf;

use super::target_flags::TargetFlags;
use super::{Outcome, destination, output};
use crate::diagnostics::counted;
use crate::firmware::board_check;

/// Write small programs with known answers, to try a board's NPU before any model
#[derive(clap::Args)]
#[command(after_help = "It writes board_check.h for TensorFlow Lite Micro and board_check.rs for \
                        avior-rt. The target is that of the flags, else of the project in this \
                        folder.\n\n\
                        Example:\n  avior board-check --board himax-we2 --output-dir src")]
pub struct BoardCheck {
    /// The output folder
    #[arg(short, long, value_name = "FOLDER", default_value = "output")]
    output_dir: PathBuf,
    #[command(flatten)]
    target: TargetFlags,
}

impl BoardCheck {
    pub fn run(self) -> Outcome {
        let paths = ["board_check.h", "board_check.rs"].map(|name| self.output_dir.join(name));
        destination::check(&paths, &self.target.config)?;
        // The project's settings are those that a model in this folder would have.
        let options = self.target.settings("board_check.avior".as_ref())?.options;
        let npu = options.resolve()?.npu;
        let failed = |cause| format!("cannot make a board check for {npu}: {cause}");
        let probes = board_check::probes(&options).map_err(failed)?;
        let header = board_check::c_header(&probes).map_err(|error| failed(error.to_string()))?;
        let module = board_check::rust_module(&probes);
        destination::write(&[(&paths[0], header.as_bytes()), (&paths[1], module.as_bytes())])?;
        output::result(&format!(
            "Wrote {} for {npu} to {} and {}",
            counted(probes.len(), "probe"),
            paths[0].display(),
            paths[1].display()
        ));
        Ok(())
    }
}
