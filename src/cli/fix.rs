//! `avior check --fix`.

use super::{Outcome, destination, output};
use crate::analysis::Diagnostic;
use crate::analysis::driver::Opened;
use crate::analysis::render::line_and_column;
use crate::db::SourceFile;
use crate::ide::fixes::{Fixer, apply};

/// One fix can reveal the next, so they go one at a time; this ends a pair that undo each other.
const MAX_FIXES: usize = 1000;

/// Applies the exact fixes, and saves the files that they change.
pub fn apply_exact_fixes(opened: &mut Opened) -> Outcome {
    let (mut changed, mut reports): (Vec<SourceFile>, _) = (Vec::new(), Vec::new());
    while reports.len() < MAX_FIXES {
        let db = &opened.db;
        let fixer = Fixer::new(db, opened.unit);
        let exact = |found: &Diagnostic| Some((fixer.exact(found)?, found.place.clone()));
        let found = opened.diagnostics().iter().find_map(exact);
        let Some((fix, place)) = found else { break };
        let (file, line) = (place.file, line_and_column(db, &place).0);
        let path = file.path(db).to_owned();
        reports.push(format!("Fixed {}:{line}: {}", path.display(), fix.action));
        let text = apply(file.text(db), fix.edits.iter().map(|(at, new)| (&at.span, new.as_str())));
        opened.edit(&path, text);
        changed.extend(Some(file).filter(|file| !changed.contains(file)));
    }
    let texts =
        changed.iter().map(|file| (file.path(&opened.db), file.text(&opened.db).as_bytes()));
    destination::write(&texts.collect::<Vec<_>>())?;
    reports.iter().for_each(|report| output::status(report));
    Ok(())
}
