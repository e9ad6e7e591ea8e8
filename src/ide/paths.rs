//! The paths in `use` and `weights` lines: where they lead, and how they follow a file that moves.

use std::path::{Component, Path, PathBuf};

use super::cursor::word_at;
use crate::db::{Db, SourceFile};
use crate::files;
use crate::sema::source::outline;
use crate::sema::{ItemId, Location, Site};
use crate::syntax::quote;
use crate::syntax::tree::{ItemKind, Node};

/// The path of a `use` or `weights` item, and its text.
fn written(db: &dyn Db, id: ItemId) -> Option<(Site, &str)> {
    let item = id.syntax(db);
    let (ItemKind::Use { path } | ItemKind::Weights { path, .. }) = item.kind else { return None };
    let Node::Text(text) = &item[path] else { return None };
    Some((id.at(path), text))
}

/// The file that the path at `offset` names.
pub fn target(db: &dyn Db, file: SourceFile, offset: usize) -> Option<PathBuf> {
    let word = word_at(db, file, offset)?;
    let (_, text) = written(db, word.item).filter(|&(site, _)| site == word)?;
    Some(files::beside(file.path(db), text))
}

/// The edits that keep the paths in `sources` right, once each of `moves` has taken a file or a
/// folder from its first path to its second.
pub fn follow(
    db: &dyn Db,
    sources: &[SourceFile],
    moves: &[(PathBuf, PathBuf)],
) -> Vec<(Location, String)> {
    let moved = |path: &Path| {
        let after = |(old, new): &(PathBuf, PathBuf)| {
            let below = path.strip_prefix(files::identity(old)).ok()?;
            Some(PathBuf::from_iter(files::identity(new).components().chain(below.components())))
        };
        moves.iter().find_map(after).unwrap_or_else(|| path.to_owned())
    };
    let items = sources.iter().flat_map(|&file| &outline(db, file).headings);
    let edits = items.filter_map(|heading| {
        let (site, text) = written(db, heading.id)?;
        let from = files::identity(heading.id.file.path(db));
        let to = files::identity(&files::beside(&from, text));
        let now = match Path::new(text).is_absolute() {
            true => Some(moved(&to)).filter(|now| *now != to)?.to_str()?.to_owned(),
            false => relative(&moved(&from), &moved(&to))
                .filter(|now| Some(now) != relative(&from, &to).as_ref())?,
        };
        Some((site.locate(db), quote(&now)))
    });
    edits.collect()
}

/// The path of `to`, as the file `from` would write it.
fn relative(from: &Path, to: &Path) -> Option<String> {
    let folder = from.parent()?;
    let shared = folder.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up.chain(to.components().skip(shared)).map(|part| part.as_os_str().to_str());
    Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
}
