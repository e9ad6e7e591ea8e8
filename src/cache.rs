//! Compressed weights and the back end's memo, kept from one build to the next under a hash of
//! all that they depend on.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::digest::digest;
use crate::ethosu::host::Host;
use crate::ethosu::memo::Memo;
use crate::files;

/// Any key that is not a hash would do.
const MEMO_KEY: u128 = 0;

/// Whatever goes wrong with an entry, it only counts as missing.
#[derive(Default)]
pub struct Cache {
    /// `None` for a cache that ends with the process.
    disk: Option<Disk>,
    entries: RefCell<BTreeMap<u128, Arc<[u8]>>>,
    used: RefCell<BTreeSet<u128>>,
    stored: Cell<usize>,
    memo: Memo,
}

struct Disk {
    folder: PathBuf,
    /// Tells this compiler's entries from those of any other.
    compiler: u128,
}

impl Cache {
    /// A cache with one file for each entry in `folder`, which is its alone.
    pub fn on_disk(folder: &Path) -> Self {
        // Two revisions of Avior may share a version number, but not an executable.
        let executable = std::env::current_exe().ok().map(|path| files::stamp(&path));
        let compiler = digest(format!("{executable:?}").as_bytes());
        let disk = Disk { folder: folder.to_owned(), compiler };
        let memo = Memo::from_bytes(&disk.load(MEMO_KEY).unwrap_or_default());
        Self { disk: Some(disk), memo, ..Self::default() }
    }

    /// Ends a build: drops what it did not use, and says how many layers it had to encode.
    pub fn sweep(&self) -> usize {
        let used = self.used.take();
        self.entries.borrow_mut().retain(|key, _| used.contains(key));
        let memo = self.memo.sweep();
        if let Some(disk) = &self.disk {
            if let Some(bytes) = memo {
                disk.store(MEMO_KEY, bytes);
            }
            let kept = used.into_iter().chain([MEMO_KEY]);
            files::keep_only(&disk.folder, &kept.map(|key| disk.path(key)).collect());
        }
        self.stored.take()
    }
}

impl Host for Cache {
    fn memo(&self) -> Option<&Memo> {
        Some(&self.memo)
    }

    fn load(&self, key: u128) -> Option<Arc<[u8]>> {
        self.used.borrow_mut().insert(key);
        match &self.disk {
            Some(disk) => disk.load(key),
            None => self.entries.borrow().get(&key).cloned(),
        }
    }

    fn store(&self, key: u128, bytes: &dyn Fn() -> Vec<u8>) {
        self.used.borrow_mut().insert(key);
        self.stored.update(|stored| stored + 1);
        match &self.disk {
            Some(disk) => disk.store(key, bytes()),
            None => _ = self.entries.borrow_mut().insert(key, bytes().into()),
        }
    }
}

impl Disk {
    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }

    /// Refuses a whole entry under the wrong name. The back end has its own checksum of the rest.
    fn seal(&self, key: u128) -> [u8; 16] {
        (self.compiler ^ key).to_le_bytes()
    }

    fn load(&self, key: u128) -> Option<Arc<[u8]>> {
        let entry = files::read(&self.path(key)).ok()?;
        let (bytes, seal) = entry.split_last_chunk()?;
        (*seal == self.seal(key)).then(|| bytes.into())
    }

    fn store(&self, key: u128, mut entry: Vec<u8>) {
        entry.extend(self.seal(key));
        _ = files::write(&self.path(key), &entry);
    }
}
