//! Reductions over any set of axes, as TensorFlow Lite and TVM have them.

use super::{Fold, remaining};
use crate::diagnostics::{Place, Problem};
use crate::ops::activation::ACTIVATION;
use crate::ops::relation::{self, Checked, FEATURE_TYPES};
use crate::ops::signature::OUT;
use crate::ops::{
    Activation, Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec,
    Operator, Signature, qnn,
};
use crate::tensor::{DType, Element, Operand, TensorType};

const AXES: AttributeSpec = AttributeSpec::defaulted(
    "axes",
    Kind::Ints { min: i32::MIN },
    "[]",
    "The axes to reduce; negative ones count from the end. `[]` is all, even with `exclude`.",
);
const KEEP_DIMS: AttributeSpec = AttributeSpec::defaulted(
    "keep_dims",
    Kind::Bool,
    "false",
    "Whether reduced axes stay in the result, with extent 1.",
);
const EXCLUDE: AttributeSpec = AttributeSpec::defaulted(
    "exclude",
    Kind::Bool,
    "false",
    "Reduces the axes that `axes` does not list.",
);
const PLAIN: &[AttributeSpec] = &[AXES, KEEP_DIMS, EXCLUDE];
const RESCALING: &[AttributeSpec] = &[AXES, KEEP_DIMS, EXCLUDE, ACTIVATION, OUT];
const FLAGS: &[OperandSpec] = &[OperandSpec::one("input", "A `bool` tensor.")];
const NUMBERS: &[OperandSpec] =
    &[OperandSpec::one("input", "An `i8`, `u8`, `i16`, `i32` or `f32` tensor.")];
const INTEGERS: &[DType] = &[DType::I8, DType::U8, DType::I16, DType::I32];

pub static ALL: Signature = Signature {
    name: "all",
    doc: "Whether every value along some axes is true.",
    stem: "every",
    operands: FLAGS,
    attributes: PLAIN,
    build: |attributes| Aggregate::build(Fold::All, attributes),
};

pub static ANY: Signature = Signature {
    name: "any",
    doc: "Whether some value along some axes is true.",
    stem: "some",
    operands: FLAGS,
    attributes: PLAIN,
    build: |attributes| Aggregate::build(Fold::Any, attributes),
};

pub static MAX: Signature = Signature {
    name: "max",
    doc: "Takes the largest value along some axes.\n\n\
          Nothing is rescaled. As in TensorFlow Lite, a NaN is skipped.",
    stem: "largest",
    operands: NUMBERS,
    attributes: PLAIN,
    build: |attributes| Aggregate::build(Fold::Max, attributes),
};

pub static MEAN: Signature = Signature {
    name: "mean",
    doc: "Averages along some axes, and rescales to `out`.\n\n\
          It is a `sum` with the division folded into the multiplier, as in TensorFlow Lite Micro.",
    stem: "average",
    operands: &[OperandSpec::one("input", "An `i8`, `u8`, `i16` or `f32` tensor.")],
    attributes: RESCALING,
    build: |attributes| Aggregate::build(Fold::Mean, attributes),
};

pub static MIN: Signature = Signature {
    name: "min",
    doc: "Takes the smallest value along some axes.\n\n\
          Nothing is rescaled. As in TensorFlow Lite, a NaN is skipped.",
    stem: "smallest",
    operands: NUMBERS,
    attributes: PLAIN,
    build: |attributes| Aggregate::build(Fold::Min, attributes),
};

pub static PRODUCT: Signature = Signature {
    name: "product",
    doc: "Multiplies along some axes, on the CPU.\n\n\
          It is TensorFlow Lite's REDUCE_PROD, for which TensorFlow Lite Micro has no kernel.",
    stem: "multiplied",
    operands: &[OperandSpec::one("input", "An `f32` tensor.")],
    attributes: PLAIN,
    build: |attributes| Aggregate::build(Fold::Product, attributes),
};

pub static SUM: Signature = Signature {
    name: "sum",
    doc: "Adds along some axes, and rescales to `out`.\n\n\
          The zero point is subtracted from every value. The total is rescaled with TensorFlow \
          Lite Micro's two roundings and then clamped; `out` may be any integer type up to `i32`. \
          Every partial sum must fit `i32`, or the reference engine stops with an error.",
    stem: "total",
    operands: NUMBERS,
    attributes: RESCALING,
    build: |attributes| Aggregate::build(Fold::Sum, attributes),
};

impl Fold {
    pub(super) fn signature(self) -> &'static Signature {
        match self {
            Self::All => &ALL,
            Self::Any => &ANY,
            Self::Max => &MAX,
            Self::Mean => &MEAN,
            Self::Min => &MIN,
            Self::Product => &PRODUCT,
            Self::Sum => &SUM,
        }
    }

    pub(super) fn types(self) -> &'static [DType] {
        match self {
            Self::All | Self::Any => &[DType::Bool],
            Self::Max | Self::Min | Self::Sum => {
                &[DType::I8, DType::U8, DType::I16, DType::I32, DType::F32]
            }
            Self::Mean => FEATURE_TYPES,
            Self::Product => &[DType::F32],
        }
    }

    /// Whether it adds values up, and so rescales its result.
    pub fn adds(self) -> bool {
        matches!(self, Self::Mean | Self::Sum)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub fold: Fold,
    pub axes: Vec<i64>,
    pub keep_dims: bool,
    pub exclude: bool,
    /// Like `out`, only for a fold that [adds](Fold::adds).
    pub activation: Activation,
    pub out: Option<Element>,
}

impl Aggregate {
    fn build(fold: Fold, attributes: &Attributes) -> Op {
        let activation =
            if fold.adds() { attributes.activation("activation") } else { Activation::None };
        Op::Aggregate(Self {
            fold,
            axes: attributes.ints("axes"),
            keep_dims: attributes.bool("keep_dims"),
            exclude: attributes.bool("exclude"),
            activation,
            out: attributes.out(),
        })
    }

    /// For each axis of an input of `rank`, whether it is reduced.
    pub fn reduced(&self, rank: usize) -> Checked<Vec<bool>> {
        let mut listed = vec![false; rank];
        for &written in &self.axes {
            let axis = relation::resolve_axis("axes", written, rank)?;
            if std::mem::replace(&mut listed[axis], true) {
                let message = format!("axis {axis} is listed twice");
                return Err(relation::bad_attribute("axes", message, "list each axis once"));
            }
        }
        Ok(listed
            .into_iter()
            .map(|listed| self.axes.is_empty() || listed != self.exclude)
            .collect())
    }
}

impl Operator for Aggregate {
    fn signature(&self) -> &'static Signature {
        self.fold.signature()
    }

    fn attributes(&self) -> Attributes {
        let attributes = Attributes::default()
            .with("axes", Attribute::Ints(self.axes.clone()))
            .with("keep_dims", Attribute::Bool(self.keep_dims))
            .with("exclude", Attribute::Bool(self.exclude));
        if !self.fold.adds() {
            return attributes;
        }
        attributes.with("activation", Attribute::Activation(self.activation)).with_out(&self.out)
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        relation::dtype_among(Place::Operand(0), input.dtype(), self.fold.types())?;
        let shape = remaining(&input.shape, &self.reduced(input.shape.rank())?, self.keep_dims);
        if !self.fold.adds() {
            return Ok(vec![TensorType::new(input.element.clone(), shape)]);
        }
        relation::quantized_if_narrow(Place::Operand(0), &input.element)?;
        let allowed = if input.dtype().is_float() { &[DType::F32] } else { INTEGERS };
        Ok(vec![TensorType::new(relation::rescaled(&input.element, &self.out, allowed)?, shape)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let (input, output) = (&layer.input().element, &layer.output().element);
        qnn::per_tensor_ends(layer, problems);
        qnn::check_clip(self.activation, output, problems);
        qnn::factor_below(input.scale() / output.scale(), f64::from(1 << 30), problems);
    }
}
