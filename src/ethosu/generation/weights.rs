//! How a convolution's constants become the streams that the NPU reads.

use std::hash::Hasher;
use std::ops::Range;

use crate::ethosu::codec::{Code, code};
use crate::ethosu::program::{ChannelScale, Element, Weights};

/// The streams of one core or weight decoder, for one slice of a convolution.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    /// The output channels of the whole slice.
    pub channels: Range<u32>,
    /// Below [`WeightEncoder::lanes`].
    pub index: u32,
}

pub trait WeightEncoder: Sync {
    /// Hashes all that decides the streams' bytes, apart from the weights and the lane.
    fn hash_format(&self, hasher: &mut dyn Hasher);

    /// How many lanes a slice has.
    fn lanes(&self) -> u32;

    /// The values in the lane's weight stream, padding included.
    fn length(&self, weights: &Weights, lane: &Lane) -> u64;

    /// The size of the lane's weight stream if the weights are a placeholder.
    fn likely_bytes(&self, weights: &Weights, lane: &Lane) -> u64;

    fn weight_stream(&self, weights: &Weights, lane: &Lane) -> Result<Vec<u8>, String>;

    /// The biases and scales that the lane reads, of `all` that the convolution has.
    fn scale_stream(&self, all: &[ChannelScale], lane: &Lane) -> Result<Vec<u8>, String>;
}

/// The bytes of a stream of `length` values that holds `channels` filters of `weights`. Trained
/// 8-bit weights compress to about 7.5 bits, and padding to about one.
pub fn likely_stream_bytes(weights: &Weights, channels: usize, length: u64) -> u64 {
    let real = weights.shape[1..].iter().fold(channels as u64, |all, &size| all * u64::from(size));
    ((real * 13 / 2 + length) / 8).next_multiple_of(16)
}

/// Fills `filter` with the weights of output `channel`. It has `depth` places for each tap.
pub fn read_filter(
    weights: &Weights,
    channel: usize,
    depth: usize,
    filter: &mut [Code],
) -> Result<(), String> {
    let data: &[u8] = weights.data.as_deref().unwrap_or_default();
    let [_, _, width, inputs] = weights.shape.map(|size| size as usize);
    let [channel_stride, row_stride, column_stride, input_stride] = weights.strides;
    let zero_point = weights.zero_point as i16;
    let mut all_bits = 0;
    let mut convert = |stored: i16| {
        let code = code(stored.saturating_sub(zero_point).clamp(-256, 256));
        all_bits |= code;
        code
    };
    for (tap, codes) in filter.chunks_mut(depth).enumerate() {
        let (y, x) = ((tap / width) as i64, (tap % width) as i64);
        let start =
            weights.offset + channel as i64 * channel_stride + y * row_stride + x * column_stride;
        let codes = codes[..inputs].iter_mut();
        let positions = (0..).map(|input| (start + input * input_stride) as usize);
        let adjacent = || &data[start as usize..];
        match (weights.element, input_stride) {
            (Element::I8, 1) => {
                codes.zip(adjacent()).for_each(|(to, &byte)| *to = convert((byte as i8).into()))
            }
            (Element::U8, 1) => {
                codes.zip(adjacent()).for_each(|(to, &byte)| *to = convert(byte.into()))
            }
            (Element::I8, _) => {
                codes.zip(positions).for_each(|(to, at)| *to = convert((data[at] as i8).into()))
            }
            (Element::U8, _) => {
                codes.zip(positions).for_each(|(to, at)| *to = convert(data[at].into()))
            }
            _ => codes.zip(positions).for_each(|(to, at)| {
                *to = convert(i16::from_le_bytes([data[2 * at], data[2 * at + 1]]));
            }),
        }
    }
    match all_bits < 512 {
        true => Ok(()),
        false => Err(format!(
            "a weight of output channel {channel} is more than 255 from its zero point"
        )),
    }
}
