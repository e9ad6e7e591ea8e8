//! Lays constants out in the order of their first use, and keeps equal ones once.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::compress::Stream;
use crate::ethosu::binary::Region;
use crate::ethosu::command::Extent;
use crate::ethosu::error::{BackendError, check_size};

const ALIGNMENT: u64 = avior_rt::npu::payload::ALIGNMENT as u64;

/// Hashed by a sample, since hashing every weight is slow in an unoptimised build script.
#[derive(PartialEq, Eq)]
struct Contents(Arc<[u8]>);

impl Hash for Contents {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let (length, sample) = (self.0.len(), self.0.len().min(64));
        (length, &self.0[..sample], &self.0[length - sample..]).hash(state);
    }
}

#[derive(Default)]
pub struct Pool {
    offsets: HashMap<Contents, u64, Xxh3DefaultBuilder>,
    bytes: u64,
    /// Some streams have a size but no contents.
    pub estimated: bool,
}

impl Pool {
    pub fn add(&mut self, bytes: impl Into<Arc<[u8]>>) -> Extent {
        let bytes = bytes.into();
        let length = (bytes.len() as u64).next_multiple_of(ALIGNMENT);
        let start = *self.offsets.entry(Contents(bytes)).or_insert_with(|| {
            self.bytes += length;
            self.bytes - length
        });
        Extent { region: Region::Constants, start, length }
    }

    pub fn add_stream(&mut self, stream: Stream) -> Extent {
        match stream {
            Stream::Compressed(bytes) => self.add(bytes),
            Stream::Estimated(length) => {
                self.estimated = true;
                self.bytes += length;
                Extent { region: Region::Constants, start: self.bytes - length, length }
            }
        }
    }

    pub fn finish(self) -> Result<Vec<u8>, BackendError> {
        let mut region = vec![0; check_size("the constants", self.bytes)? as usize];
        for (Contents(bytes), offset) in self.offsets {
            region[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(region)
    }
}
