//! Each layer as a Python expression. The first axis is taken as a batch of any size.

use std::fmt::Display;

use super::names::Names;
use super::real::{has_weights, lacking};
use super::{NCHW, in_torch_order};
use crate::formats::error::Result;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{
    Activation, ArithmeticKind, BinaryKind, Border, Extreme, Fold, Op, Pad, Pool, PoolKind,
    Rearrange, ResizeKind, UnaryKind, Window,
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

/// The window's padding as PyTorch's layers take it, which is the same on both sides.
pub fn padding(window: &Window) -> Option<[usize; 2]> {
    let [top, left, bottom, right] = window.sides();
    ([top, left] == [bottom, right]).then_some([top, left])
}

fn padded(x: &str, window: &Window, more: &str) -> String {
    let [top, left, bottom, right] = window.sides();
    format!("F.pad({x}, ({left}, {right}, {top}, {bottom}){more})")
}

fn activated(value: String, activation: Activation) -> String {
    match activation {
        Activation::None => value,
        Activation::Relu => format!("F.relu({value})"),
        Activation::Relu6 => format!("F.relu6({value})"),
        other => format!("torch.clamp({value}, {})", list(other.float_range().map(number))),
    }
}

/// PyTorch's axis for the sketch's `axis` of a tensor of `rank`.
fn dim(axis: i64, rank: usize) -> usize {
    let axis = axis.rem_euclid(rank as i64) as usize;
    NCHW.iter().position(|&own| own == axis).filter(|_| rank == 4).unwrap_or(axis)
}

impl Writer<'_> {
    fn shape(&self, id: TensorId) -> &[usize] {
        &self.graph[id].ty.shape
    }

    fn value(&self, id: TensorId) -> String {
        let owner = if self.graph[id].contents.is_constant() { "self." } else { "" };
        format!("{owner}{}", self.names.tensor(id))
    }

    /// Whether a tensor's elements are in another order in PyTorch.
    fn is_reordered(&self, id: TensorId) -> bool {
        matches!(*self.shape(id), [_, height, width, depth] if height * width > 1 && depth > 1)
    }

    /// The value with its axes in the sketch's order.
    fn as_written(&self, id: TensorId) -> String {
        let moved = if self.shape(id).len() == 4 { ".permute(0, 2, 3, 1)" } else { "" };
        self.value(id) + moved
    }

    /// The inverse of [`Self::as_written`], for an expression that gives `result`.
    fn as_held(&self, value: String, result: TensorId) -> String {
        value + if self.shape(result).len() == 4 { ".permute(0, 3, 1, 2)" } else { "" }
    }

    /// The value with its elements in the sketch's order, in any shape.
    fn flat(&self, id: TensorId) -> String {
        if self.is_reordered(id) { self.as_written(id) } else { self.value(id) }
    }

    /// An operand that broadcasts against `result`.
    fn broadcast(&self, id: TensorId, result: TensorId) -> String {
        match (self.shape(id), self.shape(result).len()) {
            (shape, 4) if shape.len() < 4 && shape.iter().any(|&extent| extent > 1) => {
                let whole = [&vec![1; 4 - shape.len()], shape].concat();
                let first = if self.graph[id].contents.is_constant() { 1 } else { -1 };
                let reshaped =
                    format!("{}.reshape({first}, {})", self.value(id), list(&whole[1..]));
                self.as_held(reshaped, result)
            }
            (_, 4) => self.value(id),
            _ => self.as_written(id),
        }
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

    fn weighted(&self, node: &Node) -> String {
        let [input, filter] = [0, 1].map(|index| &self.graph[node.inputs[index]].ty.shape);
        let (x, module) =
            (self.value(node.inputs[0]), self.names.tensor(self.names.owner(node, 1)));
        match &node.op {
            Op::Convolution(op) => {
                let window = op.window(input, filter);
                let x = if padding(&window).is_some() { x } else { padded(&x, &window, "") };
                activated(format!("self.{module}({x})"), op.activation)
            }
            Op::TransposeConv(op) => {
                let window = op.window(input, filter);
                let spread = |at: usize| (input[at + 1] - 1) * op.stride[at] + filter[at + 1];
                let ends = [0, 1].map(|at| window.sides()[at] + window.input[at]);
                let extra = [0, 1].map(|at| ends[at].saturating_sub(spread(at)));
                let size = match extra {
                    [0, 0] => String::new(),
                    _ => {
                        format!(", output_size=[{}]", list([0, 1].map(|at| spread(at) + extra[at])))
                    }
                };
                let [rows, columns] =
                    [0, 1].map(|at| format!("{}:{}", window.sides()[at], ends[at]));
                activated(
                    format!("self.{module}({x}{size})[:, :, {rows}, {columns}]"),
                    op.activation,
                )
            }
            Op::Dense(op) if op.keep_dims => {
                let value = format!("self.{module}({})", self.as_written(node.inputs[0]));
                activated(self.as_held(value, node.outputs[0]), op.activation)
            }
            Op::Dense(op) if input[1..] == filter[1..] => {
                activated(format!("self.{module}({x})"), op.activation)
            }
            Op::Dense(op) => {
                let rows = format!("{}.reshape(-1, {})", self.flat(node.inputs[0]), filter[1]);
                activated(format!("self.{module}({rows})"), op.activation)
            }
            _ => unreachable!("no other operator has weights"),
        }
    }

    fn reshaped(&self, input: TensorId, result: TensorId) -> String {
        let shape = self.shape(result);
        if shape == self.shape(input) {
            return self.value(input);
        }
        let batched = |shape: &[usize]| {
            list(
                shape
                    .iter()
                    .enumerate()
                    .map(|(axis, &extent)| if axis == 0 { -1 } else { extent as i64 }),
            )
        };
        match self.is_reordered(result) {
            true => {
                self.as_held(format!("{}.reshape({})", self.flat(input), batched(shape)), result)
            }
            false if shape.is_empty() => format!("{}.reshape(-1)", self.value(input)),
            false => format!("{}.reshape({})", self.flat(input), batched(&in_torch_order(shape))),
        }
    }

    fn rearranged(&self, op: &Rearrange, node: &Node) -> Option<String> {
        let (input, result) = (node.inputs[0], node.outputs[0]);
        let (x, from, to) = (self.value(input), self.shape(input), self.shape(result));
        let rank = from.len();
        let blocks = |apart: [usize; 5]| {
            let moved =
                format!("{}.reshape(-1, {}).transpose(2, 3)", self.as_written(input), list(apart));
            self.as_held(format!("{moved}.reshape(-1, {})", list(&to[1..])), result)
        };
        Some(match op {
            &Rearrange::DepthToSpace { block } => blocks([from[1], from[2], block, block, to[3]]),
            &Rearrange::SpaceToDepth { block } => blocks([to[1], block, to[2], block, from[3]]),
            Rearrange::ExpandDims { .. } | Rearrange::Squeeze { .. } => {
                self.reshaped(input, result)
            }
            Rearrange::Reverse { axes } => {
                format!("{x}.flip([{}])", list(axes.iter().map(|&at| dim(at, rank))))
            }
            Rearrange::Slice(slice) if slice.shape.is_none() => {
                let selection = op.selections(&self.graph[input].ty.shape).pop()?;
                let range = |axis: usize| {
                    let (start, walk) = (selection.start[axis], selection.walk[axis]);
                    let step = usize::try_from(walk.step).ok()?;
                    let end = start + (walk.count - 1) * step + 1;
                    Some(match step {
                        1 if walk.count == from[walk.axis] => ":".to_owned(),
                        1 => format!("{start}:{end}"),
                        _ => format!("{start}:{end}:{step}"),
                    })
                };
                let ranges: Option<Vec<_>> = (0..rank).map(range).collect();
                format!("{x}[{}]", list(in_torch_order(&ranges?)))
            }
            Rearrange::Split { .. } if node.outputs.len() == 1 => x,
            Rearrange::Split { axis, .. } => {
                let sizes = node
                    .outputs
                    .iter()
                    .map(|&id| self.shape(id)[axis.rem_euclid(rank as i64) as usize]);
                format!("{x}.split([{}], dim={})", list(sizes), dim(*axis, rank))
            }
            Rearrange::Tile { repeats } => {
                format!("{x}.repeat([{}])", list(in_torch_order(repeats)))
            }
            Rearrange::Transpose { order } => {
                format!(
                    "{x}.permute([{}])",
                    list(in_torch_order(order).into_iter().map(|at| dim(at, rank)))
                )
            }
            Rearrange::Slice(_) | Rearrange::Unpack { .. } => return None,
        })
    }
}

fn pad(x: &str, op: &Pad) -> Option<String> {
    let sides: Vec<_> = op.before.iter().zip(&op.after).map(|(&a, &b)| [a, b]).collect();
    let sides = in_torch_order(&sides);
    let (kept, mode) = match op.border {
        Border::Zero => (0, ""),
        Border::Mirror { repeats_edge: false } if sides.len() == 4 && sides[..2] == [[0; 2]; 2] => {
            (2, ", mode=\"reflect\"")
        }
        _ => return None,
    };
    Some(format!("F.pad({x}, [{}]{mode})", list(sides[kept..].iter().rev().flatten())))
}

fn pool(x: &str, op: &Pool, window: &Window) -> String {
    let geometry = format!("({}), stride=({})", list(op.size), list(op.stride));
    // PyTorch pads by at most half a window.
    let own = padding(window).filter(|own| (0..2).all(|at| 2 * own[at] <= op.size[at]));
    let own =
        own.map(
            |own| if own == [0, 0] { String::new() } else { format!(", padding=({})", list(own)) },
        );
    match (op.kind, own) {
        (PoolKind::Max, Some(padding)) => format!("F.max_pool2d({x}, {geometry}{padding})"),
        (PoolKind::Max, None) => {
            format!("F.max_pool2d({}, {geometry})", padded(x, window, ", value=-torch.inf"))
        }
        (PoolKind::Average, Some(padding)) if padding.is_empty() => {
            format!("F.avg_pool2d({x}, {geometry})")
        }
        (PoolKind::Average, Some(padding)) => {
            format!("F.avg_pool2d({x}, {geometry}{padding}, count_include_pad=False)")
        }
        (PoolKind::Average, None) => [x.to_owned(), format!("torch.ones_like({x})")]
            .map(|x| format!("F.avg_pool2d({}, {geometry})", padded(&x, window, "")))
            .join(" / "),
    }
}
