//! The `avior` program: one file for each command.

mod board_check;
mod build;
mod calibration_flags;
mod check;
mod compare;
mod comparison;
mod completions;
mod deny;
mod deployed;
mod destination;
mod explain;
mod export;
mod fill;
mod fix;
mod fmt;
mod import;
mod inspect;
mod layers;
mod lsp;
mod open;
mod output;
mod output_format;
mod progress;
mod quantize;
mod report;
mod run;
mod sample_flags;
mod shape_flags;
mod target_flags;
mod vela;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{Parser, Subcommand};

use crate::passes::trace;

/// Checks quantized neural networks and compiles them for Arm Ethos-U.
#[derive(Parser)]
#[command(name = "avior", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// For developers: write the compiler's IR to standard error after this step
    #[arg(long, global = true, hide = true, value_name = "STEP", value_parser = steps())]
    print_after: Vec<String>,
}

impl Arguments {
    /// Through a link or a copy called `vela`, the program is its `vela` command.
    fn of_this_process() -> Self {
        let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        if !program.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("vela")) {
            return Self::parse();
        }
        Self { command: Command::Vela(Box::new(vela::Vela::parse())), print_after: Vec::new() }
    }
}

fn steps() -> PossibleValuesParser {
    PossibleValuesParser::new(trace::step_names().into_iter().chain([trace::ALL]))
}

#[derive(Subcommand)]
enum Command {
    Import(import::Import),
    Quantize(quantize::Quantize),
    Check(check::Check),
    Build(build::Build),
    Run(run::Run),
    Compare(compare::Compare),
    Inspect(inspect::Inspect),
    Report(report::Report),
    Diff(comparison::diff::Diff),
    Sweep(comparison::sweep::Sweep),
    Export(export::Export),
    BoardCheck(board_check::BoardCheck),
    Vela(Box<vela::Vela>),
    Fmt(fmt::Fmt),
    Explain(explain::Explain),
    Lsp(lsp::Lsp),
    Completions(completions::Completions),
}

/// Why a command did not succeed.
enum Failure {
    /// The input is at fault.
    Input(String),
    /// The input is at fault, and the user has been told how.
    Reported,
    /// The command was used wrongly.
    Usage(String),
}

impl Failure {
    fn show(&self) {
        if let Self::Input(message) | Self::Usage(message) = self {
            output::error(message);
        }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Input(message)
    }
}

type Outcome<T = ()> = Result<T, Failure>;

/// The whole of the `avior` program.
#[doc(hidden)]
pub fn run_command_line() -> ExitCode {
    let Arguments { command, print_after } = Arguments::of_this_process();
    trace::print_after(print_after);
    let outcome = match command {
        Command::Import(command) => command.run(),
        Command::Quantize(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Build(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Diff(command) => command.run(),
        Command::Sweep(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Vela(command) => command.run(),
        Command::BoardCheck(command) => command.run(),
        Command::Fmt(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Lsp(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    match outcome.and(output::finish().map_err(Failure::Input)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.show();
            ExitCode::from(if matches!(failure, Failure::Usage(_)) { 2 } else { 1 })
        }
    }
}
