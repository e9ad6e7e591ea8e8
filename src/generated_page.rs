//! Keeps the pages of the manual that tests generate up to date.

use std::path::Path;

/// Requires a generated page of the manual to hold `text`, or writes it when asked to.
pub fn require_current(page: &Path, text: &str) {
    let text =
        format!("<!-- Generated: run `UPDATE_DOCS=1 cargo test --lib generated`. -->\n\n{text}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(page, &text).unwrap();
    }
    let found = std::fs::read_to_string(page).unwrap_or_default();
    assert!(found.lines().eq(text.lines()), "run `UPDATE_DOCS=1 cargo test --lib generated`");
}
