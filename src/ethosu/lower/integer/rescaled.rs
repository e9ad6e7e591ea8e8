//! `rescaled_add`, `rescaled_subtract` and `rescaled_multiply`, in one operation where that is exact.

use avior_rt::kernels::tosa::{self, Combine, Factor};

use super::finish;
use crate::ethosu::lower::arithmetic::operands;
use crate::ethosu::lower::{Builder, Input, Map, Pointwise};
use crate::ethosu::program::{Element, Elementwise, OperandScaling, Rounding, Scale};
use crate::ops::Layer;
use crate::ops::integer::Rescaled;

/// The hardware shifts the 8-bit operand that it does not scale left by this many bits.
const UNSCALED_SHIFT: i32 = 19;
/// The largest whole factor of an operand whose sums cannot overflow 32 bits.
const LARGEST_FACTOR: i64 = 1 << 14;
/// What is added to the multipliers of the scaled operand and of the result, in search of an exact
/// operation. Each moves a sum by about one unit, so past only the nearest rounding boundary.
const NUDGES: [i64; 9] = [0, 4, -4, 12, -12, 32, -32, 80, -80];

pub fn lower(builder: &mut Builder, op: &Rescaled, layer: &Layer) {
    let kernel = op.kernel(layer);
    let [a, b] = operands(builder, layer);
    let [a, b] =
        [a.with_zero_point(kernel.zero_points[0]), b.with_zero_point(kernel.zero_points[1])];
    let output = builder.output(0).with_zero_point(kernel.output.zero_point);
    let (rounding, activation) = finish(&op.output, layer.output().dtype());
    let element = crate::ethosu::lower::element(layer.input().dtype());
    let is_bytes = [element, output.element] == [Element::I8; 2];
    let one_pass =
        with_whole_factors(&kernel, element).or_else(|| is_bytes.then(|| searched(&kernel))?);
    let pass = match one_pass {
        Some((scaling, scale)) => Pointwise::binary(mode(&kernel, scaling), a, b).scale(scale),
        None => {
            let [a, b] =
                [(0, a), (1, b)].map(|(side, x)| widened(builder, &kernel, side, x, rounding));
            let combined = Pointwise::binary(mode(&kernel, OperandScaling::NONE), a, b);
            Pointwise::rescale_wide(
                &builder.compute(Element::I32, combined),
                scale(kernel.factors[2]),
            )
        }
    };
    builder.write(&output, pass.finish(rounding, activation));
}

fn mode(kernel: &tosa::Rescaled, scaling: OperandScaling) -> Elementwise {
    match kernel.combine {
        Combine::Add => Elementwise::Add(scaling),
        Combine::Subtract => Elementwise::Subtract(scaling),
        Combine::Multiply => Elementwise::Multiply,
    }
}

fn scale(Factor { multiplier, shift }: Factor) -> Scale {
    Scale { multiplier: multiplier as u32, shift }
}

/// `factor` as a whole number, which rounds nothing. Rounding twice can still move a product, but
/// only with a shift above 31, where the only whole factor is 0.
fn whole(Factor { multiplier, shift }: Factor) -> Option<i64> {
    (multiplier > 0 && multiplier.trailing_zeros() >= shift.into())
        .then(|| (multiplier >> shift).into())
}

/// Operand `side` after its own rescaling, in 32 bits.
fn widened(
    builder: &mut Builder,
    kernel: &tosa::Rescaled,
    side: usize,
    x: Input,
    rounding: Rounding,
) -> Input {
    let map: Map = match x {
        Input::Scalar { value, .. } => return (kernel.widened(side, value.into()) as i32).into(),
        Input::Map(map) => map,
    };
    let factor = kernel.factors[side];
    let pass = match whole(factor).filter(|&factor| factor <= map.element.range().1.into()) {
        Some(factor) => Pointwise::multiply(&map, factor as i32),
        None => {
            let centred = builder.compute(Element::I32, Pointwise::add(&map, 0));
            Pointwise::rescale_wide(&centred, scale(factor)).finish(rounding, Default::default())
        }
    };
    Input::Map(builder.compute(Element::I32, pass))
}

/// One operation for operands whose factors are whole numbers.
fn with_whole_factors(
    kernel: &tosa::Rescaled,
    element: Element,
) -> Option<(OperandScaling, Scale)> {
    let (a, b, result) =
        (whole(kernel.factors[0])?, whole(kernel.factors[1])?, scale(kernel.factors[2]));
    if kernel.combine == Combine::Multiply {
        return ((a, b) == (1, 1)).then_some((OperandScaling::NONE, result));
    }
    let (least, greatest) = element.range();
    let saturates = (a + b) * i64::from(greatest - least) > i32::MAX.into();
    // A common power of two moves to the result's shift, unless that changes the second rounding.
    let common = if kernel.output.rounds_twice { 0 } else { (a | b).trailing_zeros() as u8 };
    let (a, b, shift) = (a >> common, b >> common, result.shift.checked_sub(common)?);
    let scaling = OperandScaling::Factors { a: a as u16, b: b as u16 };
    (!saturates && a.max(b) <= LARGEST_FACTOR).then_some((scaling, Scale { shift, ..result }))
}

/// One 8-bit addition or subtraction that gives `kernel`'s result for every pair of values.
///
/// The hardware scales the finer operand relative to the coarser, and always rounds that twice. So
/// its sum can be a unit off TOSA's, which matters for the few pairs next to a rounding boundary.
fn searched(kernel: &tosa::Rescaled) -> Option<(OperandScaling, Scale)> {
    if kernel.combine == Combine::Multiply {
        return None;
    }
    let [a, b, result] =
        kernel.factors.map(|f| f64::from(f.multiplier) / f64::from(f.shift).exp2());
    let (finer, unit) = (usize::from(b < a), a.max(b) / f64::from(UNSCALED_SHIFT).exp2());
    let (operand, result) = (nearest(a.min(b) / unit, 42)?, nearest(result * unit, 62)?);
    let values = |side| (-128..128).map(move |stored| kernel.widened(side, stored));
    let expected: Vec<_> =
        values(0).flat_map(|a| values(1).map(move |b| kernel.combined(a, b))).collect();

    let nudged = |factor: Factor, nudge: i64| {
        let multiplier = i32::try_from(i64::from(factor.multiplier) + nudge).ok()?;
        (multiplier >= 0).then_some(Factor { multiplier, ..factor })
    };
    let pairs = NUDGES.iter().flat_map(|&first| NUDGES.map(|second| (first, second)));
    let mut candidates = pairs.filter_map(|(x, y)| Some((nudged(operand, x)?, nudged(result, y)?)));
    let (operand, result) = candidates.find(|&(operand, result)| {
        let hardware = tosa::Rescaled { factors: [operand, operand, result], ..*kernel };
        let [left, right] = [0, 1].map(|side| {
            let centred = (-128..128).map(|stored| stored - i64::from(kernel.zero_points[side]));
            let term = |x: i64| match side == finer {
                true => Factor { shift: operand.shift + 20, ..operand }.apply(x << 20, true),
                false => x << UNSCALED_SHIFT,
            };
            centred.map(term).collect::<Vec<_>>()
        });
        let rows = left.iter().zip(expected.chunks(right.len()));
        rows.into_iter()
            .all(|(&a, row)| right.iter().zip(row).all(|(&b, &y)| hardware.combined(a, b) == y))
    })?;
    let scaling = if finer == 0 { OperandScaling::ScaleA } else { OperandScaling::ScaleB };
    Some((scaling(scale(operand)), scale(result)))
}

/// `real` with a 31-bit multiplier, or fewer bits if the shift would exceed `most`.
fn nearest(real: f64, most: u8) -> Option<Factor> {
    let shift = (30.0 - real.log2().floor()).min(most.into());
    let multiplier = (real * shift.exp2()).round().min(i32::MAX.into());
    (real.is_finite() && shift >= 0.0)
        .then_some(Factor { multiplier: multiplier as i32, shift: shift as u8 })
}
