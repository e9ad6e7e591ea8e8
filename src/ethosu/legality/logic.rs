//! Bits and indexing.

use super::Check;
use super::elements::ELEMENT_TYPE;
use super::shapes::EXTENT_RULE;
use super::weighted::RUNTIME_WEIGHTS;
use crate::diagnostics::{Place, Problem};
use crate::ethosu::limits::INDEXED_ELEMENTS;
use crate::ethosu::lower::has_bits_lowering;
use crate::ops::Bits;

impl Check<'_> {
    pub(super) fn bits(&mut self, op: Bits) {
        if !has_bits_lowering(op, self.layer, self.generation.native()) {
            let (name, dtype) = (self.layer.op.name(), self.layer.input().dtype());
            let message = format!("this `{name}` of `{dtype}` runs on the CPU");
            let problem = Problem::new(&ELEMENT_TYPE, Place::Operator, message)
                .label(format!("Avior has no exact form of it for {}", self.npu))
                .help("build for an Ethos-U85, or compute it outside the model");
            self.problems.push(problem);
        }
    }

    pub(super) fn indices(&mut self) {
        let (native, elements) = (self.generation.native(), self.layer.input().shape.elements());
        if self.layer.operands[1].contents.is_constant() || native.can_index(elements) {
            return;
        }
        let problem = if native.indexing {
            let message =
                format!("`{}` among {elements} values runs on the CPU", self.layer.op.name());
            Problem::new(&EXTENT_RULE, Place::Operand(0), message)
                .label(format!("Avior indexes at most {INDEXED_ELEMENTS}"))
                .help("split the values")
        } else {
            Problem::new(
                &RUNTIME_WEIGHTS,
                Place::Operand(1),
                "the indices are computed at run time",
            )
            .label(format!("{} hardware takes only addresses that are known in advance", self.npu))
            .help("make the indices a constant, or look the values up before calling the model")
        };
        self.problems.push(problem);
    }
}
