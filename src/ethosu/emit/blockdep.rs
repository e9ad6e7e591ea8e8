//! How far a kernel may run into the one before it.
//!
//! If a kernel's job `i` reads what the previous kernel's `j`-th last block writes, both counted
//! from 0, BLOCKDEP may be at most `i + j`. Bytes are compared, not coordinates, so reshapes,
//! windows and rolling buffers need no rules of their own.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ethosu::binary::{Layout, Region};
use crate::ethosu::command::{Area, BRICK, FeatureMap, KernelCommand};
use crate::ethosu::program::{Kernel, Shape, Upscale};

/// The output of the previous kernel, whose last blocks may still be on their way to memory.
pub struct Tail {
    output: FeatureMap,
    /// `None` if the blocks are not stored where they were computed.
    block: Option<Shape>,
}

/// A kernel as the hardware queues it: one job for each block and slab of input channels.
pub struct Jobs<'a> {
    pub command: &'a KernelCommand<'a>,
    /// The part of the output that is computed before the next part's input is read.
    pub block: Shape,
    /// The input channels that one job of a convolution reads.
    pub slab_depth: u32,
}

impl Tail {
    pub fn of(command: &KernelCommand<'_>) -> Self {
        let is_in_order = !matches!(command.operation.kernel, Kernel::Reorder(_));
        Self { output: command.output, block: is_in_order.then_some(command.block.shape) }
    }

    /// The largest safe BLOCKDEP of `next`, up to `largest`.
    pub fn blockdep(&self, next: &Jobs<'_>, largest: u32) -> u32 {
        // As in Vela's streams, nothing overlaps with a kernel that reorders.
        let largest = if self.block.is_some() { largest } else { 0 };
        next.command.inputs().fold(largest, |limit, input| self.limit_for(next, input, limit))
    }

    pub fn writes_to(&self, input: &FeatureMap) -> bool {
        let whole =
            |map: &FeatureMap| Bytes::new(map.region, map.spans(&Area::all(map.shape)).collect());
        whole(input).meets(&whole(&self.output))
    }

    fn limit_for(&self, next: &Jobs<'_>, input: &FeatureMap, largest: u32) -> u32 {
        if !self.writes_to(input) {
            return largest;
        }
        let (Some(block), false) = (self.block, next.command.operation.kernel.reads_whole_input())
        else {
            return 0;
        };
        let blocks = block_count(self.output.shape, block);
        let jobs = block_count(next.command.output.shape, next.block) * u64::from(slabs(next));
        // With fewer jobs or blocks than that, a third kernel could come too close.
        let mut limit = blocks.min(jobs).min(largest.into());
        let written: SmallVec<[_; 4]> = (0..limit)
            .map(|back| {
                Bytes::of(&self.output, &block_area(self.output.shape, block, blocks - 1 - back))
            })
            .collect();
        let mut job = 0;
        while job < limit {
            let read = Bytes::of(input, &job_area(next, input.shape, job));
            if let Some(back) = written.iter().position(|written| written.meets(&read)) {
                limit = limit.min(job + back as u64);
            }
            job += 1;
        }
        limit as u32
    }
}

fn block_count(shape: Shape, block: Shape) -> u64 {
    Shape::new(shape.h.div_ceil(block.h), shape.w.div_ceil(block.w), shape.c.div_ceil(block.c))
        .elements()
}

/// Blocks run through depth first, then width, then height.
fn block_area(shape: Shape, block: Shape, mut index: u64) -> Area {
    let mut next = |length: u32, size: u32| {
        let count = u64::from(length.div_ceil(size));
        let start = (index % count) as u32 * size;
        index /= count;
        start..length.min(start + size)
    };
    let channels = next(shape.c, block.c);
    let columns = next(shape.w, block.w);
    Area { rows: next(shape.h, block.h), columns, channels }
}

/// A convolution has a job for each slab of input channels.
fn slabs(&Jobs { command, slab_depth, .. }: &Jobs<'_>) -> u32 {
    match command.operation.kernel {
        Kernel::Convolution(_) => command.input.shape.c.div_ceil(slab_depth),
        _ => 1,
    }
}

/// At least what `job` reads of an input of this shape.
fn job_area(jobs: &Jobs<'_>, input: Shape, job: u64) -> Area {
    let Jobs { command, block, slab_depth: depth } = *jobs;
    let (kernel, slabs) = (&command.operation.kernel, u64::from(slabs(jobs)));
    let block = block_area(command.output.shape, block, job / slabs);
    let window = kernel.window();
    let factor = if window.upscale == Upscale::None { 1 } else { 2 };
    // A broadcast axis has one position, which every job reads.
    let within = |start: u32, end: u32, length: u32| start.min(length - 1)..end.clamp(1, length);
    let reach = |axis: usize, outputs: Range<u32>, padding: u32, length: u32| {
        let start = (outputs.start * window.stride[axis]).saturating_sub(padding);
        // Not less the padding: Vela assumes that a job may fetch a whole input block.
        let end = (outputs.end - 1) * window.stride[axis] + window.extent()[axis];
        within(start / factor, end.div_ceil(factor), length)
    };
    let channels = match kernel {
        Kernel::Convolution(_) => {
            let start = (job % slabs) as u32 * depth;
            within(start, start + depth, input.c)
        }
        _ if kernel.mixes_channels() => 0..input.c,
        _ => within(block.channels.start, block.channels.end, input.c),
    };
    Area {
        rows: reach(0, block.rows, command.padding.top, input.h),
        columns: reach(1, block.columns, command.padding.left, input.w),
        channels,
    }
}

/// Runs of bytes, by rising start.
struct Bytes(Region, Runs);

type Runs = SmallVec<[Range<i64>; 4]>;

impl Bytes {
    fn new(region: Region, mut runs: Runs) -> Self {
        runs.sort_unstable_by_key(|run| run.start);
        Self(region, runs)
    }

    /// A run for each row and brick of `area`.
    fn of(map: &FeatureMap, area: &Area) -> Self {
        let step = if map.layout == Layout::Nhcwb16 { BRICK } else { area.channels.len() as u32 };
        let mut runs = Runs::new();
        for row in area.rows.clone() {
            for channel in area.channels.clone().step_by(step as usize) {
                let channels = channel..area.channels.end.min(channel + step);
                let part = Area { rows: row..row + 1, columns: area.columns.clone(), channels };
                map.spans(&part).for_each(|span| runs.push(span));
            }
        }
        Self::new(map.region, runs)
    }

    fn meets(&self, other: &Self) -> bool {
        let (mut these, mut those) = (&self.1[..], &other.1[..]);
        while let (true, [this, later @ ..], [that, others @ ..]) =
            (self.0 == other.0, these, those)
        {
            if this.end <= that.start {
                these = later;
            } else if that.end <= this.start {
                those = others;
            } else {
                return true;
            }
        }
        false
    }
}
