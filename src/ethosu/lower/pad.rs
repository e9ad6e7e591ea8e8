//! Padding with one value or with a mirror image.

use super::{Builder, Map};
use crate::ops::{Border, Pad};

pub(super) fn lower(builder: &mut Builder, pad: &Pad) {
    let input = builder.input(0);
    let value = match pad.border {
        Border::Zero => input.zero_point,
        Border::Stored(value) => value as i32,
        Border::Mirror { repeats_edge } => return mirror(builder, pad, repeats_edge, &input),
    };
    match (&pad.before[..], &pad.after[..]) {
        (&[0, top, left, 0], &[0, bottom, right, 0]) => {
            builder.define_bordered(0, &input, [top, left, bottom, right], value);
        }
        (&[0, left, 0], &[0, right, 0]) => {
            let row =
                builder.reshape(&input, &[input.extent(0), 1, input.extent(1), input.extent(2)]);
            builder.define_bordered(0, &row, [0, left, 0, right], value);
        }
        _ => {
            let output = builder.output(0);
            builder.pad(&input, &pad.before, value, &output);
        }
    }
}

/// Copies the middle, then grows it one axis at a time from what is written already.
fn mirror(builder: &mut Builder, pad: &Pad, repeats_edge: bool, input: &Map) {
    let output = builder.output(0);
    let (mut origin, mut shape) = (pad.before.clone(), input.shape());
    builder.copy(input, &output.block(&origin, &shape));
    let skipped = usize::from(!repeats_edge);
    for axis in (0..output.rank()).rev() {
        let (before, end) = (origin[axis], origin[axis] + shape[axis]);
        (origin[axis], shape[axis]) = (0, output.extent(axis));
        let band = output.block(&origin, &shape);
        // Where each side starts, its length, and the end of what it mirrors.
        let sides = [(0, before, 2 * before + skipped), (end, pad.after[axis], end - skipped)];
        for (start, count, source_end) in sides.into_iter().filter(|side| side.1 > 0) {
            let source = band.stepped(axis, source_end - 1, count, -1);
            builder.copy(&source, &band.slice(axis, start, count));
        }
    }
}
