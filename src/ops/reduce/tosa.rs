//! TOSA's six reductions, with its table of types and its errors.

use super::Fold;
use crate::diagnostics::{Place, Problem};
use crate::ops::relation::{self, shape_mismatch};
use crate::ops::{
    Attribute, AttributeSpec, Attributes, Inferred, Kind, Layer, Op, OperandSpec, Operator,
    Signature, qnn,
};
use crate::tensor::{DType, Operand, TensorType};

/// TOSA's `MAX_RANK` at level 8K.
const MAX_RANK: usize = 6;

const AXIS: AttributeSpec = AttributeSpec::required(
    "axis",
    Kind::Int { min: 0 },
    "The axis to reduce, counted from the first. It stays in the result, with extent 1.",
);
const NAN_MODE: AttributeSpec = AttributeSpec::defaulted(
    "nan_mode",
    Kind::Word(&["propagate", "ignore"]),
    "propagate",
    "With `propagate` any NaN makes the result NaN; with `ignore` only nothing but NaNs does.",
);
const FLAGS: &[OperandSpec] = &[OperandSpec::one("input", "`bool`, of rank 1 to 6.")];
const ORDERED: &[OperandSpec] =
    &[OperandSpec::one("input", "`i8`, `i16`, `i32`, `f16` or `f32`, of rank 1 to 6.")];

pub static REDUCE_ALL: Signature = Signature {
    name: "reduce_all",
    doc: "Whether every value along an axis is true, as TOSA's REDUCE_ALL.",
    stem: "every",
    operands: FLAGS,
    attributes: &[AXIS],
    build: |attributes| Reduce::build(ReduceKind::All, attributes),
};

pub static REDUCE_ANY: Signature = Signature {
    name: "reduce_any",
    doc: "Whether some value along an axis is true, as TOSA's REDUCE_ANY.",
    stem: "some",
    operands: FLAGS,
    attributes: &[AXIS],
    build: |attributes| Reduce::build(ReduceKind::Any, attributes),
};

pub static REDUCE_MAX: Signature = Signature {
    name: "reduce_max",
    doc: "Takes the largest value along an axis, as TOSA's REDUCE_MAX.\n\n\
          Integers run on the NPU and floats on the CPU. For several axes or `u8`, use `max`.",
    stem: "largest",
    operands: ORDERED,
    attributes: &[AXIS, NAN_MODE],
    build: |attributes| Reduce::build(ReduceKind::Max, attributes),
};

pub static REDUCE_MIN: Signature = Signature {
    name: "reduce_min",
    doc: "Takes the smallest value along an axis, as TOSA's REDUCE_MIN.\n\n\
          Integers run on the NPU and floats on the CPU. For several axes or `u8`, use `min`.",
    stem: "smallest",
    operands: ORDERED,
    attributes: &[AXIS, NAN_MODE],
    build: |attributes| Reduce::build(ReduceKind::Min, attributes),
};

pub static REDUCE_PRODUCT: Signature = Signature {
    name: "reduce_product",
    doc: "Multiplies the values along an axis, as TOSA's REDUCE_PRODUCT.\n\n\
          It runs on the CPU, in `f32`; an `f16` result is rounded once, at the end. TensorFlow \
          Lite Micro has no kernel for it; Avior's Rust runtime has.",
    stem: "multiplied",
    operands: &[OperandSpec::one("input", "`f16` or `f32`, of rank 1 to 6.")],
    attributes: &[AXIS],
    build: |attributes| Reduce::build(ReduceKind::Product, attributes),
};

pub static REDUCE_SUM: Signature = Signature {
    name: "reduce_sum",
    doc: "Adds the values along an axis, as TOSA's REDUCE_SUM.\n\n\
          Every partial sum of `i32` values, taken in index order, must fit `i32`: otherwise the \
          reference engine stops with an error and the NPU's result is unpredictable. Floats are \
          added on the CPU, in `f32`. For quantized tensors or several axes, use `sum`.",
    stem: "total",
    operands: &[OperandSpec::one("input", "`i32`, `f16` or `f32`, of rank 1 to 6.")],
    attributes: &[AXIS],
    build: |attributes| Reduce::build(ReduceKind::Sum, attributes),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceKind {
    All,
    Any,
    Max,
    Min,
    Product,
    Sum,
}

impl ReduceKind {
    pub(super) fn fold(self) -> Fold {
        match self {
            Self::All => Fold::All,
            Self::Any => Fold::Any,
            Self::Max => Fold::Max,
            Self::Min => Fold::Min,
            Self::Product => Fold::Product,
            Self::Sum => Fold::Sum,
        }
    }

    fn types(self) -> &'static [DType] {
        match self {
            Self::All | Self::Any => &[DType::Bool],
            Self::Max | Self::Min => &[DType::I8, DType::I16, DType::I32, DType::F16, DType::F32],
            Self::Product => &[DType::F16, DType::F32],
            Self::Sum => &[DType::I32, DType::F16, DType::F32],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NanMode {
    Propagate,
    Ignore,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    pub kind: ReduceKind,
    pub axis: usize,
    /// [`NanMode::Propagate`] for the kinds that have no such attribute.
    pub nan_mode: NanMode,
}

impl Reduce {
    fn build(kind: ReduceKind, attributes: &Attributes) -> Op {
        let nan_mode = match attributes.get("nan_mode") {
            Some(Attribute::Word("ignore")) => NanMode::Ignore,
            _ => NanMode::Propagate,
        };
        Op::Reduce(Self { kind, axis: attributes.int("axis") as usize, nan_mode })
    }
}

impl Operator for Reduce {
    fn signature(&self) -> &'static Signature {
        match self.kind {
            ReduceKind::All => &REDUCE_ALL,
            ReduceKind::Any => &REDUCE_ANY,
            ReduceKind::Max => &REDUCE_MAX,
            ReduceKind::Min => &REDUCE_MIN,
            ReduceKind::Product => &REDUCE_PRODUCT,
            ReduceKind::Sum => &REDUCE_SUM,
        }
    }

    fn attributes(&self) -> Attributes {
        let attributes = Attributes::default().with("axis", Attribute::Int(self.axis as i64));
        let word = if self.nan_mode == NanMode::Ignore { "ignore" } else { "propagate" };
        match self.kind {
            ReduceKind::Max | ReduceKind::Min => attributes.with("nan_mode", Attribute::Word(word)),
            _ => attributes,
        }
    }

    fn infer(&self, operands: &[Operand]) -> Inferred {
        let input = &operands[0].ty;
        let rank = input.shape.rank();
        relation::dtype_among(Place::Operand(0), input.dtype(), self.kind.types()).map_err(
            |problem| match self.kind.fold().signature() {
                other if self.kind.fold().types().contains(&input.dtype()) => {
                    problem.help(format!("`{}` takes `{}`", other.name, input.dtype())).into()
                }
                _ => problem,
            },
        )?;
        if !(1..=MAX_RANK).contains(&rank) {
            return Err(shape_mismatch(
                Place::Operand(0),
                format!("cannot reduce a tensor of rank {rank}"),
                format!("TOSA's reductions take ranks 1 to {MAX_RANK}"),
                "`reshape` it first",
            ));
        }
        let mut shape = input.shape.clone();
        shape.0[relation::resolve_axis("axis", self.axis as i64, rank)?] = 1;
        Ok(vec![TensorType::new(input.element.clone(), shape)])
    }

    fn check_quantization(&self, layer: &Layer, problems: &mut Vec<Problem>) {
        let input = &layer.input().element;
        qnn::per_tensor(Place::Operand(0), input, problems);
        if self.kind == ReduceKind::Sum && input.zero_point() != 0 {
            let message = format!("`reduce_sum` would add up the zero point of `{input}`");
            let problem = Problem::new(&qnn::QUANTIZATION_MISMATCH, Place::Operand(0), message)
                .label("TOSA's reductions know no zero points")
                .help("use `sum`, which subtracts it from every value");
            problems.push(problem);
        }
    }
}
