//! Weight and scale streams: their bit format, and the order of the weights in them.

mod bits;
mod decode;
mod order;

pub use decode::{WeightError, decode_weights};
pub(crate) use order::WeightLayout;

use crate::stream::Scale;
use crate::violation::{Checked, require};

/// The size of one output channel's entry in a scale stream.
pub(crate) const SCALE_ENTRY_BYTES: usize = 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ChannelScale {
    pub bias: i64,
    pub scale: Scale,
}

/// The entries of a scale stream that must serve `channels` output channels.
pub(crate) fn decode_scales(
    stream: &[u8],
    channels: usize,
) -> Checked<impl Iterator<Item = ChannelScale>> {
    let entries = stream.as_chunks::<SCALE_ENTRY_BYTES>().0;
    require!(
        entries.len() >= channels,
        WeightStream,
        "a scale stream of {} bytes is too short for {channels} channels",
        stream.len()
    );
    let entries = &entries[..channels];
    for (channel, &[.., shift]) in entries.iter().enumerate() {
        require!(shift < 64, FieldOverflow, "scale {channel} has shift {shift}; the most is 63");
    }
    Ok(entries.iter().map(|&[b0, b1, b2, b3, b4, m0, m1, m2, m3, shift]| ChannelScale {
        bias: i64::from_le_bytes([0, 0, 0, b0, b1, b2, b3, b4]) >> 24,
        scale: Scale { multiplier: u32::from_le_bytes([m0, m1, m2, m3]), shift: shift.into() },
    }))
}
