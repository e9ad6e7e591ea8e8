//! The cache's files: one for each entry, named by its key and ended by a checksum.

use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

use crate::ethosu::entry::Entry;
use crate::files;

pub struct Disk {
    folder: PathBuf,
    /// Identifies this executable, so that the entries of any other are refused.
    compiler: u128,
}

impl Disk {
    pub fn new(folder: &Path) -> Self {
        // Two revisions of Avior may share a version number, but not an executable.
        let executable = std::env::current_exe().ok().map(|path| files::stamp(&path));
        let compiler = xxh3_128(format!("{executable:?}").as_bytes());
        Self { folder: folder.to_owned(), compiler }
    }

    fn path(&self, key: u128) -> PathBuf {
        self.folder.join(format!("{key:032x}"))
    }

    /// Covers the key too, so that an intact entry under another name is refused.
    fn checksum(&self, key: u128, bytes: &[u8]) -> [u8; 16] {
        (xxh3_128(bytes) ^ self.compiler ^ key).to_le_bytes()
    }

    pub fn load<E: Entry>(&self, key: u128) -> Option<E> {
        let file = files::read(&self.path(key)).ok()?;
        let (mut bytes, checksum) = file.split_last_chunk()?;
        (*checksum == self.checksum(key, bytes)).then(|| E::read(&mut bytes))?
    }

    pub fn store(&self, key: u128, entry: &impl Entry) {
        let mut bytes = entry.to_bytes();
        bytes.extend(self.checksum(key, &bytes));
        _ = files::write(&self.path(key), &bytes);
    }

    pub fn keep_only(&self, keys: impl Iterator<Item = u128>) {
        files::keep_only(&self.folder, &keys.map(|key| self.path(key)).collect());
    }
}
