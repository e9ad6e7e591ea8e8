//! Cuts the tasks into cascades, for the least time under a limit on memory.
//!
//! That is a shortest path over the points between tasks, with a step for each possible cascade.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Group;
use super::candidates::{Candidate, Candidates};
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;
use crate::ethosu::host::Host;

/// As a stripe height: the operation runs whole.
const ALL_ROWS: u32 = u32::MAX;
/// An operation takes this many times as long when its weights come in slices of half the depth.
const THIN_SLICE_SLOWDOWN: f64 = 1.1;

/// Once this many cascades in a row were no gain, no longer ones that end there are tried.
const PATIENCE: usize = 4;
/// A search is made only if it could undercut its rival by this factor.
const WORTH_SEARCHING: f64 = 1.02;
/// The commands of a stripe take about this many bytes. One percent more flash for them counts as
/// this many percent more time.
const STRIPE_BYTES: f64 = 100.0;
const PRICE_OF_FLASH: f64 = 0.25;
/// The same where stripes are only one way to save time, since feature maps may stay in DRAM.
const PRICE_OF_FLASH_OR_SPILL: f64 = 1.0;
/// Each byte above a search's aim counts as this many cycles.
const CYCLES_PER_EXCESS_BYTE: f64 = 1e4;

/// The bytes that may be alive.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub limit: u64,
    /// More is taken only where nothing less would do. What this leaves free eases the packing.
    pub aim: u64,
    /// A task that does not fit may run whole in the arena instead.
    pub may_spill: bool,
}

impl Bounds {
    pub fn at(limit: u64) -> Self {
        Self { limit, aim: limit, may_spill: false }
    }

    fn penalty(self, bytes: u64) -> f64 {
        bytes.saturating_sub(self.aim) as f64 * CYCLES_PER_EXCESS_BYTE
    }
}

pub struct Grouping<'a> {
    pub candidates: Candidates<'a>,
    /// By task, stripe height and the region of the feature maps that only the NPU sees.
    forecasts: RefCell<FxHashMap<(usize, u32, Region), Forecast>>,
}

/// The quickest way to a point between two tasks.
#[derive(Clone, Copy)]
struct Path {
    cycles: f64,
    /// The first task and the stripe height of the cascade that ends there, if one does.
    cascade: Option<(usize, u32)>,
}

/// An operation's cycles, with its weights read in place and with `room` bytes to stage them in.
#[derive(Clone, Copy, Default)]
struct Forecast {
    direct: f64,
    staged: f64,
    room: u64,
    weight_bytes: u64,
    /// The cycles with a half and a quarter of that room. `None` if the weights must be whole.
    cramped: Option<[f64; 2]>,
}

impl Forecast {
    fn fewest(&self) -> f64 {
        self.staged.min(self.direct)
    }

    /// The fewest cycles with `room` bytes for weights, and how many of those bytes that takes.
    fn within(&self, room: u64) -> (f64, u64) {
        let choices = [(self.staged, self.room)].into_iter();
        let cramped = self.cramped.into_iter().flatten().zip([self.room / 2, self.room / 4]);
        let fitting = choices.chain(cramped).find(|&(_, needed)| needed <= room);
        fitting.filter(|&(cycles, _)| cycles < self.direct).unwrap_or((self.direct, 0))
    }
}

impl<'a> Grouping<'a> {
    pub fn new(candidates: Candidates<'a>) -> Self {
        Self { candidates, forecasts: RefCell::default() }
    }

    /// The quickest groups within `bounds`, with their cycles, if those are `below` so many.
    pub fn quickest(
        &self,
        bounds: Bounds,
        below: f64,
        host: &Host<'_>,
    ) -> Result<Option<(Vec<Group>, f64)>, BackendError> {
        let Candidates { workload, whole_bytes, region, longest, .. } = &self.candidates;
        let Bounds { limit, aim, may_spill } = bounds;
        let (mut fewest, mut flash_bytes) = (0.0, 1.0);
        for task in 0..whole_bytes.len() {
            let whole = self.forecast(task, ALL_ROWS, *region)?;
            fewest += whole.fewest();
            flash_bytes += whole.weight_bytes as f64 + STRIPE_BYTES;
        }
        if fewest * WORTH_SEARCHING >= below {
            return Ok(None);
        }
        let price = if may_spill { PRICE_OF_FLASH_OR_SPILL } else { PRICE_OF_FLASH };
        let stripe_price = price * fewest * STRIPE_BYTES / flash_bytes;
        let mut paths = vec![Path { cycles: 0.0, cascade: None }];
        // The last task so far that is short of room when it runs whole.
        let mut cramped = None;
        for (last, &whole) in whole_bytes.iter().enumerate() {
            host.progress("Comparing schedules", last as u64, whole_bytes.len() as u64);
            let alone = match limit.checked_sub(whole) {
                Some(room) => {
                    self.forecast(last, ALL_ROWS, *region)?.within(room).0 + bounds.penalty(whole)
                }
                None if may_spill => self.forecast(last, ALL_ROWS, Region::Arena)?.within(limit).0,
                None => f64::INFINITY,
            };
            if whole > aim || whole + self.forecast(last, ALL_ROWS, *region)?.room > aim {
                cramped = Some(last);
            }
            let mut best = Path { cycles: paths[last].cycles + alone, cascade: None };
            // Where everything fits whole, a cascade only costs time.
            if let Some(cramped) = cramped.filter(|cramped| last - cramped < *longest) {
                let mut misses = 0;
                self.candidates.visit(last, |candidate| {
                    let first = candidate.cascade.tasks.start;
                    if first <= cramped
                        && candidate.bound() <= limit
                        && paths[first].cycles < best.cycles
                    {
                        let before = best.cycles;
                        self.improve(
                            &mut best,
                            paths[first].cycles,
                            candidate,
                            bounds,
                            stripe_price,
                        )?;
                        misses = if best.cycles < before || before.is_infinite() {
                            0
                        } else {
                            misses + 1
                        };
                    }
                    Ok(misses < PATIENCE)
                })?;
            }
            paths.push(best);
        }
        let (mut end, mut groups) = (whole_bytes.len(), Vec::new());
        let cycles = paths[end].cycles;
        if cycles >= below {
            return Ok(None);
        }
        while end > 0 {
            let group = match paths[end].cascade {
                Some((first, rows)) => self.candidates.group(first, end - 1, rows),
                None => Group::whole(workload, end - 1),
            };
            end = group.tasks.start;
            groups.push(group);
        }
        groups.reverse();
        Ok(Some((groups, cycles)))
    }

    /// Tries the tallest stripes that leave room to stage none, half and all of the weights.
    /// Each further stripe counts as `stripe_price` cycles.
    fn improve(
        &self,
        best: &mut Path,
        before: f64,
        candidate: &Candidate<'_>,
        bounds: Bounds,
        stripe_price: f64,
    ) -> Result<(), BackendError> {
        let (cascade, region) = (candidate.cascade, self.candidates.region);
        // Stripes are no quicker than the whole, which spares the search for most of their blocks.
        let (mut least, mut weights) = (before, 0);
        for task in cascade.tasks.clone() {
            let whole = self.forecast(task, ALL_ROWS, region)?;
            least += whole.fewest();
            weights += whole.weight_bytes;
        }
        if least + bounds.penalty(candidate.bound()) >= best.cycles {
            return Ok(());
        }
        let mut tried = None;
        let aim = match bounds.aim < bounds.limit {
            true => candidate.least_bytes().clamp(bounds.aim, bounds.limit),
            false => bounds.limit,
        };
        for wanted in [0, weights / 2, weights] {
            let Some(rows) =
                aim.checked_sub(wanted).and_then(|bytes| candidate.tallest_within(bytes))
            else {
                break;
            };
            if tried.replace(rows) == Some(rows) {
                continue;
            }
            let bytes = candidate.bytes(rows);
            let (mut cycles, mut room) =
                (before + bounds.penalty(bytes), bounds.limit.saturating_sub(bytes));
            for (task, rows) in cascade.stripe_heights(rows) {
                let (own, used) = self.forecast(task, rows, region)?.within(room);
                let height = cascade.workload.striping(task).map_or(1, |whole| whole.height);
                cycles += own + stripe_price * f64::from(height.div_ceil(rows) - 1);
                room -= used;
            }
            if cycles < best.cycles {
                *best = Path { cycles, cascade: Some((cascade.tasks.start, rows)) };
            }
        }
        Ok(())
    }

    fn forecast(&self, task: usize, rows: u32, region: Region) -> Result<Forecast, BackendError> {
        if let Some(&known) = self.forecasts.borrow().get(&(task, rows, region)) {
            return Ok(known);
        }
        let Candidates { workload, layouts, .. } = self.candidates;
        let placed = layouts.place(workload, task, rows, region == Region::FastScratch);
        let (Some(placed), target) = (placed, workload.target) else {
            return Ok(Forecast::default());
        };
        let [direct, staged] = [false, true].map(|staged| placed.total_cycles(staged));
        let (room, weight_bytes) = (placed.wanted_room()?, placed.stream_bytes());
        let (computing, fetching) = (staged?, target.transfer_cycles(weight_bytes));
        let staged = computing.max(fetching);
        // Shallow slices read the input more often, and a single buffer hides no transfer.
        let cramped = (!placed.is_striped())
            .then_some([staged * THIN_SLICE_SLOWDOWN, computing * THIN_SLICE_SLOWDOWN + fetching]);
        let forecast = Forecast { direct: direct?, staged, room, weight_bytes, cramped };
        self.forecasts.borrow_mut().insert((task, rows, region), forecast);
        Ok(forecast)
    }
}
