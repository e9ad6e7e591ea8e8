//! The element types and zero points that the NPU computes with.

use super::Check;
use crate::diagnostics::{Place, Problem, alternatives, rule};
use crate::ops::Op;
use crate::tensor::{DType, Element};

rule!(pub(super) ELEMENT_TYPE, "npu-element-type", Warning);
rule!(ZERO_POINT, "npu-zero-point", Warning);

const FEATURE_TYPES: [DType; 4] = [DType::I8, DType::U8, DType::I16, DType::I32];

impl Check<'_> {
    /// Reports the first operand only: the type relation ties the others to it.
    pub(super) fn element_types(&mut self) {
        let (layer, name) = (self.layer, self.layer.op.name());
        let input = layer.operands.first().map(|operand| (Place::Operand(0), operand.ty.dtype()));
        let results = layer.results.iter().map(|result| (Place::Operator, result.dtype()));
        let is_taken = |place, dtype| match (&layer.op, dtype) {
            // As bytes, "any" is a maximum and "all" a minimum.
            (Op::Aggregate(_) | Op::Bricks(_) | Op::Reduce(_), DType::Bool) => true,
            (Op::Bits(_) | Op::Cast(_) | Op::Compare(_) | Op::Select(_), DType::Bool) => true,
            (Op::Concat(_) | Op::Gather(_) | Op::Rearrange(_) | Op::Reshape(_), DType::Bool) => {
                true
            }
            // An index is written as two words.
            (Op::Cast(_), DType::I64) => true,
            (Op::ArgExtreme(_), DType::I64) => place == Place::Operator,
            _ => FEATURE_TYPES.contains(&dtype),
        };
        let Some((place, dtype)) =
            input.into_iter().chain(results).find(|&(place, dtype)| !is_taken(place, dtype))
        else {
            return;
        };
        let help = match layer.op {
            Op::Quantize(_) => "give the model a quantized input, and convert before calling it",
            Op::Dequantize(_) => "return the quantized tensor, and convert after calling the model",
            _ if dtype.is_float() => "quantize the model, activations as well as weights, to `i8`",
            _ => "store these values in one of the NPU's types",
        };
        let message = format!("`{name}` runs on the CPU because it works with `{dtype}`");
        let label = format!("{} hardware takes only {}", self.npu, alternatives(FEATURE_TYPES));
        self.problems.push(Problem::new(&ELEMENT_TYPE, place, message).label(label).help(help));
    }

    /// For `operands` whose zero point the operator subtracts.
    pub(super) fn centred(&mut self, operands: &[usize]) {
        for &index in operands {
            self.symmetric(Place::Operand(index), &self.layer.operands[index].ty.element);
        }
    }

    pub(super) fn symmetric(&mut self, place: Place, element: &Element) {
        let zero_points = element.quantization.iter().flat_map(|q| q.zero_points());
        let zero_point = zero_points.copied().find(|&zero| zero != 0).unwrap_or(0);
        if element.dtype != DType::I16 || zero_point == 0 {
            return;
        }
        let message = format!("the zero point {zero_point} of `i16` data keeps this on the CPU");
        let mut problem = Problem::new(&ZERO_POINT, place, message)
            .label(format!("{} hardware needs 0 for 16-bit data", self.npu))
            .help("quantize 16-bit tensors symmetrically, as TensorFlow Lite's converter does");
        if let Place::Attribute(_) = place {
            let symmetric = Element::quantized(element.dtype, element.scale() as f32, 0);
            problem = problem.replacement(symmetric.to_string());
        }
        self.problems.push(problem);
    }
}
