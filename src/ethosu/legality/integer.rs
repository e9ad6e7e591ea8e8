//! TOSA's integer operators.

use super::Check;
use super::elements::ELEMENT_TYPE;
use super::weighted::RUNTIME_WEIGHTS;
use crate::diagnostics::{Place, Problem};
use crate::ops::Integer;
use crate::ops::integer::Rescale;
use crate::tensor::DType;

impl Check<'_> {
    pub(super) fn integer(&mut self, op: &Integer) {
        match op {
            Integer::Convolution(op) => {
                let layer = &op.with_typed_zero_points(self.layer);
                let mut check = Check::new(layer, self.npu);
                check.convolution(&op.geometry());
                self.problems.extend(check.problems);
            }
            Integer::Rescale(op) => self.signs(op),
            Integer::Table { .. } if !self.layer.operands[1].contents.is_constant() => {
                let message = "the table is computed at run time";
                let problem = Problem::new(&RUNTIME_WEIGHTS, Place::Operand(1), message)
                    .label(format!("{} hardware reads a table made in advance", self.npu))
                    .help("make the table a constant");
                self.problems.push(problem);
            }
            Integer::Clamp { .. } | Integer::Multiply { .. } | Integer::Table { .. } => {}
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
