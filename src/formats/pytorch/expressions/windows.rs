//! The layers with weights or a window.

use super::{Writer, activated, list};
use crate::graph::Node;
use crate::ops::{Op, Pool, PoolKind, Window};

/// The window's padding as PyTorch's layers take it, which is the same on both sides.
pub fn padding(window: &Window) -> Option<[usize; 2]> {
    let [top, left, bottom, right] = window.sides();
    ([top, left] == [bottom, right]).then_some([top, left])
}

fn padded(x: &str, window: &Window, more: &str) -> String {
    let [top, left, bottom, right] = window.sides();
    format!("F.pad({x}, ({left}, {right}, {top}, {bottom}){more})")
}

impl Writer<'_> {
    pub(super) fn weighted(&self, node: &Node) -> String {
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
}

pub(super) fn pool(x: &str, op: &Pool, window: &Window) -> String {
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
