//! Reductions, and the position of an extreme.

use super::Check;
use super::elements::ELEMENT_TYPE;
use super::shapes::EXTENT_RULE;
use crate::diagnostics::{Place, Problem};
use crate::ethosu::limits::EXTENT;
use crate::ethosu::lower::SEARCHED_EXTENT;
use crate::ops::{ArgExtreme, Reduction};
use crate::tensor::DType;

impl Check<'_> {
    pub(super) fn reduction(&mut self) {
        let Some(reduction) = Reduction::of(self.layer).filter(|r| r.fold.adds()) else { return };
        self.centred(&[0]);
        // The sum of a later part could overflow although no sum from the first value on does.
        if self.layer.input().dtype() == DType::I32 && reduction.count > EXTENT {
            let message = format!("a sum of {} `i32` values runs on the CPU", reduction.count);
            let problem = Problem::new(&EXTENT_RULE, Place::Operand(0), message)
                .label(format!("{} hardware adds at most {EXTENT} in one pass", self.npu))
                .help("`reshape` the axis into two, and sum one after the other");
            self.problems.push(problem);
        }
    }

    pub(super) fn position(&mut self, op: &ArgExtreme) {
        let (input, name) = (self.layer.input(), self.layer.op.name());
        let [_, length, _] = op.split(&input.shape);
        if input.dtype() == DType::I32 {
            let message = format!("`{name}` runs on the CPU because it works with `i32`");
            let problem = Problem::new(&ELEMENT_TYPE, Place::Operand(0), message)
                .label("Avior searches only 8- and 16-bit values on the NPU")
                .help("`quantize` the values to `i16` first");
            self.problems.push(problem);
        } else if length > SEARCHED_EXTENT {
            let message = format!("`{name}` over {length} values runs on the CPU");
            let problem = Problem::new(&EXTENT_RULE, Place::Operand(0), message)
                .label(format!("Avior searches at most {SEARCHED_EXTENT} on the NPU"))
                .help("make the axis shorter");
            self.problems.push(problem);
        }
    }
}
