//! Tells Cargo what to show and what to watch.

use std::path::Path;

use avior::plugin::Report;

pub fn for_cargo(report: &Report) -> String {
    // A line break in a path would start a directive of its own, and Cargo trims each line.
    let fits = |path: &&str| !path.contains(['\n', '\r']) && !path.ends_with(char::is_whitespace);
    let inputs = report.inputs.iter();
    let inputs = inputs.filter_map(|path| path.ancestors().filter_map(Path::to_str).find(fits));
    let inputs = inputs.map(|path| format!("cargo::rerun-if-changed={path}\n"));
    inputs.chain(shown("warning", &report.warnings)).chain(shown("error", &report.errors)).collect()
}

/// Cargo takes one line at a time, and starts each with the level.
fn shown(level: &str, messages: &[String]) -> impl Iterator<Item = String> {
    let lines = messages.iter().flat_map(|message| message.lines());
    lines.map(move |line| format!("cargo::{level}={line}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_becomes_a_directive() {
        let mut report = Report::default();
        report.inputs = vec!["models/a b.avior".into(), "models/x\ncargo::rustc-cfg=y".into()];
        report.errors = vec!["first\ncargo::rustc-cfg=z".into()];
        assert_eq!(
            for_cargo(&report),
            "cargo::rerun-if-changed=models/a b.avior\ncargo::rerun-if-changed=models\n\
             cargo::error=first\ncargo::error=cargo::rustc-cfg=z\n"
        );
    }

    #[test]
    fn a_path_that_cargo_would_trim_is_watched_through_its_folder() {
        let mut report = Report::default();
        report.inputs = vec!["models/new ".into()];
        assert_eq!(for_cargo(&report), "cargo::rerun-if-changed=models\n");
    }
}
