//! The passes that depend on placement, and the way back from their nodes to the user's layers.

use super::{CompileError, Compiled, NodeFacts};
use crate::ethosu::error::BackendError;
use crate::ethosu::target::Target;
use crate::graph::{Editor, Graph, Node, Placement, Tensor};
use crate::ops::{Op, Reshape};
use crate::passes::{self, Pass};
use crate::tensor::Contents;
use crate::tensor::DType::{Bool, I8, I16, I32, U8};

/// They see only the nodes on the NPU, and may make only such nodes.
const PASSES: &[&Pass] = &[&passes::FUSE_TABLES];

pub struct Optimised<'a> {
    source: &'a Graph,
    pub graph: Graph,
    pub placements: Vec<Placement>,
    /// For each node of `graph`, a node of `source`.
    layers: Vec<usize>,
}

impl<'a> Optimised<'a> {
    pub fn new(source: &'a Graph, placements: &[Placement]) -> Self {
        let kept: Vec<_> =
            (0..placements.len()).filter(|&node| placements[node] != Placement::None).collect();
        let mut graph = source.clone();
        let mut places = placements.iter();
        graph.nodes.retain(|_| places.next() != Some(&Placement::None));
        let mut editor = Editor::new(graph);
        for node in (0..kept.len()).filter(|&node| placements[kept[node]] == Placement::Cpu) {
            editor.freeze(node);
        }
        let (graph, sources) = passes::run_on(editor, PASSES);
        let layers: Vec<_> = (0..graph.nodes.len()).map(|node| kept[sources.layer(node)]).collect();
        let placements = layers.iter().map(|&layer| placements[layer]).collect();
        Self { source, graph, placements, layers }
    }

    /// Has the NPU copy each constant output to the arena, if `target` wants that. No layer is
    /// charged with those copies.
    pub fn with_outputs_for(mut self, target: &Target) -> Self {
        for position in (0..self.graph.outputs.len()).filter(|_| target.outputs_in_arena) {
            let constant = self.graph.outputs[position];
            let Tensor { name, ty, contents, .. } = self.graph[constant].clone();
            let is_copied = matches!(ty.dtype(), Bool | U8 | I8 | I16 | I32) && ty.bytes() > 0;
            if !contents.is_constant() || !is_copied {
                continue;
            }
            let op = Op::Reshape(Reshape::to(&ty.shape));
            let copy = self.graph.add_tensor(Tensor::new(&name, ty, Contents::Runtime));
            self.graph.outputs[position] = copy;
            self.graph.nodes.push(Node { name, op, inputs: vec![constant], outputs: vec![copy] });
            self.placements.push(Placement::Npu);
        }
        self
    }

    /// `cause`, which names a node of the optimised graph, as the error of a layer.
    pub fn blame(&self, mut cause: BackendError) -> CompileError {
        match &mut cause {
            BackendError::DoesNotFit(overflow) => overflow.node = self.layer(overflow.node),
            BackendError::Unsupported { node, .. } => *node = self.layer(*node),
            BackendError::TooLarge { .. } | BackendError::TooMany { .. } => {}
        }
        CompileError::new(self.source, cause)
    }

    /// Turns the facts about the optimised graph's nodes into facts about the layers.
    pub fn attribute(&self, mut compiled: Compiled) -> Compiled {
        let unstored = |results| NodeFacts { layouts: vec![None; results], ..NodeFacts::default() };
        let mut all: Vec<_> =
            self.source.nodes.iter().map(|node| unstored(node.outputs.len())).collect();
        for ((facts, node), &layer) in
            compiled.nodes.into_iter().zip(&self.graph.nodes).zip(&self.layers)
        {
            let (total, results) = (&mut all[layer], &self.source.nodes[layer].outputs);
            for (position, (id, layout)) in node.outputs.iter().zip(facts.layouts).enumerate() {
                if results.get(position) == Some(id) {
                    total.layouts[position] = layout;
                }
            }
            total.weight_bytes += facts.weight_bytes;
            total.cycles += facts.cycles;
            total.live_bytes = total.live_bytes.max(facts.live_bytes);
            total.commands.extend(facts.commands);
        }
        compiled.nodes = all;
        if let Some(peak) = &mut compiled.peak {
            peak.node = self.layer(peak.node);
        }
        compiled
    }

    /// A graph without nodes is blamed at node 0.
    fn layer(&self, node: usize) -> usize {
        self.layers.get(node).copied().unwrap_or_default()
    }
}
