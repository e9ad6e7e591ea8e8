//! Replaces branches and loops with straight runs of layers, which the NPU can take.
//!
//! A course that is known when compiling is inlined. Otherwise every layer that might run does
//! run, and `select` picks the results. A layer that is undefined for some values gets harmless
//! ones while it does not count. What has no such form stays, with a remark that says why.
//!
//! Values are handed to a subgraph as they are, so their types must be its inputs' own.

mod facts;
mod guards;
mod hazards;
mod loops;
mod ranges;
mod remarks;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use self::facts::Facts;
use self::ranges::Ranges;
pub use self::remarks::MAX_REMARKS;
use self::remarks::Obstacle;
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::{Bits, Control, ControlKind, Op, Reshape, Select};
use crate::tensor::{Contents, DType};

/// Of subgraphs within subgraphs.
pub const MAX_DEPTH: usize = 8;
/// A loop that would make the graph longer stays a loop.
pub const MAX_UNROLLED_NODES: usize = 40_000;
/// How many operands and results may be visited inside subgraphs, in a whole file.
pub const INNER_STEPS: usize = 1 << 20;
/// Constants and names count towards [`INNER_STEPS`] too.
pub const BYTES_PER_STEP: usize = 256;

type Flattened<T = Vec<TensorId>> = Result<T, Obstacle>;

pub fn flatten(graph: Graph) -> Graph {
    if graph.subgraphs.is_empty() {
        return graph;
    }
    let mut flat = flatten_within(&graph, &mut { INNER_STEPS });
    remarks::thin_out(&mut flat.remarks);
    flat
}

fn flatten_within(source: &Graph, steps_left: &mut usize) -> Graph {
    let graph = Graph { name: source.name.clone(), ..Graph::default() };
    let (facts, ranges, constants) = Default::default();
    let mut flattener = Flattener { graph, facts, ranges, constants, steps_left, live: None };
    let inputs = source.inputs.iter().map(|&id| flattener.graph.add_tensor(source[id].clone()));
    flattener.graph.inputs = inputs.collect();
    let mut scope = Scope::new(source, &flattener.graph.inputs);
    for node in &source.nodes {
        let inputs = flattener.values(&scope, &node.inputs);
        let results = match &node.op {
            Op::Control(op) => flattener.flattened_or_kept(source, node, op, inputs),
            op => flattener.copy(source, node, op.clone(), inputs),
        };
        scope.values.extend(node.outputs.iter().copied().zip(results));
    }
    flattener.finish(&scope)
}

struct Flattener<'a> {
    /// Until it is finished, a result whose value is known is marked as that constant. Its node
    /// stays, since later passes fuse layers by how they are spelled.
    graph: Graph,
    facts: Facts,
    ranges: Ranges,
    /// By the address of their subgraph: the constants that all its runs share.
    constants: HashMap<(*const Graph, TensorId), TensorId>,
    steps_left: &'a mut usize,
    /// One `bool` that says whether the source runs the layers at hand, unless it always does.
    live: Option<TensorId>,
}

/// One run of a graph, with what stands for each of its run-time tensors.
struct Scope<'a> {
    source: &'a Graph,
    values: HashMap<TensorId, TensorId>,
}

impl<'a> Scope<'a> {
    fn new(source: &'a Graph, arguments: &[TensorId]) -> Self {
        let values = source.inputs.iter().copied().zip(arguments.iter().copied()).collect();
        Self { source, values }
    }
}

impl Flattener<'_> {
    fn flattened_or_kept(
        &mut self,
        source: &Graph,
        node: &Node,
        op: &Control,
        inputs: Vec<TensorId>,
    ) -> Vec<TensorId> {
        let (nodes, remarks) = (self.graph.nodes.len(), self.graph.remarks.len());
        let obstacle = match self.control(source, node, op, &inputs) {
            Ok(results) => return results,
            Err(obstacle) => obstacle,
        };
        for id in self.graph.nodes.split_off(nodes).into_iter().flat_map(|node| node.outputs) {
            self.facts.forget(id);
        }
        self.graph.remarks.truncate(remarks);
        self.graph.remarks.push(obstacle.remark(node, op.kind));
        let subgraphs = op.subgraphs.each_ref().map(|one| {
            let mut inner = flatten_within(&source.subgraphs[one.index], self.steps_left);
            self.graph.remarks.append(&mut inner.remarks);
            self.graph.add_subgraph(inner)
        });
        self.copy(source, node, Op::Control(Control { kind: op.kind, subgraphs }), inputs)
    }

    fn control(
        &mut self,
        source: &Graph,
        node: &Node,
        op: &Control,
        inputs: &[TensorId],
    ) -> Flattened {
        let subgraphs = op.subgraphs.each_ref().map(|one| &source.subgraphs[one.index]);
        let outer = self.live;
        let results = match op.kind {
            ControlKind::Branch => self.branch(&node.name, subgraphs, inputs[0], &inputs[1..]),
            ControlKind::Repeat => self.unroll(&node.name, subgraphs, inputs),
        };
        self.live = outer;
        results
    }

    fn branch(
        &mut self,
        name: &str,
        [then, otherwise]: [&Graph; 2],
        flag: TensorId,
        arguments: &[TensorId],
    ) -> Flattened {
        if let Some(holds) = decided(&self.graph, &[flag]) {
            return self.inline(if holds { then } else { otherwise }, arguments);
        }
        let outer = self.live;
        self.enter(name, outer, flag);
        let then = self.inline(then, arguments)?;
        let opposite = self.apply(name, Op::Bits(Bits::Not), &[flag]);
        self.enter(name, outer, opposite);
        let otherwise = self.inline(otherwise, arguments)?;
        self.graph.remarks.push(remarks::both_sides(name));
        Ok(self.select(name, flag, &then, &otherwise))
    }

    /// Runs `source` within the graph at hand, and gives its outputs.
    fn inline(&mut self, source: &Graph, arguments: &[TensorId]) -> Flattened {
        self.spend(1 + source.inputs.len() + source.outputs.len())?;
        let mut scope = Scope::new(source, arguments);
        for node in &source.nodes {
            self.spend(steps(source, node))?;
            let inputs = self.values(&scope, &node.inputs);
            let results = match &node.op {
                Op::Control(op) => self.control(source, node, op, &inputs)?,
                op => {
                    let inputs = self.guarded(source, node, inputs)?;
                    self.copy(source, node, op.clone(), inputs)
                }
            };
            scope.values.extend(node.outputs.iter().copied().zip(results));
        }
        Ok(self.values(&scope, &source.outputs))
    }

    fn spend(&mut self, steps: usize) -> Flattened<()> {
        let has_room = self.graph.nodes.len() < MAX_UNROLLED_NODES;
        let left = self.steps_left.checked_sub(steps).filter(|_| has_room);
        *self.steps_left = left.ok_or(Obstacle::TooLong)?;
        Ok(())
    }

    /// What stands for the tensors `ids` of the scope's graph.
    fn values(&mut self, scope: &Scope, ids: &[TensorId]) -> Vec<TensorId> {
        let value = |&id: &TensorId| match scope.values.get(&id) {
            Some(&value) => value,
            None => {
                let shared = self.constants.entry((scope.source, id));
                *shared.or_insert_with(|| self.graph.add_tensor(scope.source[id].clone()))
            }
        };
        ids.iter().map(value).collect()
    }

    /// Appends `op`, with results like those of `node` in `source`.
    fn copy(
        &mut self,
        source: &Graph,
        node: &Node,
        op: Op,
        inputs: Vec<TensorId>,
    ) -> Vec<TensorId> {
        let outputs = node.outputs.iter().map(|&id| self.graph.add_tensor(source[id].clone()));
        let outputs: Vec<_> = outputs.collect();
        let name = node.name.clone();
        self.graph.nodes.push(Node { name, op, inputs, outputs: outputs.clone() });
        self.learn();
        outputs
    }

    /// Appends a layer of our own, which suits its `inputs`.
    fn apply(&mut self, name: &str, op: Op, inputs: &[TensorId]) -> TensorId {
        let result = self.graph.apply(op, inputs).expect("the branch or loop was well typed");
        self.learn();
        self.graph.named(result, name)
    }

    /// Looks at the node that was just appended.
    fn learn(&mut self) {
        self.facts.learn(&mut self.graph);
        self.ranges.learn(&self.graph);
    }

    /// Each of `then` if the one `flag` holds, and else its counterpart in `otherwise`.
    fn select(
        &mut self,
        name: &str,
        flag: TensorId,
        then: &[TensorId],
        otherwise: &[TensorId],
    ) -> Vec<TensorId> {
        let pick = |(&a, &b): (&TensorId, &TensorId)| {
            if a == b {
                return a;
            }
            let ones = vec![1; self.graph[a].ty.shape.rank()];
            let flag = match self.graph[flag].ty.shape[..] == ones {
                true => flag,
                false => self.apply(name, Op::Reshape(Reshape::to(&ones)), &[flag]),
            };
            self.apply(name, Op::Select(Select), &[flag, a, b])
        };
        then.iter().zip(otherwise).map(pick).collect()
    }

    fn finish(mut self, scope: &Scope) -> Graph {
        let (source, mut claimed) = (scope.source, HashSet::new());
        let computed: HashSet<_> = self.graph.nodes.iter().flat_map(Node::written).collect();
        let inputs: HashSet<_> = source.inputs.iter().collect();
        // An output keeps its own name even where it is only another tensor.
        for (&own, mut value) in source.outputs.iter().zip(self.values(scope, &source.outputs)) {
            if !inputs.contains(&own) {
                if !computed.contains(&value) || !claimed.insert(value) {
                    let same = Op::Reshape(Reshape::to(&source[own].ty.shape));
                    value = self.apply(&source[own].name, same, &[value]);
                }
                self.graph[value].name.clone_from(&source[own].name);
            }
            self.graph.outputs.push(value);
        }
        let Graph { nodes, tensors, .. } = &mut self.graph;
        for id in nodes.iter().flat_map(|node| &node.outputs) {
            tensors[id.0].contents = Contents::Runtime;
        }
        self.graph.without_dead_nodes()
    }
}

/// Whether a condition holds, if `flags` are one constant `bool`.
pub fn decided(graph: &Graph, flags: &[TensorId]) -> Option<bool> {
    let &[flag] = flags else { return None };
    let is_flag = graph[flag].ty.dtype() == DType::Bool;
    let data = graph[flag].contents.data().filter(|_| is_flag)?;
    (data.len() == 1).then(|| data[0] != 0)
}

/// What it costs to copy `node` once. Later passes may copy its constants each time.
fn steps(source: &Graph, node: &Node) -> usize {
    let tensors = || node.inputs.iter().chain(&node.outputs).map(|&id| &source[id]);
    let bytes = tensors().map(|one| one.name.len() + one.contents.data().map_or(0, |d| d.len()));
    let text = if let Op::Foreign(op) = &node.op { op.name.len() + op.options.len() } else { 0 };
    1 + tensors().count() + (bytes.sum::<usize>() + text) / BYTES_PER_STEP
}
