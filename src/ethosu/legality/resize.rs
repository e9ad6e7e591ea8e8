//! The resizes whose arithmetic the NPU can match.

use super::Check;
use super::shapes::EXTENT_RULE;
use crate::diagnostics::{Place, Problem, rule};
use crate::ethosu::limits::{BLEND_BITS_I16, EXTENT};
use crate::ethosu::lower::resizes_exactly;
use crate::ops::Resize;
use crate::tensor::DType;

rule!(RESIZE_FACTOR, "npu-resize-factor", Warning);

impl Check<'_> {
    pub(super) fn resize(&mut self, op: &Resize) {
        let (place, input) = (Place::Attribute("size"), self.layer.input());
        let [height, width] = op.size;
        if height.max(width) > EXTENT {
            let message = format!("a resize to {height}x{width} runs on the CPU");
            let problem = Problem::new(&EXTENT_RULE, place, message)
                .label(format!("Avior resizes to at most {EXTENT} rows and columns"))
                .help("resize parts of the input, and `concat` them");
            self.problems.push(problem);
        } else if !resizes_exactly(op, self.layer) {
            let (dtype, shape) = (input.dtype(), &input.shape);
            let label = match dtype {
                DType::U8 => {
                    format!("the reference rounds in `f32`, which {} hardware lacks", self.npu)
                }
                _ => {
                    format!("Avior sums in 32 bits, which leaves {BLEND_BITS_I16} for the weights")
                }
            };
            let message = format!(
                "blending `{dtype}` from {}x{} to {height}x{width} runs on the CPU",
                shape[1], shape[2]
            );
            let problem = Problem::new(&RESIZE_FACTOR, place, message)
                .label(label)
                .help("resize by a power of two up to 64, or use `i8` or `resize_nearest`");
            self.problems.push(problem);
        }
    }
}
