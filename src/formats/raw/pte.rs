//! An ExecuTorch program, as far as its calls of the Ethos-U delegate.

use std::collections::HashMap;

use bytes::Bytes;

use super::{Deployment, Port, blocks, size};
use crate::formats::error::{Error, Result};
use crate::formats::flatbuffer::{File, Slot, Table};
use crate::graph::Graph;
use crate::tensor::{DType, Element, TensorType};

const IDENTIFIER: &[u8] = b"ET12";
/// The first is the name from before ExecuTorch 0.6.
const ETHOS_U_DELEGATES: [&str; 2] = ["ArmBackend", "EthosUBackend"];
/// A program calls a few delegates; each call's commands are decoded and verified.
const MAX_PARTS: usize = 1024;

/// The header that follows the identifier in a file with segments after the FlatBuffer.
const EXTENDED_HEADER: &[u8] = b"eh00";
const SEGMENT_BASE_POSITION: usize = 24;

mod program {
    use super::Slot;
    pub const METHODS: Slot = 1;
    pub const INLINE_DATA: Slot = 3;
    pub const SEGMENTS: Slot = 4;
    pub const NAMED_DATA: Slot = 7;
}

mod method {
    use super::Slot;
    pub const NAME: Slot = 0;
    pub const VALUES: Slot = 2;
    pub const CHAINS: Slot = 5;
    pub const OPERATORS: Slot = 6;
    pub const DELEGATES: Slot = 7;
}

const CHAIN_INSTRUCTIONS: Slot = 2;
const DELEGATE_DATA: Slot = 1;
const DELEGATE_SPECS: Slot = 2;
const TENSOR_SIZES: Slot = 2;
const TENSOR_AXIS_ORDER: Slot = 3;
/// The other tables read here are pairs: a union's tag and member, a key and its value, a call's
/// index and arguments, a location and index, an offset and length.
const FIRST: Slot = 0;
const SECOND: Slot = 1;

const KERNEL_CALL: u8 = 1;
const DELEGATE_CALL: u8 = 2;
const TENSOR_VALUE: u8 = 5;
const INLINE_LOCATION: u8 = 0;

pub fn is_pte(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(IDENTIFIER)
}

pub fn read(bytes: &Bytes) -> Result<Deployment> {
    let file = File::new(bytes);
    let root = file.root()?;
    let mut named = HashMap::new();
    for entry in root.tables(program::NAMED_DATA)? {
        named.insert(entry.bytes(FIRST, 1)?, entry.scalar::<u32>(SECOND, 0)?);
    }
    let (inline, segments) = (root.tables(program::INLINE_DATA)?, root.tables(program::SEGMENTS)?);
    let mut reader = Reader { bytes, inline, segments, named, found: Deployment::default() };
    for method in root.tables(program::METHODS)? {
        let name = method.string(method::NAME)?;
        reader.method(&name, method).map_err(|error| error.at(format!("the method {name:?}")))?;
    }
    if reader.found.parts.is_empty() {
        let help = "lower the model with ExecuTorch's `EthosUPartitioner`";
        return Err(Error::new("this ExecuTorch program runs nothing on an Ethos-U").help(help));
    }
    Ok(reader.found)
}

struct Reader<'a> {
    bytes: &'a Bytes,
    inline: Vec<Table<'a>>,
    segments: Vec<Table<'a>>,
    /// The segment of each key.
    named: HashMap<&'a [u8], u32>,
    found: Deployment,
}

fn entry<'a>(tables: &[Table<'a>], what: &str, index: impl Into<i64>) -> Result<Table<'a>> {
    let index = index.into();
    let found = usize::try_from(index).ok().and_then(|index| tables.get(index));
    found.copied().ok_or_else(|| Error::damaged(format!("there is no {what} {index}")))
}

impl<'a> Reader<'a> {
    fn method(&mut self, name: &str, method: Table<'a>) -> Result<()> {
        let (operators, values) =
            (method.tables(method::OPERATORS)?, method.tables(method::VALUES)?);
        let delegates = method.tables(method::DELEGATES)?;
        let earlier_parts = self.found.parts.len();
        for chain in method.tables(method::CHAINS)? {
            for instruction in chain.tables(CHAIN_INSTRUCTIONS)? {
                let Some(call) = instruction.table(SECOND)? else { continue };
                let callee = match instruction.scalar(FIRST, 0)? {
                    KERNEL_CALL => entry(&operators, "operator", call.scalar::<i32>(FIRST, 0)?)?,
                    DELEGATE_CALL => entry(&delegates, "delegate", call.scalar::<i32>(FIRST, 0)?)?,
                    _ => continue,
                };
                let callee_name = callee.string(FIRST)?;
                if !ETHOS_U_DELEGATES.contains(&callee_name.as_str()) {
                    self.found.cpu_operators.push(callee_name);
                    continue;
                }
                if self.found.parts.len() == MAX_PARTS {
                    return Err(Error::new(format!("it has over {MAX_PARTS} Ethos-U parts")));
                }
                let name = format!("{name}.{}", self.found.parts.len() - earlier_parts);
                let arguments = call.vector::<i32>(SECOND)?.into_iter();
                let arguments = arguments.map(|index| entry(&values, "value", index));
                let part = self.part(&name, callee, &arguments.collect::<Result<Vec<_>>>()?);
                self.found
                    .parts
                    .push(part.map_err(|error| error.at(format!("the part {name:?}")))?);
            }
        }
        Ok(())
    }

    fn part(&mut self, name: &str, delegate: Table<'a>, arguments: &[Table<'a>]) -> Result<Graph> {
        for spec in delegate.tables(DELEGATE_SPECS)? {
            if spec.string(FIRST)? == "compile_flags" {
                let flags = spec.string(SECOND)?;
                self.found.compile_flags = flags.split(' ').map(str::to_owned).collect();
            }
        }
        let reference = delegate.table(DELEGATE_DATA)?;
        let reference = reference.ok_or_else(|| Error::damaged("it has no data"))?;
        let index = reference.scalar::<u32>(SECOND, 0)?;
        let data = match reference.scalar(FIRST, INLINE_LOCATION)? {
            INLINE_LOCATION => {
                self.bytes.slice_ref(entry(&self.inline, "inline data", index)?.bytes(FIRST, 1)?)
            }
            _ => self.segment(index)?,
        };
        let mut stream = blocks::read(&data, &|key| self.named_data(key))?;
        for (port, &value) in stream.inputs.iter_mut().chain(&mut stream.outputs).zip(arguments) {
            refine(port, value)?;
        }
        stream.into_graph(name)
    }

    fn named_data(&self, key: &[u8]) -> Result<Bytes> {
        let elsewhere = || {
            Error::new("its commands or weights are in a `.ptd` file")
                .help("export it without external block placements")
        };
        self.segment(*self.named.get(key).ok_or_else(elsewhere)?)
    }

    fn segment(&self, index: u32) -> Result<Bytes> {
        let segment = entry(&self.segments, "segment", index)?;
        let (offset, length) =
            (segment.scalar::<u64>(FIRST, 0)?, segment.scalar::<u64>(SECOND, 0)?);
        let locate = || {
            self.bytes.get(8..12).filter(|&magic| magic == EXTENDED_HEADER)?;
            let base = u64::from_le_bytes(*self.bytes.get(SEGMENT_BASE_POSITION..)?.first_chunk()?);
            let start = usize::try_from(base.checked_add(offset)?).ok()?;
            self.bytes.get(start..)?.get(..usize::try_from(length).ok()?)
        };
        let outside = || Error::damaged(format!("segment {index} lies outside the file"));
        Ok(self.bytes.slice_ref(locate().ok_or_else(outside)?))
    }
}

/// Gives `port` the sign and the shape of the tensor that the program passes for it. Axes are in
/// the order in which they lie in memory, since the delegate copies bytes.
fn refine(port: &mut Port, value: Table<'_>) -> Result<()> {
    let is_tensor = value.scalar(FIRST, 0u8)? == TENSOR_VALUE;
    let Some(tensor) = value.table(SECOND)?.filter(|_| is_tensor) else { return Ok(()) };
    let dtype = match tensor.scalar(FIRST, 0u8)? {
        0 => DType::U8,
        11 => DType::Bool,
        _ => port.ty.dtype(),
    };
    let sizes = tensor.vector::<i32>(TENSOR_SIZES)?;
    let extent =
        |&axis: &u8| size("an extent", sizes.get(usize::from(axis)).map_or(-1, |&e| e.into()));
    let shape = tensor.bytes(TENSOR_AXIS_ORDER, 1)?.iter().map(extent);
    let ty = TensorType::new(Element::plain(dtype), shape.collect::<Result<Vec<_>>>()?);
    if ty.bytes() == port.ty.bytes() {
        port.ty = ty;
    }
    Ok(())
}
