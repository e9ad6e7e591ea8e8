//! Command streams outside a TFLite container: Vela's `.npz` files, and ExecuTorch's `.pte`.
//!
//! Each stream becomes a compiled graph of one `ethos-u` node, which the engine and the verifier
//! take like any other.

mod blocks;
mod npz;
mod pte;
#[cfg(test)]
mod tests;

use bytes::Bytes;

use super::error::{Error, Result};
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{EthosU, Op};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

/// The NPU's base address for the scratch memory, where inputs, outputs and state lie.
const SCRATCH_REGION: i64 = 1;

/// What a firmware runs: a file's command streams, and what it leaves to the CPU between them.
#[derive(Debug, Default)]
pub struct Deployment {
    /// In the order in which they run, each with its own scratch memory. Never empty.
    pub parts: Vec<Graph>,
    /// The name of each kernel call on the CPU.
    pub cpu_operators: Vec<String>,
    /// Vela's flags as the file records them.
    pub compile_flags: Vec<String>,
    /// Of an archive. Ours has its timing there.
    pub comment: Bytes,
}

pub fn read(bytes: &Bytes) -> Result<Deployment> {
    if pte::is_pte(bytes) {
        return pte::read(bytes);
    }
    if !bytes.starts_with(b"PK") {
        let help = "pass what `--output-format raw` or ExecuTorch wrote";
        return Err(
            Error::new("this is neither a NumPy archive nor an ExecuTorch program").help(help)
        );
    }
    let parts = vec![npz::read(bytes)?.into_graph("main")?];
    Ok(Deployment { parts, comment: npz::comment(bytes), ..Deployment::default() })
}

/// One command stream with its memory map.
struct Stream {
    payload: Bytes,
    constants: Bytes,
    scratch_bytes: usize,
    fast_scratch_bytes: usize,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    states: Vec<Port>,
}

/// Where the firmware puts or finds a tensor.
struct Port {
    ty: TensorType,
    region: i64,
    offset: i64,
}

impl Port {
    /// Both formats pad a shape with leading ones, and give an element's width but not its sign.
    /// The result has `least_rank` axes, or as many as it needs to keep one for the batch.
    fn new(
        extents: &[i64],
        width: i64,
        region: i64,
        offset: i64,
        least_rank: usize,
    ) -> Result<Self> {
        let signed = [DType::I8, DType::I16, DType::I32, DType::I64];
        let dtype = signed.into_iter().find(|dtype| dtype.bytes() as i64 == width);
        let dtype = dtype.ok_or_else(|| Error::damaged(format!("an element has {width} bytes")))?;
        let ones = extents.iter().take_while(|&&extent| extent == 1).count();
        let dropped = ones.saturating_sub(1).min(extents.len().saturating_sub(least_rank));
        let shape = extents[dropped..].iter().map(|&extent| size("an extent", extent));
        let ty = TensorType::new(Element::plain(dtype), shape.collect::<Result<Vec<_>>>()?);
        Ok(Self { ty, region, offset })
    }
}

/// An input keeps the four axes of an image, and an output the two of a row of scores.
const LEAST_INPUT_RANK: usize = 4;
const LEAST_OUTPUT_RANK: usize = 2;

/// A count of bytes or elements, which no NPU has beyond 2^31.
fn size(what: &str, value: i64) -> Result<usize> {
    let size = i32::try_from(value).ok().and_then(|value| usize::try_from(value).ok());
    size.ok_or_else(|| Error::damaged(format!("{what} is {value}")))
}

impl Stream {
    fn into_graph(self, name: &str) -> Result<Graph> {
        let mut graph = Graph { name: name.to_owned(), ..Graph::default() };
        let mut memory = |name: &str, length: usize, contents: Contents| {
            let arena_offset = (contents == Contents::Runtime).then_some(0);
            let ty = TensorType::new(Element::plain(DType::U8), [length]);
            graph.add_tensor(Tensor { arena_offset, ..Tensor::new(name, ty, contents) })
        };
        let [payload, constants] =
            [("commands", &self.payload), ("weights", &self.constants)].map(|(name, data)| {
                memory(name, data.len(), Contents::Constant(Blob::new(data.clone())))
            });
        let scratch = memory("scratch", self.scratch_bytes, Contents::Runtime);
        let fast_scratch = match self.fast_scratch_bytes {
            0 => scratch,
            length => memory("scratch_fast", length, Contents::Runtime),
        };
        graph.inputs = self.place(&mut graph, "input", &self.inputs, &Contents::Runtime)?;
        graph.outputs = self.place(&mut graph, "output", &self.outputs, &Contents::Runtime)?;
        let states = self.place(&mut graph, "state", &self.states, &Contents::State)?;
        if graph.outputs.is_empty() {
            return Err(Error::no_outputs());
        }
        let results = self.outputs.into_iter().map(|port| port.ty).collect();
        let inputs = [&[payload, constants, scratch, fast_scratch], &graph.inputs[..], &states];
        let (name, inputs) = (name.to_owned(), inputs.concat());
        let op = Op::EthosU(EthosU { results });
        graph.nodes.push(Node { name, op, inputs, outputs: graph.outputs.clone() });
        Ok(graph)
    }

    fn place(
        &self,
        graph: &mut Graph,
        role: &str,
        ports: &[Port],
        contents: &Contents,
    ) -> Result<Vec<TensorId>> {
        let place = |(index, port): (usize, &Port)| {
            let name = format!("{role}_{index}");
            if port.region != SCRATCH_REGION {
                let message =
                    format!("`{name}` lies in region {}, not in the scratch", port.region);
                return Err(Error::new(message).help(
                    "compile it without `--separate-io-regions` and `--separate-persistent-region`",
                ));
            }
            let offset = size(&format!("the offset of `{name}`"), port.offset)?;
            if offset.saturating_add(port.ty.bytes()) > self.scratch_bytes {
                let scratch = self.scratch_bytes;
                let message = format!("`{name}` ends outside the scratch's {scratch} bytes");
                return Err(Error::damaged(message));
            }
            let tensor = Tensor::new(name, port.ty.clone(), contents.clone());
            Ok(graph.add_tensor(Tensor { arena_offset: Some(offset), ..tensor }))
        };
        ports.iter().enumerate().map(place).collect()
    }
}
