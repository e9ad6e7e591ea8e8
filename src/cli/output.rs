//! Writes to the terminal: in colour where that is wanted, and quietly into a closed pipe.

use std::io::{self, Write};
use std::sync::OnceLock;

use annotate_snippets::{Group, Level, Renderer};

use crate::analysis::render::printable;
use crate::diagnostics::is_unprintable;

static FIRST_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// The forms of a command's result.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// A command's result, on standard output.
pub fn result(text: &str) {
    bytes((inert(text.trim_end()) + "\n").as_bytes());
}

/// A file's contents, on standard output.
pub fn bytes(bytes: &[u8]) {
    let mut out = io::stdout().lock();
    if let Err(error) = out.write_all(bytes).and_then(|()| out.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        _ = FIRST_FAILURE.set(error);
    }
}

/// Fails if some of the result was lost, as on a full disk.
pub fn finish() -> Result<(), String> {
    FIRST_FAILURE.get().map_or(Ok(()), |error| Err(format!("cannot write the result: {error}")))
}

/// What a command did, on standard error.
pub fn status(text: &str) {
    remark(&inert(text));
}

/// Escapes terminal control characters in JSON's own notation, so that JSON output stays valid.
fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for character in text.chars() {
        if character != '\n' && is_unprintable(character) {
            inert += &format!("\\u{:04x}", u32::from(character));
        } else {
            inert.push(character);
        }
    }
    inert
}

/// Text that may hold colours, on standard error.
pub fn remark(text: &str) {
    _ = writeln!(anstream::stderr(), "{text}");
}

pub fn error(message: &str) {
    titled(Level::ERROR, message);
}

pub fn warning(message: &str) {
    titled(Level::WARNING, message);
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
