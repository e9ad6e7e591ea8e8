//! Weight and scale streams: their bit format. Each generation has its own order of weights.

mod bits;
mod decode;

pub(crate) use decode::from_sign_magnitude;
pub use decode::{WeightError, decode_weights};

use std::hash::Hash;

use crate::stream::Scale;
use crate::violation::{Checked, fault, require};

/// The size of one output channel's entry in a scale stream.
pub(crate) const SCALE_ENTRY_BYTES: usize = 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ChannelScale {
    pub bias: i64,
    pub scale: Scale,
}

/// The size of a convolution's weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FilterShape {
    pub outputs: usize,
    pub taps: usize,
    /// 1 for a depthwise convolution.
    pub inputs: usize,
}

/// Everything that decides where each weight and scale lies in a kernel's streams.
pub(crate) trait FilterLayout: Copy + Eq + Hash + Send {
    fn shape(&self) -> FilterShape;

    /// The bias and scale of each output channel.
    fn scales(&self, streams: &[&[u8]]) -> Checked<Vec<ChannelScale>>;

    /// How many weights stream `index` holds, padding included, if kernels may write that stream.
    fn written_count(&self, _index: usize) -> Option<usize> {
        None
    }

    /// What can be checked without decoding: which of the weight streams are empty.
    fn check_lengths(&self, streams: &[&[u8]]) -> Checked;

    /// Decodes the weight streams, and calls `place` with the output channel, the tap, the first
    /// input channel and the weights of each run of input channels.
    fn unpack(&self, streams: &[&[u8]], place: impl FnMut(usize, usize, usize, &[i16])) -> Checked;
}

/// The entries of a scale stream that must serve `channels` output channels.
pub(crate) fn scale_entries(stream: &[u8], channels: usize) -> Checked<&[[u8; SCALE_ENTRY_BYTES]]> {
    stream.as_chunks().0.get(..channels).ok_or_else(|| {
        let bytes = stream.len();
        fault!(WeightStream, "a scale stream of {bytes} bytes is too short for {channels} channels")
    })
}

/// The weights of a compressed stream that must hold `expected` of them.
pub(crate) fn decode_exactly(stream: &[u8], expected: usize) -> Checked<Vec<i16>> {
    let weights = decode_weights(stream, expected).map_err(|error| {
        fault!(WeightStream, "the weight stream does not decode to {expected} weights: {error}")
    })?;
    require!(
        weights.len() == expected,
        WeightStream,
        "the weight stream holds {} weights, but the operation consumes {expected}",
        weights.len()
    );
    Ok(weights)
}

/// The start and size of each part when `total` is cut into parts of at most `size`.
pub(crate) fn parts(total: usize, size: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..total).step_by(size).map(move |start| (start, size.min(total - start)))
}
