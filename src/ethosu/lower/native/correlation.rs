//! The products of a correlation on the MAC array.
//!
//! One matrix product pairs each pixel in a row of `a` with every pixel in the rows of `b` that it is
//! compared with. The wanted pairs are a band of that matrix, which a copy picks out.

use crate::ethosu::limits::{EXTENT, PIECES};
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Axis, Builder, Map};
use crate::ops::Correlation;

/// The MAC array takes a product's terms in slabs of this many.
const SLAB: usize = 64;
/// One term of an elementwise product and a depth sum takes as long as this many in the array.
const ELEMENTWISE_TERM: usize = 96;
/// So does the start of an operation, whose commands also take flash.
const OPERATION: usize = 1 << 16;
/// The band is picked from at most this many bytes at a time, unless one row has more.
const MATRIX_BYTES: usize = 1 << 15;

impl Builder<'_> {
    /// Writes the dot product of each pixel of `a` with each displaced one of `b` to `output`, if that
    /// is quicker than a pass for each displacement. Returns whether it did. The maps are NHWC, and
    /// neighbours in `output` are `step` pixels apart in the others.
    pub fn correlate(
        &mut self,
        op: &Correlation,
        [a, b]: &[Map; 2],
        step: usize,
        finish: Finish,
        output: &Map,
    ) -> bool {
        let [images, height, width, pairs] = [0, 1, 2, 3].map(|axis| output.extent(axis));
        let (side, depth, pitch) = (2 * op.radius() + 1, a.extent(3), b.extent(2));
        let candidates = ((side - 1) * op.stride2 + 1).saturating_mul(pitch);
        let is_possible = op.multiplies
            && self.native.matmul
            && !self.frugal
            && depth.max(candidates).max(width) <= EXTENT
            && images * height <= PIECES / 4;
        if !is_possible {
            return false;
        }
        let by_rows =
            images * height * (width * candidates * depth.next_multiple_of(SLAB) + OPERATION);
        let by_pairs = (images * height * width * depth.max(16) * ELEMENTWISE_TERM + OPERATION)
            .saturating_mul(pairs);
        if by_rows >= by_pairs {
            return false;
        }
        let pixels = a.stepped(1, 0, height, step as i64).stepped(2, 0, width, step as i64);
        let others = self.reshape(b, &[images, b.extent(1) * pitch, depth]);
        // No more than the 32-bit terms of a pass for each displacement would take.
        let room = MATRIX_BYTES.min(height * width * depth * 4);
        let rows_at_once = room / (width * candidates * output.element.bytes() as usize);
        for image in self.repeat(images) {
            for (top, rows) in self.chunks(height, rows_at_once.max(1)) {
                let left = pixels.slice(0, image, 1).slice(1, top, rows);
                let left = left.with_axes(left.axes[1..].into());
                let mut right = others.slice(0, image, 1).slice(1, top * step * pitch, candidates);
                right.axes[0] =
                    Axis { extent: rows, stride: right.axes[1].stride * (step * pitch) as i64 };
                let all = self.temporary(output.element, &[rows, width, candidates]);
                self.multiply_matrices(
                    &left,
                    &right,
                    finish,
                    &all.with_zero_point(output.zero_point),
                );

                let strides =
                    [width * candidates, candidates + step, op.stride2 * pitch, op.stride2];
                let extents = [rows, width, side, side];
                let axes = extents.iter().zip(strides);
                let band = axes.map(|(&extent, stride)| Axis { extent, stride: stride as i64 });
                let part = output.slice(0, image, 1).slice(1, top, rows).reshaped(&extents);
                self.copy(&all.with_axes(band.collect()), &part.expect("it only splits an axis"));
            }
        }
        true
    }
}
