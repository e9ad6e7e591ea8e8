//! Shows a developer the compiler's IR after the steps that `--print-after` names.

use std::io::Write;
use std::sync::OnceLock;

/// Stands for every step.
pub const ALL: &str = "all";

/// The name of a step that calls [`after`]. Each is announced with `inventory::submit!`.
pub struct Step(pub &'static str);

inventory::collect!(Step);

static WANTED: OnceLock<Vec<String>> = OnceLock::new();

pub fn step_names() -> Vec<&'static str> {
    let mut names: Vec<_> = inventory::iter::<Step>().map(|step| step.0).collect();
    names.sort_unstable();
    names
}

/// Holds for the rest of the process.
pub fn print_after(steps: Vec<String>) {
    WANTED.get_or_init(|| steps);
}

pub fn is_wanted(step: &str) -> bool {
    WANTED.get().is_some_and(|wanted| wanted.iter().any(|name| name == step || name == ALL))
}

/// Writes the IR to standard error, if it is wanted after `step`.
pub fn after(step: &str, ir: impl FnOnce() -> String) {
    if is_wanted(step) {
        _ = write!(std::io::stderr(), "; after {step}\n{}\n", ir());
    }
}
