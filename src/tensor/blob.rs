//! Constant bytes that are shared, never copied, and compared by content hash.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;

#[derive(Clone)]
pub struct Blob {
    bytes: Bytes,
    /// Worked out on first use: a compiled model's constants never need it.
    hash: Arc<OnceLock<u128>>,
}

impl Blob {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), hash: Arc::default() }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The same in every process, so it can key a cache on disk.
    fn content_hash(&self) -> u128 {
        *self.hash.get_or_init(|| xxhash_rust::xxh3::xxh3_128(&self.bytes))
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
        self.len() == other.len() && self.content_hash() == other.content_hash()
    }
}

impl Eq for Blob {}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.content_hash().hash(state);
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blob({} bytes, {:032x})", self.bytes.len(), self.content_hash())
    }
}
