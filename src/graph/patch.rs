//! A change to a graph, drawn up beside it. One that is dropped leaves no trace.

use super::{Builder, Editor, Node, Tensor, TensorId};
use crate::ops::relation::Checked;
use crate::ops::{Op, Reshape};
use crate::tensor::Contents;

/// New nodes, which may read any tensor of the graph, and the tensors that they replace.
pub struct Patch<'g> {
    graph: &'g Editor,
    edits: Edits,
}

/// A finished [`Patch`], for [`Editor::commit`].
#[derive(Default)]
pub struct Edits {
    /// Numbered on from the graph's.
    pub(super) tensors: Vec<Tensor>,
    pub(super) nodes: Vec<Node>,
    /// Old and new tensors. The old one stays, with its name, and is computed as the new one is.
    pub(super) redefined: Vec<(TensorId, TensorId)>,
    /// Old and new tensors. What used the old one uses the new one.
    pub(super) forwarded: Vec<(TensorId, TensorId)>,
    pub(super) removed: Vec<usize>,
}

impl<'g> Patch<'g> {
    pub fn new(graph: &'g Editor) -> Self {
        Self { graph, edits: Edits::default() }
    }

    /// Gives `old` the values of `new`, which has the same type. The nodes that nothing needs then
    /// are removed. An output of the graph keeps its name, and stays a tensor of its own.
    pub fn replace(&mut self, old: TensorId, new: TensorId) {
        let is_new = new.0 >= self.graph.tensor_count();
        let is_taken = || self.edits.redefined.iter().any(|&(_, taken)| taken == new);
        let is_computed = self.graph.uses().writer(old).is_some();
        if is_computed && is_new && !is_taken() {
            self.edits.redefined.push((old, new));
        } else if is_computed
            && (self.graph.uses().is_output(old) || self.tensor(new).contents == Contents::State)
        {
            let ty = self.ty(new).clone();
            let op = Op::Reshape(Reshape::to(&ty.shape));
            let copy = self.push_tensor(Tensor::new("", ty, Contents::Runtime));
            self.push_node(Node {
                name: String::new(),
                op,
                inputs: vec![new],
                outputs: vec![copy],
            });
            self.edits.redefined.push((old, copy));
        } else {
            self.forward(old, new);
        }
    }

    /// Hands `new` to the readers of `old` even if that merges two of the graph's edges, or has
    /// them read a state at a later time.
    pub fn forward(&mut self, old: TensorId, new: TensorId) {
        self.edits.forwarded.push((old, new));
    }

    /// Replaces the results of `node` by those of `op`.
    pub fn rewrite(&mut self, node: usize, op: Op, inputs: &[TensorId]) -> Checked {
        let results = self.apply_all(op, inputs)?;
        let old = &self.graph[node].outputs;
        old.iter().zip(results).for_each(|(&old, new)| self.replace(old, new));
        self.remove(node);
        Ok(())
    }

    /// Removes `node` although it has an effect. Nothing may read its results afterwards.
    pub fn remove(&mut self, node: usize) {
        self.edits.removed.push(node);
    }

    pub fn finish(self) -> Edits {
        self.edits
    }
}

impl Builder for Patch<'_> {
    fn tensor(&self, id: TensorId) -> &Tensor {
        match id.0.checked_sub(self.graph.tensor_count()) {
            Some(index) => &self.edits.tensors[index],
            None => &self.graph[id],
        }
    }

    fn push_tensor(&mut self, tensor: Tensor) -> TensorId {
        self.edits.tensors.push(tensor);
        TensorId(self.graph.tensor_count() + self.edits.tensors.len() - 1)
    }

    fn push_node(&mut self, node: Node) {
        self.edits.nodes.push(node);
    }

    fn named(&mut self, id: TensorId, name: &str) -> TensorId {
        if let Some(index) = id.0.checked_sub(self.graph.tensor_count()) {
            self.edits.tensors[index].name = name.to_owned();
        }
        id
    }
}
