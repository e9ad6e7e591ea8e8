//! Bits and indexing.

use super::Check;
use super::elements::ELEMENT_TYPE;
use super::weighted::RUNTIME_WEIGHTS;
use crate::diagnostics::{Place, Problem};
use crate::ethosu::lower::has_bits_lowering;
use crate::ops::Bits;

impl Check<'_> {
    pub(super) fn bits(&mut self, op: Bits) {
        if !has_bits_lowering(op, self.layer, self.generation.native()) {
            let (name, dtype) = (self.layer.op.name(), self.layer.input().dtype());
            let message = format!("this `{name}` of `{dtype}` runs on the CPU");
            let problem = Problem::new(&ELEMENT_TYPE, Place::Operator, message)
                .label(format!("Avior has no exact form of it for {}", self.npu))
                .help("use `rescale` to multiply or divide by a constant");
            self.problems.push(problem);
        }
    }

    pub(super) fn indices(&mut self) {
        if !self.layer.operands[1].contents.is_constant() {
            let problem = Problem::new(
                &RUNTIME_WEIGHTS,
                Place::Operand(1),
                "the indices are computed at run time",
            )
            .label(format!("Avior gives {} only addresses that are known in advance", self.npu))
            .help("make the indices a constant, or look the values up before calling the model");
            self.problems.push(problem);
        }
    }
}
