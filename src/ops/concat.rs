//! Joining tensors along an axis, old or new.

use super::relation::{Checked, ELEMENT_TYPE, dtype_among, resolve_axis, shape_mismatch};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Element, Operand, TensorType};

const OPERANDS: &[OperandSpec] = &[
    OperandSpec::one("first", "Any tensor."),
    OperandSpec::many("others", "Tensors of the same element type."),
];

pub static CONCAT: Signature = Signature {
    name: "concat",
    doc: "Joins tensors along an axis. Their other extents must agree.\n\n\
          All share one scale and zero point, except that `u8` operands are rescaled to the \
          result's, as in TensorFlow Lite. On the NPU, the layers before it write straight into \
          the result where they can.",
    stem: "joined",
    operands: OPERANDS,
    attributes: &[
        AttributeSpec::required("axis", Kind::AXIS, "The axis that grows; -1 is the last."),
        AttributeSpec::optional(
            "out",
            Kind::Element,
            "The result's element type, if not the first operand's. Only `u8` can differ.",
        ),
    ],
    build: |attributes| {
        Op::Concat(Concat { axis: attributes.int("axis"), new_axis: false, out: attributes.out() })
    },
};

pub static PACK: Signature = Signature {
    name: "pack",
    doc: "Stacks tensors of one type and shape along a new axis.",
    stem: "packed",
    operands: OPERANDS,
    attributes: &[AttributeSpec::required("axis", Kind::AXIS, "The new axis; -1 is the last.")],
    build: |attributes| {
        Op::Concat(Concat { axis: attributes.int("axis"), new_axis: true, out: None })
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Concat {
    /// As written; see [`Self::axis_in`].
    pub axis: i64,
    /// Whether this is `pack`.
    pub new_axis: bool,
    pub out: Option<Element>,
}

impl Concat {
    /// The axis of a well-typed `result` along which the operands follow each other.
    pub fn axis_in(&self, result: &TensorType) -> usize {
        self.axis.rem_euclid(result.shape.rank() as i64) as usize
    }

    fn rescales(&self, from: &Element, to: &Element) -> bool {
        !self.new_axis && from.dtype == DType::U8 && from.is_quantized() && to.is_quantized()
    }

    fn require_match(
        &self,
        first: &TensorType,
        index: usize,
        other: &TensorType,
        axis: usize,
    ) -> Checked {
        let place = Place::Operand(index);
        if other.dtype() != first.dtype() {
            let message = format!("cannot join `{}` to `{}`", other.dtype(), first.dtype());
            return Err(Problem::new(&ELEMENT_TYPE, place, message)
                .label(format!("the first operand holds `{}`", first.dtype()))
                .help("convert it with `quantize` or `dequantize`")
                .into());
        }
        let agrees =
            |at: usize| other.shape[at] == first.shape[at] || (at == axis && !self.new_axis);
        if other.shape.rank() == first.shape.rank() && (0..first.shape.rank()).all(agrees) {
            return Ok(());
        }
        let label = match self.new_axis {
            true => "all operands must have one shape".to_owned(),
            false => format!("only the extent of axis {axis} may differ"),
        };
        let message = format!("cannot join the shape {} to {}", other.shape, first.shape);
        Err(shape_mismatch(place, message, label, "`pad`, `slice` or `reshape` it to fit"))
    }
}

impl Operator for Concat {
    fn signature(&self) -> &'static Signature {
        if self.new_axis { &PACK } else { &CONCAT }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default().with("axis", Attribute::Int(self.axis)).with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let first = &operands[0].ty;
        let rank = first.shape.rank() + usize::from(self.new_axis);
        let axis = resolve_axis("axis", self.axis, rank)?;
        for (index, operand) in operands.iter().enumerate() {
            self.require_match(first, index, &operand.ty, axis)?;
        }
        let element = self.out.as_ref().unwrap_or(&first.element);
        dtype_among(Place::Attribute("out"), element.dtype, &[first.dtype()])?;
        let mut shape = first.shape.clone();
        match self.new_axis {
            true => shape.0.insert(axis, operands.len()),
            false => shape.0[axis] = operands.iter().map(|operand| operand.ty.shape[axis]).sum(),
        }
        Ok(vec![TensorType::new(element.clone(), shape)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let result = &layer.output().element;
        if let Some(out) = &self.out {
            qnn::per_tensor(Place::Attribute("out"), out, problems);
        }
        for (index, operand) in layer.operands.iter().enumerate() {
            let (place, element) = (Place::Operand(index), &operand.ty.element);
            if element.is_per_axis() {
                qnn::per_tensor(place, element, problems);
            } else if element != result && !self.rescales(element, result) {
                let message = format!("cannot join `{element}` into a result of `{result}`");
                let problem = Problem::new(&qnn::QUANTIZATION_MISMATCH, place, message)
                    .label(format!("`{}` moves stored values as they are", layer.op.name()))
                    .help(format!(
                        "give the layer that computes it `out: {result}`, or rescale it with \
                         `quantize(…, out: {result})`"
                    ));
                problems.push(problem);
            }
        }
    }
}
