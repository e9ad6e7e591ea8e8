//! Works out what a model computes from shapes alone. With a dynamic batch, a converter leaves
//! that to run time; here every shape is fixed, so the results are constants.

use std::collections::HashSet;

use crate::engine::reference;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::Op;
use crate::tensor::{Blob, Contents, DType};

/// The most bytes that folding adds to a model. Shapes and initial states are far smaller.
const BUDGET: usize = 1 << 24;

/// Folds while a reader adds its nodes, not afterwards as a pass would: a format takes shapes as
/// operands, and their values decide what the later operators are.
pub struct ShapeFolder {
    /// In bytes.
    budget: usize,
    folded: HashSet<TensorId>,
    edges: HashSet<TensorId>,
}

impl ShapeFolder {
    pub fn new(graph: &Graph) -> Self {
        let edges = graph.inputs.iter().chain(&graph.outputs).copied().collect();
        Self { budget: BUDGET, folded: HashSet::new(), edges }
    }

    /// Makes constants of the results of `node` if it can, and otherwise appends it.
    pub fn fold_or_push(&mut self, graph: &mut Graph, node: Node) {
        let bytes =
            node.outputs.iter().fold(0, |sum, &id| graph[id].ty.bytes().saturating_add(sum));
        let is_inner =
            |id: &TensorId| graph[*id].contents == Contents::Runtime && !self.edges.contains(id);
        let may_fold = (1..=self.budget).contains(&bytes) && node.outputs.iter().all(is_inner);
        let Some(values) = may_fold.then(|| evaluate(&node, graph, &self.folded)).flatten() else {
            return graph.nodes.push(node);
        };
        self.budget -= bytes;
        graph.folded += 1;
        for (&id, value) in node.outputs.iter().zip(values) {
            graph[id].contents = Contents::Constant(Blob::new(value));
            self.folded.insert(id);
        }
    }
}

/// The bytes of each result, if `node` is part of a calculation of shapes.
fn evaluate(node: &Node, graph: &Graph, folded: &HashSet<TensorId>) -> Option<Vec<Vec<u8>>> {
    let follows_fold = node.inputs.iter().any(|id| folded.contains(id));
    let is_plain = |id: &TensorId| !graph[*id].ty.element.is_quantized();
    let has_kernel = match &node.op {
        Op::Foreign(op)
            if !op.custom && (follows_fold || matches!(&*op.name, "FILL" | "SHAPE")) =>
        {
            return Some(vec![evaluate_builtin(&op.name, node, graph)?]);
        }
        Op::Concat(_) | Op::Rearrange(_) | Op::Reshape(_) => true,
        // Scales have not been checked yet.
        _ => node.inputs.iter().chain(&node.outputs).all(is_plain),
    };
    let values = node.inputs.iter().map(|&id| Some(&graph[id].contents.data()?[..]));
    let values: Vec<_> = values.collect::<Option<_>>().filter(|_| follows_fold && has_kernel)?;
    reference::run_node(graph, node, &values).ok()
}

/// The operators that the language has no need of.
fn evaluate_builtin(name: &str, node: &Node, graph: &Graph) -> Option<Vec<u8>> {
    let [output] = node.outputs[..] else { return None };
    let ty = &graph[output].ty;
    let is_index = |dtype| matches!(dtype, DType::I32 | DType::I64);
    let vector = |index: usize| -> Option<Vec<i64>> {
        let tensor = &graph[*node.inputs.get(index)?];
        let dtype =
            Some(tensor.ty.dtype()).filter(|&d| is_index(d) && tensor.ty.shape.rank() < 2)?;
        Some(dtype.integers(tensor.contents.data()?).collect())
    };
    let extents = |id: TensorId| graph[id].ty.shape.iter().map(|&n| n as i64).collect::<Vec<_>>();
    let values = match (name, &node.inputs[..]) {
        ("CAST", _) => vector(0)?,
        ("FILL", &[_, value]) if vector(0)? == extents(output) => {
            let fits =
                graph[value].ty.dtype() == ty.dtype() && graph[value].ty.shape.elements() == 1;
            return Some(
                graph[value].contents.data().filter(|_| fits)?.repeat(ty.shape.elements()),
            );
        }
        ("GATHER", _) => {
            let list = vector(0)?;
            let item = |index| list.get(usize::try_from(index).ok()?).copied();
            vector(1)?.into_iter().map(item).collect::<Option<_>>()?
        }
        ("REDUCE_PROD", _) => vec![vector(0)?.into_iter().try_fold(1, i64::checked_mul)?],
        ("SHAPE", &[input]) => extents(input),
        _ => return None,
    };
    let fits = values.iter().all(|value| ty.dtype().range().contains(value));
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| ty.dtype().push_integer(value, &mut bytes));
    (fits && bytes.len() == ty.bytes()).then_some(bytes)
}
