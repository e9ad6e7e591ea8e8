//! Cuts the tasks into cascades: for the lowest peak of memory, or the least time under a limit.
//!
//! Both are shortest paths over the points between tasks, with a step for each possible cascade.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::Group;
use super::cascade::{Cascade, can_stripe};
use super::layout::Layouts;
use super::slicing::PlacedTask;
use super::space::{Need, live_bytes};
use super::workload::Workload;
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;
use crate::ethosu::generation::Access;
use crate::ethosu::host::Host;
use crate::ethosu::program::BufferId;
use crate::ethosu::target::Target;

/// In operations.
const LONGEST_CASCADE: usize = 24;
/// As a stripe height: the operation runs whole.
const ALL_ROWS: u32 = u32::MAX;
/// An operation takes this many times as long when its weights come in slices of half the depth.
const THIN_SLICE_SLOWDOWN: f64 = 1.1;
/// The rows per stripe that are tried for a cascade's last operation.
const STRIPE_HEIGHTS: [u32; 13] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128];

pub struct Grouping<'a> {
    workload: &'a Workload<'a>,
    target: &'a Target,
    layouts: &'a Layouts,
    region: Region,
    /// By task: the bytes alive if it runs whole, and the cascades that end with it.
    whole_bytes: Vec<u64>,
    cascades: Vec<Vec<Candidate>>,
    /// By task and stripe height.
    forecasts: FxHashMap<(usize, u32), Forecast>,
}

struct Candidate {
    first: usize,
    cascade: Cascade,
    /// The bytes of the buffers that stay whole while the cascade runs.
    fixed_bytes: u64,
    /// The result may overwrite an input. `fixed_bytes` counts both in full.
    overwrites: bool,
    /// A lower bound on the bytes alive, whatever the stripe height.
    bound: u64,
    /// The bytes alive, for each entry of [`STRIPE_HEIGHTS`].
    bytes: [OnceCell<u64>; STRIPE_HEIGHTS.len()],
}

/// An operation's cycles, with its weights read in place and with `room` bytes to stage them in.
#[derive(Clone, Copy, Default)]
struct Forecast {
    direct: f64,
    staged: f64,
    room: u64,
    /// The cycles with a half and a quarter of that room. `None` if the weights must be whole.
    cramped: Option<[f64; 2]>,
}

impl Forecast {
    /// The fewest cycles with `room` bytes for weights, and how many of those bytes that takes.
    fn within(&self, room: u64) -> (f64, u64) {
        let choices = [(self.staged, self.room)].into_iter();
        let cramped = self.cramped.into_iter().flatten().zip([self.room / 2, self.room / 4]);
        let fitting = choices.chain(cramped).find(|&(_, needed)| needed <= room);
        fitting.filter(|&(cycles, _)| cycles < self.direct).unwrap_or((self.direct, 0))
    }
}

impl<'a> Grouping<'a> {
    /// Counts the bytes that `region` would have to hold.
    pub fn new(
        workload: &'a Workload<'a>,
        target: &'a Target,
        layouts: &'a Layouts,
        region: Region,
        host: &Host<'_>,
    ) -> Self {
        let whole =
            |id: BufferId| match region == Region::FastScratch && workload.usages[id.0].public {
                true => 0,
                false => layouts.bytes(workload, id, workload.buffer(id).shape.h),
            };
        let need = |id: BufferId| {
            workload.usages[id.0].life.map(|(first, last)| Need { bytes: whole(id), first, last })
        };
        let alive = live_bytes(workload.variables().filter_map(need), workload.duration());
        let mut born = vec![0; workload.duration()];
        workload.variables().filter_map(need).for_each(|need| born[need.first] += need.bytes);
        let stripes: Vec<_> = workload
            .tasks
            .iter()
            .map(|task| task.chain.as_ref().is_some_and(|chain| can_stripe(&chain.head)))
            .collect();

        let mut grouping = Self {
            workload,
            target,
            layouts,
            region,
            whole_bytes: Vec::new(),
            cascades: Vec::new(),
            forecasts: FxHashMap::default(),
        };
        for (last, task) in workload.tasks.iter().enumerate() {
            host.progress("Finding cascades", last as u64, workload.tasks.len() as u64);
            grouping
                .whole_bytes
                .push(alive[last] - layouts.overwritable_input(workload, last).map_or(0, whole));
            let joins = |&first: &usize| {
                stripes[last] && stripes[first] && workload.tasks[first].step == task.step
            };
            let candidate = |first| {
                let cascade = Cascade::new(workload, first..last + 1)?;
                if target.conservative
                    && !super::known_ground::allows(&cascade, first..last + 1, workload, layouts)
                {
                    return None;
                }
                let touched = alive[first] + born[first + 1..=last].iter().sum::<u64>();
                let fixed_bytes = touched - cascade.ring_buffers().map(whole).sum::<u64>();
                let shared =
                    cascade.overwrites().into_iter().flatten().map(whole).min().unwrap_or(0);
                let (bound, bytes) = (fixed_bytes - shared, Default::default());
                Some(Candidate {
                    first,
                    cascade,
                    fixed_bytes,
                    overwrites: shared > 0,
                    bound,
                    bytes,
                })
            };
            let firsts = (0..=last).rev().take(LONGEST_CASCADE).take_while(joins);
            let candidates = firsts.map_while(candidate);
            let useful = candidates.filter(|each| each.first < last || each.overwrites);
            grouping.cascades.push(useful.collect());
        }
        grouping
    }

    /// The most bytes alive without any cascade.
    pub fn whole_peak(&self) -> u64 {
        self.whole_bytes.iter().copied().max().unwrap_or(0)
    }

    /// The fewest bytes that must be alive at once.
    pub fn lowest_peak(&self) -> u64 {
        let mut peaks = vec![0];
        for (last, candidates) in self.cascades.iter().enumerate() {
            let mut best = peaks[last].max(self.whole_bytes[last]);
            for candidate in candidates {
                if peaks[candidate.first].max(candidate.bound) < best {
                    best = best.min(peaks[candidate.first].max(self.bytes(candidate, 0)));
                }
            }
            peaks.push(best);
        }
        peaks[self.cascades.len()]
    }

    /// The quickest groups that keep within `limit`, with their cycles.
    pub fn quickest(
        &mut self,
        limit: u64,
        host: &Host<'_>,
    ) -> Result<Option<(Vec<Group>, f64)>, BackendError> {
        // For each boundary between tasks: the fewest cycles up to it, and the cascade and stripe
        // height that end there.
        let mut paths: Vec<(f64, Option<(usize, u32)>)> = vec![(0.0, None)];
        // The last task so far that is short of room when it runs whole.
        let mut cramped = None;
        for last in 0..self.cascades.len() {
            host.progress("Comparing schedules", last as u64, self.cascades.len() as u64);
            let mut best = (f64::INFINITY, None);
            if let Some(room) = limit.checked_sub(self.whole_bytes[last]) {
                best.0 = paths[last].0 + self.cycles(vec![(last, ALL_ROWS)], room)?;
            }
            if self.whole_bytes[last] > limit
                || self.whole_bytes[last] + self.forecast(last, ALL_ROWS)?.room > limit
            {
                cramped = Some(last);
            }
            for index in 0..self.cascades[last].len() {
                let first = self.cascades[last][index].first;
                // Where everything fits whole, a cascade only costs time.
                if cramped < Some(first) || paths[first].0 >= best.0 {
                    continue;
                }
                for (rows, room) in self.stripes_to_try(last, index, limit) {
                    let stripes = self.cascades[last][index].cascade.stripe_heights(rows).collect();
                    let cycles = paths[first].0 + self.cycles(stripes, room)?;
                    if cycles < best.0 {
                        best = (cycles, Some((index, rows)));
                    }
                }
            }
            paths.push(best);
        }
        let (mut end, mut groups) = (self.cascades.len(), Vec::new());
        let cycles = paths[end].0;
        while end > 0 && cycles.is_finite() {
            let group = match paths[end].1 {
                Some((index, rows)) => {
                    let candidate = &self.cascades[end - 1][index];
                    candidate.cascade.group(rows, self.shared_bytes(candidate, rows, true))
                }
                None => Group::whole(self.workload, end - 1),
            };
            end = group.tasks.start;
            groups.push(group);
        }
        groups.reverse();
        Ok(cycles.is_finite().then_some((groups, cycles)))
    }

    /// Entry `choice` of [`STRIPE_HEIGHTS`], lowered until the stripes are about equal.
    fn rows(&self, candidate: &Candidate, choice: usize) -> u32 {
        let (height, most) = (candidate.cascade.height(), STRIPE_HEIGHTS[choice]);
        let even = height.div_ceil(height.div_ceil(most).max(2));
        even.next_multiple_of(self.target.generation().stripe_unit()).min(most).min(height - 1)
    }

    fn shared_bytes(&self, candidate: &Candidate, rows: u32, is_exact: bool) -> u64 {
        match candidate.overwrites {
            true => candidate.cascade.shared_bytes(self.workload, self.layouts, rows, is_exact),
            false => 0,
        }
    }

    fn bytes(&self, candidate: &Candidate, choice: usize) -> u64 {
        *candidate.bytes[choice].get_or_init(|| {
            let rows = self.rows(candidate, choice);
            let rings = candidate.cascade.likely_rings(rows).into_iter();
            let rings: u64 =
                rings.map(|(id, held)| self.layouts.bytes(self.workload, id, held)).sum();
            candidate.fixed_bytes + rings - self.shared_bytes(candidate, rows, false)
        })
    }

    /// The tallest stripes that leave room to stage none, half and all of the weights: each as its
    /// rows and the bytes left under `limit`.
    fn stripes_to_try(&self, last: usize, index: usize, limit: u64) -> Vec<(u32, u64)> {
        let candidate = &self.cascades[last][index];
        if candidate.bound > limit {
            return Vec::new();
        }
        let placed = (candidate.first..=last).filter_map(|task| self.placed(task, 1));
        let weights: u64 = placed.map(|placed| placed.stream_bytes()).sum();
        let height = candidate.cascade.height();
        let distinct = |&choice: &usize| choice == 0 || 2 * STRIPE_HEIGHTS[choice - 1] < height;
        let fit = |choice| {
            Some((self.rows(candidate, choice), limit.checked_sub(self.bytes(candidate, choice))?))
        };
        let fitting: Vec<_> =
            (0..STRIPE_HEIGHTS.len()).take_while(distinct).map_while(fit).collect();
        let tallest = |wanted| fitting.iter().copied().rfind(|&(_, room)| room >= wanted);
        let mut stripes: Vec<_> =
            [0, weights / 2, weights].into_iter().filter_map(tallest).collect();
        stripes.dedup();
        stripes
    }

    fn placed(&self, task: usize, rows: u32) -> Option<PlacedTask<'a>> {
        let chain = self.workload.tasks[task].chain.as_ref()?;
        let access = |id: BufferId| {
            let cached = self.region == Region::FastScratch && !self.workload.usages[id.0].public;
            let port = if cached { self.target.cache_port } else { self.target.arena_port };
            Access { layout: self.layouts.of(id), port }
        };
        Some(PlacedTask::new(
            self.target,
            &self.workload.forecasts,
            chain,
            rows.min(chain.output().shape.h),
            access,
        ))
    }

    fn cycles(&mut self, stripes: Vec<(usize, u32)>, mut room: u64) -> Result<f64, BackendError> {
        let mut cycles = 0.0;
        for (task, rows) in stripes {
            let (own, used) = self.forecast(task, rows)?.within(room);
            (cycles, room) = (cycles + own, room - used);
        }
        Ok(cycles)
    }

    fn forecast(&mut self, task: usize, rows: u32) -> Result<Forecast, BackendError> {
        if let Some(&known) = self.forecasts.get(&(task, rows)) {
            return Ok(known);
        }
        let Some(placed) = self.placed(task, rows) else { return Ok(Forecast::default()) };
        let [direct, staged] = [false, true].map(|staged| placed.total_cycles(staged));
        let (computing, fetching) = (staged?, self.target.transfer_cycles(placed.stream_bytes()));
        let (room, staged) = (placed.wanted_room()?, computing.max(fetching));
        // Shallow slices read the input more often, and a single buffer hides no transfer.
        let cramped = (!placed.is_striped())
            .then_some([staged * THIN_SLICE_SLOWDOWN, computing * THIN_SLICE_SLOWDOWN + fetching]);
        let forecast = Forecast { direct: direct?, staged, room, cramped };
        self.forecasts.insert((task, rows), forecast);
        Ok(forecast)
    }
}
