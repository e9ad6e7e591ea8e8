//! Weight streams that kernels have written.
//!
//! Their weights are unknown until the stream runs. So their headers must be copies of constants,
//! and must describe slices in which any bytes are weights. The weight decoder reads ahead of the
//! kernels, so only a wait keeps it from stale bytes.

use std::ops::Range;

use super::byte_set::ByteSet;
use super::footprint::{AddressSpace, Footprint, describe};
use crate::memory::{Region, Span};
use crate::stream::{Area, FeatureMap, Operation};
use crate::violation::{Checked, fault, require};

/// A copy of more pixels or bytes than these holds no headers, and is not followed.
const MOST_PIXELS: u32 = 4;
const MOST_BYTES: u32 = 16;
/// The first field of a header, where the stream ends.
const END: u32 = 7;
/// The fields of a header, each with its width and the value that it must have.
const HEADER: [(&str, usize, Option<u32>); 8] = [
    ("ZDIV", 3, Some(6)),
    ("SLICELEN", 15, None),
    ("WDIV", 3, Some(7)),
    ("WTRUNC", 1, Some(0)),
    ("NEWPAL", 1, Some(1)),
    ("DIROFS", 5, None),
    ("PALSIZE", 5, Some(0)),
    ("PALBITS", 3, Some(6)),
];

pub(super) struct Written<'a, K> {
    space: AddressSpace<'a>,
    /// The RAM that kernels have filled from constants: disjoint pieces, each with its address.
    literals: Vec<(i64, &'a [u8])>,
    /// The kernels that no wait has covered. The oldest are only the bytes that they wrote.
    unawaited: Vec<&'a K>,
    unawaited_bytes: ByteSet,
}

impl<'a, K: Operation> Written<'a, K> {
    pub fn new(space: AddressSpace<'a>) -> Self {
        let (literals, unawaited, unawaited_bytes) = Default::default();
        Self { space, literals, unawaited, unawaited_bytes }
    }

    pub fn overwrite(&mut self, footprint: &Footprint) {
        let is_hit = |at: i64, bytes: &[u8]| footprint.writes.touches(at..at + bytes.len() as i64);
        self.literals.retain(|&(at, bytes)| !is_hit(at, bytes));
    }

    /// `is_copy` says that the kernel stores the bytes of its input unchanged.
    pub fn start_kernel(&mut self, kernel: &'a K, footprint: &Footprint, is_copy: bool) {
        self.overwrite(footprint);
        self.unawaited.push(kernel);
        if let (true, Some(input), Some(output)) =
            (is_copy, kernel.inputs().next(), kernel.output())
        {
            self.add_literals(input.map, output);
        }
    }

    fn add_literals(&mut self, from: &FeatureMap, to: &FeatureMap) {
        let (Region::Constant(constants), Some(start)) =
            (self.space.0[usize::from(from.region)], self.space.start_of(to.region))
        else {
            return;
        };
        let [height, width, depth] = to.shape.sizes();
        if from.shape != to.shape
            || height.saturating_mul(width) > MOST_PIXELS
            || depth > MOST_BYTES
        {
            return;
        }
        for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
            let pixel = Area { y: y..y + 1, x: x..x + 1, c: 0..depth };
            for (source, target) in from.tiles(&pixel).zip(to.tiles(&pixel)) {
                let bytes = &constants[source.origin as usize..][..depth as usize];
                self.literals.push((start + target.origin, bytes));
            }
        }
    }

    pub fn wait_for_kernels(&mut self, left: usize) {
        if left <= self.unawaited.len() {
            self.unawaited.drain(..self.unawaited.len() - left);
            self.unawaited_bytes = ByteSet::default();
        }
    }

    /// `span` is a weight stream in RAM.
    pub fn check_wait(&mut self, span: Span, most_unfinished: usize) -> Checked {
        let space = self.space;
        let written = |kernel: &K| {
            kernel.output().map(|ofm| space.written(ofm, &ofm.shape.area())).unwrap_or_default()
        };
        let older = self.unawaited.len().saturating_sub(most_unfinished);
        for kernel in self.unawaited.drain(..older) {
            self.unawaited_bytes.insert(&written(kernel));
        }
        let stream = space.span(span);
        let recent = self.unawaited.iter().find_map(|kernel| stream.first_shared(&written(kernel)));
        recent.or_else(|| stream.first_shared(&self.unawaited_bytes)).map_or(Ok(()), |address| {
            let place = describe(address);
            Err(fault!(
                MissingKernelWait,
                "a kernel writes the weight stream at {place}, and no KERNEL_WAIT follows that"
            ))
        })
    }

    /// `span` is a weight stream in RAM, which must hold `expected` weights.
    pub fn check_headers(&self, span: Span, expected: usize) -> Checked {
        let start = self.space.start_of(span.region).map(|start| start + span.offset);
        let start =
            start.ok_or_else(|| fault!(WeightStream, "only one core's weights are written"))?;
        let end = 8 * span.length as usize;
        let (mut position, mut weights) = (0, 0);
        let take = |position: &mut usize, width: usize| {
            require!(
                *position + width <= end,
                WeightStream,
                "the written weight stream has no end"
            );
            *position += width;
            self.bits(start, *position - width..*position)
        };
        while take(&mut { position }, 3)? != END {
            let mut count = 0;
            for (name, width, wanted) in HEADER {
                let value = take(&mut position, width)?;
                require!(
                    wanted.is_none_or(|wanted| wanted == value),
                    WeightStream,
                    "a header of the written weight stream has {name} {value}, so not all bytes are weights"
                );
                count += if name == "SLICELEN" { value as usize + 1 } else { 0 };
            }
            (position, weights) = (position + 8 * count, weights + count);
        }
        while position < end {
            require!(
                take(&mut position, 1)? == 1,
                WeightStream,
                "the written weight stream goes on after its end"
            );
        }
        require!(
            weights == expected,
            WeightStream,
            "the written weight stream holds {weights} weights, but the operation consumes {expected}"
        );
        Ok(())
    }

    /// Some `bits` of the stream at address `start`, the first as the lowest.
    fn bits(&self, start: i64, bits: Range<usize>) -> Checked<u32> {
        bits.rev().try_fold(0, |value, bit| {
            let address = start + (bit / 8) as i64;
            let mut literals = self.literals.iter().rev();
            let byte = literals.find_map(|&(at, bytes)| bytes.get(usize::try_from(address - at).ok()?));
            let byte = byte.ok_or_else(|| {
                fault!(
                    WeightStream,
                    "the weight stream is not an intact copy of constant data, nor is its header at byte {}",
                    bit / 8
                )
            })?;
            Ok(value << 1 | u32::from(byte >> (bit % 8) & 1))
        })
    }
}
