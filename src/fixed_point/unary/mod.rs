//! The integer form of a function of one element.

mod fixed_point;

use avior_rt::kernels::fixed_point::{Rescale, Table16};
use avior_rt::kernels::integer::{Clamp, OutputStage};
use avior_rt::kernels::rsqrt::Rsqrt;
use avior_rt::kernels::sigmoid::Sigmoid16;
use avior_rt::kernels::unary::{Curve, Ramp};

use super::{Multiplier, table16};
use crate::ops::{Activation, Bound, Real, UnaryKind};
use crate::tensor::{DType, Element};

/// How a function of 16-bit values is computed.
pub enum Form16 {
    Ramp(Ramp),
    Logistic(Sigmoid16),
    Rsqrt(Rsqrt),
    Tanh(Sigmoid16),
    Table(Box<Table16>),
}

pub fn curve(kind: UnaryKind) -> Curve {
    match kind {
        UnaryKind::Abs => Curve::Abs,
        UnaryKind::Elu => Curve::Elu,
        UnaryKind::Exp => Curve::Exp,
        UnaryKind::Gelu { approximate: false } => Curve::Gelu,
        UnaryKind::Gelu { approximate: true } => Curve::GeluByTanh,
        UnaryKind::HardSwish => Curve::HardSwish,
        UnaryKind::LeakyRelu { alpha } => Curve::LeakyRelu(alpha.0),
        UnaryKind::Log => Curve::Log,
        UnaryKind::Logistic => Curve::Logistic,
        UnaryKind::Neg => Curve::Neg,
        UnaryKind::Relu => Curve::Clamp(0.0, f32::INFINITY),
        UnaryKind::Relu6 => Curve::Clamp(0.0, 6.0),
        UnaryKind::Relu0To1 => Curve::Clamp(0.0, 1.0),
        UnaryKind::ReluN1To1 => Curve::Clamp(-1.0, 1.0),
        UnaryKind::Rsqrt => Curve::Rsqrt,
        UnaryKind::Sqrt => Curve::Sqrt,
        UnaryKind::Tanh => Curve::Tanh,
    }
}

/// The stored result for each 8-bit input, from the least upwards.
pub fn table8(kind: UnaryKind, input: &Element, output: &Element) -> [i32; 256] {
    let (from, to) = (input.scale() as f32, output.scale() as f32);
    let (ramp, is_signed) = (ramp(kind, input, output), input.dtype == DType::I8);
    std::array::from_fn(|index| {
        let stored = index as i32 + *input.dtype.range().start() as i32;
        let x = stored - input.zero_point() as i32;
        let real = || bounded(kind, from * x as f32, output);
        let steps = match kind {
            _ if kind.is_ramp() => return ramp.at(stored),
            UnaryKind::HardSwish => fixed_point::hard_swish(x, from, to),
            UnaryKind::Logistic if is_signed => fixed_point::logistic(x, from),
            UnaryKind::Tanh if is_signed => fixed_point::tanh(x, from),
            UnaryKind::Rsqrt => {
                rsqrt(input, output).at(stored).saturating_sub(output.zero_point() as i32)
            }
            UnaryKind::Sqrt => (real() / to) as i32,
            _ => (real() * (1.0 / to)).round() as i32,
        };
        output.dtype.saturate(i64::from(steps) + output.zero_point()) as i32
    })
}

pub fn form16(kind: UnaryKind, input: &Element, output: &Element) -> Form16 {
    let ends = |element: &Element| (element.scale() as f32, 0);
    match kind {
        UnaryKind::Logistic => Form16::Logistic(sigmoid16(kind, input.scale() as f32)),
        UnaryKind::Rsqrt => Form16::Rsqrt(rsqrt(input, output)),
        UnaryKind::Tanh => Form16::Tanh(sigmoid16(kind, input.scale() as f32)),
        _ if kind.is_ramp() => Form16::Ramp(ramp(kind, input, output)),
        _ => Form16::Table(table16(ends(input), ends(output), |x| bounded(kind, x, output)).into()),
    }
}

/// For the logistic function or tanh of 16-bit values with this `scale`.
pub fn sigmoid16(kind: UnaryKind, scale: f32) -> Sigmoid16 {
    let exponent = f64::from(scale).log2() + 12.0;
    let powers: &[i32] = if kind == UnaryKind::Tanh { &[0, 1] } else { &[0] };
    if let Some(power) = powers.iter().find(|&&power| (exponent - f64::from(power)).abs() < 1e-3) {
        return Sigmoid16 { multiplier: 3 << power, shift: 0 };
    }
    let shifted = |shift| f64::from(scale) * 12288.0 * f64::from(1_u32 << shift);
    let shift = (0..31).find(|&shift| shifted(shift) > 32767.0 / 2.0).unwrap_or(31);
    Sigmoid16 { multiplier: shifted(shift) as i32, shift }
}

/// The function, with a value that `output` can store where it has none.
fn bounded(kind: UnaryKind, x: f32, output: &Element) -> f32 {
    let least = output.dtype.range().start() - output.zero_point();
    match kind {
        UnaryKind::Log if x <= 0.0 => least as f32 * output.scale() as f32,
        UnaryKind::Sqrt if x <= 0.0 => 0.0,
        _ => curve(kind).at(x),
    }
}

fn rsqrt(input: &Element, output: &Element) -> Rsqrt {
    let step = input.scale().sqrt() * output.scale();
    Rsqrt {
        zero_point: input.zero_point() as i32,
        rescale: Multiplier::from_real(1.0 / step / f64::from(1 << 20)).into(),
        output_zero_point: output.zero_point() as i32,
    }
}

fn ramp(kind: UnaryKind, input: &Element, output: &Element) -> Ramp {
    let slope = |slope: f32| {
        let real = input.scale() * f64::from(slope) / output.scale();
        let Rescale { multiplier, shift } = Multiplier::from_real(real.abs()).into();
        Rescale { multiplier: if real < 0.0 { -multiplier } else { multiplier }, shift }
    };
    let real = |bound| Bound::Real(Real(bound));
    let (below, above, activation) = match curve(kind) {
        Curve::Abs => (-1.0, 1.0, Activation::None),
        Curve::Clamp(low, high) => (1.0, 1.0, Activation::Clip(real(low), real(high))),
        Curve::LeakyRelu(alpha) => (alpha, 1.0, Activation::None),
        _ => (-1.0, -1.0, Activation::None),
    };
    let [min, max] = activation.stored_range(output).map(|bound| bound as i32);
    Ramp {
        zero_point: input.zero_point() as i32,
        below: slope(below),
        above: slope(above),
        output: OutputStage { zero_point: output.zero_point() as i32, clamp: Clamp { min, max } },
    }
}
