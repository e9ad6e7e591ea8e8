//! How one operation is done: its block, and the slices of depth in which its weights arrive.

use std::ops::Range;

use super::forecasts::Forecasts;
use crate::ethosu::command::{BRICK, Block, SCALE_BYTES};
use crate::ethosu::error::BackendError;
use crate::ethosu::generation::{Access, Chain, Work};
use crate::ethosu::program::{BufferId, Operation, Shape, Weights};
use crate::ethosu::target::Target;

/// In bytes. A slice is not cut smaller unless room is short: each costs commands and a restart.
const COMFORTABLE_SLICE: u64 = 16 * 1024;
/// In bytes. Fewer weights than this stay one slice, even if the operation must wait for them.
const SMALL_LAYER: u64 = 2 * 1024;
/// A large operation is cut into about this many slices, so that it can start on the first while
/// DMA fetches the others.
const SLICES_FOR_OVERLAP: u64 = 4;
/// The cycles that a kernel command takes to be read and to start its weight decoder.
const COMMAND_CYCLES: f64 = 64.0;
/// Staging must save this share of an operation's time to be worth memory of its own.
const WORTHWHILE: f64 = 0.05;

pub struct Slicing {
    /// The best block if the weights are read where they are stored, and if they are staged in
    /// fast memory first. Both read the same streams.
    pub direct_block: Block,
    pub staged_block: Block,
    /// Ranges of output channels. Each has weight streams of its own.
    pub slices: Vec<Range<u32>>,
    /// The bytes of weights that DMA can fetch while the operation runs.
    pub fetchable_bytes: u64,
}

/// The fast memory that is free for an operation's weights.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// The bytes of its weights that DMA can have fetched by the time the operation starts.
    pub ready: u64,
    /// The bytes to leave free, so that the next operation's first slice can be fetched early.
    pub for_next: u64,
    /// Reading the weights in place would be slower.
    pub is_wanted: bool,
}

/// An operation whose feature maps have their places, done `rows` rows at a time.
#[derive(Clone, Copy)]
pub struct PlacedTask<'a> {
    target: &'a Target,
    forecasts: &'a Forecasts<'a>,
    operation: &'a Operation,
    /// One stripe with all channels, and with its weights read in place.
    stripe: Work,
}

impl<'a> PlacedTask<'a> {
    pub fn new(
        target: &'a Target,
        forecasts: &'a Forecasts<'a>,
        chain: &'a Chain,
        rows: u32,
        access: impl Fn(BufferId) -> Access,
    ) -> Self {
        let mut stripe = Work::of(chain, target.constants_port, access);
        stripe.shape.h = rows;
        Self { target, forecasts, operation: &chain.head, stripe }
    }

    /// A kernel command of this size. `staged` weights are read from the cache.
    pub fn work(&self, rows: u32, channels: u32, weight_bytes: u64, staged: bool) -> Work {
        let weight_port = if staged { self.target.cache_port } else { self.stripe.weight_port };
        Work {
            shape: Shape { h: rows, c: channels, ..self.stripe.shape },
            weight_bytes,
            weight_port,
            ..self.stripe
        }
    }

    pub fn cycles(&self, work: &Work, block: &Block) -> f64 {
        self.target.generation().cycles(work, &self.target.ports, block)
    }

    /// The best block and its cycles, before the weights are compressed.
    fn forecast(&self, channels: u32, staged: bool) -> Result<(Block, f64), BackendError> {
        let work = self.work(
            self.stripe.shape.h,
            channels,
            self.filter_bytes() * u64::from(channels),
            staged,
        );
        self.forecasts.best_block(&work, None).ok_or_else(|| BackendError::Unsupported {
            node: self.operation.node,
            reason: "no block of it fits the NPU's internal memory".to_owned(),
        })
    }

    /// The fastest block for `work` that takes its weights in the same order as `block`.
    fn best_like(&self, work: &Work, block: &Block) -> Option<Block> {
        Some(self.forecasts.best_block(work, Some(block.stream_order()))?.0)
    }

    /// The cycles of all its stripes, before the weights are compressed.
    pub fn total_cycles(&self, staged: bool) -> Result<f64, BackendError> {
        let (height, Shape { h: rows, c: depth, .. }) =
            (self.operation.output.shape.h, self.stripe.shape);
        let (block, cycles) = self.forecast(depth, staged)?;
        let rest = match height % rows {
            0 => 0.0,
            rest => {
                let weight_bytes = self.filter_bytes() * u64::from(depth);
                self.cycles(&self.work(rest, depth, weight_bytes, staged), &block) + COMMAND_CYCLES
            }
        };
        Ok(f64::from(height / rows) * (cycles + COMMAND_CYCLES) + rest)
    }

    /// The part of [`Self::total_cycles`] that is the start of commands, which the work before them
    /// can hide.
    pub fn start_cycles(&self) -> f64 {
        let (ports, Work { inputs, output, shape, .. }) = (&self.target.ports, self.stripe);
        let reading = inputs.iter().flatten().map(|input| ports[input.port].read_latency).max();
        let latencies =
            f64::from(reading.unwrap_or(0)) + f64::from(ports[output.port].write_latency);
        f64::from(self.operation.output.shape.h.div_ceil(shape.h))
            * (COMMAND_CYCLES + latencies / 2.0)
    }

    /// An upper estimate of the bytes of all weights and scales.
    pub fn stream_bytes(&self) -> u64 {
        self.slice_bytes(self.stripe.shape.c)
    }

    /// The bytes that double buffering needs, or 0 if reading the weights in place is as quick.
    pub fn wanted_room(&self) -> Result<u64, BackendError> {
        let (all, depth) = (self.stream_bytes(), self.stripe.shape.c);
        if all == 0 || self.target.constants_port == self.target.cache_port {
            return Ok(0);
        }
        if self.is_striped() {
            return Ok(all);
        }
        let (direct, staged) = (self.forecast(depth, false)?.1, self.forecast(depth, true)?.1);
        let pays = staged.max(self.target.transfer_cycles(all)) < direct * (1.0 - WORTHWHILE);
        Ok(if pays { self.double_buffer_bytes() } else { 0 })
    }

    pub fn double_buffer_bytes(&self) -> u64 {
        let all = self.stream_bytes();
        if self.is_striped() { all } else { all.min(2 * self.slice_bytes(2 * BRICK)) }
    }

    pub fn slicing(&self, room: Room) -> Result<Slicing, BackendError> {
        let (all, depth) = (self.stream_bytes(), self.stripe.shape.c);
        let least = if self.is_striped() { all } else { self.slice_bytes(BRICK.min(depth)) };
        let is_cheap_in_place = !room.is_wanted && all.min(room.bytes) <= COMFORTABLE_SLICE;
        let is_staged = all <= room.bytes || least <= room.bytes && !is_cheap_in_place;
        let (mut block, cycles) = self.forecast(depth, is_staged)?;
        let stripes = f64::from(self.operation.output.shape.h) / f64::from(self.stripe.shape.h);
        let fetchable_bytes = (cycles * stripes * self.target.transfer_rate()) as u64;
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
        let mut other_block = block;
        if all > 0 && self.target.constants_port != self.target.cache_port {
            let weight_bytes = self.filter_bytes() * u64::from(deepest);
            let other = self.work(self.stripe.shape.h, deepest, weight_bytes, !is_staged);
            other_block = self.best_like(&other, &block).unwrap_or(block);
        }
        let (direct_block, staged_block) =
            if is_staged { (other_block, block) } else { (block, other_block) };
        Ok(Slicing { direct_block, staged_block, slices, fetchable_bytes })
    }

    pub fn weights(&self) -> Option<&'a Weights> {
        Some(&self.operation.kernel.convolution()?.filter.weights)
    }

    /// `own`, changed if possible to read the same streams as `other`, so that they are stored once.
    pub fn with_streams_of(&self, other: &Slicing, own: Slicing) -> Slicing {
        let depth = other.slices.iter().map(|slice| slice.len() as u32).max().unwrap_or(0);
        let weight_bytes = self.filter_bytes() * u64::from(depth);
        let like = |staged| {
            self.best_like(
                &self.work(self.stripe.shape.h, depth, weight_bytes, staged),
                &other.direct_block,
            )
        };
        match [false, true].map(like) {
            [Some(direct_block), Some(staged_block)] => {
                Slicing { direct_block, staged_block, slices: other.slices.clone(), ..own }
            }
            _ => own,
        }
    }

    /// Sizes the first slice to the weights that are fetched already, and each later one to what DMA
    /// fetches while the slice before it runs.
    fn slices(&self, room: Room, fetchable_bytes: u64, block_depth: u32) -> Vec<Range<u32>> {
        let (all, depth) = (self.stream_bytes(), self.stripe.shape.c);
        let comfortable = COMFORTABLE_SLICE.max(all / SLICES_FOR_OVERLAP);
        // If fetching takes longer than computing, a small first slice gains nothing.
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
        self.stripe.shape.h < self.operation.output.shape.h
    }

    /// One byte for each weight of a channel: real streams are a little smaller.
    fn filter_bytes(&self) -> u64 {
        self.weights().map_or(0, |weights| weights.count() / u64::from(weights.shape[0]))
    }

    /// An upper estimate for `channels` filters: incompressible weights grow by about 1/32.
    pub fn slice_bytes(&self, channels: u32) -> u64 {
        match self.filter_bytes() {
            0 => 0,
            bytes => ((bytes + bytes / 32 + u64::from(SCALE_BYTES) + 1) * u64::from(channels))
                .next_multiple_of(16),
        }
    }
}
