//! Any function of one 8-bit value, given as a table.

use super::relation::{dtype_among, shape_mismatch};
use super::{Attributes, Inferred, Layer, Op, OperandSpec, Operator, Signature, qnn};
use crate::diagnostics::{Place, Problem};
use crate::tensor::{DType, Operand, TensorType};

pub static LOOKUP: Signature = Signature {
    name: "lookup",
    doc: "Any function of an 8-bit value.\n\n\
          The result has the element type of the table, with its scale and zero point. An import \
          writes it for float functions between a `dequantize` and a `quantize`. The NPU applies a \
          table while it writes the layer before, so it usually costs no pass of its own.",
    stem: "mapped",
    operands: &[
        OperandSpec::one("input", "`i8` or `u8`."),
        OperandSpec::one(
            "table",
            "A constant `i8[256]` or `u8[256]`, from the least stored input up.",
        ),
    ],
    attributes: &[],
    build: |_| Op::Lookup(Lookup),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lookup;

impl Lookup {
    pub const ENTRIES: usize = 256;
    pub const TYPES: &[DType] = &[DType::I8, DType::U8];

    /// The stored results in the table of `layer`.
    pub fn entries(layer: &Layer) -> [i32; Self::ENTRIES] {
        let Operand { ty, contents } = &layer.operands[1];
        let mut values = ty.dtype().integers(contents.data().expect("the type relation asks it"));
        std::array::from_fn(|_| values.next().unwrap_or_default() as i32)
    }
}

impl Operator for Lookup {
    fn signature(&self) -> &'static Signature {
        &LOOKUP
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let (input, table) = (&operands[0].ty, &operands[1]);
        dtype_among(Place::Operand(0), input.dtype(), Self::TYPES)?;
        dtype_among(Place::Operand(1), table.ty.dtype(), Self::TYPES)?;
        if table.ty.shape[..] != [Self::ENTRIES] || table.contents.data().is_none() {
            return Err(shape_mismatch(
                Place::Operand(1),
                "the table is not 256 known values".to_owned(),
                "expected a constant of shape [256]".to_owned(),
                "give one entry for each stored value of the input",
            ));
        }
        Ok(vec![TensorType::new(table.ty.element.clone(), input.shape.clone())])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        for (index, operand) in layer.operands.iter().enumerate() {
            qnn::per_tensor(Place::Operand(index), &operand.ty.element, problems);
        }
    }
}
