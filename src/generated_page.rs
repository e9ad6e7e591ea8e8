//! Keeps the files that tests generate up to date: pages of the manual, and the parser.

use std::path::Path;

const RENEW: &str = "run `UPDATE_DOCS=1 cargo test --lib generated`";

/// Requires a generated page of the manual to hold `text`, or writes it when asked to.
pub fn require_current(page: &Path, text: &str) {
    require_file(page, &format!("<!-- Generated: {RENEW}. -->\n\n{text}"));
}

/// The same for any file, with no heading added.
pub fn require_file(path: &Path, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, text).unwrap();
    }
    let found = std::fs::read_to_string(path).unwrap_or_default();
    assert!(found.lines().eq(text.lines()), "{RENEW}");
}
