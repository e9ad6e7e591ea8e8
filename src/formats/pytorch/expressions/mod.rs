//! Each layer as a Python expression. The first axis is taken as a batch of any size.

mod layout;
mod movement;
mod windows;

use std::fmt::Display;

use self::layout::dim;
use self::movement::pad;
pub use self::windows::padding;
use self::windows::pool;
use super::names::Names;
use super::real::{has_weights, lacking};
use crate::formats::error::Result;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{
    Activation, ArithmeticKind, BinaryKind, Extreme, Fold, Op, ResizeKind, UnaryKind,
};

pub struct Writer<'a> {
    pub graph: &'a Graph,
    pub names: Names,
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

pub fn number(value: f32) -> String {
    if value.is_finite() { format!("{value:?}") } else { format!("float(\"{value}\")") }
}

fn activated(value: String, activation: Activation) -> String {
    match activation {
        Activation::None => value,
        Activation::Relu => format!("F.relu({value})"),
        Activation::Relu6 => format!("F.relu6({value})"),
        other => format!("torch.clamp({value}, {})", list(other.float_range().map(number))),
    }
}

impl Writer<'_> {
    fn shape(&self, id: TensorId) -> &[usize] {
        &self.graph[id].ty.shape
    }

    fn value(&self, id: TensorId) -> String {
        let owner = if self.graph[id].contents.is_constant() { "self." } else { "" };
        format!("{owner}{}", self.names.tensor(id))
    }

    pub fn expression(&self, node: &Node) -> Result<String> {
        let (input, result) = (node.inputs[0], node.outputs[0]);
        let (x, rank) = (self.value(input), self.shape(input).len());
        let pair = || [0, 1].map(|at| self.broadcast(node.inputs[at], result));
        Ok(match &node.op {
            _ if has_weights(self.graph, node) => self.weighted(node),
            Op::Aggregate(op)
                if matches!(op.fold, Fold::Max | Fold::Mean | Fold::Min | Fold::Sum) =>
            {
                let reduced = op.reduced(rank).unwrap_or_default();
                let axes = (0..rank).filter(|&axis| reduced[axis]);
                let method = if op.fold.adds() {
                    node.op.name().into()
                } else {
                    format!("a{}", node.op.name())
                };
                let keep = if op.keep_dims { ", keepdim=True" } else { "" };
                let value = if op.keep_dims || rank == 4 && reduced[1] && reduced[2] {
                    format!("{x}.{method}([{}]{keep})", list(axes.map(|at| dim(at as i64, rank))))
                } else {
                    self.as_held(
                        format!("{}.{method}([{}])", self.as_written(input), list(axes)),
                        result,
                    )
                };
                activated(value, op.activation)
            }
            Op::ArgExtreme(op) => {
                let method = if op.extreme == Extreme::Largest { "argmax" } else { "argmin" };
                self.as_held(format!("{}.{method}({})", self.as_written(input), op.axis), result)
            }
            Op::Arithmetic(op) => {
                let sign = match op.kind {
                    ArithmeticKind::Add => " + ",
                    ArithmeticKind::Subtract => " - ",
                    ArithmeticKind::Multiply => " * ",
                };
                activated(pair().join(sign), op.activation)
            }
            Op::Binary(op) => match (op.kind, pair()) {
                (BinaryKind::Maximum | BinaryKind::Minimum, [a, b]) => {
                    format!("torch.{}({a}, {b})", node.op.name())
                }
                (BinaryKind::Prelu, [a, b]) => format!("torch.where({a} < 0, {a} * {b}, {a})"),
                (BinaryKind::SquaredDifference, [a, b]) => format!("({a} - {b}) ** 2"),
            },
            Op::Concat(op) if op.new_axis => {
                let parts = list(node.inputs.iter().map(|&id| self.as_written(id)));
                self.as_held(format!("torch.stack([{parts}], dim={})", op.axis), result)
            }
            Op::Concat(op) => {
                let batch = node.inputs.iter().find(|&&id| !self.graph[id].contents.is_constant());
                let part = |&id: &TensorId| match batch.filter(|_| dim(op.axis, rank) > 0) {
                    Some(&batch)
                        if self.graph[id].contents.is_constant() && self.shape(id)[0] == 1 =>
                    {
                        format!(
                            "{}.expand({}.shape[0]{})",
                            self.value(id),
                            self.value(batch),
                            ", -1".repeat(rank - 1)
                        )
                    }
                    _ => self.value(id),
                };
                format!(
                    "torch.cat([{}], dim={})",
                    list(node.inputs.iter().map(part)),
                    dim(op.axis, rank)
                )
            }
            Op::Matmul(op) => {
                let side = |at: usize| {
                    self.as_written(node.inputs[at]) + if op.transposed[at] { ".mT" } else { "" }
                };
                self.as_held(format!("torch.matmul({}, {})", side(0), side(1)), result)
            }
            Op::Pad(op) => pad(&x, op).ok_or_else(|| lacking(&node.op))?,
            Op::Pool(op) => {
                activated(pool(&x, op, &op.window(&self.graph[input].ty.shape)), op.activation)
            }
            Op::Rearrange(op) => self.rearranged(op, node).ok_or_else(|| lacking(&node.op))?,
            Op::Reshape(_) => self.reshaped(input, result),
            Op::Resize(op) => {
                let mode = match (op.kind, op.align_corners, op.half_pixel) {
                    (ResizeKind::Nearest, false, false) => "\"nearest\"",
                    (ResizeKind::Nearest, false, true) => "\"nearest-exact\"",
                    (ResizeKind::Bilinear, false, true) => "\"bilinear\"",
                    (ResizeKind::Bilinear, true, false) => "\"bilinear\", align_corners=True",
                    _ => return Err(lacking(&node.op).help("write `half_pixel: true` alone")),
                };
                format!("F.interpolate({x}, size=({}), mode={mode})", list(op.size))
            }
            Op::Softmax(op) => {
                let scores =
                    if op.beta.0 == 1.0 { x } else { format!("{x} * {}", number(op.beta.0)) };
                format!("F.softmax({scores}, dim={})", dim(-1, rank.max(1)))
            }
            Op::Unary(op) => match op.kind {
                UnaryKind::Gelu { approximate: true } => {
                    format!("F.gelu({x}, approximate=\"tanh\")")
                }
                UnaryKind::HardSwish => format!("F.hardswish({x})"),
                UnaryKind::LeakyRelu { alpha } => format!("F.leaky_relu({x}, {})", number(alpha.0)),
                UnaryKind::Logistic => format!("torch.sigmoid({x})"),
                UnaryKind::Relu0To1 => format!("torch.clamp({x}, 0.0, 1.0)"),
                UnaryKind::ReluN1To1 => activated(x, Activation::ReluN1To1),
                UnaryKind::Elu | UnaryKind::Gelu { .. } | UnaryKind::Relu | UnaryKind::Relu6 => {
                    format!("F.{}({x})", node.op.name())
                }
                _ => format!("torch.{}({x})", node.op.name()),
            },
            other => return Err(lacking(other)),
        })
    }
}
