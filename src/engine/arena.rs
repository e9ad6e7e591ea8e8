//! Where a compiled model's tensors lie in memory, as TensorFlow Lite Micro would place them.

use std::ops::Range;

use avior_rt::npu::payload::ALIGNMENT;
use avior_sim::{Program, Region};

use super::Error;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::Op;

/// No microcontroller comes near this, so a larger plan comes from a damaged file.
const MAX_RAM_BYTES: usize = 1 << 31;
const FAST_SCRATCH_REGION: u8 = 2;

/// An `ethos-u` node with its operands told apart and its stream decoded.
pub struct NpuCall<'a> {
    pub payload: &'a [u8],
    pub program: Program,
    constants: &'a [u8],
    scratch: TensorId,
    fast_scratch: TensorId,
    /// The tensors that the stream reads.
    pub inputs: &'a [TensorId],
}

impl<'a> NpuCall<'a> {
    /// `None` for a node that runs on the CPU.
    fn of(graph: &'a Graph, node: &'a Node) -> Result<Option<Self>, Error> {
        if !matches!(node.op, Op::EthosU(_)) {
            return Ok(None);
        }
        let fail =
            |cause: &str| Error::new(format!("the ethos-u operator {:?} {cause}", node.name));
        let &[payload, constants, scratch, fast_scratch, ref inputs @ ..] = &node.inputs[..] else {
            return Err(fail("has fewer than four inputs"));
        };
        // A tensor of no bytes is stored without a buffer.
        let data = |id: TensorId| match graph[id].contents.data() {
            Some(blob) => Ok(&**blob),
            None if graph[id].ty.bytes() == 0 => Ok(&[][..]),
            None => Err(fail("has a command stream or weights that are not constant")),
        };
        let (payload, constants) = (data(payload)?, data(constants)?);
        let program =
            Program::decode(payload).map_err(|error| fail(&format!("cannot be read: {error}")))?;
        Ok(Some(Self { payload, program, constants, scratch, fast_scratch, inputs }))
    }

    /// Fast scratch is planned in the arena, but the driver points the NPU at its own SRAM instead.
    fn dedicated(&self) -> Option<TensorId> {
        (self.fast_scratch != self.scratch).then_some(self.fast_scratch)
    }
}

/// For each node of a compiled graph, its call if it runs on the NPU.
pub fn npu_calls(graph: &Graph) -> Result<Vec<Option<NpuCall<'_>>>, Error> {
    graph.nodes.iter().map(|node| NpuCall::of(graph, node)).collect()
}

/// Whether a graph came out of an Ethos-U compiler, even one that could offload nothing.
pub fn is_planned(graph: &Graph) -> bool {
    graph.nodes.iter().any(|node| matches!(node.op, Op::EthosU(_)))
        || graph.tensors.iter().any(|tensor| tensor.arena_offset.is_some())
}

/// One RAM: the planned arena, then the tensors that the plan leaves out, then dedicated SRAM.
pub struct MemoryPlan {
    /// By tensor; `None` for a constant.
    places: Vec<Option<Range<usize>>>,
    pub arena_bytes: usize,
    /// The dedicated SRAM that the streams use.
    pub fast_scratch_bytes: usize,
    pub ram_bytes: usize,
}

impl MemoryPlan {
    pub fn new(graph: &Graph, calls: &[Option<NpuCall>]) -> Result<Self, Error> {
        let calls = || calls.iter().flatten();
        let mut is_dedicated = vec![false; graph.tensors.len()];
        calls().filter_map(NpuCall::dedicated).for_each(|id| is_dedicated[id.0] = true);
        let in_arena = |&id: &TensorId| !graph[id].contents.is_constant() && !is_dedicated[id.0];
        let used = graph.nodes.iter().flat_map(|node| node.inputs.iter().chain(&node.outputs));
        let used = used.chain(&graph.inputs).chain(&graph.outputs).copied().filter(in_arena);

        let mut plan = Self {
            places: vec![None; graph.tensors.len()],
            arena_bytes: 0,
            fast_scratch_bytes: 0,
            ram_bytes: 0,
        };
        for id in used.clone() {
            if let Some(offset) = graph[id].arena_offset {
                plan.place(graph, id, offset)?;
            }
        }
        plan.arena_bytes = plan.ram_bytes;
        for id in used {
            if plan.places[id.0].is_none() {
                plan.place(graph, id, plan.ram_bytes.next_multiple_of(ALIGNMENT))?;
            }
        }
        let sram = plan.ram_bytes.next_multiple_of(ALIGNMENT);
        for call in calls() {
            let Some(id) = call.dedicated() else { continue };
            plan.place(graph, id, sram)?;
            if call.program.uses_region(FAST_SCRATCH_REGION) {
                plan.fast_scratch_bytes = plan.fast_scratch_bytes.max(graph[id].ty.bytes());
            }
        }
        Ok(plan)
    }

    fn place(&mut self, graph: &Graph, id: TensorId, start: usize) -> Result<(), Error> {
        let end = start.saturating_add(graph[id].ty.bytes());
        if end > MAX_RAM_BYTES {
            let name = &graph[id].name;
            return Err(Error::new(format!(
                "the tensor {name:?} ends at byte {end} of the arena; the limit is 2 GiB"
            )));
        }
        self.places[id.0] = Some(start..end);
        self.ram_bytes = self.ram_bytes.max(end);
        Ok(())
    }

    /// The RAM that holds a tensor; `None` for a constant.
    pub fn place_of(&self, id: TensorId) -> Option<Range<usize>> {
        self.places[id.0].clone()
    }

    /// What the driver puts in the NPU's base address registers.
    pub fn regions<'a>(&self, call: &NpuCall<'a>) -> [Region<'a>; 3] {
        let window = |id| {
            let place = self.place_of(id).unwrap_or(0..0);
            Region::Ram { start: place.start, size: place.len() }
        };
        [Region::Constant(call.constants), window(call.scratch), window(call.fast_scratch)]
    }
}
