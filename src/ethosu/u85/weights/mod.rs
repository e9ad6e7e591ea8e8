//! Weight and scale streams.

mod fast;
mod order;
mod survey;

use std::hash::{Hash, Hasher};

use avior_rt::npu::u85::Size;
pub use order::WeightOrder;
pub use survey::survey;

use crate::ethosu::codec;
use crate::ethosu::command::{BRICK, SCALE_BYTES, StreamOrder, WeightFormat};
use crate::ethosu::generation::{Lane, Outline, WeightEncoder, likely_stream_bytes};
use crate::ethosu::program::{ChannelScale, Scale, Weights};

pub struct Encoder {
    order: WeightOrder,
    is_fast: bool,
    /// The accumulators have 48 bits.
    is_wide: bool,
    /// The scale stream is padded to a multiple of this many channels.
    scale_multiple: usize,
}

impl Encoder {
    pub fn new(size: Size, outline: &Outline, order: StreamOrder) -> Self {
        Self {
            order: WeightOrder::new(size, outline, order),
            is_fast: order.format == WeightFormat::Fast,
            is_wide: outline.input.element.bytes() == 2,
            scale_multiple: order.micro_depth.max(BRICK) as usize,
        }
    }

    /// A bias, a multiplier and a shift. The wider the bias, the narrower the multiplier.
    fn scale_record(&self, channel: u32, scale: ChannelScale) -> Result<[u8; 10], String> {
        let ChannelScale { bias, scale: Scale { multiplier, shift } } = scale;
        let bias_bits = if self.is_wide { 48 } else { 32 };
        if !(-(1 << (bias_bits - 1))..1 << (bias_bits - 1)).contains(&bias) {
            return Err(format!(
                "the bias {bias} of channel {channel} does not fit {bias_bits} bits"
            ));
        }
        if multiplier >> (63 - bias_bits) != 0 || shift > 63 {
            return Err(format!(
                "the scale {multiplier}/2^{shift} of channel {channel} does not fit"
            ));
        }
        let both = bias as u64 & ((1 << bias_bits) - 1) | u64::from(multiplier) << bias_bits;
        let [a, b, c, d, e, f, g, h] = both.to_le_bytes();
        Ok([a, b, c, d, e, f, g, h, shift, 0])
    }
}

impl WeightEncoder for Encoder {
    fn hash_format(&self, mut hasher: &mut dyn Hasher) {
        ("u85", self.order, self.is_fast).hash(&mut hasher);
    }

    fn lanes(&self) -> u32 {
        if self.is_fast { 1 } else { self.order.decoders() }
    }

    fn length(&self, weights: &Weights, lane: &Lane) -> u64 {
        let [_, filter @ ..] = weights.shape;
        self.order.values(filter, lane.channels.len() as u32) / u64::from(self.lanes())
    }

    fn likely_bytes(&self, weights: &Weights, lane: &Lane) -> u64 {
        let channels = lane.channels.len().div_ceil(self.lanes() as usize);
        likely_stream_bytes(weights, channels, self.length(weights, lane))
    }

    fn weight_stream(&self, weights: &Weights, lane: &Lane) -> Result<Vec<u8>, String> {
        let arrange = |decoder| self.order.arrange(weights, &lane.channels, decoder);
        if !self.is_fast {
            return Ok(codec::compress(&arrange(lane.index)?));
        }
        let shares = (0..self.order.decoders()).map(arrange).collect::<Result<Vec<_>, _>>()?;
        fast::encode(&fast::interleave(&shares, self.order.turn_length()))
    }

    /// There is one scale stream, however many decoders there are.
    fn scale_stream(&self, all: &[ChannelScale], lane: &Lane) -> Result<Vec<u8>, String> {
        let mut stream = Vec::new();
        if lane.index == 0 {
            for channel in lane.channels.clone() {
                stream.extend_from_slice(&self.scale_record(channel, all[channel as usize])?);
            }
            let records = lane.channels.len().next_multiple_of(self.scale_multiple);
            stream.resize(records * SCALE_BYTES as usize, 0);
        }
        Ok(stream)
    }
}
