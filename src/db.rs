//! The salsa database. Queries reach the disk only through its inputs: the contents of files, and
//! where the paths written in them lead. Each is read when first asked for, and again only when
//! [`Database::refresh`] finds it changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use salsa::Setter;

use crate::files;
use crate::formats::weights::Weights;

#[salsa::input(debug)]
pub struct SourceFile {
    #[returns(deref)]
    pub path: PathBuf,
    /// The text, or why it cannot be read.
    pub contents: Result<String, String>,
}

impl SourceFile {
    /// Empty if the file cannot be read.
    pub fn text(self, db: &dyn Db) -> &str {
        self.contents(db).as_deref().unwrap_or_default()
    }
}

#[salsa::input(debug)]
pub struct WeightsFile {
    #[returns(deref)]
    pub path: PathBuf,
    pub contents: Result<Weights, String>,
}

/// Where a path in a `use` or `weights` line leads. That depends on the disk: on links to folders,
/// and on whether a backslash is part of a file's name.
#[salsa::input]
struct Link {
    target: LinkTarget,
}

#[derive(PartialEq)]
struct LinkTarget {
    /// As messages show it.
    path: PathBuf,
    identity: PathBuf,
}

impl LinkTarget {
    fn find(from: &Path, written: &str) -> Self {
        let path = files::beside(from, written);
        Self { identity: files::identity(&path), path }
    }
}

#[salsa::db]
pub trait Db: salsa::Database {
    /// The source file that `written`, a path in the text of `from`, names.
    fn source_beside(&self, from: SourceFile, written: &str) -> SourceFile;
    /// As [`Self::source_beside`], for a weights file.
    fn weights_beside(&self, from: SourceFile, written: &str) -> WeightsFile;
}

#[salsa::db]
#[derive(Clone, Default)]
pub struct Database {
    storage: salsa::Storage<Self>,
    known: Arc<Mutex<KnownFiles>>,
}

#[derive(Default)]
struct KnownFiles {
    sources: BTreeMap<PathBuf, (SourceFile, Backing)>,
    weights: BTreeMap<PathBuf, (WeightsFile, Backing)>,
    /// By the path of the file that has the line, and the path as written there.
    links: BTreeMap<(PathBuf, String), Link>,
    has_replaced_weights: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Backing {
    /// The length and time of change when it was read; `None` if it was missing.
    Disk(Option<(u64, SystemTime)>),
    /// An editor's buffer, or an import that was never written.
    Memory,
}

impl Backing {
    fn on_disk(path: &Path) -> Self {
        Self::Disk(files::stamp(path))
    }
}

fn read_weights(path: &Path) -> Result<Weights, String> {
    Weights::read(&files::read(path)?)
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn source_beside(&self, from: SourceFile, written: &str) -> SourceFile {
        let LinkTarget { path, identity } = self.link(from, written).target(self);
        self.source_at(path, identity.clone())
    }

    fn weights_beside(&self, from: SourceFile, written: &str) -> WeightsFile {
        let LinkTarget { path, identity } = self.link(from, written).target(self);
        let read = || {
            let backing = Backing::on_disk(path);
            (WeightsFile::new(self, path.clone(), read_weights(path)), backing)
        };
        self.known().weights.entry(identity.clone()).or_insert_with(read).0
    }
}

impl Database {
    pub fn source(&self, path: &Path) -> SourceFile {
        self.source_at(path, files::identity(path))
    }

    fn source_at(&self, path: &Path, identity: PathBuf) -> SourceFile {
        let read = || {
            let backing = Backing::on_disk(path);
            (SourceFile::new(self, path.to_owned(), files::read_text(path)), backing)
        };
        self.known().sources.entry(identity).or_insert_with(read).0
    }

    fn link(&self, from: SourceFile, written: &str) -> Link {
        let from = from.path(self);
        let find = || Link::new(self, LinkTarget::find(from, written));
        *self.known().links.entry((from.to_owned(), written.to_owned())).or_insert_with(find)
    }

    /// A database that reports the name of each query that it executes.
    #[cfg(test)]
    pub fn observed(on_execute: impl Fn(String) + Send + Sync + 'static) -> Self {
        let observer = move |event: salsa::Event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                let key = format!("{database_key:?}");
                on_execute(key.split('(').next().unwrap_or_default().to_owned());
            }
        };
        Self { storage: salsa::Storage::new(Some(Box::new(observer))), known: Arc::default() }
    }

    fn known(&self) -> MutexGuard<'_, KnownFiles> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes `text` the contents of `path`, whatever is on disk.
    pub fn set_source(&mut self, path: &Path, text: String) -> SourceFile {
        let key = files::identity(path);
        let create =
            || (SourceFile::new(self, path.to_owned(), Ok(String::new())), Backing::Memory);
        let file = self.known().sources.entry(key.clone()).or_insert_with(create).0;
        self.known().sources.insert(key, (file, Backing::Memory));
        if file.contents(self).as_ref() != Ok(&text) {
            _ = file.set_contents(self).to(Ok(text));
        }
        file
    }

    pub fn set_weights(&mut self, path: &Path, weights: Weights) {
        let key = files::identity(path);
        let empty = Ok(Weights::default());
        let create = || (WeightsFile::new(self, path.to_owned(), empty), Backing::Memory);
        let file = self.known().weights.entry(key.clone()).or_insert_with(create).0;
        self.known().weights.insert(key, (file, Backing::Memory));
        _ = file.set_contents(self).to(Ok(weights));
    }

    /// Takes over a weights file that `old` has read, without reading it again.
    pub fn inherit(&mut self, old: &Self, file: WeightsFile) {
        let known = old.known();
        if let Some((key, &(_, backing))) = known.weights.iter().find(|(_, own)| own.0 == file) {
            let copy = || WeightsFile::new(self, file.path(old).into(), file.contents(old).clone());
            self.known().weights.entry(key.clone()).or_insert_with(|| (copy(), backing));
        }
    }

    /// Whether a weights file has been read again. Old results may then keep its old bytes alive.
    pub fn has_replaced_weights(&self) -> bool {
        self.known().has_replaced_weights
    }

    /// Reads again the files that changed on disk, and says whether there were any.
    pub fn refresh(&mut self) -> bool {
        let sources = take_stale(&mut self.known().sources);
        let weights = take_stale(&mut self.known().weights);
        self.known().has_replaced_weights |= !weights.is_empty();
        for (path, file) in &sources {
            _ = file.set_contents(self).to(files::read_text(path));
        }
        for (path, file) in &weights {
            _ = file.set_contents(self).to(read_weights(path));
        }
        let links = self.known().links.clone().into_iter();
        let links = links.map(|((from, written), link)| (link, LinkTarget::find(&from, &written)));
        let moved: Vec<_> = links.filter(|(link, now)| link.target(self) != now).collect();
        let has_changed = !(sources.is_empty() && weights.is_empty() && moved.is_empty());
        for (link, target) in moved {
            link.set_target(self).to(target);
        }
        has_changed
    }

    /// Every path that was read from disk, or looked for there.
    pub fn files_read(&self) -> Vec<PathBuf> {
        let known = self.known();
        let sources = known.sources.iter().map(|(path, (_, backing))| (path, backing));
        let all = sources.chain(known.weights.iter().map(|(path, (_, backing))| (path, backing)));
        all.filter(|(_, backing)| **backing != Backing::Memory).map(|(p, _)| p.clone()).collect()
    }
}

fn take_stale<F: Copy>(files: &mut BTreeMap<PathBuf, (F, Backing)>) -> Vec<(PathBuf, F)> {
    let on_disk = files.iter_mut().filter(|(_, (_, backing))| *backing != Backing::Memory);
    let stale = on_disk.filter_map(|(path, (file, backing))| {
        let now = Backing::on_disk(path);
        (std::mem::replace(backing, now) != now).then(|| (path.clone(), *file))
    });
    stale.collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::sema::scope::reachable_files;

    #[test]
    fn a_use_line_follows_a_link_that_moves_and_a_name_with_a_backslash() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        files::write(&at("main.avior"), br#"use "lib\\a.avior";"#).unwrap();
        files::write(&at("one/a.avior"), b"// one").unwrap();
        files::write(&at("two/a.avior"), b"// two").unwrap();
        let mut db = Database::default();
        let main = db.source(&at("main.avior"));
        let mut used = || {
            db.refresh();
            reachable_files(&db, main)[1].text(&db).to_owned()
        };
        for target in ["one", "two"] {
            _ = std::fs::remove_file(at("lib"));
            std::os::unix::fs::symlink(at(target), at("lib")).unwrap();
            assert_eq!(used(), format!("// {target}"));
        }
        files::write(&at(r"lib\a.avior"), b"// literal").unwrap();
        assert_eq!(used(), "// literal");
    }
}
