//! The use index: which node writes each tensor, and which nodes read it.

use std::collections::BTreeSet;

use super::{Graph, Node, TensorId};

/// Nodes are indices into [`Graph::nodes`].
#[derive(Clone, Debug, Default)]
pub struct Uses(Vec<TensorUses>);

#[derive(Clone, Debug, Default)]
struct TensorUses {
    writer: Option<usize>,
    /// Each node with the position of the operand.
    readers: BTreeSet<(usize, usize)>,
    /// The positions among the graph's outputs.
    outputs: Vec<usize>,
}

impl Uses {
    pub fn of(graph: &Graph) -> Self {
        let mut uses = Self::default();
        uses.grow(graph.tensors.len());
        graph.nodes.iter().enumerate().for_each(|(index, node)| uses.add(index, node));
        for (position, id) in graph.outputs.iter().enumerate() {
            uses.0[id.0].outputs.push(position);
        }
        uses
    }

    /// The node that has `id` among its results.
    pub fn writer(&self, id: TensorId) -> Option<usize> {
        self.0[id.0].writer
    }

    /// A node comes once for each operand that is `id`.
    pub fn readers(&self, id: TensorId) -> impl DoubleEndedIterator<Item = usize> {
        self.0[id.0].readers.iter().map(|&(node, _)| node)
    }

    pub fn is_output(&self, id: TensorId) -> bool {
        !self.0[id.0].outputs.is_empty()
    }

    /// How many operands and outputs of the graph are `id`.
    pub fn count(&self, id: TensorId) -> usize {
        self.0[id.0].readers.len() + self.0[id.0].outputs.len()
    }

    /// The node that reads `id`, if that is its only use.
    pub fn sole_reader(&self, id: TensorId) -> Option<usize> {
        self.readers(id).next().filter(|_| self.count(id) == 1)
    }

    pub(super) fn grow(&mut self, tensors: usize) {
        self.0.resize_with(tensors, TensorUses::default);
    }

    pub(super) fn add(&mut self, index: usize, node: &Node) {
        for (position, id) in node.inputs.iter().enumerate() {
            self.0[id.0].readers.insert((index, position));
        }
        node.outputs.iter().for_each(|id| self.0[id.0].writer = Some(index));
    }

    pub(super) fn remove(&mut self, index: usize, node: &Node) {
        for (position, id) in node.inputs.iter().enumerate() {
            self.0[id.0].readers.remove(&(index, position));
        }
        node.outputs.iter().for_each(|id| self.0[id.0].writer = None);
    }

    /// Has the writer of `old` write `new` instead.
    pub(super) fn move_writer(&mut self, graph: &mut Graph, old: TensorId, new: TensorId) {
        let writer = self.0[old.0].writer.take();
        self.0[new.0].writer = writer;
        let outputs = writer.map_or(&mut [][..], |node| &mut graph.nodes[node].outputs);
        outputs.iter_mut().filter(|id| **id == old).for_each(|id| *id = new);
    }

    /// Hands `new` to all that uses `old`.
    pub(super) fn move_readers(&mut self, graph: &mut Graph, old: TensorId, new: TensorId) {
        for (node, position) in std::mem::take(&mut self.0[old.0].readers) {
            graph.nodes[node].inputs[position] = new;
            self.0[new.0].readers.insert((node, position));
        }
        for position in std::mem::take(&mut self.0[old.0].outputs) {
            graph.outputs[position] = new;
            self.0[new.0].outputs.push(position);
        }
    }
}
