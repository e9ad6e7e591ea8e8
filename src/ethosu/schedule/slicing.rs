//! How one operation is done: its block, and the slices of depth in which its weights arrive.

use std::ops::Range;

use super::forecasts::Forecasts;
use crate::ethosu::command::BRICK;
use crate::ethosu::error::BackendError;
use crate::ethosu::program::{BufferId, Operation, Shape, Weights};
use crate::ethosu::target::Target;
use crate::ethosu::u55::{Access, Block, SCALE_BYTES, Work, transfer_cycles, transfer_rate};

/// A slice is not cut smaller than this unless room is short: each costs commands and a restart.
const COMFORTABLE_SLICE: u64 = 16 * 1024;
/// Fewer weights than this are never cut to start sooner.
const SMALL_LAYER: u64 = 2 * 1024;
/// A large layer is cut in about this many, so that it can start before all weights are there.
const SLICES_FOR_OVERLAP: u64 = 4;
/// For the commands of a pass, and the start of its weight decoder.
const PASS_CYCLES: f64 = 64.0;
/// Staging must save this share of an operation's time to be worth memory of its own.
const WORTHWHILE: f64 = 0.05;

pub struct Slicing {
    /// For weights that are read in place, and for staged ones. Both take the same streams.
    pub blocks: [Block; 2],
    /// Ranges of output channels. Each has weight streams of its own.
    pub slices: Vec<Range<u32>>,
    /// The weights that can be copied while it computes.
    pub fetchable_bytes: u64,
}

/// The fast memory that is free for an operation's weights.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// How many can be there when it starts.
    pub ready: u64,
    /// What the next operation would like to have there when it starts.
    pub for_next: u64,
    /// Reading the weights in place would be slower.
    pub is_wanted: bool,
}

/// An operation whose feature maps have their places, done `rows` rows at a time.
#[derive(Clone, Copy)]
pub struct PlacedTask<'a>(Work<'a>, &'a Forecasts<'a>);

impl<'a> PlacedTask<'a> {
    pub fn new(
        target: &'a Target,
        forecasts: &'a Forecasts<'a>,
        operation: &'a Operation,
        rows: u32,
        access: impl Fn(BufferId) -> Access,
    ) -> Self {
        let mut inputs = operation.inputs().map(|view| access(view.buffer));
        let work = Work {
            target,
            operation,
            shape: Shape { h: rows, ..operation.output.shape },
            inputs: [inputs.next(), inputs.next()],
            output: access(operation.output.buffer),
            weight_bytes: 0,
            weight_port: target.constants_port,
        };
        Self(work, forecasts)
    }

    /// A pass of this size. `staged` weights are read from the cache.
    pub fn work(&self, rows: u32, channels: u32, weight_bytes: u64, staged: bool) -> Work<'a> {
        let weight_port = if staged { self.0.target.cache_port } else { self.0.weight_port };
        Work {
            shape: Shape { h: rows, c: channels, ..self.0.shape },
            weight_bytes,
            weight_port,
            ..self.0
        }
    }

    /// The best block and its cycles, before the weights are compressed.
    fn forecast(&self, channels: u32, staged: bool) -> Result<(Block, f64), BackendError> {
        let work =
            self.work(self.0.shape.h, channels, self.filter_bytes() * u64::from(channels), staged);
        self.1.best_block(&work, None).ok_or_else(|| BackendError::Unsupported {
            node: self.0.operation.node,
            reason: "no block of it fits the NPU's internal memory".to_owned(),
        })
    }

    /// The fastest block for `work` that takes its weights in the same order as `block`.
    fn best_like(&self, work: &Work<'_>, block: &Block) -> Option<Block> {
        Some(self.1.best_block(work, Some(block.shape.c))?.0)
    }

    /// Of all its stripes, before the weights are compressed.
    pub fn total_cycles(&self, staged: bool) -> Result<f64, BackendError> {
        let (height, Shape { h: rows, c: depth, .. }) =
            (self.0.operation.output.shape.h, self.0.shape);
        let (block, cycles) = self.forecast(depth, staged)?;
        let rest = match height % rows {
            0 => 0.0,
            rest => {
                let weight_bytes = self.filter_bytes() * u64::from(depth);
                self.work(rest, depth, weight_bytes, staged).cycles(&block) + PASS_CYCLES
            }
        };
        Ok(f64::from(height / rows) * (cycles + PASS_CYCLES) + rest)
    }

    /// An upper estimate of all weights and scales.
    pub fn stream_bytes(&self) -> u64 {
        self.slice_bytes(self.0.shape.c)
    }

    /// The room that double buffering needs, or 0 if reading the weights in place is as quick.
    pub fn wanted_room(&self) -> Result<u64, BackendError> {
        let (all, depth) = (self.stream_bytes(), self.0.shape.c);
        if all == 0 || self.0.target.constants_port == self.0.target.cache_port {
            return Ok(0);
        }
        if self.is_striped() {
            return Ok(all);
        }
        let (direct, staged) = (self.forecast(depth, false)?.1, self.forecast(depth, true)?.1);
        let pays = staged.max(transfer_cycles(self.0.target, all)) < direct * (1.0 - WORTHWHILE);
        Ok(if pays { all.min(2 * self.slice_bytes(2 * BRICK)) } else { 0 })
    }

    pub fn slicing(&self, room: Room) -> Result<Slicing, BackendError> {
        let (all, depth) = (self.stream_bytes(), self.0.shape.c);
        let least = if self.is_striped() { all } else { self.slice_bytes(BRICK.min(depth)) };
        let is_cheap_in_place = !room.is_wanted && all.min(room.bytes) <= COMFORTABLE_SLICE;
        let is_staged = all <= room.bytes || least <= room.bytes && !is_cheap_in_place;
        let (mut block, cycles) = self.forecast(depth, is_staged)?;
        let stripes = f64::from(self.0.operation.output.shape.h) / f64::from(self.0.shape.h);
        let fetchable_bytes = (cycles * stripes * transfer_rate(self.0.target)) as u64;
        let arrives_whole =
            all <= room.ready.max(SMALL_LAYER) && all + room.for_next.min(all / 2) <= room.bytes;
        let slices = match arrives_whole || is_cheap_in_place || !is_staged || self.is_striped() {
            true => std::iter::once(0..depth).collect(),
            false => self.slices(room, fetchable_bytes, block.shape.c.next_multiple_of(BRICK)),
        };
        let deepest = slices.iter().map(|slice| slice.len() as u32).max().unwrap_or(depth);
        if deepest < depth {
            block = self.forecast(deepest, true)?.0;
        }
        let mut blocks = [block; 2];
        if all > 0 && self.0.target.constants_port != self.0.target.cache_port {
            let weight_bytes = self.filter_bytes() * u64::from(deepest);
            let other = self.work(self.0.shape.h, deepest, weight_bytes, !is_staged);
            blocks[usize::from(!is_staged)] = self.best_like(&other, &block).unwrap_or(block);
        }
        Ok(Slicing { blocks, slices, fetchable_bytes })
    }

    pub fn weights(&self) -> Option<&'a Weights> {
        Some(&self.0.operation.kernel.convolution()?.filter.weights)
    }

    /// `own`, but taking its weights as `other` does if it can, so that they are stored once.
    pub fn with_streams_of(&self, other: &Slicing, own: Slicing) -> Slicing {
        let depth = other.slices.iter().map(|slice| slice.len() as u32).max().unwrap_or(0);
        let weight_bytes = self.filter_bytes() * u64::from(depth);
        let like = |staged| {
            self.best_like(
                &self.work(self.0.shape.h, depth, weight_bytes, staged),
                &other.blocks[0],
            )
        };
        match [false, true].map(like) {
            [Some(direct), Some(staged)] => {
                Slicing { blocks: [direct, staged], slices: other.slices.clone(), ..own }
            }
            _ => own,
        }
    }

    /// The first slice is what is ready, and each other what arrives during the one before it.
    fn slices(&self, room: Room, fetchable_bytes: u64, block_depth: u32) -> Vec<Range<u32>> {
        let (all, depth) = (self.stream_bytes(), self.0.shape.c);
        let comfortable = COMFORTABLE_SLICE.max(all / SLICES_FOR_OVERLAP);
        // Where weights set the pace, an early start gains nothing.
        let (mut bytes, later) = match fetchable_bytes + room.ready < all {
            true => (room.ready.max(comfortable), comfortable),
            false => (room.ready, comfortable / 4),
        };
        let (mut slices, mut start) = (Vec::new(), 0);
        while start < depth {
            let bricks = (bytes.min(room.bytes / 2) / self.slice_bytes(BRICK)).max(1);
            let most = bricks.min(depth.into()) as u32 * BRICK;
            // In whole blocks where there is room for one.
            let count = match depth - start {
                rest if rest <= most => rest,
                _ if block_depth <= most => most / block_depth * block_depth,
                _ => most,
            };
            slices.push(start..start + count);
            start += count;
            bytes = later.max(fetchable_bytes / u64::from(depth) * u64::from(count));
        }
        slices
    }

    pub fn is_striped(&self) -> bool {
        self.0.shape.h < self.0.operation.output.shape.h
    }

    /// One byte for each weight of a channel: real streams are a little smaller.
    fn filter_bytes(&self) -> u64 {
        self.weights().map_or(0, |weights| weights.count() / u64::from(weights.shape[0]))
    }

    pub fn slice_bytes(&self, channels: u32) -> u64 {
        match self.filter_bytes() {
            0 => 0,
            bytes => ((bytes + bytes / 32 + u64::from(SCALE_BYTES) + 1) * u64::from(channels))
                .next_multiple_of(16),
        }
    }
}
