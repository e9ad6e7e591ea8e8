//! Works out what a model computes from shapes alone. With a dynamic batch, a converter leaves
//! that to run time; here every shape is fixed, so the results are constants.

use std::collections::HashSet;

use super::builtins;
use crate::engine::reference;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{Foreign, Op};
use crate::tensor::{Blob, Contents, DType, TensorType};

/// The most bytes that folding adds to a model. Shapes and initial states are far smaller.
const BUDGET: usize = 1 << 24;
/// A longer list of integers is taken for data.
const MAX_COUNTS: usize = 4096;
/// The builtins that a calculation of shapes begins with.
const STARTS: [&str; 4] = ["FILL", "RANK", "SHAPE", "ZEROS_LIKE"];

/// Folds while a reader adds its nodes, not afterwards as a pass would: a format takes shapes as
/// operands, and their values decide what the later operators are.
pub struct ShapeFolder {
    /// In bytes.
    budget: usize,
    folded: HashSet<TensorId>,
    operators: usize,
    edges: HashSet<TensorId>,
}

impl ShapeFolder {
    pub fn new(graph: &Graph) -> Self {
        let edges = graph.inputs.iter().chain(&graph.outputs).copied().collect();
        Self { budget: BUDGET, folded: HashSet::new(), operators: 0, edges }
    }

    /// How many operators that depend on a shape are gone.
    pub fn folded_count(&self) -> usize {
        self.operators
    }

    /// Makes constants of the results of `node` if it can, and otherwise appends it.
    pub fn fold_or_push(&mut self, graph: &mut Graph, node: Node) {
        let bytes =
            node.outputs.iter().fold(0, |sum, &id| graph[id].ty.bytes().saturating_add(sum));
        let is_inner =
            |id: &TensorId| graph[*id].contents == Contents::Runtime && !self.edges.contains(id);
        let may_fold = (1..=self.budget).contains(&bytes) && node.outputs.iter().all(is_inner);
        let starts = matches!(&node.op, Op::Foreign(op) if STARTS.contains(&&*op.name));
        let from_shapes = starts || node.inputs.iter().any(|id| self.folded.contains(id));
        let Some(values) = may_fold.then(|| evaluate(&node, graph, from_shapes)).flatten() else {
            return graph.nodes.push(node);
        };
        self.budget -= bytes;
        self.operators += usize::from(from_shapes);
        for (&id, value) in node.outputs.iter().zip(values) {
            graph[id].contents = Contents::Constant(Blob::new(value));
            self.folded.extend(from_shapes.then_some(id));
        }
    }
}

/// The bytes of each result, if `node` is part of a calculation of shapes or of a loop's count.
fn evaluate(node: &Node, graph: &Graph, from_shapes: bool) -> Option<Vec<Vec<u8>>> {
    let types = || node.inputs.iter().chain(&node.outputs).map(|&id| &graph[id].ty);
    // Scales have not been checked yet.
    let is_plain = types().all(|ty| !ty.element.is_quantized());
    let is_count = |ty: &TensorType| !ty.dtype().is_float() && ty.shape.elements() <= MAX_COUNTS;
    let is_wanted = from_shapes || is_plain && types().all(is_count);
    let has_kernel = match &node.op {
        Op::Foreign(op) if !op.custom && is_wanted => {
            return Some(vec![evaluate_builtin(op, node, graph, is_plain)?]);
        }
        Op::Concat(_) | Op::Rearrange(_) | Op::Reinterpret(_) | Op::Reshape(_) => true,
        Op::Control(_) => false,
        _ => is_plain,
    };
    let values = node.inputs.iter().map(|&id| Some(&graph[id].contents.data()?[..]));
    let values: Vec<_> = values.collect::<Option<_>>().filter(|_| is_wanted && has_kernel)?;
    reference::run_node(graph, node, &values).ok()
}

/// The operators that the language has no need of.
fn evaluate_builtin(op: &Foreign, node: &Node, graph: &Graph, is_plain: bool) -> Option<Vec<u8>> {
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
    let values = match (op.name.as_str(), &node.inputs[..]) {
        ("FILL", &[_, value]) if vector(0)? == extents(output) => {
            let fits =
                graph[value].ty.dtype() == ty.dtype() && graph[value].ty.shape.elements() == 1;
            return Some(
                graph[value].contents.data().filter(|_| fits)?.repeat(ty.shape.elements()),
            );
        }
        ("RANGE", _) => {
            let [start, end, step] =
                [0, 1, 2].map(|index| i32::try_from(vector(index)?.pop()?).ok());
            let [start, end, step] = [start?, end?, step?].map(i64::from);
            let count =
                builtins::range_length(start, end, step).filter(|&n| n == ty.shape.elements())?;
            (0..count as i64).map(|index| start + index * step).collect()
        }
        ("RANK", &[input]) => vec![graph[input].ty.shape.rank() as i64],
        ("REDUCE_PROD", _) => vec![vector(0)?.into_iter().try_fold(1, i64::checked_mul)?],
        ("SHAPE", &[input]) => extents(input),
        ("ZEROS_LIKE", _) => return Some(vec![0; ty.bytes()]),
        _ => {
            let known =
                |&id: &TensorId| Some((graph[id].ty.dtype(), &graph[id].contents.data()?[..]));
            let operands: Vec<_> = node.inputs.iter().map(known).collect::<Option<_>>()?;
            return is_plain
                .then(|| reference::builtins::elementwise(op, &operands, ty.shape.elements()))?;
        }
    };
    let fits = values.iter().all(|value| ty.dtype().range().contains(value));
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| ty.dtype().push_integer(value, &mut bytes));
    (fits && bytes.len() == ty.bytes()).then_some(bytes)
}
