//! TOSA's integer operators.

use super::Check;
use super::elements::ELEMENT_TYPE;
use super::weighted::{ACCUMULATOR, RUNTIME_WEIGHTS};
use crate::diagnostics::{Place, Problem};
use crate::ethosu::lower::{LONG_SUM_TERMS, sums_in_32_bits};
use crate::ops::integer::{IntegerMatmul, IntegerResize, Rescale, with_typed_zero_points};
use crate::ops::{Integer, Padding};
use crate::tensor::DType;

impl Check<'_> {
    pub(super) fn integer(&mut self, op: &Integer) {
        match op {
            Integer::Average(op) if op.padding != Padding::Valid => self.pool(&op.geometry()),
            Integer::Convolution(op) => {
                self.with_zero_points(op.zero_points(), |check| check.convolution(&op.geometry()));
            }
            Integer::TransposeConv(op) => {
                self.with_zero_points(op.zero_points(), |check| check.transposed(op.stride));
            }
            Integer::Matmul(_) => self.integer_matmul(),
            Integer::Resize(op) => self.integer_resize(op),
            Integer::Rescale(op) => self.signs(op),
            Integer::Table { .. } if !self.layer.operands[1].contents.is_constant() => {
                let message = "the table is computed at run time";
                let problem = Problem::new(&RUNTIME_WEIGHTS, Place::Operand(1), message)
                    .label(format!("{} hardware reads a table made in advance", self.npu))
                    .help("make the table a constant");
                self.problems.push(problem);
            }
            Integer::Average(_)
            | Integer::Clamp { .. }
            | Integer::Multiply { .. }
            | Integer::Rescaled(_)
            | Integer::Sum(_)
            | Integer::Table { .. } => {}
        }
    }

    /// Runs the `checks` of a quantized layer with weights.
    fn with_zero_points(&mut self, zero_points: [i64; 3], checks: impl FnOnce(&mut Check)) {
        let layer = &with_typed_zero_points(self.layer, zero_points);
        let mut check = Check::new(layer, self.npu);
        checks(&mut check);
        self.problems.extend(check.problems);
    }

    fn integer_matmul(&mut self) {
        self.output_channels();
        let (input, factors) = (self.layer.input(), &self.layer.operands[IntegerMatmul::FACTORS..]);
        if input.dtype() != DType::I16
            || factors.is_empty()
            || self.multiplies_matrices(input.shape.depth())
        {
            return;
        }
        let terms = input.shape.depth();
        if terms > LONG_SUM_TERMS {
            let message = format!("this sum of {terms} `i16` products runs on the CPU");
            let problem = Problem::new(&ACCUMULATOR, Place::Operand(1), message)
                .label(format!("Avior sums at most {LONG_SUM_TERMS} exactly"))
                .help("split the inner axis and add the results");
            self.problems.push(problem);
        }
    }

    fn integer_resize(&mut self, op: &IntegerResize) {
        if !sums_in_32_bits(op, self.layer.input().dtype()) {
            let message = format!("weights in units of {:?} keep this resize on the CPU", op.unit);
            let problem = Problem::new(&ACCUMULATOR, Place::Attribute("unit"), message)
                .label("Avior sums the four weighted pixels in 32 bits")
                .help("resize by a simpler ratio, or use `i8` values");
            self.problems.push(problem);
        }
    }

    fn signs(&mut self, op: &Rescale) {
        let sides = [
            ("input_unsigned", op.input_unsigned, self.layer.input()),
            ("output_unsigned", op.output_unsigned, self.layer.output()),
        ];
        for (name, is_unsigned, ty) in sides {
            if is_unsigned && ty.dtype() == DType::I16 {
                let message =
                    "`rescale` runs on the CPU because it works with unsigned 16-bit values";
                let problem = Problem::new(&ELEMENT_TYPE, Place::Attribute(name), message)
                    .label("Avior gives the NPU only signed 16-bit data")
                    .help("convert to signed values outside the model");
                self.problems.push(problem);
            }
        }
    }
}
