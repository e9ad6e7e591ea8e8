//! Weights that several operations of a run read, and that stay in fast memory between them.

use std::collections::BTreeMap;

use super::emission::Streams;
use super::space::{Need, Space};
use super::staging::{Chunk, Home, Timing};

/// A resident's memory is its own from this many passes before its first use, to be fetched into.
const LEAD_PASSES: usize = 2;

/// Chunks with the same weights.
pub struct Family {
    /// The chunk that is fetched.
    first: usize,
    /// The later chunks, each with the bytes of its scales if those are not the first's too.
    others: Vec<(usize, u64)>,
}

/// `streams` are those of each chunk. The families that save most for each byte come first.
pub fn families(chunks: &[Chunk], passes: &[Timing], streams: &[&Streams]) -> Vec<Family> {
    let starts =
        |chunk: usize, kind: usize| streams[chunk].iter().map(move |lane| lane[kind].start);
    let bytes = |chunk: usize, kind: usize| {
        streams[chunk].iter().map(|lane| lane[kind].length).sum::<u64>()
    };
    let mut all: BTreeMap<_, Family> = BTreeMap::new();
    for (index, chunk) in chunks.iter().enumerate() {
        // Where the NPU has written the weights itself, only the scales are constant.
        let kind = usize::from(bytes(index, 1) > 0);
        let key = (
            passes[chunk.first].step,
            kind,
            bytes(index, kind),
            Vec::from_iter(starts(index, kind)),
        );
        let family = all.entry(key).or_insert(Family { first: index, others: Vec::new() });
        if family.first != index {
            let has_own_scales = starts(index, 0).ne(starts(family.first, 0));
            family.others.push((index, if has_own_scales { bytes(index, 0) } else { 0 }));
        }
    }
    let mut shared = Vec::from_iter(all.into_values().filter(|family| !family.others.is_empty()));
    let worth = |family: &Family| {
        let first = &chunks[family.first];
        first.transfer_cycles * family.others.len() as f64 / first.bytes as f64
    };
    shared.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    shared
}

/// The memory that all `families` would take.
pub fn total_bytes(families: &[Family], chunks: &[Chunk]) -> u64 {
    families.iter().map(|family| chunks[family.first].bytes).sum()
}

/// What the staging of weights starts from.
#[derive(Clone)]
pub struct Setting {
    pub passes: Vec<Timing>,
    pub chunks: Vec<Chunk>,
    pub space: Space,
}

impl Setting {
    /// Makes those of `families` resident that fit below `ceiling`, in at most `most` bytes.
    pub fn keep(
        &mut self,
        families: &[Family],
        ceiling: u64,
        mut most: u64,
        transfer_cycles: impl Fn(u64) -> f64,
    ) {
        for Family { first, others } in families {
            let Chunk { bytes, first: start, last: end, .. } = self.chunks[*first];
            let last =
                others.iter().map(|&(other, _)| self.chunks[other].last).fold(end, usize::max);
            let from = start.saturating_sub(LEAD_PASSES);
            let gaps =
                if bytes <= most { self.space.gaps(from, last, ceiling) } else { Vec::new() };
            // At the top, since feature maps gather at the bottom.
            let Some(gap) = gaps.iter().rfind(|gap| gap.end - gap.start >= bytes) else { continue };
            let offset = gap.end - bytes;
            self.space.occupy(Need { bytes, first: from, last }, offset);
            self.chunks[*first].home = Home::Resident { offset, from };
            most -= bytes;
            for &(other, scale_bytes) in others {
                let chunk = &mut self.chunks[other];
                let share = scale_bytes as f64 / chunk.bytes as f64;
                for pass in self.passes[chunk.first..=chunk.last]
                    .iter_mut()
                    .filter(|pass| pass.chunk == Some(other))
                {
                    pass.direct_reading *= share;
                    pass.direct_cycles = pass.staged_cycles
                        + (pass.direct_cycles - pass.staged_cycles).max(0.0) * share;
                }
                (chunk.bytes, chunk.home) = (scale_bytes, Home::Beside(*first));
                chunk.transfer_cycles = transfer_cycles(scale_bytes);
            }
        }
    }
}
