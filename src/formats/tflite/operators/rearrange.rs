//! The operators that pick and reorder the elements of one tensor, slices aside.

use super::{Export, Imported, Operator, Source, reshape, slice};
use crate::graph::{Node, TensorId};
use crate::ops::{Op, Rearrange};
use crate::tensor::{DType, Element, TensorType};

pub fn import(source: &Source) -> Imported {
    let scalar = |index| Some(<[i64; 1]>::try_from(source.parameters(index)?).ok()?[0]);
    let positive = |number: i64| usize::try_from(number).ok().filter(|&number| number > 0);
    let block = |table| positive(source.options(table)?.int(0, 0));
    let op = match source.operator.code.name.as_str() {
        "DEPTH_TO_SPACE" => Rearrange::DepthToSpace { block: block("DepthToSpace")? },
        "EXPAND_DIMS" => Rearrange::ExpandDims { axis: scalar(1)? },
        "REVERSE_V2" => Rearrange::Reverse { axes: source.parameters(1)? },
        "SPACE_TO_DEPTH" => Rearrange::SpaceToDepth { block: block("SpaceToDepth")? },
        "SPLIT" => {
            let parts = Some(source.operator.outputs.len());
            let op = Rearrange::Split { axis: scalar(0)?, parts, sizes: None };
            return Some((Op::Rearrange(op), vec![source.input(1)?]));
        }
        "SPLIT_V" => {
            let sizes = source.parameters(1)?.into_iter().map(|size| size.max(-1)).collect();
            Rearrange::Split { axis: scalar(2)?, parts: None, sizes: Some(sizes) }
        }
        "SQUEEZE" => {
            let dropped =
                slice::dropped_axes(&source.input_type(0)?.shape, &source.output()?.shape);
            let listed = source.options("Squeeze")?.ints(0).filter(|axes| !axes.is_empty());
            Rearrange::Squeeze { axes: dropped.filter(|_| !source.is_stale).or(listed) }
        }
        "TILE" => {
            let repeats = source.parameters(1)?.into_iter().map(positive);
            Rearrange::Tile { repeats: repeats.collect::<Option<_>>()? }
        }
        "TRANSPOSE" => Rearrange::Transpose { order: source.parameters(1)? },
        "UNPACK" => Rearrange::Unpack { axis: source.options("Unpack")?.int(1, 0) },
        _ => return None,
    };
    source.on_first(Op::Rearrange(op))
}

pub fn export(op: &Rearrange, node: &Node, out: &mut Export) {
    let (input, results) = (node.inputs[0], node.outputs.len() as i64);
    let shape = out.ty(input).shape.clone();
    // TensorFlow Lite Micro does not count every kind of axis from the end.
    let resolved = |axis: &i64| axis.rem_euclid(shape.rank() as i64) as usize;
    let versions = [(2, 2), (2, 3), (2, 4), (3, 2)].map(|(i8, i16)| out.version(input, i8, i16));
    let [usual, split, unpack, reverse] = versions;
    let builtin = |name, version, inputs: &[TensorId]| {
        Operator::builtin(name, version, inputs, &node.outputs)
    };
    let operator = match op {
        Rearrange::DepthToSpace { block } => builtin("DEPTH_TO_SPACE", usual, &[input])
            .with_options("DepthToSpace", &[*block as i64]),
        Rearrange::ExpandDims { axis } => builtin("EXPAND_DIMS", 1, &[input, scalar(*axis, out)]),
        Rearrange::Reverse { axes } => {
            return export_reverse(axes.iter().map(resolved).collect(), reverse, node, out);
        }
        Rearrange::Slice(_) => return slice::export(&op.selections(&shape)[0], node, out),
        Rearrange::SpaceToDepth { block } => builtin("SPACE_TO_DEPTH", usual, &[input])
            .with_options("SpaceToDepth", &[*block as i64]),
        Rearrange::Split { axis, sizes: None, .. } => {
            builtin("SPLIT", split, &[scalar(*axis, out), input]).with_options("Split", &[results])
        }
        Rearrange::Split { axis, .. } => {
            let sizes = node.outputs.iter().map(|&id| out.ty(id).shape[resolved(axis)]);
            let inputs = [input, out.sizes(&sizes.collect::<Vec<_>>()), scalar(*axis, out)];
            builtin("SPLIT_V", usual, &inputs).with_options("SplitV", &[results])
        }
        Rearrange::Squeeze { .. } => return reshape::export(node, out),
        Rearrange::Tile { repeats } => builtin("TILE", 1, &[input, out.sizes(repeats)]),
        Rearrange::Transpose { order } => {
            let order = out.sizes(&order.iter().map(resolved).collect::<Vec<_>>());
            let version = if shape.rank() > 4 { 4 } else { out.version(input, 2, 5) };
            builtin("TRANSPOSE", version, &[input, order])
        }
        Rearrange::Unpack { axis } => {
            builtin("UNPACK", unpack, &[input]).with_options("Unpack", &[results, *axis])
        }
    };
    out.push(operator);
}

/// The kernels reverse only a run of neighbouring axes at a time.
fn export_reverse(mut axes: Vec<usize>, version: i32, node: &Node, out: &mut Export) {
    if axes.is_empty() {
        return reshape::export(node, out);
    }
    axes.sort_unstable();
    let mut input = node.inputs[0];
    for run in axes.chunk_by(|a, b| a + 1 == *b) {
        let output = match run.last() == axes.last() {
            true => node.outputs[0],
            false => out.temporary(input, out.ty(input).shape.clone()),
        };
        let inputs = [input, out.sizes(run)];
        out.push(Operator::builtin("REVERSE_V2", version, &inputs, &[output]));
        input = output;
    }
}

fn scalar(value: i64, out: &mut Export) -> TensorId {
    out.constant(TensorType::new(Element::plain(DType::I32), []), [value as f64])
}
