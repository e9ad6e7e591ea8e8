//! How channels are dealt out to cores, and the formats of scales and tables.

use std::ops::Range;

use avior_rt::npu::Npu;

use crate::ethosu::program::{ChannelScale, Table};

/// Per output channel: a 40-bit bias, a 32-bit multiplier and a shift.
pub const SCALE_BYTES: u32 = 10;

/// The output channels of one stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channels {
    first: usize,
    pub(super) count: usize,
    step: usize,
}

impl Channels {
    /// Cores take a pass's channels in turn.
    pub fn by_core(npu: Npu, channels: &Range<u32>) -> impl Iterator<Item = Self> + use<> {
        let (first, count, step) = (channels.start as usize, channels.len(), npu.cores() as usize);
        (0..step).map(move |core| Self {
            first: first + core,
            count: (count + step - 1 - core) / step,
            step,
        })
    }

    pub(super) fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }
}

/// The biases and scales of `channels`.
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

pub fn table_bytes(table: &Table) -> Vec<u8> {
    match table {
        Table::Bytes(entries) => entries.to_vec(),
        Table::Words(entries) => entries.iter().flat_map(|entry| entry.to_le_bytes()).collect(),
        Table::Interpolated(entries) => {
            entries.iter().flat_map(|entry| entry.to_le_bytes()).collect()
        }
    }
}
