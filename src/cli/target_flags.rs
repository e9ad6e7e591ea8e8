//! The flags that describe the hardware. They have Vela's names and meanings.

use std::path::{Path, PathBuf};

use super::{Failure, Outcome};
use crate::analysis::Settings;
use crate::ethosu::target::{ConfigFile, Setting, TargetError, TargetOptions};
use crate::files;
use crate::project::{self, Options, ProjectError, Search};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// A preset for NPU, clock and memories, such as alif-ensemble-hp or himax-we2
    #[arg(long, value_name = "NAME")]
    board: Option<String>,
    /// The NPU: ethos-u55-32, -64, -128 (the default) or -256; ethos-u65-256 or -512;
    /// ethos-u85-128, -256, -512, -1024 or -2048
    #[arg(long, visible_alias = "target", value_name = "NPU")]
    accelerator_config: Option<String>,
    /// A vela.ini file with further system configurations and memory modes
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// The clock and the memories, such as Ethos_U55_High_End_Embedded
    #[arg(long, value_name = "NAME")]
    system_config: Option<String>,
    /// What lies in which memory: Sram_Only, Shared_Sram, Dedicated_Sram, or one from --config
    #[arg(long, value_name = "NAME")]
    memory_mode: Option<String>,
    /// Performance (the default), or Size for the smallest arena
    #[arg(long, alias = "optimize", value_name = "GOAL")]
    optimise: Option<String>,
    /// The most SRAM to use, such as 262144 or 256KiB. A model that cannot fit is an error
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    arena_cache_size: Option<u64>,
    /// Use nothing of the NPU that no stream of Vela's or of a vendor's shows, at some cost in time
    /// and memory
    #[arg(long)]
    conservative: bool,
    /// Where state lies between inferences: in-place in the arena, or in the runtime's variables
    /// [default: what the board's runtime keeps, else in-place]
    #[arg(long, value_name = "FORM")]
    pub state_form: Option<String>,
}

pub fn byte_count(text: &str) -> Result<u64, &'static str> {
    let digits = text.to_lowercase().replace('_', "");
    let whole = match digits.strip_prefix("0x") {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
        None => digits.parse(),
    };
    whole.ok().or_else(|| project::bytes_in(text)).ok_or("expected bytes, or a size such as 256KiB")
}

/// `None` for the name of Vela's own file, whose sections are built in.
pub fn read_config(path: &Path) -> Outcome<Option<ConfigFile>> {
    if path == Path::new(ConfigFile::STANDARD) && !path.exists() {
        return Ok(None);
    }
    let name = path.display().to_string();
    let text = files::read_text(path).map_err(|cause| format!("cannot read `{name}`: {cause}"))?;
    Ok(Some(ConfigFile { name, text }))
}

impl TargetFlags {
    pub fn options(&self) -> Outcome<TargetOptions> {
        let configs = self.config.iter().filter_map(|path| read_config(path).transpose());
        Ok(TargetOptions {
            board: self.board.clone(),
            accelerator_config: self.accelerator_config.clone(),
            configs: configs.collect::<Outcome<_>>()?,
            system_config: self.system_config.clone(),
            memory_mode: self.memory_mode.clone(),
            optimise: self.optimise.clone(),
            arena_cache_size: self.arena_cache_size,
            conservative: self.conservative.then_some(true),
            state_form: self.state_form.clone(),
        })
    }

    /// The flags, over what the project around `model` says.
    pub fn settings(&self, model: &Path) -> Outcome<Settings> {
        let flags = self.options()?;
        let project = Search::default().options_for(model)?;
        let settings = project.under(&Options::from_flags(flags.clone())).settings();
        settings.map_err(|error| match flags.resolve() {
            // A damaged `--config` file is bad input, where the other flags are bad usage.
            Err(own) if own.message == error.message && own.setting == Setting::Config => {
                own.into()
            }
            _ => error.into(),
        })
    }
}

impl From<ProjectError> for Failure {
    fn from(error: ProjectError) -> Self {
        match error.place {
            Some(_) => Self::Input(error.to_string()),
            None => Self::Usage(error.to_string()),
        }
    }
}

impl From<TargetError> for Failure {
    fn from(error: TargetError) -> Self {
        let message = [Some(error.message), error.help].into_iter().flatten().collect::<Vec<_>>();
        match error.setting {
            Setting::Config => Self::Input(message.join("\n")),
            _ => Self::Usage(message.join("\n")),
        }
    }
}
