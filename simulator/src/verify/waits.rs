//! DMA and kernels run at the same time; only a wait keeps one out of the other's way.

use std::collections::VecDeque;

use avior_rt::npu::AnyNpu;

use super::footprint::{Footprint, describe};
use crate::violation::{Checked, fault};

/// The operations that may be unfinished, oldest first, each with its position.
pub(super) struct InFlight {
    npu: AnyNpu,
    kernels: Queue,
    dmas: Queue,
    /// The latest DMAs that a full queue has finished since the last wait.
    unawaited: Queue,
}

/// Bounds the time that each kernel takes to check.
const MOST_UNAWAITED: usize = 32;

type Queue = VecDeque<(usize, Footprint)>;

impl InFlight {
    pub fn new(npu: AnyNpu) -> Self {
        Self { npu, kernels: Queue::new(), dmas: Queue::new(), unawaited: Queue::new() }
    }

    pub fn check_explicit_wait(&self, kernel: &Footprint) -> Checked {
        find_clash(&self.unawaited, |dma| kernel.conflict(dma)).map_or(Ok(()), |(other, place)| {
            Err(fault!(
                ImplicitDmaWait,
                "the kernel shares {place} with the DMA at word {other}, and no wait follows that"
            ))
        })
    }

    /// A full queue finishes its oldest DMA before it takes another.
    fn make_room_for_dma(&mut self) {
        let finished = (self.dmas.len() + 1).saturating_sub(self.npu.max_outstanding_dmas());
        self.unawaited.extend(self.dmas.drain(..finished));
        self.unawaited.drain(..self.unawaited.len().saturating_sub(MOST_UNAWAITED));
    }

    pub fn wait_for_dmas(&mut self, left: usize) {
        let covered = (self.unawaited.len() + self.dmas.len()).saturating_sub(left);
        self.unawaited.drain(..covered.min(self.unawaited.len()));
        self.dmas.drain(..self.dmas.len().saturating_sub(left));
    }

    pub fn wait_for_kernels(&mut self, left: usize) {
        self.kernels.drain(..self.kernels.len().saturating_sub(left));
    }

    pub fn start_kernel(&mut self, word: usize, footprint: Footprint) -> Checked {
        let checked = self.check_kernel(&footprint);
        self.kernels.push_back((word, footprint));
        self.wait_for_kernels(self.npu.max_outstanding_kernels());
        checked
    }

    pub fn check_kernel(&self, footprint: &Footprint) -> Checked {
        let clash = find_clash(&self.dmas, |dma| footprint.conflict(dma));
        clash.map_or(Ok(()), |(other, place)| {
            Err(fault!(
                MissingDmaWait,
                "the kernel shares {place} with the unfinished DMA at word {other}"
            ))
        })
    }

    pub fn start_dma(&mut self, word: usize, footprint: Footprint, may_overtake: bool) -> Checked {
        self.make_room_for_dma();
        let with_kernel = find_clash(&self.kernels, |kernel| footprint.conflict(kernel));
        let with_dma = find_clash(&self.dmas, |dma| footprint.reads_from(dma));
        let overtaken =
            find_clash(&self.dmas, |dma| footprint.conflict(dma).filter(|_| may_overtake));
        self.dmas.push_back((word, footprint));
        match (with_kernel, with_dma, overtaken) {
            (Some((other, place)), ..) => Err(fault!(
                MissingKernelWait,
                "the DMA shares {place} with the unfinished kernel at word {other}"
            )),
            (_, Some((other, place)), _) => Err(fault!(
                MissingDmaWait,
                "the DMA reads {place}, which the unfinished DMA at word {other} writes"
            )),
            (.., Some((other, place))) => Err(fault!(
                MissingDmaWait,
                "the DMA writes {place}, which the unfinished DMA at word {other} uses"
            )),
            (None, None, None) => Ok(()),
        }
    }
}

/// The position of the newest operation that clashes, and the place where it does.
fn find_clash(queue: &Queue, clash: impl Fn(&Footprint) -> Option<i64>) -> Option<(usize, String)> {
    queue.iter().rev().find_map(|(word, other)| Some((*word, describe(clash(other)?))))
}
