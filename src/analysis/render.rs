//! Shows diagnostics as rustc does.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use line_index::{LineIndex, TextSize, WideEncoding};

use super::Diagnostic;
use crate::db::{Db, SourceFile};
use crate::diagnostics::Severity;
use crate::import;
use crate::sema::Location;

/// Wide enough that a layer's line is shown whole.
const WIDTH: usize = 200;

#[salsa::tracked(no_eq)]
pub fn lines(db: &dyn Db, file: SourceFile) -> LineIndex {
    LineIndex::new(file.text(db))
}

/// The line and the column in characters, both counted from 1.
pub fn line_and_column(db: &dyn Db, at: &Location) -> (u32, u32) {
    let index = lines(db, at.file);
    let bytes = index.line_col(TextSize::new(at.span.start as u32));
    let column = index.to_wide(WideEncoding::Utf32, bytes).map_or(bytes.col, |wide| wide.col);
    (bytes.line + 1, column + 1)
}

/// `text` with the characters that would command a terminal spelt out.
pub fn printable(text: &str) -> String {
    let spelt = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spelt).collect()
}

/// The first few of each severity. Nobody reads thousands, and each costs a pass over its file.
pub fn worth_showing(diagnostics: &[Diagnostic]) -> Vec<&Diagnostic> {
    const MOST_SHOWN: usize = 100;
    let mut seen = [0; 3];
    let is_early = |diagnostic: &&Diagnostic| {
        seen[diagnostic.severity as usize] += 1;
        seen[diagnostic.severity as usize] <= MOST_SHOWN
    };
    diagnostics.iter().filter(is_early).collect()
}

pub fn render(db: &dyn Db, diagnostic: &Diagnostic, coloured: bool) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(printable(&diagnostic.message)).id(diagnostic.rule.name);
    let mut group = Group::with_title(title);
    let primary = (&diagnostic.place, AnnotationKind::Primary, diagnostic.label.as_deref());
    let related = diagnostic.related.iter();
    let related = related.map(|(at, text)| (at, AnnotationKind::Context, Some(text.as_str())));
    let marks: Vec<_> = std::iter::once(primary).chain(related).collect();
    for marks in marks.chunk_by(|a, b| a.0.file == b.0.file) {
        let file = marks[0].0.file;
        let annotations = marks
            .iter()
            .map(|(at, kind, label)| kind.span(at.span.clone()).label(label.map(printable)));
        let path = printable(&file.path(db).display().to_string());
        group = group.element(Snippet::source(file.text(db)).path(path).annotations(annotations));
    }
    let imported = import::is_foreign(diagnostic.place.file.path(db)).then_some(
        "this is the model as text; `avior import` writes it to a file that you can edit",
    );
    let notes = diagnostic.notes.iter().map(String::as_str).chain(imported);
    let group = group
        .elements(diagnostic.help.iter().map(|help| Level::HELP.message(printable(help))))
        .elements(notes.map(|note| Level::NOTE.message(printable(note))));
    let renderer = if coloured { Renderer::styled() } else { Renderer::plain() };
    renderer.term_width(WIDTH).render(&[group])
}
