//! Products of two matrices that are computed at run time, on the MAC array.

use crate::ethosu::limits::{EXTENT, KEPT_TERMS};
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Builder, Map, Pointwise};
use crate::ethosu::program::{Element, Kernel};

impl Builder<'_> {
    /// Whether [`Self::multiply_matrices`] can take rows of `depth` values.
    pub fn multiplies_matrices(&self, depth: usize) -> bool {
        self.native.matmul && depth <= if self.native.kept_sums { KEPT_TERMS } else { EXTENT }
    }

    /// From `[matrices, m, k]` and `[matrices, n, k]` to `[matrices, m, n]`.
    pub fn multiply_matrices(&mut self, left: &Map, right: &Map, finish: Finish, output: &Map) {
        let is_plain = finish.clamp.is_none() && output.zero_point == 0;
        if output.element == Element::I32 && !is_plain {
            let sums = self.temporary(Element::I32, &output.shape());
            self.multiply_matrices(left, right, Finish::UNSCALED, &sums);
            return self.finish_sums(&sums, finish, output);
        }
        if !output.is_feature_map() {
            let result = self.temporary(output.element, &output.shape());
            self.multiply_matrices(left, right, finish, &result.with_zero_point(output.zero_point));
            return self.copy(&result, output);
        }
        // Both sides must have one type.
        let [left, right] = [left, right].map(|map| match map.element {
            _ if left.element == right.element && map.is_feature_map() => map.clone(),
            _ if left.element == right.element => self.packed(map),
            Element::I16 if map.is_feature_map() => map.clone(),
            _ => self.compute(Element::I16, Pointwise::identity(map)),
        });
        for matrix in self.repeat(left.extent(0)) {
            let [left, right, output] = [&left, &right, output].map(|map| map.slice(0, matrix, 1));
            for (row, rows) in self.chunks(left.extent(1), EXTENT) {
                for (column, columns) in self.chunks(right.extent(1), EXTENT) {
                    let second = right.slice(1, column, columns).view();
                    let kernel = Kernel::Matmul { second, scale: finish.scale };
                    let part = output.slice(1, row, rows).slice(2, column, columns);
                    self.emit(
                        kernel,
                        &left.slice(1, row, rows),
                        &part,
                        finish.rounding,
                        &finish.activation(),
                    );
                }
            }
        }
    }
}
