//! Shows diagnostics as rustc does.

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use line_index::{LineIndex, TextSize, WideEncoding};

use super::Diagnostic;
use crate::db::{Db, SourceFile};
use crate::diagnostics::{Severity, is_unprintable};
use crate::import;
use crate::sema::Location;
use crate::syntax::{Span, with_line_feeds};

/// Wide enough that a layer's line is shown whole.
const WIDTH: usize = 200;
/// In bytes. Drawing a line takes time and space in proportion, for each diagnostic on it.
const LONGEST_LINE: usize = 10_000;

#[salsa::tracked(no_eq)]
pub fn lines(db: &dyn Db, file: SourceFile) -> LineIndex {
    LineIndex::new(&with_line_feeds(file.text(db)))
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
    let spelt =
        |c: char| if is_unprintable(c) { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spelt).collect()
}

/// Source text with a stand-in of the same length for each unprintable character, so that spans
/// hold. The renderer has its own pictures for those of ASCII.
fn masked(text: &str) -> String {
    let mask = |c: char| match c.len_utf8() {
        2 if is_unprintable(c) => '¿',
        3 if is_unprintable(c) => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    text.chars().map(mask).collect()
}

/// The first few of each severity. Nobody reads thousands.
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
        group = group.elements(excerpt(db, marks));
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

type Mark<'a> = (&'a Location, AnnotationKind, Option<&'a str>);

/// The lines of one file around `marks`; only their places if a line is too long to show.
fn excerpt<'a>(db: &'a dyn Db, marks: &[Mark<'a>]) -> Vec<Element<'a>> {
    let file = marks[0].0.file;
    let (index, path) = (lines(db, file), printable(&file.path(db).display().to_string()));
    let line_of = |offset: usize| index.line_col(TextSize::new(offset as u32)).line;
    let first = marks.iter().map(|mark| line_of(mark.0.span.start)).min().unwrap_or(0);
    let last = marks.iter().map(|mark| line_of(mark.0.span.end)).max().unwrap_or(0);
    // With the line before, where a place at the very end of the file is shown.
    let first = first.saturating_sub(1);
    let spans: Vec<_> =
        (first..=last).filter_map(|line| index.line(line).map(Span::from)).collect();
    if spans.iter().any(|line| line.len() > LONGEST_LINE) {
        let places = marks.iter().flat_map(|&(at, _, label)| {
            let (line, column) = line_and_column(db, at);
            let origin =
                Origin::path(path.clone()).line(line as usize).char_column(column as usize);
            let label = label.map(|label| Level::NOTE.message(printable(label)).into());
            [origin.into()].into_iter().chain(label)
        });
        return places.collect();
    }
    let start = spans.first().map_or(0, |line| line.start);
    let end = index.line(last).map_or(file.text(db).len(), |line| line.end().into());
    let annotations = marks.iter().map(|(at, kind, label)| {
        kind.span(at.span.start - start..at.span.end - start).label(label.map(printable))
    });
    let snippet = Snippet::source(masked(&with_line_feeds(&file.text(db)[start..end])))
        .line_start(first as usize + 1);
    vec![snippet.path(path).annotations(annotations).into()]
}
