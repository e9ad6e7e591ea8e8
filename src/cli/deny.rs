//! `--deny warnings`.

use std::path::Path;

use super::Outcome;
use crate::diagnostics::{Problem, Severity, counted};

#[derive(clap::Args)]
pub struct Deny {
    /// Fail on these as on errors
    #[arg(long, value_enum, ignore_case = true, value_name = "WHAT")]
    deny: Option<Denied>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Denied {
    Warnings,
}

impl Deny {
    pub fn judge<P>(&self, model: &Path, diagnostics: &[Problem<P>]) -> Outcome {
        let warnings = diagnostics.iter().filter(|found| found.severity == Severity::Warning);
        match (self.deny, warnings.count()) {
            (Some(Denied::Warnings), count @ 1..) => {
                let (model, count) = (model.display(), counted(count, "warning"));
                Err(format!("`{model}` has {count}, and `--deny warnings` allows none").into())
            }
            _ => Ok(()),
        }
    }
}
