//! Builds the compiled graph in the form that TensorFlow Lite Micro's `ethos-u` kernel runs.
//!
//! The scratch tensor covers the whole arena from offset 0, and the other tensors lie within it.
//! The interpreter keeps it alive until the last NPU run, so the memory that it plans for its own
//! kernels never lands on anything of ours.

use std::collections::BTreeSet;

use crate::ethosu::binary::{Binary, Region};
use crate::ethosu::lower::Lowered;
use crate::ethosu::partition::Segment;
use crate::ethosu::target::Target;
use crate::graph::{Graph, Node, Tensor, TensorId};
use crate::ops::{EthosU, Op};
use crate::tensor::{Blob, Contents, DType, Element, TensorType};

/// The interpreter gives an empty tensor no address, so each of the NPU's regions has this at least.
const LEAST_REGION_BYTES: usize = 16;

pub struct Container<'a> {
    source: &'a Graph,
    lowered: &'a Lowered,
    binary: &'a Binary,
    graph: Graph,
    /// For each source tensor, its copy in `graph`.
    copies: Vec<Option<TensorId>>,
}

impl<'a> Container<'a> {
    pub fn new(source: &'a Graph, lowered: &'a Lowered, binary: &'a Binary) -> Self {
        let (name, signature) = (source.name.clone(), source.signature.clone());
        let (metadata, subgraphs) = (source.metadata.clone(), source.subgraphs.clone());
        let graph = Graph { name, signature, metadata, subgraphs, ..Graph::default() };
        Self { source, lowered, binary, graph, copies: vec![None; source.tensors.len()] }
    }

    pub fn build(mut self, segments: &[Segment], shared: &[bool], target: &Target) -> Graph {
        let source = self.source;
        self.graph.inputs = self.copy(&source.inputs);
        let mut regions = None;
        let mut runs = 0;
        for segment in segments {
            let node = match segment {
                Segment::Cpu(node) => {
                    let node = &source.nodes[*node];
                    let (inputs, outputs) = (self.copy(&node.inputs), self.copy(&node.outputs));
                    Node { inputs, outputs, ..node.clone() }
                }
                Segment::Npu(nodes) => {
                    let regions = *regions.get_or_insert_with(|| self.regions(target));
                    runs += 1;
                    self.run(runs - 1, nodes, regions, shared)
                }
            };
            self.graph.nodes.push(node);
        }
        self.graph.outputs = self.copy(&source.outputs);
        self.graph
    }

    fn run(
        &mut self,
        run: usize,
        nodes: &[usize],
        regions: [TensorId; 3],
        shared: &[bool],
    ) -> Node {
        let source = self.source;
        let nodes = || nodes.iter().map(|&node| &source.nodes[node]);
        let made: BTreeSet<_> = nodes().flat_map(|node| node.outputs.iter().copied()).collect();
        let read: BTreeSet<_> = nodes().flat_map(|node| node.inputs.iter().copied()).collect();
        let arrives = |id: &TensorId| !source[*id].contents.is_constant();
        let inputs: Vec<_> = read.difference(&made).copied().filter(arrives).collect();
        let outputs: Vec<_> = made.into_iter().filter(|id| shared[id.0]).collect();

        let name = format!("ethos_u_{run}");
        let payload = Blob::new(self.binary.runs[run].payload.clone());
        let payload = self.constant(format!("{name}_command_stream"), payload);
        let results = outputs.iter().map(|&id| source[id].ty.clone()).collect();
        Node {
            name,
            op: Op::EthosU(EthosU { results }),
            inputs: [&[payload], &regions[..], &self.copy(&inputs)].concat(),
            outputs: self.copy(&outputs),
        }
    }

    /// The constants, the scratch and the fast scratch, which all runs share.
    fn regions(&mut self, target: &Target) -> [TensorId; 3] {
        // Each constant is padded to 16 bytes, so only an empty region is too short.
        let constants = match self.binary.constants.is_empty() {
            true => Blob::new(vec![0; LEAST_REGION_BYTES]),
            false => Blob::new(self.binary.constants.clone()),
        };
        let constants = self.constant("ethos_u_read_only".to_owned(), constants);
        let scratch = self.scratch("ethos_u_scratch", self.binary.arena_bytes);
        // The driver moves region 2 to the dedicated SRAM, and refuses a tensor larger than that.
        let fast_scratch = match target.has_dedicated_sram() {
            true => self.scratch("ethos_u_scratch_fast", self.binary.fast_scratch_bytes),
            false => scratch,
        };
        [constants, scratch, fast_scratch]
    }

    fn constant(&mut self, name: String, bytes: Blob) -> TensorId {
        let ty = byte_vector(bytes.len());
        self.graph.add_tensor(Tensor::new(name, ty, Contents::Constant(bytes)))
    }

    fn scratch(&mut self, name: &str, bytes: u32) -> TensorId {
        let ty = byte_vector(LEAST_REGION_BYTES.max(bytes as usize));
        let tensor = Tensor::new(name, ty, Contents::Runtime);
        self.graph.add_tensor(Tensor { arena_offset: Some(0), ..tensor })
    }

    fn copy(&mut self, ids: &[TensorId]) -> Vec<TensorId> {
        let copy_one = |&id: &TensorId| {
            *self.copies[id.0].get_or_insert_with(|| {
                let placement = self.lowered.placement(id, self.binary);
                let in_arena = placement.filter(|placement| placement.region == Region::Arena);
                let arena_offset = in_arena.map(|placement| placement.offset as usize);
                self.graph.add_tensor(Tensor { arena_offset, ..self.source[id].clone() })
            })
        };
        ids.iter().map(copy_one).collect()
    }
}

fn byte_vector(length: usize) -> TensorType {
    TensorType::new(Element::plain(DType::U8), [length])
}
