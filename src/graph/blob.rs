//! Constant bytes that are shared, never copied, and compared by content hash.

use std::fmt;
use std::hash::{Hash, Hasher};

use bytes::Bytes;

#[derive(Clone)]
pub struct Blob {
    bytes: Bytes,
    hash: u128,
}

impl Blob {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { hash: xxhash_rust::xxh3::xxh3_128(&bytes), bytes }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The same on every machine, so it can key a cache on disk.
    pub fn content_hash(&self) -> u128 {
        self.hash
    }
}

impl std::ops::Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Eq for Blob {}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.hash.hash(state);
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes, {:032x})", self.bytes.len(), self.hash)
    }
}
