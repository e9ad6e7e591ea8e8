//! RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Op, Resize, ResizeKind};

/// The operator, its table of options, and the slot of the first of its two flags.
fn spelling(kind: ResizeKind) -> (&'static str, &'static str, u16) {
    match kind {
        ResizeKind::Bilinear => ("RESIZE_BILINEAR", "ResizeBilinear", 2),
        ResizeKind::Nearest => ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", 0),
    }
}

pub fn import(source: &Source, kind: ResizeKind) -> Imported {
    let (_, table, slot) = spelling(kind);
    let options = source.options(table)?;
    let [height, width] = source.parameters(1)?[..] else { return None };
    let size = (height > 0 && width > 0).then_some([height as usize, width as usize])?;
    let (align_corners, half_pixel) = (options.flag(slot), options.flag(slot + 1));
    source.on_first(Op::Resize(Resize { kind, size, align_corners, half_pixel }))
}

pub fn export(op: &Resize, node: &Node, out: &mut Export) {
    let (name, table, slot) = spelling(op.kind);
    let mut options = vec![0; slot.into()];
    options.extend([op.align_corners, op.half_pixel].map(i64::from));
    let inputs = [node.inputs[0], out.sizes(&op.size)];
    let version = out.version(inputs[0], 3, 4).max(3);
    out.push(
        Operator::builtin(name, version, &inputs, &node.outputs).with_options(table, &options),
    );
}
