//! TOSA's AVG_POOL2D, and its REDUCE_SUM between two rescalings.

use super::Integer;
use super::convolution::INPUT;
use super::output::{
    HIGH, INPUT_ZERO_POINT, LOW, NARROW_OUT, ONE_MULTIPLIER, OUTPUT_ZERO_POINT, OutputStage,
    ROUNDING, SHIFT, check_zero_point, sum_type,
};
use crate::ops::relation::{Checked, bad_attribute};
use crate::ops::window::{PADDING, STRIDE};
use crate::ops::{
    Activation, Attribute, AttributeSpec, Attributes, Kind, Op, OperandSpec, Operator, Padding,
    Pool, PoolKind, Signature, remaining,
};
use crate::tensor::{DType, Element, Operand, Shape, TensorType};

pub static SUM: Signature = Signature {
    name: "integer_sum",
    doc: "Sums stored integers over neighbouring axes and rescales the sums.\n\n\
          That is TOSA's RESCALE to `i32`, a REDUCE_SUM for each axis, and RESCALE. The summed axes \
          stay, with an extent of 1. Without a multiplier the result is the `i32` sums.",
    stem: "total",
    operands: &[OperandSpec::one("input", "`i8` or `i16`."), ONE_MULTIPLIER, SHIFT],
    attributes: &[
        AttributeSpec::required(
            "axes",
            Kind::Ints { min: 0 },
            "Neighbouring axes, in rising order.",
        ),
        INPUT_ZERO_POINT,
        OUTPUT_ZERO_POINT,
        ROUNDING,
        LOW,
        HIGH,
        NARROW_OUT,
    ],
    build: |attributes| {
        Op::Integer(Integer::Sum(IntegerSum {
            axes: attributes.sizes("axes"),
            input_zero_point: attributes.int("input_zero_point"),
            output: OutputStage::build(attributes),
        }))
    },
};

pub static AVG_POOL2D: Signature = Signature {
    name: "integer_avg_pool2d",
    doc: "Averages each window of stored integers, as TOSA's AVG_POOL2D.\n\n\
          Padding is not counted, and halves round away from the input's zero point.",
    stem: "pool",
    operands: &[INPUT],
    attributes: &[
        AttributeSpec::required("size", Kind::Pair, "The window's height and width."),
        STRIDE,
        PADDING,
        INPUT_ZERO_POINT,
        OUTPUT_ZERO_POINT,
    ],
    build: |attributes| {
        Op::Integer(Integer::Average(IntegerAverage {
            size: attributes.pair("size"),
            stride: attributes.pair("stride"),
            padding: attributes.padding("padding"),
            zero_points: ["input_zero_point", "output_zero_point"].map(|name| attributes.int(name)),
        }))
    },
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerSum {
    pub axes: Vec<usize>,
    pub input_zero_point: i64,
    pub output: OutputStage,
}

impl IntegerSum {
    /// For each axis of `shape`, whether it is summed.
    pub fn reduced(&self, shape: &Shape) -> Vec<bool> {
        (0..shape.rank()).map(|axis| self.axes.contains(&axis)).collect()
    }

    /// How many values of a well-typed input of `shape` make one sum.
    pub fn count(&self, shape: &Shape) -> usize {
        self.axes.iter().map(|&axis| shape[axis]).product()
    }

    pub(super) fn attributes(&self) -> Attributes {
        self.output
            .attributes()
            .with("axes", Attribute::sizes(&self.axes))
            .with("input_zero_point", Attribute::Int(self.input_zero_point))
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let input = &operands[0].ty;
        sum_type(operands)?;
        check_zero_point("input_zero_point", self.input_zero_point, input.dtype(), false)?;
        let are_neighbours = self.axes.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        if !are_neighbours || self.axes.last().is_none_or(|&last| last >= input.shape.rank()) {
            let message =
                format!("cannot sum the axes {:?} of the shape {}", self.axes, input.shape);
            return Err(bad_attribute("axes", message, "list neighbouring axes, such as `[1, 2]`"));
        }
        let element = self.output.element(operands, 1, 1, DType::I32)?;
        Ok(TensorType::new(element, remaining(&input.shape, &self.reduced(&input.shape), true)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerAverage {
    pub size: [usize; 2],
    pub stride: [usize; 2],
    pub padding: Padding,
    /// Of the input and of the result.
    pub zero_points: [i64; 2],
}

impl IntegerAverage {
    /// The ordinary average that has the same window.
    pub fn geometry(&self) -> Pool {
        let Self { size, stride, padding, .. } = *self;
        Pool {
            kind: PoolKind::Average,
            size,
            stride,
            padding,
            activation: Activation::None,
            out: None,
        }
    }

    pub(super) fn attributes(&self) -> Attributes {
        Attributes::default()
            .with("size", Attribute::Pair(self.size))
            .with("stride", Attribute::Pair(self.stride))
            .with("padding", Attribute::Padding(self.padding))
            .with("input_zero_point", Attribute::Int(self.zero_points[0]))
            .with("output_zero_point", Attribute::Int(self.zero_points[1]))
    }

    pub(super) fn infer(&self, operands: &[Operand]) -> Checked<TensorType> {
        let dtype = operands[0].ty.dtype();
        sum_type(operands)?;
        check_zero_point("input_zero_point", self.zero_points[0], dtype, false)?;
        check_zero_point("output_zero_point", self.zero_points[1], dtype, false)?;
        let (taps, most) = (self.size[0] * self.size[1], Self::most_taps(dtype));
        if taps > most {
            let message = format!("Avior cannot round an average of {taps} values as TOSA does");
            return Err(bad_attribute("size", message, format!("pool in steps of at most {most}")));
        }
        let shape = self.geometry().infer(operands)?.swap_remove(0).shape;
        Ok(TensorType::new(Element::plain(dtype), shape))
    }

    /// The most values of `dtype` over which TOSA's reciprocal, which errs by 2^-30 of the result,
    /// rounds as a division does.
    pub fn most_taps(dtype: DType) -> usize {
        (1 << if dtype == DType::I16 { 14 } else { 21 }) - 1
    }
}
