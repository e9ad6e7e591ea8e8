//! The named blocks in which ExecuTorch's Ethos-U back end packs a raw file's arrays.

use std::collections::HashMap;

use avior_sim::Program;
use bytes::Bytes;

use super::{Port, Stream, size};
use crate::formats::error::{Error, Result};

/// A name padded with zeros, a `u32` length, a flag, and padding.
const HEADER_BYTES: usize = 32;
const NAME_BYTES: usize = 16;
const ALIGNMENT: usize = 16;
/// The flag of a block that holds only the key of its data.
const EXTERNAL: u8 = 1;
const FAST_SCRATCH_REGION: u8 = 2;

/// `named` gives the data that the program keeps under a key.
pub fn read(bytes: &Bytes, named: &dyn Fn(&[u8]) -> Result<Bytes>) -> Result<Stream> {
    let blocks = split(bytes, named)?;
    let block = |name: &str| {
        blocks.get(name.as_bytes()).ok_or_else(|| Error::damaged(format!("it lacks `{name}`")))
    };
    if block("persistent_size").is_ok() {
        let help = "export it without `set_delegate_mutable_buffers`";
        return Err(Error::new("it keeps state in region 5, which is not simulated").help(help));
    }
    // Before ExecuTorch 0.7, the scratch was stored whole.
    let scratch_bytes = match block("scratch_data") {
        Ok(scratch) => scratch.len(),
        Err(_) => size("`scratch_size`", words(block("scratch_size")?).next().unwrap_or(-1))?,
    };
    let payload = block("cmd_data")?.clone();
    // The firmware owns the fast scratch, so the file does not give its size.
    let program = Program::decode(&payload).map_err(|error| Error::new(error.to_string()))?;
    Ok(Stream {
        fast_scratch_bytes: program.region_bytes(FAST_SCRATCH_REGION),
        payload,
        constants: block("weight_data")?.clone(),
        scratch_bytes,
        inputs: ports(block("inputs")?).map_err(|error| error.at("`inputs`"))?,
        outputs: ports(block("outputs")?).map_err(|error| error.at("`outputs`"))?,
        states: Vec::new(),
    })
}

fn split<'a>(
    bytes: &'a Bytes,
    named: &dyn Fn(&[u8]) -> Result<Bytes>,
) -> Result<HashMap<&'a [u8], Bytes>> {
    let cut_short = || Error::damaged("its blocks end before `vela_end_stream`");
    let (mut blocks, mut start) = (HashMap::new(), 0);
    loop {
        let rest = bytes.get(start..).and_then(|rest| rest.split_at_checked(HEADER_BYTES));
        let (header, rest) = rest.ok_or_else(cut_short)?;
        let (name, fields) = header.split_at(NAME_BYTES);
        let name = name.split(|&byte| byte == 0).next().unwrap_or_default();
        if name == b"vela_end_stream" {
            return Ok(blocks);
        }
        let length = size("a block's length", words(fields).next().unwrap_or(-1))?;
        let data = rest.get(..length).ok_or_else(cut_short)?;
        let is_external = fields[size_of::<u32>()] == EXTERNAL;
        blocks.insert(name, if is_external { named(data)? } else { bytes.slice_ref(data) });
        start += HEADER_BYTES + length.next_multiple_of(ALIGNMENT);
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word).into())
}

/// A count, then for each tensor its extents (six; four before ExecuTorch 1.0), the bytes of an
/// element, its offset and its region.
fn ports(block: &[u8]) -> Result<Vec<Port>> {
    let words = Vec::from_iter(words(block));
    let malformed = || Error::damaged("its length does not match its count");
    let (&count, records) = words.split_first().ok_or_else(malformed)?;
    let count = size("its count", count)?;
    if !records.len().is_multiple_of(count) {
        return Err(malformed());
    }
    let length = records.len().checked_div(count).unwrap_or(0);
    let port = |index: usize| match records[index * length..][..length] {
        [ref extents @ .., width, offset, region] => Port::new(extents, width, region, offset, 1),
        _ => Err(malformed()),
    };
    (0..count).map(port).collect()
}
