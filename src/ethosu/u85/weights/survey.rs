//! Which weight formats a filter can take. Dense trained weights are found out within a few values.

use super::fast::{LARGEST_PALETTE, bits_for};
use crate::ethosu::codec::{Code, code};
use crate::ethosu::generation::{FilterTraits, read_filter};
use crate::ethosu::program::Weights;

/// The share of zeros is judged by about this many weights.
const SAMPLE: usize = 1024;

pub fn survey(weights: &Weights, spares_flash: bool) -> FilterTraits {
    if weights.data.is_none() {
        return FilterTraits::default();
    }
    let [outputs, height, width, inputs] = weights.shape.map(|side| side as usize);
    let depth = inputs.next_multiple_of(4);
    let mut codes = vec![0; height * width * depth];
    // Padding adds a zero to every stream.
    let (mut palette, mut is_sparse, mut zeros, mut seen) = (vec![0], true, 0, 0);
    for channel in 0..outputs {
        let is_settled = !is_sparse && palette.len() > LARGEST_PALETTE && seen >= SAMPLE;
        if is_settled || read_filter(weights, channel, depth, &mut codes).is_err() {
            break;
        }
        is_sparse = is_sparse && codes.as_chunks().0.iter().all(is_two_of_four);
        for &code in &codes {
            if palette.len() > LARGEST_PALETTE {
                break;
            } else if !palette.contains(&code) {
                palette.push(code);
            }
        }
        zeros +=
            codes.iter().filter(|&&code| code == 0).count() - height * width * (depth - inputs);
        seen += height * width * inputs;
    }
    // Weights that lowering has computed may span more than the 256 values of a byte.
    let fits = palette.len() <= LARGEST_PALETTE || weights.element.bytes() == 1;
    FilterTraits {
        is_sparse,
        fast_bits: (fits && !spares_flash).then(|| bits_for(palette.len())),
        zero_eighths: (8 * zeros / seen.max(1)) as u8,
    }
}

fn is_two_of_four(codes: &[Code; 4]) -> bool {
    codes.iter().filter(|&&each| each != 0).count() <= 2
        && codes.iter().all(|&each| each <= code(-127))
}
