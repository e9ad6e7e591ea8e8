//! A model as the quantizer wants it: all in `f32`, and made of the language's operators.

use super::error::Result;
use crate::graph::{Builder, Editor, Graph, Patch, Tensor, TensorId};
use crate::ops::{Activation, Arithmetic, ArithmeticKind, Op, Unary, UnaryKind};
use crate::passes::float::real_values;
use crate::passes::{self, pass};
use crate::tensor::DType;

pass!(SPELL_BUILTINS, "spell-builtins", Rule(spell));

/// `graph`, read from a file, with half-float and weight-only constants widened and its layers
/// simplified. Only the quantizer wants this: weights that are widened take more flash.
pub fn as_floats(mut graph: Graph) -> Result<Graph> {
    // A layer on widened weights is one that the reader knows, where it was foreign before.
    if widen(&mut graph) {
        graph = super::read(super::write(&graph)?, &[])?;
    }
    Ok(passes::run(passes::run(graph, &[&SPELL_BUILTINS]), passes::float::SIMPLIFY))
}

/// Says whether there was anything to widen.
fn widen(graph: &mut Graph) -> bool {
    let is_narrow = |tensor: &Tensor| {
        let element = &tensor.ty.element;
        element.dtype == DType::F16 || element.is_quantized() && element.dtype.bytes() == 1
    };
    let mut is_changed = false;
    for mut node in std::mem::take(&mut graph.nodes) {
        let name = match &node.op {
            Op::Dequantize(_) => "DEQUANTIZE",
            Op::Foreign(op) if !op.custom => &op.name,
            _ => "",
        };
        let gives_floats = matches!(node.outputs[..], [id] if graph[id].ty.dtype() == DType::F32);
        let mut is_folded = false;
        for input in node.inputs.iter_mut().filter(|_| gives_floats && !name.is_empty()) {
            let stored = graph[*input].clone();
            let Some(values) = real_values(&stored).filter(|_| is_narrow(&stored)) else {
                continue;
            };
            *input = graph.floats(&stored.ty.shape, values.map(|value| value as f32));
            is_changed = true;
            if name == "DEQUANTIZE" && graph[*input].ty == graph[node.outputs[0]].ty {
                graph[node.outputs[0]].contents = graph[*input].contents.clone();
                is_folded = true;
            }
        }
        graph.nodes.extend((!is_folded).then_some(node));
    }
    is_changed
}

/// Float operators of TFLite that are a few of ours.
fn spell(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let (Op::Foreign(op), &[result]) = (&graph[node].op, &graph[node].outputs[..]) else {
        return None;
    };
    let mut patch = Patch::new(graph);
    // The options of DIV are its table's tag, then slot 0 with the code of a fused activation.
    let has_activation = op.options.len() > 2 && !op.options.ends_with("0000");
    let new = match (op.name.as_str(), &graph[node].inputs[..]) {
        _ if op.custom || has_activation || graph[result].ty.dtype() != DType::F32 => return None,
        ("SQUARE", &[x]) => multiply(&mut patch, x, x)?,
        ("POW", &[x, exponent]) if graph[exponent].ty.shape.elements() == 1 => {
            power(&mut patch, x, real_values(&graph[exponent])?.next()?)?
        }
        ("DIV", &[a, b]) => {
            let factor = reciprocal(graph, &mut patch, b)?;
            multiply(&mut patch, a, factor)?
        }
        _ => return None,
    };
    (*patch.ty(new) == graph[result].ty).then_some(())?;
    patch.replace(result, new);
    Some(patch)
}

fn multiply(patch: &mut Patch, a: TensorId, b: TensorId) -> Option<TensorId> {
    let op = Arithmetic { kind: ArithmeticKind::Multiply, activation: Activation::None, out: None };
    patch.apply(Op::Arithmetic(op), &[a, b]).ok()
}

fn unary(patch: &mut Patch, kind: UnaryKind, x: TensorId) -> Option<TensorId> {
    patch.apply(Op::Unary(Unary { kind, out: None }), &[x]).ok()
}

fn power(patch: &mut Patch, x: TensorId, exponent: f64) -> Option<TensorId> {
    match exponent {
        0.5 => unary(patch, UnaryKind::Sqrt, x),
        -0.5 => unary(patch, UnaryKind::Rsqrt, x),
        1.0..=8.0 if exponent.fract() == 0.0 => {
            (1..exponent as usize).try_fold(x, |product, _| multiply(patch, product, x))
        }
        _ => None,
    }
}

fn reciprocal(graph: &Editor, patch: &mut Patch, x: TensorId) -> Option<TensorId> {
    if let Some(values) = real_values(&graph[x]) {
        return Some(patch.floats(&graph[x].ty.shape, values.map(|value| value.recip() as f32)));
    }
    let writer = graph.writer(x).map(|node| &graph[node]);
    if let Some(root) =
        writer.filter(|own| matches!(own.op, Op::Unary(Unary { kind: UnaryKind::Sqrt, .. })))
    {
        return unary(patch, UnaryKind::Rsqrt, root.inputs[0]);
    }
    let square = multiply(patch, x, x)?;
    let magnitude = unary(patch, UnaryKind::Rsqrt, square)?;
    let sign = multiply(patch, x, magnitude)?;
    multiply(patch, sign, magnitude)
}
