//! Functions of 16-bit values that the hardware interpolates.

use super::Check;
use crate::diagnostics::{Place, Problem, rule};
use crate::fixed_point::unary::{Form16, form16};
use crate::ops::Unary;
use crate::tensor::DType;

rule!(TABLE_SLOPE, "npu-table-slope", Warning);

impl Check<'_> {
    pub(super) fn table_slopes(&mut self, op: &Unary) {
        let (input, output) = (&self.layer.input().element, &self.layer.output().element);
        if input.dtype != DType::I16 {
            return;
        }
        let Form16::Table(table) = form16(op.kind, input, output) else { return };
        if table.windows(2).any(|pair| pair[1].checked_sub(pair[0]).is_none()) {
            let message = format!("`{}` is too steep for the NPU's table", self.layer.op.name());
            let problem = Problem::new(&TABLE_SLOPE, Place::Attribute("out"), message)
                .label(format!("{} hardware holds the step between samples in 16 bits", self.npu))
                .help("use a smaller scale for the input");
            self.problems.push(problem);
        }
    }
}
