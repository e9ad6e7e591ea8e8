//! A quick and hopeful estimate of a schedule's time: weights flow from the slow memory without a
//! pause, into whatever room the feature maps leave.

use std::collections::HashSet;

use super::Fit;
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;

/// More memory is of no use once it saves less than this share of the time.
const NEGLIGIBLE: f64 = 0.002;

pub struct Flow {
    /// By group.
    loads: Vec<Load>,
    /// The bytes that DMA fetches in a cycle; `None` if weights are not staged.
    rate: Option<f64>,
    /// An upper estimate for all operations, counting shared weights each time.
    pub weight_bytes: u64,
    /// The bytes that staging takes beyond a steady flow: a double buffer, and the shared weights.
    buffer_bytes: u64,
}

struct Load {
    step: usize,
    /// With all weights staged.
    cycles: f64,
    /// The part of those that may be hidden.
    start_cycles: f64,
    /// Of the weights that no earlier operation has read.
    weight_bytes: u64,
    /// What the feature maps take of the fast memory.
    alive_bytes: u64,
}

impl Flow {
    pub fn of(fit: &Fit<'_>) -> Result<Self, BackendError> {
        let (workload, target, placed) = (fit.workload, fit.workload.target, fit.placed());
        let alive = fit
            .memory
            .alive(target.sram_of(Region::Arena, Region::FastScratch), workload.duration());
        let (mut loads, mut seen, mut shared) = (Vec::new(), HashSet::new(), HashSet::new());
        let (mut weight_bytes, mut shared_bytes, mut widest) = (0, 0, 0);
        for group in &fit.groups {
            let (step, alive_bytes) =
                (workload.tasks[group.tasks.start].step, alive[group.tasks.start]);
            let (mut load, mut wanted) =
                (Load { step, cycles: 0.0, start_cycles: 0.0, weight_bytes: 0, alive_bytes }, 0);
            for placed in placed[group.tasks.clone()].iter().flatten() {
                load.cycles += placed.total_cycles(true)?;
                load.start_cycles += placed.start_cycles();
                let Some(weights) = placed.weights() else { continue };
                let bytes = placed.stream_bytes();
                // Placeholders are equal by their shape alone, yet each has a stream of its own.
                if weights.data.is_none() || seen.insert(weights) {
                    load.weight_bytes += bytes;
                } else if shared.insert(weights) {
                    shared_bytes += bytes;
                }
                (weight_bytes, wanted) =
                    (weight_bytes + bytes, wanted + placed.double_buffer_bytes());
            }
            widest = widest.max(wanted);
            loads.push(load);
        }
        let rate = (target.constants_port != target.cache_port).then(|| target.transfer_rate());
        Ok(Self { loads, rate, weight_bytes, buffer_bytes: widest + shared_bytes })
    }

    /// In `ceiling` bytes of fast memory, if weights compress to this `share` of their upper estimate.
    pub fn cycles(&self, ceiling: u64, share: f64) -> f64 {
        self.play(ceiling, share, |load| load.cycles)
    }

    /// As [`Self::cycles`], if no command takes any time to start.
    pub fn fewest_cycles(&self, ceiling: u64, share: f64) -> f64 {
        self.play(ceiling, share, |load| (load.cycles - load.start_cycles).max(0.0))
    }

    fn play(&self, ceiling: u64, share: f64, computing: impl Fn(&Load) -> f64) -> f64 {
        let Some(rate) = self.rate else { return self.loads.iter().map(computing).sum() };
        // The bytes that have been fetched ahead. Nothing is for another step.
        let (mut total, mut stock, mut step) = (0.0, 0.0_f64, 0);
        for load in &self.loads {
            let (room, needed) =
                (ceiling.saturating_sub(load.alive_bytes) as f64, load.weight_bytes as f64 * share);
            stock = if std::mem::replace(&mut step, load.step) == load.step {
                stock.min(room)
            } else {
                0.0
            };
            let cycles = computing(load).max((needed - stock) / rate);
            (total, stock) = (total + cycles, room.min(stock + cycles * rate - needed));
        }
        total
    }

    /// The size beyond which more fast memory is of no use, where feature maps take `map_bytes`.
    pub fn ample_bytes(&self, map_bytes: u64) -> u64 {
        if self.rate.is_none() {
            return map_bytes;
        }
        let good = self.cycles(u64::MAX, 1.0) * (1.0 + NEGLIGIBLE);
        let (mut low, mut high) = (map_bytes, map_bytes + self.weight_bytes);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.cycles(middle, 1.0) <= good { (low, middle) } else { (middle + 1, high) };
        }
        // Real transfers come in slices, and fill the room less well.
        high + (high - map_bytes) / 2 + self.buffer_bytes
    }
}
