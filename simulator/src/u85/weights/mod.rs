//! Ethos-U85's weight and scale streams.

mod fast;
mod order;

use avior_rt::npu::u85::Size;

pub(super) use order::WeightOrder;

use super::kernel::{Function, Kernel};
use crate::stream::Scale;
use crate::violation::{Checked, require};
use crate::weights::{
    ChannelScale, FilterLayout, FilterShape, SCALE_ENTRY_BYTES, decode_exactly, scale_entries,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamLayout {
    channels: usize,
    /// The entries that the hardware fetches from the scale stream.
    padded_channels: usize,
    /// With 48-bit accumulators, an entry has two more bytes of bias and two fewer of multiplier.
    has_wide_bias: bool,
    weights: Option<WeightOrder>,
    is_fast: bool,
}

impl StreamLayout {
    /// `None` if the kernel reads no streams.
    pub fn new(size: Size, kernel: &Kernel) -> Option<Self> {
        let (weights, is_fast) = match &kernel.function {
            Function::Convolution(convolution) => {
                (Some(WeightOrder::new(size, kernel, convolution)), convolution.is_fast)
            }
            _ => kernel.output.as_ref()?.scale_stream.map(|_| (None, false))?,
        };
        let channels = kernel.grid.shape.depth;
        Some(Self {
            channels: channels as usize,
            padded_channels: channels
                .next_multiple_of(kernel.accumulators.micro_block.depth.max(16))
                as usize,
            has_wide_bias: kernel.accumulators.bits == 48,
            weights,
            is_fast,
        })
    }

    fn decode_scale(
        &self,
        channel: usize,
        entry: &[u8; SCALE_ENTRY_BYTES],
    ) -> Checked<ChannelScale> {
        let [fields @ .., shift, spare] = *entry;
        let fields = u64::from_le_bytes(fields);
        let bias_bits = if self.has_wide_bias { 48 } else { 32 };
        require!(
            shift < 64 && spare == 0 && fields >> 63 == 0,
            FieldOverflow,
            "scale {channel} has more than 6 bits of shift or {} bits of multiplier",
            63 - bias_bits
        );
        Ok(ChannelScale {
            bias: fields.cast_signed() << (64 - bias_bits) >> (64 - bias_bits),
            scale: Scale { multiplier: (fields >> bias_bits) as u32, shift: shift.into() },
        })
    }
}

impl FilterLayout for StreamLayout {
    fn shape(&self) -> FilterShape {
        self.weights.map_or(FilterShape { outputs: self.channels, taps: 0, inputs: 0 }, |order| {
            order.shape()
        })
    }

    /// A kernel that keeps its sums has no scale stream.
    fn scales(&self, streams: &[&[u8]]) -> Checked<Vec<ChannelScale>> {
        let Some(stream) = streams.first() else { return Ok(Vec::new()) };
        let entries = &scale_entries(stream, self.padded_channels)?[..self.channels];
        entries
            .iter()
            .enumerate()
            .map(|(channel, entry)| self.decode_scale(channel, entry))
            .collect()
    }

    fn check_lengths(&self, streams: &[&[u8]]) -> Checked {
        for (decoder, stream) in streams.iter().enumerate() {
            let (bytes, is_read) = (stream.len(), decoder == 0 || !self.is_fast);
            require!(
                is_read || bytes == 0,
                WeightStream,
                "weight stream {decoder} has {bytes} bytes, but the fast decoder reads only stream 0"
            );
            require!(!is_read || bytes > 0, WeightStream, "weight stream {decoder} is empty");
        }
        Ok(())
    }

    fn unpack(
        &self,
        streams: &[&[u8]],
        mut place: impl FnMut(usize, usize, usize, &[i16]),
    ) -> Checked {
        let Some(order) = &self.weights else { return Ok(()) };
        self.check_lengths(streams)?;
        let count = order.count_for_each_decoder();
        let all = self
            .is_fast
            .then(|| fast::decode(streams[0], count.saturating_mul(streams.len())))
            .transpose()?;
        for (decoder, stream) in streams.iter().enumerate() {
            let weights = match &all {
                Some(all) => {
                    let shares = all.chunks(order.share()).skip(decoder).step_by(streams.len());
                    shares.flatten().copied().collect()
                }
                None => decode_exactly(stream, count)?,
            };
            order.place(decoder, &weights, &mut place)?;
        }
        Ok(())
    }
}
