//! The layers that only move values.

use super::layout::dim;
use super::{Writer, list};
use crate::formats::pytorch::in_torch_order;
use crate::graph::{Node, TensorId};
use crate::ops::{Border, Pad, Rearrange};

impl Writer<'_> {
    pub(super) fn reshaped(&self, input: TensorId, result: TensorId) -> String {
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

    pub(super) fn rearranged(&self, op: &Rearrange, node: &Node) -> Option<String> {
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

pub(super) fn pad(x: &str, op: &Pad) -> Option<String> {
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
