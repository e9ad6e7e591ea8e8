//! A document's diagnostics, each at a place inside it.

use std::collections::HashSet;

use super::Document;
use crate::analysis::Diagnostic;
use crate::db::{Db, SourceFile};
use crate::sema::Location;
use crate::sema::scope::{reachable_files, used_file};
use crate::sema::source::{Role, outline};
use crate::syntax::Span;

/// Exactly what `avior check` reports, once scheduling has caught up; and what it reports about this
/// file for the files that use it.
pub fn diagnostics(document: Document<'_>) -> Vec<Diagnostic> {
    let Document { db, unit, schedules, users } = document;
    let models = unit.models(db);
    let mut all = unit.diagnostics(db, &models);
    all.extend(models.into_iter().flat_map(|model| schedules.errors(db, model)));
    // A mistake in a `fn` is found only where a model calls it.
    let mut seen =
        HashSet::<_>::from_iter(all.iter().map(|it| (it.place.clone(), it.message.clone())));
    let theirs = users.iter().flat_map(|user| user.diagnostics(db, &user.models(db)));
    let here = theirs.filter(|found| found.place.file == document.file());
    all.extend(here.filter(|found| seen.insert((found.place.clone(), found.message.clone()))));
    all
}

/// Where to show `diagnostic`. One in a used file is shown at the call that led there, or else at
/// the `use` line.
pub fn shown_at(db: &dyn Db, file: SourceFile, diagnostic: &Diagnostic) -> Span {
    let places = std::iter::once(&diagnostic.place).chain(diagnostic.related.iter().map(|r| &r.0));
    let at_use = || {
        let mut lines = outline(db, file).with_role(Role::Use);
        let leads_there = |used| reachable_files(db, used).contains(&diagnostic.place.file);
        let line = lines.find(|line| used_file(db, line).is_some_and(leads_there))?;
        Some(line.id.at(line.node).locate(db))
    };
    let here = places.into_iter().find(|place| place.file == file).cloned().or_else(at_use);
    here.map_or(0..0, |Location { span, .. }| span)
}

/// The message with its label, help and notes, for an editor that shows only text.
pub fn full_message(diagnostic: &Diagnostic) -> String {
    let label = diagnostic.label.iter().cloned();
    let help = diagnostic.help.iter().map(|help| format!("help: {help}"));
    let notes = diagnostic.notes.iter().map(|note| format!("note: {note}"));
    let lines = std::iter::once(diagnostic.message.clone()).chain(label).chain(help).chain(notes);
    lines.collect::<Vec<_>>().join("\n")
}
