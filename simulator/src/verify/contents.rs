//! Tracks which bytes hold data, and which are copies of constants.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use avior_rt::npu::payload::ALIGNMENT;

use super::Environment;
use super::byte_set::ByteSet;
use super::footprint::{AddressSpace, Footprint};
use crate::memory::{Region, Span};
use crate::stream::{Dma, DmaTarget, Operation};
use crate::violation::{Checked, fault};
use crate::weights::FilterLayout;

pub(super) struct Contents<'a, L> {
    space: AddressSpace<'a>,
    defined: ByteSet,
    preserved: ByteSet,
    /// The RAM that DMA has filled from constants: disjoint pieces, each with its address.
    copies: Vec<(i64, &'a [u8])>,
    /// The weight streams decoded so far, if they are to be decoded. Stripes of a layer share one.
    decoded: Option<HashSet<Weights<'a, L>>>,
}

/// A kernel's layout and weight streams.
type Weights<'a, L> = (L, Vec<Cow<'a, [u8]>>);

fn byte_set(ranges: &[Range<usize>]) -> ByteSet {
    let pieces = ranges.iter().map(|range| (range.start as i64..range.end as i64).into());
    ByteSet::from_pieces(pieces.collect())
}

impl<'a, L: FilterLayout> Contents<'a, L> {
    pub fn new(environment: &Environment<'a>) -> Self {
        Self {
            space: AddressSpace(environment.regions),
            defined: byte_set(environment.inputs),
            preserved: byte_set(environment.preserved),
            copies: Vec::new(),
            decoded: environment.decode_weights.then(HashSet::new),
        }
    }

    pub fn defined_ram(&self) -> Vec<Range<usize>> {
        let in_ram = self.defined.runs().filter(|run| run.end > 0);
        in_ram.map(|run| run.start.max(0) as usize..run.end as usize).collect()
    }

    pub fn check_reads(&self, footprint: &Footprint) -> Checked {
        for (name, bytes) in &footprint.reads {
            let Some(Range { start, end }) = bytes.first_outside(&self.defined) else { continue };
            return Err(if start < 0 {
                fault!(
                    MissingTable,
                    "{name} was never loaded, or a kernel has overwritten it since"
                )
            } else {
                fault!(
                    UninitialisedRead,
                    "{name} covers RAM {start:#x}..{end:#x}, which holds no data"
                )
            });
        }
        Ok(())
    }

    /// If only the last few bytes of a DMA's source hold no data, takes them out of what it reads,
    /// and has it spoil their copies. Reading those is still a violation.
    pub fn excuse_padding(&self, dma: &mut Footprint) -> Checked {
        let ([(_, source)], Some(target)) = (&mut dma.reads[..], dma.writes.as_run()) else {
            return Ok(());
        };
        let (Some(whole), Some(unwritten)) = (source.as_run(), source.first_outside(&self.defined))
        else {
            return Ok(());
        };
        let bytes = unwritten.end - unwritten.start;
        if unwritten.end != whole.end || bytes >= ALIGNMENT as i64 {
            return Ok(());
        }
        dma.spoils.insert(&(target.end - bytes..target.end).into());
        source.remove(&unwritten.into());
        Err(fault!(PaddedCopy, "the DMA also copies {bytes} bytes that hold no data"))
    }

    pub fn check_writes(&self, footprint: &Footprint) -> Checked {
        footprint.writes.first_shared(&self.preserved).map_or(Ok(()), |address| {
            Err(fault!(
                LiveOverwrite,
                "RAM address {address:#x} is written, but its data is needed later"
            ))
        })
    }

    pub fn check_outputs(&self, outputs: &[Range<usize>]) -> Checked {
        byte_set(outputs).first_outside(&self.defined).map_or(Ok(()), |Range { start, end }| {
            Err(fault!(
                UnwrittenOutput,
                "an output covers RAM {start:#x}..{end:#x}, which holds no data"
            ))
        })
    }

    pub fn write(&mut self, footprint: &Footprint) {
        if !footprint.is_scattered {
            self.defined.insert(&footprint.writes);
        }
        self.defined.remove(&footprint.spoils);
        let place = |address, bytes: &[u8]| address..address + bytes.len() as i64;
        let hit =
            self.copies.extract_if(.., |copy| footprint.writes.touches(place(copy.0, copy.1)));
        for (address, bytes) in Vec::from_iter(hit) {
            let mut intact = ByteSet::from(place(address, bytes));
            intact.remove(&footprint.writes);
            // No stream is shorter than 16 bytes, so smaller leftovers are not worth tracking.
            let pieces = intact.runs().filter(|run| run.end - run.start >= 16);
            self.copies.extend(pieces.map(|run| {
                (run.start, &bytes[(run.start - address) as usize..(run.end - address) as usize])
            }));
        }
    }

    pub fn copy(&mut self, dma: &Dma, footprint: &Footprint) {
        let pieces = dma.repeat.is_none().then(|| self.constant_pieces(dma.source)).flatten();
        self.write(footprint);
        if let (DmaTarget::Memory(_), Some(pieces), Some(target)) =
            (dma.target, pieces, footprint.writes.as_run())
        {
            let mut address = target.start;
            for piece in pieces {
                self.copies.push((address, piece));
                address += piece.len() as i64;
            }
        }
    }

    /// The constant data that `span` holds, if that is all it holds.
    fn constant_pieces(&self, span: Span) -> Option<Vec<&'a [u8]>> {
        let start = match self.space.0[usize::from(span.region)] {
            Region::Constant(bytes) => {
                return Some(vec![&bytes[span.offset as usize..][..span.length as usize]]);
            }
            Region::Ram { start, .. } => start as i64,
        };
        let Range { start: mut next, end } = Span { offset: start + span.offset, ..span }.range();
        let mut pieces = Vec::new();
        while next < end {
            let rest = self.copies.iter().find_map(|&(address, bytes)| {
                bytes.get(usize::try_from(next - address).ok()?..).filter(|rest| !rest.is_empty())
            })?;
            let piece = &rest[..rest.len().min((end - next) as usize)];
            next += piece.len() as i64;
            pieces.push(piece);
        }
        Some(pieces)
    }

    fn stream(&self, span: Span, name: &str) -> Checked<Cow<'a, [u8]>> {
        match self.constant_pieces(span).as_deref() {
            Some(&[whole]) => Ok(Cow::Borrowed(whole)),
            Some(pieces) => Ok(Cow::Owned(pieces.concat())),
            None => Err(fault!(
                WeightStream,
                "the {name} stream is not an intact copy of constant data"
            )),
        }
    }

    pub fn is_constant(&self, span: Span) -> bool {
        self.constant_pieces(span).is_some()
    }

    pub fn check_scales(&self, layout: L, kernel: &impl Operation) -> Checked {
        let scales = kernel.scale_streams().map(|span| self.stream(span, "scale"));
        layout.scales(&borrowed(&scales.collect::<Checked<Vec<_>>>()?)).map(drop)
    }

    pub fn check_weights(&mut self, layout: L, kernel: &impl Operation) -> Checked {
        let weights = kernel.weight_streams().map(|span| self.stream(span, "weight"));
        let weights: Vec<_> = weights.collect::<Checked<_>>()?;
        let streams = borrowed(&weights);
        if self.decoded.as_mut().is_some_and(|seen| seen.insert((layout, weights.clone()))) {
            layout.unpack(&streams, |_, _, _, _| {})
        } else {
            layout.check_lengths(&streams)
        }
    }
}

fn borrowed<'a>(streams: &'a [Cow<[u8]>]) -> Vec<&'a [u8]> {
    streams.iter().map(|stream| &**stream).collect()
}
