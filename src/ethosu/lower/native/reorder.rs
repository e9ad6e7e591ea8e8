//! Copies that the output stage transposes or reverses as it stores them.

use crate::ethosu::lower::{Builder, Map, Pointwise, tiling};
use crate::ethosu::program::{Activation, Kernel, Reorder, Rounding};

impl Builder<'_> {
    /// Copies `input` to `output` of the same shape if their adjacent axes differ, which an ordinary
    /// copy would do a single channel at a time. Returns whether it did.
    pub fn copy_transposed(&mut self, input: &Map, output: &Map) -> bool {
        let Some(pieces) = tiling::transposed_pieces(self, &[output.clone(), input.clone()]) else {
            return false;
        };
        for piece in pieces {
            let (mut stored, rank) = (piece[0].clone(), piece[0].rank());
            stored.axes.swap(rank - 2, rank - 1);
            self.reorder(Reorder::Transpose, &piece[1], &stored);
        }
        true
    }

    /// Copies `input`, which runs forwards, to `output`, of which some axes run backwards.
    pub fn copy_reversed(&mut self, input: &Map, output: &Map) {
        for piece in tiling::pieces(self, &[output.clone(), input.clone()]) {
            let [output, input] = [0, 1].map(|side| {
                piece[side].with_axes(piece[side].axes[piece[side].rank() - 3..].into())
            });
            let forwards = (0..2).fold(output.clone(), |map, axis| match map.axes[axis] {
                each if each.is_backwards() => map.stepped(axis, each.extent - 1, each.extent, -1),
                _ => map,
            });
            match [0, 1].map(|axis| output.axes[axis].is_backwards()) {
                [false, false] => self.write(&output, Pointwise::copy(&input)),
                [true, false] => self.reorder(Reorder::ReverseRows, &input, &forwards),
                [false, true] => self.reverse_columns(&input, &forwards),
                [true, true] => {
                    let halfway = self.temporary(input.element, &input.shape());
                    self.reorder(Reorder::ReverseRows, &input, &halfway);
                    self.reverse_columns(&halfway, &forwards);
                }
            }
        }
    }

    /// Adjacent columns of a single channel are quicker as channels.
    fn reverse_columns(&mut self, input: &Map, output: &Map) {
        if input.extent(2) == 1 && [input, output].iter().all(|map| map.axes[1].stride == 1) {
            let [input, output] = [input, output].map(|map| map.with_axes(map.axes[..2].into()));
            return self.reorder(Reorder::ReverseChannels, &input, &output);
        }
        self.reorder(Reorder::ReverseColumns, input, output);
    }

    fn reorder(&mut self, reorder: Reorder, input: &Map, output: &Map) {
        self.emit(
            Kernel::Reorder(reorder),
            input,
            output,
            Rounding::Double,
            &Activation::default(),
        );
    }
}
