//! How channels are dealt out to cores, and the format of scales.

use avior_rt::npu::Npu;

use crate::ethosu::command::SCALE_BYTES;
use crate::ethosu::generation::{Lane, WrittenWeights};
use crate::ethosu::program::ChannelScale;

/// The output channels of one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channels {
    first: usize,
    pub(super) count: usize,
    step: usize,
}

impl Channels {
    /// Cores take a slice's channels in turn.
    pub fn of(Lane { channels, index }: &Lane, cores: u32) -> Self {
        let (core, step) = (*index as usize, cores as usize);
        let count = (channels.len() + step - 1 - core) / step;
        Self { first: channels.start as usize + core, count, step }
    }

    pub(super) fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }
}

pub fn written_weights(npu: Npu) -> WrittenWeights {
    WrittenWeights { cores: npu.cores() as usize, micro_depth: npu.micro_block().depth as usize }
}

/// For each of `channels`: a 40-bit bias, a 32-bit multiplier and a shift.
pub fn scale_stream(all: &[ChannelScale], channels: Channels) -> Result<Vec<u8>, String> {
    let mut stream = Vec::with_capacity(channels.count * SCALE_BYTES as usize);
    for channel in channels.iter() {
        let ChannelScale { bias, scale } = all[channel];
        if !(-(1 << 39)..1 << 39).contains(&bias) {
            return Err(format!("the bias {bias} of channel {channel} does not fit 40 bits"));
        }
        if scale.shift > 63 {
            return Err(format!("the shift {} of channel {channel} is above 63", scale.shift));
        }
        let ([b0, b1, b2, b3, b4, ..], [m0, m1, m2, m3]) =
            (bias.to_le_bytes(), scale.multiplier.to_le_bytes());
        stream.extend_from_slice(&[b0, b1, b2, b3, b4, m0, m1, m2, m3, scale.shift]);
    }
    Ok(stream)
}
