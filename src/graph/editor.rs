//! A graph under rewriting. A patch costs time by its own size, not by the graph's.

use std::collections::HashMap;
use std::ops::Index;

use super::patch::Edits;
use super::{Graph, Node, Sources, Tensor, TensorId, Uses};
use crate::ops::Layer;
use crate::tensor::Contents;

/// Tensors keep their ids for good. A node keeps its index until the pass ends; new nodes follow
/// the old ones until then.
pub struct Editor {
    graph: Graph,
    uses: Uses,
    sources: Sources,
    /// For each node.
    slots: Vec<Slot>,
    is_changed: bool,
}

#[derive(Clone, Copy)]
struct Slot {
    /// The index, at the start of the pass, of the node in whose place this one runs.
    position: usize,
    is_removed: bool,
    is_frozen: bool,
}

impl Editor {
    pub fn new(graph: Graph) -> Self {
        let slot = |position| Slot { position, is_removed: false, is_frozen: false };
        let (uses, count) = (Uses::of(&graph), graph.nodes.len());
        let (slots, sources) = ((0..count).map(slot).collect(), Sources::unchanged(count));
        Self { graph, uses, sources, slots, is_changed: false }
    }

    /// Hides `node` from the passes, which then neither match nor remove it.
    pub fn freeze(&mut self, node: usize) {
        self.slots[node].is_frozen = true;
    }

    /// Whether a pass may match `node`.
    pub fn is_open(&self, node: usize) -> bool {
        !self.slots[node].is_removed && !self.slots[node].is_frozen
    }

    /// The open nodes, in an order in which they can run unless this pass has added some.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.slots.len()).filter(|&node| self.is_open(node))
    }

    /// Knows the frozen nodes too.
    pub fn uses(&self) -> &Uses {
        &self.uses
    }

    /// The open node that computes `id`.
    pub fn writer(&self, id: TensorId) -> Option<usize> {
        self.uses.writer(id).filter(|&node| self.is_open(node))
    }

    /// The open node that is the only use of `id`.
    pub fn sole_reader(&self, id: TensorId) -> Option<usize> {
        self.uses.sole_reader(id).filter(|&node| self.is_open(node))
    }

    /// The open node that computes `id`, if `id` has one use only: fusing with it repeats no work.
    pub fn private_writer(&self, id: TensorId) -> Option<&Node> {
        Some(&self[self.writer(id).filter(|_| self.uses.count(id) == 1)?])
    }

    pub fn layer(&self, node: usize) -> Layer {
        self.graph.layer(&self[node])
    }

    pub fn tensor_count(&self) -> usize {
        self.graph.tensors.len()
    }

    /// Applies a patch, and returns the nodes at which a rule may match anew.
    ///
    /// New nodes take the place and the source layer of the first node that they replace. The patch
    /// is left out if that would have them read a state which that node did not.
    pub fn commit(&mut self, mut edits: Edits) -> Vec<usize> {
        let Some(anchor) = self.anchor(&edits) else { return Vec::new() };
        let first_new = self.graph.tensors.len();
        let moves_state = |id: &TensorId| {
            id.0 < first_new
                && self[*id].contents == Contents::State
                && !self[anchor].inputs.contains(id)
        };
        if edits.nodes.iter().flat_map(|node| &node.inputs).any(moves_state) {
            return Vec::new();
        }
        self.is_changed = true;
        for (number, mut tensor) in edits.tensors.drain(..).enumerate() {
            if tensor.name.is_empty() {
                tensor.name = format!("{}_{}", self.stem(anchor), first_new + number);
            }
            self.graph.add_tensor(tensor);
        }
        self.uses.grow(self.graph.tensors.len());

        let mut exchanged = HashMap::new();
        let (mut touched, mut suspects) = (Vec::new(), Vec::new());
        for &(old, new) in &edits.redefined {
            suspects.extend(self.uses.writer(old));
            touched.extend(self.uses.readers(old));
            self.exchange(old, new);
            exchanged.extend([(old, new), (new, old)]);
        }
        let renumbered = |id: TensorId| *exchanged.get(&id).unwrap_or(&id);
        for &(old, new) in &edits.forwarded {
            suspects.extend(self.uses.writer(old));
            touched.extend(self.uses.readers(old));
            self.uses.move_readers(&mut self.graph, old, renumbered(new));
        }
        let first_node = self.slots.len();
        for mut node in edits.nodes {
            node.inputs.iter_mut().chain(&mut node.outputs).for_each(|id| *id = renumbered(*id));
            let result = node.outputs.first().map(|&id| &self[id].name);
            node.name = result.unwrap_or(&self[anchor].name).clone();
            self.add(node, anchor);
        }
        suspects.extend(first_node..self.slots.len());
        touched.splice(..0, first_node..self.slots.len());
        touched.extend(self.sweep(edits.removed, suspects, anchor));
        touched
    }

    /// Puts the nodes in order and numbers them again. Says whether anything has changed.
    pub fn settle(&mut self) -> bool {
        if !std::mem::take(&mut self.is_changed) {
            return false;
        }
        let order = self.order();
        let mut nodes: Vec<_> = self.graph.nodes.drain(..).map(Some).collect();
        self.graph.nodes = order.iter().filter_map(|&node| nodes[node].take()).collect();
        self.sources.layers = order.iter().map(|&node| self.sources.layers[node]).collect();
        let slots = order.iter().enumerate();
        self.slots = slots.map(|(position, &node)| Slot { position, ..self.slots[node] }).collect();
        self.uses = Uses::of(&self.graph);
        true
    }

    /// The graph and the sources of its nodes, between passes.
    pub fn settled(&self) -> (&Graph, &Sources) {
        assert!(!self.is_changed, "the pass has not ended");
        (&self.graph, &self.sources)
    }

    pub fn finish(mut self) -> (Graph, Sources) {
        self.settle();
        (self.graph, self.sources)
    }

    fn anchor(&self, edits: &Edits) -> Option<usize> {
        let replaced = edits.redefined.iter().chain(&edits.forwarded);
        let nodes = replaced
            .filter_map(|&(old, _)| self.uses.writer(old).or(self.uses.readers(old).next()));
        nodes.chain(edits.removed.iter().copied()).min_by_key(|&node| self.slots[node].position)
    }

    /// The name of `node` without its number, so that names do not grow with each rewrite.
    fn stem(&self, node: usize) -> &str {
        let name = &self[node].name;
        let numbered = name.rsplit_once('_').filter(|(_, end)| end.parse::<usize>().is_ok());
        numbered.map_or(name, |(stem, _)| stem)
    }

    /// Leaves `old` its name and readers, and gives its type, contents and writer to `new`.
    fn exchange(&mut self, old: TensorId, new: TensorId) {
        let [a, b] = self.graph.tensors.get_disjoint_mut([old.0, new.0]).expect("one is new");
        std::mem::swap(&mut a.ty, &mut b.ty);
        std::mem::swap(&mut a.contents, &mut b.contents);
        self.uses.move_writer(&mut self.graph, old, new);
    }

    fn add(&mut self, node: Node, anchor: usize) {
        self.uses.add(self.slots.len(), &node);
        self.graph.nodes.push(node);
        self.slots.push(Slot { is_removed: false, is_frozen: false, ..self.slots[anchor] });
        self.sources.layers.push(self.sources.layers[anchor]);
    }

    /// Removes the `doomed` nodes, the `suspects` that nothing needs, and all that only they
    /// needed. Returns the nodes that have become the only use of a tensor.
    fn sweep(
        &mut self,
        mut doomed: Vec<usize>,
        mut suspects: Vec<usize>,
        anchor: usize,
    ) -> Vec<usize> {
        let host = self.sources.layers[anchor];
        let mut alone = Vec::new();
        while let Some((index, is_doomed)) =
            doomed.pop().map(|node| (node, true)).or_else(|| Some((suspects.pop()?, false)))
        {
            let node = &self.graph.nodes[index];
            let is_needed =
                || node.has_effect() || node.outputs.iter().any(|&id| self.uses.count(id) > 0);
            if !self.is_open(index) || !is_doomed && is_needed() {
                continue;
            }
            self.slots[index].is_removed = true;
            self.sources.merged_into[self.sources.layers[index]] = Some(host);
            self.uses.remove(index, node);
            for &id in &node.inputs {
                suspects.extend(self.uses.writer(id).filter(|_| self.uses.count(id) == 0));
                if let Some(reader) = self.uses.sole_reader(id) {
                    alone.extend(self.uses.writer(id).into_iter().chain([reader]));
                }
            }
        }
        self.sources.merged_into[host] = None;
        alone
    }

    /// The remaining nodes by position, each after the writers of its operands.
    fn order(&self) -> Vec<usize> {
        let mut wanted: Vec<_> =
            (0..self.slots.len()).filter(|&node| !self.slots[node].is_removed).collect();
        wanted.sort_by_key(|&node| self.slots[node].position);
        let (mut order, mut is_seen) = (Vec::new(), vec![false; self.slots.len()]);
        // A node comes off this stack twice: to be opened, and then to be listed.
        let mut stack: Vec<_> = wanted.into_iter().rev().map(|node| (node, false)).collect();
        while let Some((node, is_ready)) = stack.pop() {
            if is_ready {
                order.push(node);
            } else if !std::mem::replace(&mut is_seen[node], true) {
                stack.push((node, true));
                let inputs = self[node].inputs.iter().rev();
                let computed = inputs.filter(|&&id| self[id].contents == Contents::Runtime);
                stack.extend(computed.filter_map(|&id| Some((self.uses.writer(id)?, false))));
            }
        }
        order
    }
}

impl Index<usize> for Editor {
    type Output = Node;

    fn index(&self, node: usize) -> &Node {
        &self.graph.nodes[node]
    }
}

impl Index<TensorId> for Editor {
    type Output = Tensor;

    fn index(&self, id: TensorId) -> &Tensor {
        &self.graph[id]
    }
}
