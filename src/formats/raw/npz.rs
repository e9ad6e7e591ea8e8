//! The archive of arrays that `--output-format raw` writes.

use std::collections::HashMap;

use bytes::Bytes;
use rawzip::{CompressionMethod, ZipArchive};

use super::{LEAST_INPUT_RANK, LEAST_OUTPUT_RANK, Port, Stream, size};
use crate::formats::error::{Error, Result};
use crate::formats::npy;

const COMMANDS: &str = "cmd_data";

pub fn read(bytes: &Bytes) -> Result<Stream> {
    let arrays = Arrays::read(bytes)?;
    if !arrays.0.contains_key(COMMANDS) {
        let help = "pass the file that `--output-format raw` wrote";
        return Err(
            Error::new(format!("this archive has no command stream, `{COMMANDS}`")).help(help)
        );
    }
    arrays.stream()
}

pub fn comment(bytes: &Bytes) -> Bytes {
    let archive = ZipArchive::from_slice(&bytes[..]);
    archive.map(|archive| Bytes::copy_from_slice(archive.comment().as_bytes())).unwrap_or_default()
}

/// The `.npy` files of an archive, by key.
struct Arrays(HashMap<String, Entry>);

struct Entry {
    file: Bytes,
    is_stored: bool,
    checksum: u32,
}

impl Arrays {
    fn read(bytes: &Bytes) -> Result<Self> {
        let damaged = |error: rawzip::Error| Error::damaged(error.to_string());
        let archive = ZipArchive::from_slice(&bytes[..]).map_err(damaged)?;
        let (mut records, mut arrays) = (archive.entries(), HashMap::new());
        while let Some(record) = records.next_entry().map_err(damaged)? {
            let path = String::from_utf8_lossy(record.file_path().as_ref()).into_owned();
            let Some(key) = path.strip_suffix(".npy") else { continue };
            let file =
                bytes.slice_ref(archive.get_entry(record.wayfinder()).map_err(damaged)?.data());
            let is_stored = record.compression_method() == CompressionMethod::STORE;
            arrays.insert(key.to_owned(), Entry { file, is_stored, checksum: record.crc32() });
        }
        Ok(Self(arrays))
    }

    fn stream(&self) -> Result<Stream> {
        // Older versions of Vela have no `scratch_size`, but all have the shape.
        let bytes_of = |key| size(key, self.integers(key)?.first().copied().unwrap_or(0));
        let has_states = self.0.contains_key("variable_shape");
        Ok(Stream {
            payload: self.bytes(COMMANDS)?,
            constants: self.bytes("weight_data")?,
            scratch_bytes: bytes_of("scratch_shape")?,
            fast_scratch_bytes: bytes_of("scratch_fast_shape")?,
            inputs: self.ports("input", LEAST_INPUT_RANK)?,
            outputs: self.ports("output", LEAST_OUTPUT_RANK)?,
            states: if has_states { self.ports("variable", 1)? } else { Vec::new() },
        })
    }

    fn ports(&self, role: &str, least_rank: usize) -> Result<Vec<Port>> {
        let [shapes, widths, regions, offsets] = ["shape", "elem_size", "region", "offset"]
            .map(|key| self.integers(&format!("{role}_{key}")));
        let (shapes, widths, regions, offsets) = (shapes?, widths?, regions?, offsets?);
        let count = offsets.len();
        if widths.len() != count || regions.len() != count || !shapes.len().is_multiple_of(count) {
            return Err(Error::damaged(format!("the arrays `{role}_…` differ in length")));
        }
        let rank = shapes.len().checked_div(count).unwrap_or(0);
        let port = |i: usize| {
            Port::new(&shapes[i * rank..][..rank], widths[i], regions[i], offsets[i], least_rank)
                .map_err(|error| error.at(format!("{role} {i}")))
        };
        (0..count).map(port).collect()
    }

    fn file(&self, key: &str) -> Result<&Bytes> {
        let entry = self.0.get(key).ok_or_else(|| Error::damaged(format!("it lacks `{key}`")))?;
        if !entry.is_stored {
            let help = "pass the file as the compiler wrote it, or save it with `numpy.savez`";
            return Err(Error::new(format!("`{key}` is compressed")).help(help));
        }
        if rawzip::crc32(&entry.file) != entry.checksum {
            return Err(Error::damaged(format!("`{key}` fails its checksum")));
        }
        Ok(&entry.file)
    }

    fn bytes(&self, key: &str) -> Result<Bytes> {
        let file = self.file(key)?;
        let data =
            npy::raw_data(file).map_err(|cause| Error::damaged(format!("`{key}`: {cause}")))?;
        Ok(file.slice_ref(data))
    }

    fn integers(&self, key: &str) -> Result<Vec<i64>> {
        let damaged = |cause: String| Error::damaged(format!("`{key}`: {cause}"));
        let array = npy::read(self.file(key)?).map_err(damaged)?;
        match array.dtype().filter(|dtype| dtype.is_integer()) {
            Some(dtype) => Ok(dtype.integers(&array.data).collect()),
            // NumPy makes floats of an empty list.
            None if array.data.is_empty() => Ok(Vec::new()),
            None => Err(damaged(format!("it holds {}, not integers", array.type_name))),
        }
    }
}
