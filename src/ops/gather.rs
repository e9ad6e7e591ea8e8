//! Picking and replacing slices of a tensor by their indices.

use avior_rt::kernels::gather::Indexing;

use super::logic::same_element;
use super::relation::{bad_attribute, dtype_among, resolve_axis, shape_mismatch};
use super::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature,
};
use crate::diagnostics::Place;
use crate::tensor::{DType, Operand, Shape, TensorType};

const VALUES: OperandSpec = OperandSpec::one("values", "Of any type, with one scale at most.");
const INDICES: OperandSpec = OperandSpec::one(
    "indices",
    "`i32` or `i64`. A negative one counts from the end, and one outside means the nearest inside.",
);
const ATTRIBUTES: &[AttributeSpec] = &[
    AttributeSpec::defaulted("axis", Kind::AXIS, "0", "The axis of the values that is indexed."),
    AttributeSpec::defaulted(
        "batch_dims",
        Kind::Int { min: 0 },
        "0",
        "How many leading axes the indices share with the values.",
    ),
];

pub static GATHER: Signature = Signature {
    name: "gather",
    doc: "Picks slices along an axis.\n\n\
          The result has the indices' own axes in place of that one.",
    stem: "picked",
    operands: &[VALUES, INDICES],
    attributes: ATTRIBUTES,
    build: |attributes| Gather::build(false, attributes),
};

pub static SCATTER: Signature = Signature {
    name: "scatter",
    doc: "Replaces slices along an axis.\n\n\
          Of two updates with the same index, the later wins.",
    stem: "updated",
    operands: &[
        VALUES,
        INDICES,
        OperandSpec::one("updates", "Of the type that `gather` would give."),
    ],
    attributes: ATTRIBUTES,
    build: |attributes| Gather::build(true, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    pub axis: i64,
    pub batch_dims: usize,
    /// Whether this is `scatter`, which stores its third operand where `gather` would read.
    pub scatters: bool,
}

impl Gather {
    fn build(scatters: bool, attributes: &Attributes) -> Op {
        let (axis, batch_dims) = (attributes.int("axis"), attributes.int("batch_dims") as usize);
        Op::Gather(Self { axis, batch_dims, scatters })
    }

    pub fn indexing(&self, layer: &Layer) -> Indexing {
        let (values, indices) = (&layer.input().shape, &layer.operands[1].ty.shape);
        let axis = self.axis.rem_euclid(values.rank() as i64) as usize;
        Indexing {
            outer: values[self.batch_dims..axis].iter().product(),
            extent: values[axis],
            inner: values[axis + 1..].iter().product(),
            count: indices[self.batch_dims..].iter().product(),
        }
    }
}

impl Operator for Gather {
    fn signature(&self) -> &'static Signature {
        if self.scatters { &SCATTER } else { &GATHER }
    }

    fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("axis", Attribute::Int(self.axis))
            .with("batch_dims", Attribute::Int(self.batch_dims as i64))
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let (values, indices, shared) = (&operands[0].ty, &operands[1].ty, self.batch_dims);
        same_element(operands, 0, if self.scatters { 2 } else { 0 })?;
        dtype_among(Place::Operand(1), indices.dtype(), &[DType::I32, DType::I64])?;
        let axis = resolve_axis("axis", self.axis, values.shape.rank())?;
        if values.shape[axis] == 0 {
            return Err(bad_attribute(
                "axis",
                format!("axis {axis} is empty"),
                "index another axis",
            ));
        }
        if shared > axis || indices.shape.get(..shared) != Some(&values.shape[..shared]) {
            let message = format!(
                "{} and {} do not share {shared} axes before axis {axis}",
                values.shape, indices.shape
            );
            return Err(bad_attribute("batch_dims", message, "count only equal leading extents"));
        }
        let slices = Shape(
            [&values.shape[..axis], &indices.shape[shared..], &values.shape[axis + 1..]].concat(),
        );
        match operands.get(2) {
            None => Ok(vec![TensorType::new(values.element.clone(), slices)]),
            Some(updates) if updates.ty.shape == slices => Ok(vec![values.clone()]),
            Some(updates) => Err(shape_mismatch(
                Place::Operand(2),
                format!("updates of shape {} do not suit these indices", updates.ty.shape),
                format!("expected {slices}"),
                "give one slice for each index",
            )),
        }
    }
}
