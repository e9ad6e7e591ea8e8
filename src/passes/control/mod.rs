//! Replaces branches and loops with straight runs of layers, which the NPU can take.
//!
//! A course that is known when compiling is inlined. Otherwise every layer that might run does
//! run, and `select` picks the results. What has no such form stays, with a remark that says why.
//!
//! Values are handed to a subgraph as they are, so their types must be its inputs' own.

mod facts;
mod loops;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use self::facts::Facts;
use crate::diagnostics::{Problem, Severity, rule};
use crate::graph::{Builder, Graph, Node, TensorId};
use crate::ops::{Control, ControlKind, Op, Reshape, Select};
use crate::tensor::{Contents, DType};

rule!(IMPORTED, "imported-control-flow", Warning);

/// Of subgraphs within subgraphs.
pub const MAX_DEPTH: usize = 8;
/// A loop that would make the graph longer stays a loop.
pub const MAX_UNROLLED_NODES: usize = 40_000;
/// How many operands and results may be visited inside subgraphs, in a whole file.
pub const INNER_STEPS: usize = 1 << 20;
/// Constants and names count towards [`INNER_STEPS`] too.
pub const BYTES_PER_STEP: usize = 256;
const MAX_REMARKS: usize = 16;

/// Why a branch or a loop stays.
enum Obstacle {
    Endless,
    Foreign,
    TooLong,
    Unbounded,
}

type Flattened<T = Vec<TensorId>> = Result<T, Obstacle>;

pub fn flatten(graph: Graph) -> Graph {
    if graph.subgraphs.is_empty() {
        return graph;
    }
    let mut flat = flatten_within(&graph, &mut { INNER_STEPS });
    let mut seen = HashSet::new();
    flat.remarks.retain(|remark| seen.insert(remark.message.clone()));
    flat.remarks.truncate(MAX_REMARKS);
    flat
}

fn flatten_within(source: &Graph, steps_left: &mut usize) -> Graph {
    let graph = Graph { name: source.name.clone(), ..Graph::default() };
    let (facts, constants) = Default::default();
    let mut flattener = Flattener { graph, facts, constants, steps_left, is_speculative: false };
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
    /// By the address of their subgraph: the constants that all its runs share.
    constants: HashMap<(*const Graph, TensorId), TensorId>,
    steps_left: &'a mut usize,
    /// Whether the source might not run the layers at hand.
    is_speculative: bool,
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
        let was_speculative = self.is_speculative;
        let results = match op.kind {
            ControlKind::Branch => self.branch(&node.name, subgraphs, inputs[0], &inputs[1..]),
            ControlKind::Repeat => self.unroll(&node.name, subgraphs, inputs),
        };
        self.is_speculative = was_speculative;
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
        self.is_speculative = true;
        let (then, otherwise) = (self.inline(then, arguments)?, self.inline(otherwise, arguments)?);
        let message = format!("every inference computes both sides of the branch {name:?}");
        let help = "if a side is costly, make each a model and choose in the firmware";
        let problem = Problem::new(&IMPORTED, (), message).help(help);
        self.graph.remarks.push(Problem { severity: Severity::Note, ..problem });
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
                Op::Foreign(_) if self.is_speculative => return Err(Obstacle::Foreign),
                op => self.copy(source, node, op.clone(), inputs),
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
        self.facts.learn(&mut self.graph);
        outputs
    }

    /// Appends a layer of our own, which suits its `inputs`.
    fn apply(&mut self, name: &str, op: Op, inputs: &[TensorId]) -> TensorId {
        let result = self.graph.apply(op, inputs).expect("the branch or loop was well typed");
        self.facts.learn(&mut self.graph);
        self.graph.named(result, name)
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

impl Obstacle {
    fn remark(&self, node: &Node, kind: ControlKind) -> Problem<()> {
        let (cause, help) = match self {
            Self::Endless => (
                "a loop's condition holds for ever".to_owned(),
                "carry an `int32` counter, since a quantized one may never reach its limit",
            ),
            Self::Foreign => (
                "run-time values decide whether a custom operator runs".to_owned(),
                "move the custom operator out of it",
            ),
            Self::TooLong => (
                format!(
                    "it would unroll to more than {MAX_UNROLLED_NODES} layers, or {} MiB of \
                     constants",
                    (INNER_STEPS * BYTES_PER_STEP) >> 20
                ),
                "make one round a model, and loop in the firmware",
            ),
            Self::Unbounded => (
                format!(
                    "Avior cannot show that a loop ends within {} rounds",
                    loops::MAX_GUARDED_ROUNDS
                ),
                "carry an `int32` counter, and add a constant limit for it to the condition",
            ),
        };
        let kind = if kind == ControlKind::Branch { "branch" } else { "loop" };
        let message = format!("the {kind} {:?} stays on the CPU: {cause}", node.name);
        Problem::new(&IMPORTED, (), message).help(help)
    }
}
