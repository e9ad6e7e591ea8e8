//! `gather` and `scatter`: as copies if the indices are constant, else as indexed transfers.

use super::{Builder, Map};
use crate::ethosu::program::Element;
use crate::ops::{Gather, Layer};
use crate::tensor::DType;

/// An indexed transfer takes fewer commands than more copies than this.
const FEW_COPIES: usize = 4;
/// A frugal lowering takes up to this many along an inner axis. Unlike a transfer, copies can be cut
/// into stripes, so that their result replaces their input.
const FRUGAL_COPIES: usize = 64;

pub(super) fn lower(builder: &mut Builder, op: &Gather, layer: &Layer) {
    let (indexing, indices) = (op.indexing(layer), &layer.operands[1]);
    let batches = indices.ty.shape.elements() / indexing.count;
    let shape = |length| [batches, indexing.outer, length, indexing.inner];

    let (input, output) = (builder.input(0), builder.output(0));
    let (values, slices) = match op.scatters {
        true => {
            builder.copy(&input, &output);
            (output, builder.input(2))
        }
        false => (input, output),
    };
    let [values, slices] =
        [(values, indexing.extent), (slices, indexing.count)].map(|(map, length)| {
            map.reshaped(&shape(length)).unwrap_or_else(|| builder.reshape(&map, &shape(length)))
        });
    if !indices.contents.is_constant() {
        let positions = computed_positions(builder, indices.ty.dtype(), indexing.extent);
        return match op.scatters {
            true => builder.scatter(&slices, &positions, &values),
            false => builder.gather(&values, &positions, &slices),
        };
    }

    let known =
        indices.contents.data().into_iter().flat_map(|data| indices.ty.dtype().integers(data));
    // A placeholder stands for the first slices.
    let known = known.chain(0..).take(indices.ty.shape.elements());
    let positions: Vec<_> = known.map(|index| indexing.position(index)).collect();
    let most = if builder.frugal && indexing.outer > 1 { FRUGAL_COPIES } else { FEW_COPIES };
    let is_irregular = positions.chunks(indexing.count).flat_map(runs).nth(most).is_some();
    if is_irregular && !op.scatters && builder.native.can_index(values.elements()) {
        let list = positions.iter().map(|&position| position as i32);
        let list = builder.constant(Element::I32, &[positions.len()], list);
        return builder.gather(&values, &list, &slices);
    }
    for batch in builder.repeat(batches) {
        let [values, slices] = [&values, &slices].map(|map| map.slice(0, batch, 1));
        let mut done = 0;
        for [first, count, step] in runs(&positions[batch * indexing.count..][..indexing.count]) {
            // Each further run is one more piece.
            if builder.repeat(2).is_empty() {
                return;
            }
            let picked = values.stepped(2, first, count, step as i64);
            let packed = slices.slice(2, done, count);
            let (from, to) = if op.scatters { (packed, picked) } else { (picked, packed) };
            builder.copy(&from, &to);
            done += count;
        }
    }
}

fn computed_positions(builder: &mut Builder, dtype: DType, extent: usize) -> Map {
    let indices = match dtype {
        DType::I64 => {
            let words = builder.input_words(1);
            builder.narrow_indices(&words, extent)
        }
        _ => builder.input(1).raw(),
    };
    builder.positions(&indices, extent)
}

/// The runs of evenly rising `positions`: the first, the count and the step of each.
fn runs(mut positions: &[usize]) -> impl Iterator<Item = [usize; 3]> {
    std::iter::from_fn(move || {
        let first = *positions.first()?;
        let step = positions.get(1).and_then(|next| next.checked_sub(first)).unwrap_or(0).max(1);
        let count =
            (0..positions.len()).take_while(|&at| positions[at] == first + at * step).count();
        positions = &positions[count..];
        Some([first, count, step])
    })
}
