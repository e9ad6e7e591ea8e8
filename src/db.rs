//! The salsa database. Files are its only inputs: each is read when first asked for, and again
//! only when [`Database::refresh`] finds it changed.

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

#[salsa::db]
pub trait Db: salsa::Database {
    fn source(&self, path: &Path) -> SourceFile;
    fn weights(&self, path: &Path) -> WeightsFile;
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
    fn source(&self, path: &Path) -> SourceFile {
        let read = || {
            let backing = Backing::on_disk(path);
            (SourceFile::new(self, path.to_owned(), files::read_text(path)), backing)
        };
        self.known().sources.entry(files::identity(path)).or_insert_with(read).0
    }

    fn weights(&self, path: &Path) -> WeightsFile {
        let read = || {
            let backing = Backing::on_disk(path);
            (WeightsFile::new(self, path.to_owned(), read_weights(path)), backing)
        };
        self.known().weights.entry(files::identity(path)).or_insert_with(read).0
    }
}

impl Database {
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

    /// Makes `text` the contents of `path`, whatever is on disk, until [`Self::release`].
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

    /// Lets `path` follow the disk again.
    pub fn release(&mut self, path: &Path) {
        let file = self.source(path);
        self.known().sources.insert(files::identity(path), (file, Backing::on_disk(path)));
        _ = file.set_contents(self).to(files::read_text(path));
    }

    /// Reads again the files that changed on disk, and says whether there were any.
    pub fn refresh(&mut self) -> bool {
        let sources = take_stale(&mut self.known().sources);
        let weights = take_stale(&mut self.known().weights);
        for (path, file) in &sources {
            _ = file.set_contents(self).to(files::read_text(path));
        }
        for (path, file) in &weights {
            _ = file.set_contents(self).to(read_weights(path));
        }
        !sources.is_empty() || !weights.is_empty()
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
