//! Keeps transfers and kernels, which run at the same time, off each other's bytes.

use std::collections::VecDeque;
use std::ops::Range;

use avior_rt::npu::Npu;
use avior_rt::npu::u55::Opcode;
use smallvec::SmallVec;

use super::stream::Stream;
use crate::ethosu::binary::Region;
use crate::ethosu::command::Extent;

/// The bytes that a kernel or transfer touches.
#[derive(Default)]
pub struct Footprint {
    reads: SmallVec<[Bytes; 4]>,
    writes: SmallVec<[Bytes; 1]>,
}

/// The region is `None` for SHRAM.
type Bytes = (Option<Region>, Range<u64>);

impl Footprint {
    pub fn read(&mut self, extent: Extent) {
        self.reads.push((Some(extent.region), extent.start..extent.end()));
    }

    pub fn write(&mut self, extent: Extent) {
        self.writes.push((Some(extent.region), extent.start..extent.end()));
    }

    pub fn read_spans(&mut self, region: Region, spans: impl Iterator<Item = Range<i64>>) {
        self.reads.extend(spans.map(|span| (Some(region), span.start as u64..span.end as u64)));
    }

    pub fn write_spans(&mut self, region: Region, spans: impl Iterator<Item = Range<i64>>) {
        self.writes.extend(spans.map(|span| (Some(region), span.start as u64..span.end as u64)));
    }

    pub fn read_shram(&mut self, bytes: Range<u64>) {
        self.reads.push((None, bytes));
    }

    pub fn write_shram(&mut self, bytes: Range<u64>) {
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
    wait: Opcode,
}

impl Waits {
    pub fn new(npu: Npu) -> Self {
        let unfinished =
            |capacity, wait| Unfinished { footprints: VecDeque::new(), capacity, wait };
        Self {
            kernels: unfinished(npu.max_outstanding_kernels(), Opcode::KernelWait),
            transfers: unfinished(npu.max_outstanding_dmas(), Opcode::DmaWait),
        }
    }

    pub fn before_kernel(&mut self, stream: &mut Stream, footprint: Footprint) {
        self.transfers.wait_for(stream, &footprint);
        self.kernels.start(footprint);
    }

    pub fn before_dma(&mut self, stream: &mut Stream, footprint: Footprint) {
        self.transfers.wait_for(stream, &footprint);
        self.kernels.wait_for(stream, &footprint);
        self.transfers.start(footprint);
    }
}

impl Unfinished {
    fn wait_for(&mut self, stream: &mut Stream, next: &Footprint) {
        if let Some(newest) =
            self.footprints.iter().rposition(|running| running.conflicts_with(next))
        {
            self.footprints.drain(..=newest);
            stream.operation(self.wait, self.footprints.len() as u16);
        }
    }

    fn start(&mut self, footprint: Footprint) {
        if self.footprints.len() == self.capacity {
            self.footprints.pop_front();
        }
        self.footprints.push_back(footprint);
    }
}
