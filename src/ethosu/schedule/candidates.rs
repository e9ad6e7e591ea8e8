//! The cascades that are worth considering, and the memory that each takes.

use std::cell::RefCell;
use std::convert::Infallible;

use rustc_hash::FxHashMap;

use super::cascade::{Cascade, Map};
use super::known_ground;
use super::layout::Layouts;
use super::rows::Striping;
use super::space::{Need, live_bytes};
use super::workload::Workload;
use super::{Forecasts, Group, Style};
use crate::ethosu::binary::Region;
use crate::ethosu::host::Host;
use crate::ethosu::program::{BufferId, Program};
use crate::ethosu::target::Target;

/// In operations. A cascade of only a few layers may be longer, since one layer can take dozens.
const LONG_CASCADE: usize = 40;
const LONGEST_CASCADE: usize = 64;
const FEW_LAYERS: usize = 6;
/// A very long program has shorter cascades, so that it has about this many candidates.
const MOST_CANDIDATES: usize = 1 << 17;
/// A very tall or long program has taller stripes, so that it has about this many.
const MOST_STRIPES: u64 = 1 << 16;
/// The rows per stripe that are tried for a cascade's result, in units of the least. For 0,
/// see [`Cascade::paces`].
const STRIPE_HEIGHTS: [u32; 14] = [0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128];

pub struct Candidates<'a> {
    pub workload: &'a Workload<'a>,
    pub layouts: &'a Layouts,
    /// Whose bytes are counted.
    pub region: Region,
    /// By task: the bytes alive if it runs whole, before and after any input is overwritten.
    alive: Vec<u64>,
    pub whole_bytes: Vec<u64>,
    /// By task: the bytes of all buffers that have begun by its end.
    begun: Vec<u64>,
    /// In operations.
    pub longest: usize,
    least_rows: u32,
    /// By a cascade's first task, its end and the height of its stripes.
    known_bytes: RefCell<FxHashMap<(usize, usize, u32), u64>>,
}

pub struct Candidate<'a> {
    all: &'a Candidates<'a>,
    pub cascade: &'a Cascade<'a>,
    /// The bytes of the buffers that stay whole while the cascade runs.
    fixed_bytes: u64,
    /// The most by which the result could overlap an input. `fixed_bytes` counts both in full.
    most_shared: u64,
    /// What the rolling buffers hold at the least.
    window_bytes: u64,
}

impl<'a> Candidates<'a> {
    pub fn new(workload: &'a Workload<'a>, layouts: &'a Layouts, region: Region) -> Self {
        let whole = |id| whole_size(workload, layouts, region, id);
        let need = |id: BufferId| {
            workload.usages[id.0].life.map(|(first, last)| Need { bytes: whole(id), first, last })
        };
        let (needs, duration) = (|| workload.variables().filter_map(need), workload.duration());
        let alive = live_bytes(needs(), duration);
        let begun = live_bytes(needs().map(|need| Need { last: duration - 1, ..need }), duration);
        let tasks = 0..workload.tasks.len();
        let overwritten = |task| layouts.overwritable_input(workload, task).map_or(0, whole);
        let whole_bytes = Vec::from_iter(tasks.clone().map(|task| alive[task] - overwritten(task)));

        let public = workload.variables().filter(|id| workload.usages[id.0].public);
        let floor = public.map(whole).max().unwrap_or(0);
        let crowded = tasks.filter(|&task| whole_bytes[task] > floor);
        let rows: u64 =
            crowded.filter_map(|task| Some(u64::from(workload.striping(task)?.height))).sum();
        Self {
            workload,
            layouts,
            region,
            alive,
            whole_bytes,
            begun,
            longest: (MOST_CANDIDATES / duration).clamp(2, LONGEST_CASCADE),
            least_rows: rows.div_ceil(MOST_STRIPES).max(1) as u32,
            known_bytes: RefCell::default(),
        }
    }

    /// Visits those that end with task `last`, shortest first, for as long as `visit` says to go on.
    pub fn visit<E>(
        &self,
        last: usize,
        mut visit: impl FnMut(&Candidate<'_>) -> Result<bool, E>,
    ) -> Result<(), E> {
        let (workload, mut layers) = (self.workload, 1);
        // A single row that is all of its buffer cannot be made in turns.
        let rows = |task: &Striping| task.height.max(workload.buffer(task.output).shape.h);
        if workload.striping(last).map_or(0, rows) < 2 {
            return Ok(());
        }
        let mut cascade = Cascade::ending_with(workload, last);
        while cascade.tasks.len() < self.longest && cascade.extend().is_some() {
            let first = cascade.tasks.start;
            layers += usize::from(
                first < last && workload.tasks[first].node != workload.tasks[first + 1].node,
            );
            if cascade.tasks.len() > LONG_CASCADE && layers > FEW_LAYERS {
                break;
            }
            let is_allowed =
                !workload.target.conservative || known_ground::allows(&cascade, self.layouts);
            let is_useful = cascade.height() > 1 && is_allowed && cascade.needs_first();
            if is_useful && !visit(&self.candidate(&cascade))? {
                break;
            }
        }
        Ok(())
    }

    fn candidate<'b>(&'b self, cascade: &'b Cascade<'b>) -> Candidate<'b> {
        let whole = |id| whole_size(self.workload, self.layouts, self.region, id);
        let (first, last) = (cascade.tasks.start, cascade.tasks.end - 1);
        let touched = self.alive[first] + self.begun[last] - self.begun[first];
        let shared =
            cascade.spent().map(|input| whole(input.buffer).min(whole(cascade.maps[0].buffer)));
        let rings = || cascade.maps.iter().filter(|map| cascade.is_ring(map));
        let window =
            |map: &Map| self.layouts.bytes(self.workload, map.buffer, cascade.tallest_window(map));
        Candidate {
            window_bytes: rings().map(window).sum(),
            all: self,
            cascade,
            fixed_bytes: touched - rings().map(|map| whole(map.buffer)).sum::<u64>(),
            most_shared: shared.unwrap_or(0),
        }
    }

    /// The group of a candidate that [`Self::visit`] has shown.
    pub fn group(&self, first: usize, last: usize, rows: u32) -> Group {
        let mut cascade = Cascade::ending_with(self.workload, last);
        (first..=last).for_each(|_| cascade.extend().expect("it was a candidate"));
        cascade.group(self.layouts, rows, self.candidate(&cascade).most_shared > 0)
    }

    /// The fewest bytes that must be alive at once: a shortest path over the points between tasks.
    pub fn lowest_peak(&self, host: &Host<'_>) -> u64 {
        let mut peaks = vec![0];
        for (last, &whole) in self.whole_bytes.iter().enumerate() {
            host.progress("Finding cascades", last as u64, self.whole_bytes.len() as u64);
            let mut best = whole.max(peaks[last]);
            let lowest_before = peaks.iter().rev().take(self.longest).fold(best, |a, &b| a.min(b));
            let Ok(()) = self.visit::<Infallible>(last, |candidate| {
                let before = peaks[candidate.cascade.tasks.start];
                if before.max(candidate.bound()) < best {
                    best = best.min(before.max(candidate.least_bytes()));
                }
                Ok(best > lowest_before)
            });
            peaks.push(best);
        }
        peaks[self.whole_bytes.len()]
    }
}

/// The fewest bytes that must be alive at once if `program` keeps its order. `None` if it cannot be
/// scheduled.
pub fn peak_with_cascades(program: &Program, target: &Target) -> Option<u64> {
    let forecasts = Forecasts::new(target, None);
    let workload = Workload::new(program, Style::Lean, target, &forecasts).ok()?;
    let layouts = Layouts::smallest(&workload);
    Some(Candidates::new(&workload, &layouts, Region::Arena).lowest_peak(&Host::default()))
}

/// What a whole buffer takes of `region`.
fn whole_size(workload: &Workload<'_>, layouts: &Layouts, region: Region, id: BufferId) -> u64 {
    match region == Region::FastScratch && workload.usages[id.0].public {
        true => 0,
        false => layouts.bytes(workload, id, workload.buffer(id).shape.h),
    }
}

impl Candidate<'_> {
    /// A lower bound on the bytes alive, whatever the height of the stripes.
    pub fn bound(&self) -> u64 {
        self.fixed_bytes + self.window_bytes - self.most_shared
    }

    pub fn least_bytes(&self) -> u64 {
        self.bytes(self.rows(STRIPE_HEIGHTS[0]))
    }

    /// The bytes alive with stripes of `rows`.
    pub fn bytes(&self, rows: u32) -> u64 {
        let Candidates { workload, layouts, known_bytes, .. } = self.all;
        let tasks = &self.cascade.tasks;
        *known_bytes.borrow_mut().entry((tasks.start, tasks.end, rows)).or_insert_with(|| {
            let footprint = self.cascade.likely_footprint(layouts, rows);
            let rings = footprint.rings.iter().map(|&(id, held)| layouts.bytes(workload, id, held));
            self.fixed_bytes + rings.sum::<u64>().max(self.window_bytes)
                - footprint.shared_bytes.min(self.most_shared)
        })
    }

    /// The rows of the tallest stripes with which at most `limit` bytes are alive.
    pub fn tallest_within(&self, limit: u64) -> Option<u32> {
        let fits = |&height: &u32| self.bytes(self.rows(height)) <= limit;
        (self.bound() <= limit).then_some(())?;
        Some(self.rows(STRIPE_HEIGHTS[STRIPE_HEIGHTS.partition_point(fits).checked_sub(1)?]))
    }

    /// An entry of [`STRIPE_HEIGHTS`], lowered until the stripes are about equal.
    fn rows(&self, entry: u32) -> u32 {
        if entry == 0 && self.all.least_rows == 1 {
            return 0;
        }
        let (height, most) =
            (self.cascade.height(), entry.max(1).saturating_mul(self.all.least_rows));
        let even = height.div_ceil(height.div_ceil(most).max(2));
        let unit = self.all.workload.target.generation().stripe_unit();
        even.next_multiple_of(unit).min(most).min(height - 1)
    }
}
