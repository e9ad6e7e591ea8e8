//! What the user is told about how a file was read.

use super::operator::Operator;
use crate::diagnostics::{Problem, Severity, counted, rule};
use crate::formats::input_shapes::DeclaredInput;
use crate::graph::{Graph, Tensor};
use crate::ops::qnn::{QUANTIZATION_MISMATCH, ZERO_POINT_RANGE};
use crate::tensor::{Element, Shape};

rule!(DYNAMIC_SHAPE, "dynamic-shape", Warning);
rule!(FOLDED_SHAPES, "folded-shapes", Note);
rule!(FUSED_ACTIVATION, "fused-activation", Warning);
rule!(RECORDED_SHAPE, "recorded-shape", Warning);

/// For an input that was given no size, and so has the `placeholder` shape of its file.
pub fn open_axes(input: &DeclaredInput, placeholder: &Shape) -> Option<Problem<()>> {
    let described = |&axis: &usize| match (placeholder.rank(), axis) {
        (4, 1) => "axis 1 (height)".to_owned(),
        (4, 2) => "axis 2 (width)".to_owned(),
        _ => format!("axis {axis}"),
    };
    let axes: Vec<_> = input.open_axes().iter().map(described).collect();
    let (name, listed) = (input.names[0].escape_debug(), axes.join(" and "));
    let message =
        format!("the input `{name}` leaves {listed} dynamic, and is taken as {placeholder}");
    let help = "give its size with `--input-shape`, or with the setting `input-shape`";
    (!axes.is_empty()).then(|| Problem::new(&DYNAMIC_SHAPE, (), message).help(help))
}

/// For the result of a foreign operator whose file leaves its shape open.
pub fn open_result(operator: &Operator, result: &Tensor) -> Problem<()> {
    let (name, shape) = (operator.code.name.escape_debug(), &result.ty.shape);
    let message = format!("the result of `{name}` has a dynamic shape, and is taken as {shape}");
    Problem::new(&DYNAMIC_SHAPE, (), message)
        .help("convert the model so that no shape depends on values")
        .note("TensorFlow Lite Micro also keeps the shape that the file records")
}

pub fn recorded_shape(recorded: &Tensor, inferred: &Shape) -> Problem<()> {
    let (name, shape) = (recorded.name.escape_debug(), &recorded.ty.shape);
    let message = format!("the file gives `{name}` the shape {shape}, but it is {inferred}");
    Problem::new(&RECORDED_SHAPE, (), message)
        .help("check that your firmware expects the shapes that Avior shows")
        .note("Avior infers shapes as LiteRT does; TensorFlow Lite Micro would trust the file")
}

pub fn folded_shapes(operators: usize, graph: &Graph) -> Problem<()> {
    let shapes: Vec<_> = graph.inputs.iter().map(|&id| graph[id].ty.shape.to_string()).collect();
    let (operators, shapes) = (counted(operators, "operator"), shapes.join(" and "));
    let message = format!("{operators} on shapes folded into constants for an input of {shapes}");
    Problem::new(&FOLDED_SHAPES, (), message)
        .help("a dynamic batch is taken as 1; `--input-shape` gives another")
}

pub fn unfused_activation(operator: &Operator, is_applied: bool) -> Problem<()> {
    let message = format!("`{}` has a fused activation that no kernel applies", operator.code.name);
    let outcome = match is_applied {
        true => "LiteRT refuses it; Avior applies it as a layer of its own",
        false => "Avior leaves it out, as TensorFlow Lite Micro and LiteRT do",
    };
    Problem::new(&FUSED_ACTIVATION, (), message)
        .help("convert the model with the activation as an operator of its own")
        .note(outcome)
}

pub fn skipped_zero_points(operator: &Operator, weights: &str) -> Problem<()> {
    let (name, weights) = (&operator.code.name, weights.escape_debug());
    let message = format!("the per-channel weights `{weights}` of `{name}` have zero points");
    let problem = Problem::new(&ZERO_POINT_RANGE, (), message)
        .help("quantize the weights symmetrically")
        .note("Avior takes them as 0, as TensorFlow Lite Micro and LiteRT do");
    Problem { severity: Severity::Warning, ..problem }
}

pub fn rescaled_operand(from: &Element, to: &Element) -> Problem<()> {
    let message = format!("the file joins values of `{from}` into a result of `{to}`");
    let problem = Problem::new(&QUANTIZATION_MISMATCH, (), message)
        .note("Avior rescales them with a `quantize`, where a runtime may refuse or differ");
    Problem { severity: Severity::Warning, ..problem }
}
