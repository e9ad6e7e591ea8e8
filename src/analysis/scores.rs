//! Scores from 0 to 1 that leave a model at the coarse scale of the box coordinates beside them, as
//! in quantized YOLO exports.

use crate::diagnostics::{Place, Problem, counted, rule};
use crate::graph::{Graph, TensorId, Uses};
use crate::ops::{Op, UnaryKind};
use crate::sema::Finding;
use crate::sema::expand::Expansion;

rule!(pub COARSE_SCORES, "coarse-scores", Warning);

/// Fewer steps from 0 to 1 leave no usable threshold.
const LEAST_STEPS: f64 = 32.0;

/// Whether a layer hands its operands' real values on.
pub fn keeps_values(op: &Op) -> bool {
    matches!(
        op,
        Op::Concat(_) | Op::Dequantize(_) | Op::Quantize(_) | Op::Rearrange(_) | Op::Reshape(_)
    )
}

/// A warning at each concatenation on the way to an output that joins scores to other values, at a
/// scale too coarse for them.
pub(super) fn warnings(model: &Expansion) -> Vec<Finding> {
    let graph = &model.graph;
    let (mut is_score, mut is_returned) =
        (vec![false; graph.tensors.len()], vec![false; graph.tensors.len()]);
    for node in &graph.nodes {
        let gives_scores = match &node.op {
            Op::Softmax(_) => true,
            Op::Unary(op) => op.kind == UnaryKind::Logistic,
            op => keeps_values(op) && node.inputs.iter().all(|id| is_score[id.0]),
        };
        node.outputs.iter().for_each(|id| is_score[id.0] = gives_scores);
    }
    graph.outputs.iter().for_each(|id| is_returned[id.0] = true);
    for node in graph.nodes.iter().rev().filter(|node| keeps_values(&node.op)) {
        if node.outputs.iter().any(|id| is_returned[id.0]) {
            node.inputs.iter().for_each(|id| is_returned[id.0] = true);
        }
    }
    let joins =
        graph.nodes.iter().zip(&model.origins).filter(|(node, _)| matches!(node.op, Op::Concat(_)));
    let warnings = joins.filter_map(|(node, origin)| {
        let (result, element) = (node.outputs[0], &graph[node.outputs[0]].ty.element);
        let is_mixed = node.inputs.iter().any(|id| is_score[id.0]) && !is_score[result.0];
        let is_coarse = element.is_quantized() && element.scale() * LEAST_STEPS > 1.0;
        (is_mixed && is_coarse && is_returned[result.0])
            .then(|| origin.locate(problem(element.scale())))
    });
    warnings.collect()
}

fn problem(scale: f64) -> Problem {
    let message =
        format!("scores from 0 to 1 share the scale {:?} with larger values", scale as f32);
    let values = counted(1 + (1.0 / scale).round() as usize, "value");
    Problem::new(&COARSE_SCORES, Place::Operator, message)
        .label(format!("a score can take only {values} here"))
        .help("split the output, so that scores and coordinates each keep a scale of their own")
}

/// The nodes from `node` to the model's output that it alone leads to, and that output's position.
pub fn way_out(graph: &Graph, uses: &Uses, node: usize) -> Option<(Vec<usize>, usize)> {
    let only_result = |node: usize| -> Option<TensorId> {
        let &[result] = &graph.nodes[node].outputs[..] else { return None };
        (uses.count(result) == 1).then_some(result)
    };
    let next = |&node: &usize| {
        let reader = uses.sole_reader(only_result(node)?)?;
        (keeps_values(&graph.nodes[reader].op) && graph.nodes[reader].inputs.len() == 1)
            .then_some(reader)
    };
    let way: Vec<_> = std::iter::successors(Some(node), next).collect();
    let end = only_result(*way.last()?)?;
    Some((way, graph.outputs.iter().position(|&output| output == end)?))
}
