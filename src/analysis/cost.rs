//! Why a layer takes the time that it does, and what would shorten it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::build::Build;
use crate::diagnostics::{counted, grouped};
use crate::ethosu::target::{MemoryKind, Optimise};
use crate::graph::{Graph, Node};
use crate::ops::Op;
use crate::tensor::Contents;

/// A layer that takes this many times its floor is held up by waiting, and not by any one unit.
const WAITING_RATIO: f64 = 2.0;
/// From this share of its peak rate, the MAC array counts as well used.
const BUSY_ARRAY: f64 = 0.6;
/// A layer of more NPU operations than this is emulated, not just cut into stripes.
const MANY_OPERATIONS: usize = 100;
/// Weights that are read this often were not copied to SRAM first, for lack of room.
const MANY_READS: f64 = 3.0;

/// The part of the hardware that a layer keeps busy for longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    MacArray,
    OutputStage,
    /// By the index of its AXI port.
    Memory(usize),
}

/// What one layer on the NPU costs.
pub struct Cost<'a> {
    graph: &'a Graph,
    build: &'a Build,
    /// Its index in `graph`.
    pub node: usize,
    pub cycles: u64,
    pub bound: Bound,
    /// The cycles for which [`Self::bound`] is busy. No schedule of these operations takes fewer.
    pub floor: u64,
    pub command_bytes: u64,
    macs: u64,
    kernels: usize,
}

/// The layers of one kind, together.
pub struct Total<'a> {
    pub name: String,
    pub cycles: u64,
    /// The slowest first.
    pub layers: Vec<&'a Cost<'a>>,
}

/// The layers of `graph` that have commands in its `build`, the slowest first.
pub fn costs<'a>(graph: &'a Graph, build: &'a Build) -> Vec<Cost<'a>> {
    let all = (0..graph.nodes.len()).filter_map(|node| Cost::of(graph, build, node));
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|cost| Reverse(cost.cycles));
    all
}

/// `costs` grouped by `name`, the slowest group first.
pub fn totals<'a>(costs: &'a [Cost<'a>], name: impl Fn(&Cost<'_>) -> String) -> Vec<Total<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    costs.iter().for_each(|cost| groups.entry(name(cost)).or_default().push(cost));
    let total = |(name, layers): (String, Vec<&'a Cost<'a>>)| Total {
        name,
        cycles: layers.iter().map(|layer| layer.cycles).sum(),
        layers,
    };
    let mut totals: Vec<_> = groups.into_iter().map(total).collect();
    totals.sort_by_key(|total| Reverse(total.cycles));
    totals
}

impl<'a> Cost<'a> {
    /// `None` for a layer without commands.
    pub fn of(graph: &'a Graph, build: &'a Build, node: usize) -> Option<Self> {
        let commands = &build.compiled.nodes[node].commands;
        let (mut cycles, mut macs, mut kernels, mut busy) = (0, 0, 0, [0; 4]);
        for one in commands.iter().flat_map(|at| build.inspection.operations(at.run, &at.words)) {
            (cycles, macs) = (cycles + one.cycles, macs + one.macs);
            kernels += usize::from(one.name != "dma");
            // What overlaps another layer's work is not this layer's time.
            for (total, part) in busy.iter_mut().zip(one.busy_cycles) {
                *total += one.cycles.min(part.into());
            }
        }
        let units = [Bound::MacArray, Bound::OutputStage, Bound::Memory(0), Bound::Memory(1)];
        let (bound, floor) = units.into_iter().zip(busy).rev().max_by_key(|&(_, busy)| busy)?;
        let words: usize = commands.iter().map(|at| at.words.len()).sum();
        let command_bytes = (words * size_of::<u32>()) as u64;
        (words > 0).then_some(Self {
            graph,
            build,
            node,
            cycles,
            bound,
            floor,
            command_bytes,
            macs,
            kernels,
        })
    }

    fn layer(&self) -> &'a Node {
        &self.graph.nodes[self.node]
    }

    /// Whether `other` has the same operator, shapes and bound, as in another call of a `fn`.
    pub fn is_like(&self, other: &Self) -> bool {
        let shapes = |cost: &Self| {
            let (graph, layer) = (cost.graph, cost.layer());
            layer.inputs.iter().chain(&layer.outputs).map(move |&id| &graph[id].ty.shape)
        };
        self.bound == other.bound && shapes(self).eq(shapes(other)) && self.kind() == other.kind()
    }

    /// Whether it multiplies two activations, as attention does.
    fn is_attention(&self) -> bool {
        let second = self.layer().inputs.get(1).map(|&id| &self.graph[id].contents);
        let is_product =
            self.layer().op.name().ends_with("matmul") || matches!(self.layer().op, Op::Dense(_));
        is_product && second == Some(&Contents::Runtime)
    }

    /// Its operator. A product of two activations counts apart, since it costs far more.
    pub fn kind(&self) -> String {
        let name = self.layer().op.name();
        if self.is_attention() { format!("{name} of two activations") } else { name.to_owned() }
    }

    pub fn bound_name(&self) -> &'static str {
        match self.bound {
            Bound::MacArray => "the MAC array",
            Bound::OutputStage => "the output stage",
            Bound::Memory(port) => match self.build.inspection.target.ports[port].kind {
                MemoryKind::Sram => "SRAM",
                MemoryKind::Dram => "DRAM",
                MemoryKind::OnChipFlash | MemoryKind::OffChipFlash => "flash",
            },
        }
    }

    fn ratio(&self) -> f64 {
        self.cycles as f64 / self.floor.max(1) as f64
    }

    /// What bounds it, and how far it is from that floor.
    pub fn verdict(&self) -> String {
        let (bound, floor) = (self.bound_name(), grouped(self.floor));
        format!("bound by {bound}, at {:.1} times that floor of {floor} cycles", self.ratio())
    }

    /// What would make it quicker, as one sentence without its full stop.
    pub fn advice(&self) -> String {
        let (target, layer) = (&self.build.inspection.target, self.layer());
        let operations = counted(self.kernels, "operation");
        let bytes = layer.inputs.first().map_or(1, |&id| self.graph[id].ty.dtype().bytes());
        if self.is_attention() {
            let elsewhere = match target.npu.name().starts_with("ethos-u85") {
                true => "",
                false => ", or choose an Ethos-U85, which has an instruction for it",
            };
            return format!(
                "attention multiplies two activations, here in {operations}, and grows with the square of the sequence: use fewer tokens or heads{elsewhere}"
            );
        }
        if layer.op.name() == "softmax" {
            return "a softmax takes many passes over its input: use fewer or shorter rows, or leave a final one out, which keeps the order of the scores".to_owned();
        }
        if layer.op.name() == "transpose" {
            return "it only moves data: keep one order of axes through the model, with the channels last".to_owned();
        }
        if self.ratio() >= WAITING_RATIO {
            let cause = match self.kernels > MANY_OPERATIONS {
                true => format!("its {operations} are small, and each waits for memory"),
                false => "it waits for memory more than it works".to_owned(),
            };
            return format!("{cause}: more channels at fewer positions suit the NPU better");
        }
        let narrower = if bytes > 1 { ", or 8-bit values" } else { "" };
        match self.bound {
            Bound::MacArray => self.array_advice(bytes as u64, narrower),
            Bound::OutputStage => format!(
                "each result passes the output stage at a fixed rate: use a smaller or shallower result{narrower}, or a larger NPU"
            ),
            Bound::Memory(port) => self.memory_advice(port, narrower),
        }
    }

    fn array_advice(&self, bytes: u64, narrower: &str) -> String {
        let peak = self.floor * u64::from(self.build.inspection.target.npu.macs());
        let used = (self.macs * bytes) as f64 / peak.max(1) as f64;
        let percent = (100.0 * used).round();
        match self.layer().op.name() {
            _ if self.macs == 0 => "use a smaller window, or fewer channels".to_owned(),
            _ if used >= BUSY_ARRAY => format!(
                "it uses {percent}% of the array, so only fewer MACs help: fewer channels, a smaller kernel or input{narrower}, or a larger NPU"
            ),
            "depthwise_conv2d" => format!(
                "a depthwise layer uses only {percent}% of the array: use fewer channels, or stride earlier"
            ),
            _ => format!(
                "it uses only {percent}% of the array: channel counts that are multiples of 16, and an even height and width, fill it"
            ),
        }
    }

    fn memory_advice(&self, port: usize, narrower: &str) -> String {
        let target = &self.build.inspection.target;
        let weight_bytes = f64::from(self.build.compiled.nodes[self.node].weight_bytes);
        let reads = self.floor as f64 * target.bytes_per_cycle(port) / weight_bytes.max(1.0);
        let is_arena = port == target.arena_port;
        // Without a limit, the scheduler has already taken all the SRAM that pays.
        let is_limited = target.arena_limit().is_some()
            || target.has_dedicated_sram()
            || target.optimise == Optimise::Size;
        match (port == target.constants_port && weight_bytes > 0.0, reads.round()) {
            (true, reads) if !is_arena && is_limited && reads >= MANY_READS => format!(
                "it reads its weights about {reads} times: with more SRAM they are fetched once"
            ),
            (true, _) if !is_arena => {
                "it waits for its weights: use fewer, prune them so that they compress, or keep them in quicker memory".to_owned()
            }
            _ if is_arena && target.has_dedicated_sram() => {
                "its data comes from outside the NPU's own SRAM: more of that keeps it there".to_owned()
            }
            _ => format!("moving its data takes longer than computing: use smaller feature maps{narrower}"),
        }
    }
}
