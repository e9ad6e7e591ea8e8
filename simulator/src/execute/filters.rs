//! Decoded weights and scales, kept between operations and between runs.

use std::collections::HashMap;

use crate::violation::Checked;
use crate::weights::{ChannelScale, WeightLayout, decode_scales};

/// The rows of a convolution's weights are padded with zeros to a multiple of this.
pub(super) const LANES: usize = 16;

/// One core's weight stream and scale stream.
type Streams<'a> = [&'a [u8]; 2];

pub(super) struct Filters {
    /// A row for each output channel, of taps by input channels.
    pub weights: Vec<i16>,
    pub row_length: usize,
    pub scales: Vec<ChannelScale>,
}

/// Entries are matched by the streams' bytes, so a buffer that has changed is never mistaken.
#[derive(Default)]
pub(super) struct FilterCache(HashMap<WeightLayout, Vec<Entry>>);

struct Entry {
    streams: Vec<Vec<u8>>,
    filters: Filters,
}

impl FilterCache {
    pub fn get(&mut self, layout: WeightLayout, cores: &[Streams]) -> Checked<&Filters> {
        let streams = cores.as_flattened();
        let entries = self.0.entry(layout).or_default();
        let index =
            entries.iter().position(|entry| entry.streams == streams).unwrap_or(entries.len());
        if index == entries.len() {
            let filters = decode(&layout, cores)?;
            entries.push(Entry {
                streams: streams.iter().map(|bytes| bytes.to_vec()).collect(),
                filters,
            });
        }
        Ok(&entries[index].filters)
    }
}

fn decode(layout: &WeightLayout, cores: &[Streams]) -> Checked<Filters> {
    let row_length = (layout.height * layout.width * layout.inputs).next_multiple_of(LANES);
    let mut weights = Vec::new();
    let mut core_scales = Vec::new();
    for (core, [weight_stream, scale_stream]) in cores.iter().enumerate() {
        layout.unpack(core, weight_stream, |output, tap, input, run| {
            // Allocated only now, when the stream is known to be as large as the layout claims.
            weights.resize(layout.outputs * row_length, 0);
            weights[output * row_length + tap * layout.inputs + input..][..run.len()]
                .copy_from_slice(run);
        })?;
        core_scales.push(decode_scales(scale_stream, layout.core_outputs(core))?);
    }
    let scales = (0..layout.outputs).filter_map(|output| core_scales[output % cores.len()].next());
    Ok(Filters { weights, row_length, scales: scales.collect() })
}
