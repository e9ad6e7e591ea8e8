//! One phase of a bilinear resize as a depthwise kernel of two taps.

use super::phases::Phase;
use super::{COLUMNS, ROWS};
use crate::ethosu::lower::total::Finish;
use crate::ethosu::lower::{Builder, Convolve, Map, Walk};
use crate::ethosu::program::{Element, Weights};
use crate::tensor::Blob;

/// With fewer pixels in a phase, the weights and scales do not repay their flash.
const LEAST_PIXELS: usize = 128;

/// Computes `phase` with a depthwise kernel, in half the time of an elementwise addition or less.
/// `None` if that cannot be or would not pay, and then nothing is emitted.
pub fn on_the_array(
    builder: &mut Builder,
    (phase, axis): (&Phase, usize),
    weights: [u16; 2],
    finish: Finish,
    [input, output]: [&Map; 2],
) -> Option<()> {
    let (target, depth) = (phase.target(output, axis), output.extent(3));
    let suits = [input, output].iter().all(|map| map.element != Element::I32)
        && target.elements() / depth >= LEAST_PIXELS
        // Each stripe of a cascade would fetch the weights again.
        && !builder.frugal
        && !builder.native.chains;
    let walk = phase.walk().filter(|walk| suits && walk.stride <= builder.limits.stride)?;
    let taps = weights[..walk.size].iter().map(|&weight| u8::try_from(weight).ok());
    let data = Blob::new(taps.collect::<Option<Vec<_>>>()?);
    let walks = [ROWS, COLUMNS].map(|own| if own == axis { walk } else { Walk::POINT });
    let shape = [depth, walks[0].size, walks[1].size, 1].map(|extent| extent as u32);
    // All channels read the same two weights.
    let weights =
        Weights { strides: [0, 1, 1, 0], ..Weights::ohwi(Some(data), Element::U8, 0, shape) };
    let wide_accumulators = input.element == Element::I16;
    let convolve =
        Convolve { depthwise: true, walks, wide_accumulators, ..finish.convolving(weights) };
    builder.convolve(&convolve, input, &target);
    Some(())
}
