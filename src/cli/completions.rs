use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, Outcome, output};

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example, for ~/.bashrc:\n  source <(avior completions bash)")]
pub struct Completions {
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Outcome {
        // Into memory, because the generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "avior", &mut script);
        output::bytes(&script);
        Ok(())
    }
}
