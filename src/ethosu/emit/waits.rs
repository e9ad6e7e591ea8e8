//! Keeps transfers and kernels, which run at the same time, off each other's bytes.

use std::collections::VecDeque;
use std::ops::Range;

use avior_rt::npu::{AnyNpu, RegisterSet};
use smallvec::SmallVec;

use super::{Controls, Stream};
use crate::ethosu::binary::Region;
use crate::ethosu::command::{Area, Extent, FeatureMap, KernelCommand};

/// The bytes that a kernel or transfer touches.
#[derive(Default)]
pub struct Footprint {
    reads: SmallVec<[Bytes; 4]>,
    writes: SmallVec<[Bytes; 1]>,
}

/// The region is `None` for the NPU's internal memory.
type Bytes = (Option<Region>, Range<u64>);

impl Footprint {
    pub fn read(&mut self, extent: Extent) {
        self.reads.push((Some(extent.region), extent.start..extent.end()));
    }

    pub fn write(&mut self, extent: Extent) {
        self.writes.push((Some(extent.region), extent.start..extent.end()));
    }

    /// Adds the feature maps and the streams of `command`.
    pub fn add(&mut self, command: &KernelCommand<'_>) {
        let spans = |map: &FeatureMap| {
            let (region, spans) = (Some(map.region), map.spans(&Area::all(map.shape)));
            spans.map(move |span| (region, span.start as u64..span.end as u64))
        };
        self.reads.extend(command.inputs().flat_map(spans));
        self.writes.extend(spans(&command.output));
        command.streams.iter().flatten().for_each(|&stream| self.read(stream));
    }

    pub fn read_internal(&mut self, bytes: Range<u64>) {
        self.reads.push((None, bytes));
    }

    pub fn write_internal(&mut self, bytes: Range<u64>) {
        self.writes.push((None, bytes));
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let meet =
            |a: &Bytes, b: &Bytes| a.0 == b.0 && a.1.start.max(b.1.start) < a.1.end.min(b.1.end);
        let any_meet = |these: &[Bytes], those: &[Bytes]| {
            these.iter().any(|a| those.iter().any(|b| meet(a, b)))
        };
        any_meet(&self.writes, &other.reads)
            || any_meet(&self.reads, &other.writes)
            || any_meet(&self.writes, &other.writes)
    }
}

pub struct Waits {
    kernels: Unfinished,
    transfers: Unfinished,
}

/// Work of one kind that may still be running, oldest first.
struct Unfinished {
    footprints: VecDeque<Footprint>,
    /// The hardware finishes the oldest before it starts one more than this.
    capacity: usize,
    /// The code of the command that waits for it.
    wait: u16,
}

impl Waits {
    pub fn new<R>(npu: AnyNpu, controls: &Controls<R>) -> Self {
        let unfinished =
            |capacity, wait| Unfinished { footprints: VecDeque::new(), capacity, wait };
        Self {
            kernels: unfinished(npu.max_outstanding_kernels(), controls.kernel_wait),
            transfers: unfinished(npu.max_outstanding_dmas(), controls.dma_wait),
        }
    }

    pub fn keep_one_transfer(&mut self) {
        self.transfers.capacity = 1;
    }

    pub fn finish_kernels(&mut self, stream: &mut Stream<impl RegisterSet>) {
        if let Some(newest) = self.kernels.footprints.len().checked_sub(1) {
            self.kernels.wait_through(stream, newest);
        }
    }

    pub fn before_kernel(&mut self, stream: &mut Stream<impl RegisterSet>, footprint: Footprint) {
        self.transfers.wait_for(stream, &footprint);
        self.kernels.start(footprint);
    }

    pub fn before_dma(&mut self, stream: &mut Stream<impl RegisterSet>, footprint: Footprint) {
        self.transfers.wait_for(stream, &footprint);
        self.kernels.wait_for(stream, &footprint);
        // A full queue would stall by itself, but no stream of Vela's relies on that.
        if self.transfers.footprints.len() == self.transfers.capacity {
            self.transfers.wait_through(stream, 0);
        }
        self.transfers.start(footprint);
    }
}

impl Unfinished {
    fn wait_for(&mut self, stream: &mut Stream<impl RegisterSet>, next: &Footprint) {
        if let Some(newest) =
            self.footprints.iter().rposition(|running| running.conflicts_with(next))
        {
            self.wait_through(stream, newest);
        }
    }

    /// Waits until the work at `index`, and all before it, has finished.
    fn wait_through(&mut self, stream: &mut Stream<impl RegisterSet>, index: usize) {
        self.footprints.drain(..=index);
        stream.operation(self.wait, self.footprints.len() as u16);
    }

    fn start(&mut self, footprint: Footprint) {
        if self.footprints.len() == self.capacity {
            self.footprints.pop_front();
        }
        self.footprints.push_back(footprint);
    }
}
