//! Lays constants out in the order of their first use, and keeps equal ones once.

use std::collections::HashMap;
use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::compress::Stream;
use crate::ethosu::binary::Region;
use crate::ethosu::command::Extent;
use crate::ethosu::error::{BackendError, check_size};

const ALIGNMENT: u64 = avior_rt::npu::payload::ALIGNMENT as u64;

#[derive(Default)]
pub struct Pool {
    offsets: HashMap<Arc<[u8]>, u64, Xxh3DefaultBuilder>,
    bytes: u64,
    /// Some streams have a size but no contents.
    pub estimated: bool,
}

impl Pool {
    pub fn add(&mut self, bytes: impl Into<Arc<[u8]>>) -> Extent {
        let bytes = bytes.into();
        let length = (bytes.len() as u64).next_multiple_of(ALIGNMENT);
        let start = *self.offsets.entry(bytes).or_insert_with(|| {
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
        for (bytes, offset) in self.offsets {
            region[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(region)
    }
}
