//! Writes to the terminal: in colour where that is wanted, and quietly into a closed pipe.

use std::io::Write;

use annotate_snippets::{Group, Level, Renderer};

use crate::analysis::render::printable;

/// A command's result, on standard output.
pub fn result(text: &str) {
    _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

/// Text that may hold colours, on standard error.
pub fn remark(text: &str) {
    _ = writeln!(anstream::stderr(), "{text}");
}

pub fn error(message: &str) {
    titled(Level::ERROR, message);
}

pub fn note(message: &str) {
    titled(Level::NOTE, message);
}

/// The first line is the title, and each further one a note under it.
fn titled(level: Level<'_>, message: &str) {
    let mut lines = message.lines().map(printable);
    let title = level.primary_title(lines.next().unwrap_or_default());
    let notes = lines.map(|line| Level::NOTE.no_name().message(line));
    remark(&Renderer::styled().render(&[Group::with_title(title).elements(notes)]));
}
