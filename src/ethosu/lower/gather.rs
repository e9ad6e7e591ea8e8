//! `gather` and `scatter` with constant indices, as copies.

use super::Builder;
use crate::ops::{Gather, Layer};

pub(super) fn lower(builder: &mut Builder, op: &Gather, layer: &Layer) {
    let (indexing, indices) = (op.indexing(layer), &layer.operands[1]);
    let known =
        indices.contents.data().into_iter().flat_map(|data| indices.ty.dtype().integers(data));
    // A placeholder stands for the first slices.
    let known = known.chain(0..).take(indices.ty.shape.elements());
    let positions: Vec<_> = known.map(|index| indexing.position(index)).collect();
    let batches = positions.len() / indexing.count;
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
    for batch in builder.repeat(batches) {
        let [values, slices] = [&values, &slices].map(|map| map.slice(0, batch, 1));
        let mut rest = &positions[batch * indexing.count..][..indexing.count];
        // Each further run of evenly rising positions is one more piece.
        while !rest.is_empty() && !builder.repeat(2).is_empty() {
            let step = rest.get(1).and_then(|next| next.checked_sub(rest[0])).unwrap_or(0).max(1);
            let count = (0..rest.len()).take_while(|&at| rest[at] == rest[0] + at * step).count();
            let picked = values.stepped(2, rest[0], count, step as i64);
            let packed = slices.slice(2, indexing.count - rest.len(), count);
            let (from, to) = if op.scatters { (packed, picked) } else { (picked, packed) };
            builder.copy(&from, &to);
            rest = &rest[count..];
        }
    }
}
