//! Products of matrices.

use super::Check;
use super::weighted::ACCUMULATOR;
use crate::diagnostics::{Place, Problem};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::{LONG_SUM_TERMS, scales_long_sums};
use crate::fixed_point::scaling;
use crate::ops::Matmul;
use crate::tensor::DType;

impl Check<'_> {
    /// Whether the NPU itself sums so many products of two run-time matrices.
    pub(super) fn multiplies_matrices(&self, terms: usize) -> bool {
        self.generation.native().matmul && terms <= EXTENT
    }

    pub(super) fn matmul(&mut self, op: &Matmul) {
        self.centred(&[0, 1]);
        let out = &self.layer.output().element;
        self.symmetric(Place::Attribute("out"), out);
        self.output_channels();
        if out.dtype != DType::I16 {
            return;
        }
        let [left, right] = [0, 1].map(|index| &self.layer.operands[index].ty.element);
        let terms = op.inner(self.layer);
        if self.multiplies_matrices(terms) {
            return;
        }
        if terms > LONG_SUM_TERMS {
            let message = format!("a sum of {terms} `i16` products runs on the CPU");
            let problem = Problem::new(&ACCUMULATOR, Place::Operand(1), message)
                .label(format!("Avior sums at most {LONG_SUM_TERMS} of them exactly"))
                .help("split the inner axis and add the results");
            self.problems.push(problem);
        } else if !scales_long_sums(scaling::matrix_product(left, right, out)) {
            let factor = left.scale() * right.scale() / out.scale();
            let message = format!("a sum of `i16` products is rescaled by {factor:.3}");
            let problem = Problem::new(&ACCUMULATOR, Place::Attribute("out"), message)
                .label("Avior rescales such sums exactly only by less than 0.5")
                .help("use a larger scale for the result: nearly every value would saturate");
            self.problems.push(problem);
        }
    }
}
