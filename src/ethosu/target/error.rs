//! Why some options name no target.

use std::fmt;

use avior_rt::npu::AnyNpu;

use super::{Board, MemoryKind, Target};

/// The option at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Accelerator,
    Board,
    Config,
    SystemConfig,
    MemoryMode,
    Optimise,
    StateForm,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetError {
    pub setting: Setting,
    pub message: String,
    /// A way out.
    pub help: Option<String>,
}

impl TargetError {
    pub(super) fn unknown(setting: Setting, name: &str, known: &[&str]) -> Self {
        let what = match setting {
            Setting::Accelerator => "NPU",
            Setting::Board => "board",
            Setting::Config => "section",
            Setting::SystemConfig => "system configuration",
            Setting::MemoryMode => "memory mode",
            Setting::Optimise => "optimisation strategy",
            Setting::StateForm => "form of state",
        };
        let choices = format!("the choices are {}", known.join(", ").escape_debug());
        let help = match meant_by(name, known) {
            Some(near) => format!("did you mean `{}`? ({choices})", near.escape_debug()),
            None => choices,
        };
        let message = format!("unknown {what} `{}`", name.escape_debug());
        Self { setting, message, help: Some(help) }
    }

    pub(super) fn not_on_board(board: Board, npu: AnyNpu) -> Self {
        Self {
            setting: Setting::Accelerator,
            message: format!("the board `{}` has {}, not {npu}", board.name, board.npu),
            help: Some("name the board or the NPU; one is enough".to_owned()),
        }
    }

    pub(super) fn in_file(file: &str, problem: impl fmt::Display) -> Self {
        Self { setting: Setting::Config, message: format!("{file}: {problem}"), help: None }
    }

    pub(super) fn misplaced(target: &Target, what: &str, found: MemoryKind, wanted: &str) -> Self {
        Self {
            setting: Setting::MemoryMode,
            message: format!(
                "memory mode `{}` puts the {what} in the {found:?} of system configuration `{}`, \
                 but it must be in {wanted}",
                target.memory_mode.escape_debug(),
                target.system_config.escape_debug(),
            ),
            help: Some(
                "use `Shared_Sram`, or a system configuration with Sram and Dram, such as \
                 `Ethos_U65_High_End`"
                    .to_owned(),
            ),
        }
    }
}

/// The known name that `name` is the end of, or else the one that it most resembles.
/// These names are long, so people shorten them by more than a misspelling would explain.
fn meant_by<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_', ' ', '.'], "");
    let name = plain(name);
    let likeness = |known: &str| match plain(known) {
        known if name.len() > 3 && known.ends_with(&name) => 1.0,
        known => strsim::normalized_damerau_levenshtein(&name, &known),
    };
    let scored = known.iter().rev().map(|&known| (likeness(known), known));
    scored.filter(|&(score, _)| score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

impl fmt::Display for TargetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for TargetError {}
