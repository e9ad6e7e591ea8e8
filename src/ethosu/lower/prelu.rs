//! PReLU of 8-bit values in three passes, whatever the slopes.
//!
//! One pass keeps the inputs below zero, and one gives the results above zero. Their rows alternate
//! in one map, so that a depthwise kernel of two taps can apply each channel's slope and add.

use avior_rt::kernels::fixed_point::Rescale;
use avior_rt::kernels::tosa::Factor;

use super::total::Finish;
use super::{Builder, Convolve, Map, Pointwise, Walk, scale};
use crate::ethosu::program::{ChannelScale, Element, Scale, Weights};
use crate::fixed_point::Multiplier;
use crate::ops::Layer;
use crate::tensor::Blob;

/// With fewer pixels, the weights and scales do not repay their flash.
const LEAST_PIXELS: usize = 128;
/// A depthwise kernel of one tap rescales in two thirds of the time, which repays its flash later.
const LEAST_PIXELS_TO_RESCALE: usize = 512;
const LARGEST_WEIGHT: i32 = 255;

/// One channel's kernel.
#[derive(Clone, Copy)]
struct Taps {
    /// For an input below zero, and for a result above zero.
    weights: [i32; 2],
    scale: Scale,
}

/// The reference kernel, on values less their zero points.
struct Reference {
    below: Multiplier,
    above: Multiplier,
    /// The least and the greatest input, and result.
    inputs: (i32, i32),
    results: (i32, i32),
}

impl Reference {
    /// A kernel that gives the reference's result for every input. Its scale is about the inverse of
    /// its second weight, which so passes results unchanged.
    fn taps(&self, alpha: i32) -> Option<Taps> {
        let exact = scale::exact(self.below);
        let numerator = f64::from(exact.multiplier) * f64::from(alpha);
        let slope = numerator / f64::from(exact.shift).exp2();
        let mut candidates = (1..=LARGEST_WEIGHT).rev().filter_map(|pass| {
            let weight = (slope * f64::from(pass)).round();
            let (mut multiplier, mut shift) = match weight as i32 {
                0 => (f64::from(exact.shift).exp2() / f64::from(pass), exact.shift),
                _ => (numerator / weight, exact.shift),
            };
            // The reference's shift rounds as it does, so it is kept while the multiplier fits.
            while multiplier.round() > f64::from(i32::MAX) {
                (multiplier, shift) = (multiplier / 2.0, shift.checked_sub(1)?);
            }
            let scale = Scale { multiplier: multiplier.round() as u32, shift };
            (weight.abs() <= LARGEST_WEIGHT.into())
                .then_some(Taps { weights: [weight as i32, pass], scale })
        });
        candidates.find(|&taps| self.agrees(alpha, taps))
    }

    fn agrees(&self, alpha: i32, Taps { weights, scale }: Taps) -> bool {
        let factor = Factor { multiplier: scale.multiplier as i32, shift: scale.shift };
        let (low, high) = self.results;
        let found = |sum: i32| factor.apply(sum.into(), true).clamp(low.into(), high.into()) as i32;
        let (below, above) = (Rescale::from(self.below), Rescale::from(self.above));
        let passes = |x| {
            let result = above.apply_saturating(x).min(high);
            found(result * weights[1]) == result
        };
        let slopes =
            |x| found(x * weights[0]) == below.apply_saturating(x * alpha).clamp(low, high);
        (0..=self.inputs.1).rev().all(passes) && (self.inputs.0..0).all(slopes)
    }
}

/// `None` if this form is not known to be exact or would not pay, and then nothing is emitted.
pub(super) fn on_the_array(
    builder: &mut Builder,
    layer: &Layer,
    [below, above]: [Multiplier; 2],
    [x, output]: [&Map; 2],
) -> Option<()> {
    let (alpha, shape) = (&layer.operands[1], output.shape());
    let &[batch, height, width, depth] = &shape[..] else { return None };
    let suits = (x.element.bytes(), alpha.ty.dtype().bytes()) == (1, 1)
        && (x.element, &x.shape()) == (output.element, &shape)
        && alpha.ty.shape.elements() == alpha.ty.shape.depth()
        && batch * height * width >= LEAST_PIXELS;
    let data = alpha.contents.data().filter(|_| suits && !builder.native.chains)?;

    let (least, greatest) = x.element.range();
    let [inputs, results] = [x, output].map(|m| (least - m.zero_point, greatest - m.zero_point));
    let reference = Reference { below, above, inputs, results };
    let mut known = [None; 256];
    let slopes = alpha.ty.dtype().integers(data).map(|stored| {
        let centred = (stored - alpha.ty.element.zero_point()) as i32;
        *known[usize::from(stored as u8)].get_or_insert_with(|| reference.taps(centred))
    });
    let taps: Vec<_> = slopes.collect::<Option<_>>()?;
    let taps = || taps.iter().cycle().take(depth);

    let halves = builder.temporary(x.element, &[batch, 2 * height, width, depth]);
    let [negative, positive] = [(0, x), (1, output)]
        .map(|(row, like)| halves.stepped(1, row, height, 2).with_zero_point(like.zero_point));
    builder.write(&negative, Pointwise::identity(x).clamp(Some((least, x.zero_point))));
    let clamp = Some((output.zero_point, greatest));
    let finish = Finish { scale: scale::exact(above), clamp, ..Finish::UNSCALED };
    if builder.frugal || batch * height * width < LEAST_PIXELS_TO_RESCALE {
        builder.write(&positive, Pointwise::identity(x).scale(finish.scale).clamp(clamp));
    } else {
        let ones = Some(Blob::new(vec![1; depth]));
        let convolve =
            finish.convolving(Weights::ohwi(ones, Element::I8, 0, [depth as u32, 1, 1, 1]));
        builder.convolve(&Convolve { depthwise: true, ..convolve }, x, &positive);
    }

    let bytes = taps().flat_map(|taps| taps.weights).flat_map(|w| (w as i16).to_le_bytes());
    let data = Blob::new(bytes.collect::<Vec<_>>());
    // The two halves have different zero points, so the bias subtracts them.
    let channel = |&Taps { weights: [a, b], scale }| ChannelScale {
        bias: -i64::from(a * x.zero_point + b * output.zero_point),
        scale,
    };
    let convolve = Convolve {
        depthwise: true,
        walks: [Walk { size: 2, stride: 2, ..Walk::POINT }, Walk::POINT],
        channels: taps().map(channel).collect(),
        ..Convolve::unscaled(Weights::ohwi(Some(data), Element::I16, 0, [depth as u32, 2, 1, 1]))
    };
    builder.convolve(&convolve, &halves, output);
    Some(())
}
