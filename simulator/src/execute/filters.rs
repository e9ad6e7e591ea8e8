//! Decoded weights and scales, kept between operations and between runs.

use std::collections::HashMap;

use crate::violation::Checked;
use crate::weights::{ChannelScale, FilterLayout, FilterShape};

/// The rows of a convolution's weights are padded with zeros to a multiple of this.
pub(crate) const LANES: usize = 16;

pub(crate) struct Filters {
    /// A row for each output channel, of taps by input channels.
    pub weights: Vec<i16>,
    pub row_length: usize,
    pub scales: Vec<ChannelScale>,
}

/// Entries are matched by the streams' bytes, so a buffer that has changed is never mistaken.
/// Each kernel adds at most one, since weights that the NPU writes differ with every run.
pub(super) struct FilterCache<L>(HashMap<L, Vec<Entry>>);

struct Entry {
    /// The position of the kernel that added it.
    word: usize,
    streams: Vec<Vec<u8>>,
    filters: Filters,
}

impl<L: FilterLayout> FilterCache<L> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn get(
        &mut self,
        word: usize,
        layout: L,
        weights: &[&[u8]],
        scales: &[&[u8]],
    ) -> Checked<&Filters> {
        let streams = [weights, scales].concat();
        let entries = self.0.entry(layout).or_default();
        if let Some(index) = entries.iter().position(|entry| entry.streams == streams) {
            return Ok(&entries[index].filters);
        }
        let filters = decode(&layout, weights, scales)?;
        entries.retain(|entry| entry.word != word);
        let streams = streams.iter().map(|bytes| bytes.to_vec()).collect();
        entries.push(Entry { word, streams, filters });
        Ok(&entries[entries.len() - 1].filters)
    }
}

fn decode(layout: &impl FilterLayout, streams: &[&[u8]], scales: &[&[u8]]) -> Checked<Filters> {
    let FilterShape { outputs, taps, inputs } = layout.shape();
    let row_length = (taps * inputs).next_multiple_of(LANES);
    let mut weights = Vec::new();
    layout.unpack(streams, |output, tap, input, run| {
        // Allocated only now, when the stream is known to be as large as the layout claims.
        weights.resize(outputs * row_length, 0);
        weights[output * row_length + tap * inputs + input..][..run.len()].copy_from_slice(run);
    })?;
    Ok(Filters { weights, row_length, scales: layout.scales(scales)? })
}
