//! Recognises activations that an exporter spelled out, such as `x * relu6(x + 3) / 6`.
//!
//! Each has many spellings, so they are told by their values: layers that compute a function of one
//! tensor, element by element, are run on some numbers and compared with the language's functions.

use std::collections::{BTreeSet, HashMap};

use super::scalar;
use crate::graph::{Editor, Patch, TensorId};
use crate::ops::{Layer, Op, Real, Unary, UnaryKind};
use crate::passes::constants::evaluate;
use crate::passes::pass;
use crate::tensor::{Blob, Contents, DType, Element, Operand, TensorType};

pass!(pub RECOGNISE_FUNCTIONS, "recognise-functions", Whole(recognise));

/// A GELU by way of `erf` has about twenty.
const MOST_LAYERS: usize = 32;
/// Relative. Exporters round constants such as 1/6 to five digits; the two GELUs differ by 5e-4.
const TOLERANCE: f32 = 5e-5;

const KNOWN: [UnaryKind; 11] = [
    UnaryKind::Abs,
    UnaryKind::Elu,
    UnaryKind::Gelu { approximate: false },
    UnaryKind::Gelu { approximate: true },
    UnaryKind::HardSwish,
    UnaryKind::Logistic,
    UnaryKind::Relu,
    UnaryKind::Relu6,
    UnaryKind::Rsqrt,
    UnaryKind::Sqrt,
    UnaryKind::Tanh,
];

/// -1 first, then every 1/16 up to 8 on both sides, and the powers of two from 2^-20 to 2^30.
fn probes() -> Vec<f32> {
    let near = (1..=128_u8).map(|step| f32::from(step) / 16.0);
    let both = near.chain((-20..=30).map(|power| 2_f32.powi(power))).flat_map(|x| [x, -x]);
    [-1.0, 0.0].into_iter().chain(both).collect()
}

fn recognise(graph: &mut Editor) {
    let probes = probes();
    let nodes: Vec<_> = graph.nodes().collect();
    let results = nodes.iter().flat_map(|&node| &graph[node].outputs);
    let times: HashMap<_, _> = results.copied().zip(1..).collect();
    let known: Vec<_> =
        KNOWN.iter().filter_map(|&kind| Some((kind, curve(kind, &probes)?))).collect();
    // Last first, so that the whole of a function is seen before its parts.
    for node in nodes.into_iter().rev() {
        let spellings = if graph.is_open(node) { spellings(graph, node, &times) } else { continue };
        let found = spellings.iter().rev().find_map(|(root, layers)| {
            let values = run(graph, *root, layers, &probes)?;
            let matches = |kind, expected: &[f32]| is_close(kind, &probes, &values, expected);
            let leaky = UnaryKind::LeakyRelu { alpha: Real(-values[0]) };
            let is_leaky = || {
                (0.0..1.0).contains(&-values[0])
                    && curve(leaky, &probes).is_some_and(|curve| matches(leaky, &curve))
            };
            let kind =
                known.iter().find(|(kind, curve)| matches(*kind, curve)).map(|(kind, _)| *kind);
            Some((*root, kind.or_else(|| is_leaky().then_some(leaky))?))
        });
        let Some((root, kind)) = found else { continue };
        let mut patch = Patch::new(graph);
        if patch.rewrite(node, Op::Unary(Unary { kind, out: None }), &[root]).is_ok() {
            graph.commit(patch.finish());
        }
    }
}

/// Each tensor that the result of `node` is a function of, nearest first, with the two or more
/// layers in between, last first. `times` tells the order in which tensors are computed.
fn spellings(
    graph: &Editor,
    node: usize,
    times: &HashMap<TensorId, usize>,
) -> Vec<(TensorId, Vec<usize>)> {
    let (mut found, mut layers, mut open) = (Vec::new(), Vec::new(), BTreeSet::new());
    let mut next = Some(node);
    while let Some(node) =
        next.filter(|&node| layers.len() < MOST_LAYERS && is_function(graph, node))
    {
        layers.push(node);
        let computed = graph[node].inputs.iter().filter(|&&id| scalar(graph, id).is_none());
        open.extend(computed.map(|&id| (times.get(&id).copied().unwrap_or(0), id)));
        let Some((_, latest)) = open.pop_last() else { break };
        if open.is_empty() && layers.len() > 1 {
            found.push((latest, layers.clone()));
        }
        next = graph.writer(latest);
    }
    found
}

fn is_function(graph: &Editor, node: usize) -> bool {
    let node = &graph[node];
    let is_elementwise = matches!(
        node.op,
        Op::Arithmetic(_) | Op::Binary(_) | Op::Compare(_) | Op::Select(_) | Op::Unary(_)
    );
    is_elementwise && {
        let result = &graph[node.outputs[0]].ty;
        let is_alike = |&id: &TensorId| {
            matches!(graph[id].ty.dtype(), DType::F32 | DType::Bool)
                && graph[id].ty.shape == result.shape
                && graph[id].contents == Contents::Runtime
        };
        node.inputs.iter().all(|id| is_alike(id) || scalar(graph, *id).is_some())
    }
}

/// What `layers` make of the `probes` in the place of `root`.
fn run(graph: &Editor, root: TensorId, layers: &[usize], probes: &[f32]) -> Option<Vec<f32>> {
    let result = graph[layers[0]].outputs[0];
    [root, result].iter().all(|&id| graph[id].ty.dtype() == DType::F32).then_some(())?;
    let mut values = HashMap::from([(root, operand(probes))]);
    for &node in layers.iter().rev() {
        let value = |id: &TensorId| {
            values.get(id).cloned().or_else(|| Some(operand(&[scalar(graph, *id)?])))
        };
        let operands = graph[node].inputs.iter().map(value).collect::<Option<_>>()?;
        values.insert(graph[node].outputs[0], apply(graph[node].op.clone(), operands)?);
    }
    floats_of(&values[&result])
}

fn curve(kind: UnaryKind, probes: &[f32]) -> Option<Vec<f32>> {
    floats_of(&apply(Op::Unary(Unary { kind, out: None }), vec![operand(probes)])?)
}

fn operand(values: &[f32]) -> Operand {
    Operand {
        ty: TensorType::new(Element::plain(DType::F32), [values.len()]),
        contents: Contents::Constant(Blob::new(bytemuck::cast_slice(values).to_vec())),
    }
}

fn floats_of(operand: &Operand) -> Option<Vec<f32>> {
    Some(bytemuck::pod_collect_to_vec(operand.contents.data()?))
}

fn apply(op: Op, operands: Vec<Operand>) -> Option<Operand> {
    let layer = Layer::infer(op, operands).ok()?;
    let ty = layer.output().clone();
    Some(Operand { ty, contents: Contents::Constant(Blob::new(evaluate(layer)?.pop()?.to_vec())) })
}

fn is_close(kind: UnaryKind, probes: &[f32], found: &[f32], expected: &[f32]) -> bool {
    // Far below zero a GELU is its input times the rounding error of `1 + erf`.
    let drift = if let UnaryKind::Gelu { .. } = kind { 1e-6 } else { 0.0 };
    let is_close = |((x, found), expected): ((&f32, &f32), &f32)| match expected.is_finite() {
        // A tiny floor is there to keep a logarithm or a division finite.
        true if *x == 0.0 && *expected == 0.0 => *found == 0.0,
        true => {
            let allowed = TOLERANCE * (expected.abs() + x.abs().clamp(0.01, 1.0)) + drift * x.abs();
            (found - expected).abs() <= allowed
        }
        false => !found.is_finite(),
    };
    probes.iter().zip(found).zip(expected).all(is_close)
}
