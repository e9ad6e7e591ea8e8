//! How one operation is done: its block, and the slices of depth in which its weights arrive.

use std::ops::Range;

use crate::ethosu::command::BRICK;
use crate::ethosu::error::BackendError;
use crate::ethosu::program::{BufferId, Operation, Shape};
use crate::ethosu::target::Target;
use crate::ethosu::u55::{Access, Block, SCALE_BYTES, Work, transfer_cycles};

/// A slice is not cut smaller than this unless room is short: each costs commands and a restart.
const COMFORTABLE_SLICE: u64 = 8 * 1024;
/// A large layer is cut in about this many, so that it can start before all weights are there.
const SLICES_FOR_OVERLAP: u64 = 4;
/// Staging must save this share of an operation's time to be worth memory of its own.
const WORTHWHILE: f64 = 0.05;

pub struct Layer {
    pub block: Block,
    /// Ranges of output channels. Each has weight streams of its own.
    pub slices: Vec<Range<u32>>,
}

/// An operation whose feature maps have their places, done `rows` rows at a time.
#[derive(Clone, Copy)]
pub struct Placed<'a>(Work<'a>);

impl<'a> Placed<'a> {
    pub fn new(
        target: &'a Target,
        operation: &'a Operation,
        rows: u32,
        access: impl Fn(BufferId) -> Access,
    ) -> Self {
        let mut inputs = operation.inputs().map(|view| access(view.buffer));
        Self(Work {
            target,
            operation,
            shape: Shape { h: rows, ..operation.output.shape },
            inputs: [inputs.next(), inputs.next()],
            output: access(operation.output.buffer),
            weight_bytes: 0,
            weight_port: target.constants_port,
        })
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
        work.best_block().ok_or_else(|| BackendError::Unsupported {
            node: self.0.operation.node,
            reason: "no block of it fits the NPU's internal memory".to_owned(),
        })
    }

    /// Of all its stripes, before the weights are compressed.
    pub fn total_cycles(&self, staged: bool) -> Result<f64, BackendError> {
        let stripes = f64::from(self.0.operation.output.shape.h) / f64::from(self.0.shape.h);
        Ok(stripes * self.forecast(self.0.shape.c, staged)?.1)
    }

    /// An upper estimate of all weights and scales.
    pub fn stream_bytes(&self) -> u64 {
        self.slice_bytes(self.0.shape.c)
    }

    /// The room that double buffering needs, or 0 if reading the weights in place is as quick.
    pub fn wanted_room(&self) -> Result<u64, BackendError> {
        let (all, depth) = (self.stream_bytes(), self.0.shape.c);
        if all == 0 {
            return Ok(0);
        }
        if self.is_striped() {
            return Ok(all);
        }
        let (direct, staged) = (self.forecast(depth, false)?.1, self.forecast(depth, true)?.1);
        let pays = staged.max(transfer_cycles(self.0.target, all)) < direct * (1.0 - WORTHWHILE);
        Ok(if pays { all.min(2 * self.slice_bytes(2 * BRICK)) } else { 0 })
    }

    /// `room` is the free fast memory while the operation runs; `early_room` is free during the
    /// one before it too.
    pub fn layer(&self, room: u64, early_room: u64) -> Result<Layer, BackendError> {
        let depth = self.0.shape.c;
        let slice = self.slice_depth(room, early_room)?;
        let (block, _) = self.forecast(slice, self.slice_bytes(slice) <= room)?;
        let slices =
            (0..depth).step_by(slice as usize).map(|start| start..depth.min(start + slice));
        Ok(Layer { block, slices: slices.collect() })
    }

    fn slice_depth(&self, room: u64, early_room: u64) -> Result<u32, BackendError> {
        let (all, depth) = (self.stream_bytes(), self.0.shape.c);
        let bytes = (room / 2).min(COMFORTABLE_SLICE.max(all / SLICES_FOR_OVERLAP));
        if all <= bytes || self.is_striped() || room < self.slice_bytes(BRICK) {
            return Ok(depth);
        }
        let (block, cycles) = self.forecast(depth, true)?;
        let arrives_in_time =
            all <= early_room / 2 && transfer_cycles(self.0.target, all) < cycles / 2.0;
        if arrives_in_time || bytes < COMFORTABLE_SLICE && self.wanted_room()? == 0 {
            return Ok(depth);
        }
        // In whole blocks where there is room for one.
        let most = (bytes / self.slice_bytes(BRICK)).max(1) as u32 * BRICK;
        let block_depth = block.shape.c.next_multiple_of(BRICK);
        let unit = if block_depth <= most { block_depth } else { BRICK };
        let slices = depth.div_ceil(most / unit * unit);
        Ok(depth.div_ceil(slices).next_multiple_of(unit).min(depth))
    }

    fn is_striped(&self) -> bool {
        self.0.shape.h < self.0.operation.output.shape.h
    }

    /// One byte for each weight of a channel: real streams are a little smaller.
    fn filter_bytes(&self) -> u64 {
        let shape = self
            .0
            .operation
            .kernel
            .convolution()
            .map(|convolution| convolution.filter.weights.shape);
        shape.map_or(0, |shape| shape[1..].iter().map(|&size| u64::from(size)).product())
    }

    fn slice_bytes(&self, channels: u32) -> u64 {
        match self.filter_bytes() {
            0 => 0,
            bytes => ((bytes + bytes / 32 + u64::from(SCALE_BYTES) + 1) * u64::from(channels))
                .next_multiple_of(16),
        }
    }
}
