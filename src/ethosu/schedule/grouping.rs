//! Cuts the tasks into cascades: for the lowest peak of memory, or the least time under a limit.
//!
//! Both are shortest paths over the points between tasks, with a step for each possible cascade.

use std::collections::HashMap;

use super::Group;
use super::cascade::{Cascade, can_stripe};
use super::layer::Placed;
use super::memory::Layouts;
use super::model::Model;
use super::space::{Need, live_bytes};
use crate::ethosu::binary::Region;
use crate::ethosu::error::BackendError;
use crate::ethosu::host::Host;
use crate::ethosu::program::BufferId;
use crate::ethosu::target::Target;
use crate::ethosu::u55::{Access, transfer_cycles};

const LONGEST_CASCADE: usize = 24;
/// Tried for a cascade's last operation.
const STRIPE_HEIGHTS: [u32; 8] = [1, 2, 3, 4, 6, 8, 16, 32];

pub struct Grouping<'a> {
    model: &'a Model<'a>,
    target: &'a Target,
    layouts: &'a Layouts,
    region: Region,
    /// By task: the bytes alive if it runs whole, and the cascades that end with it.
    whole_bytes: Vec<u64>,
    cascades: Vec<Vec<Candidate>>,
    /// By task and stripe height.
    forecasts: HashMap<(usize, u32), Forecast>,
}

struct Candidate {
    first: usize,
    cascade: Cascade,
    /// Of the buffers that stay whole.
    fixed_bytes: u64,
}

/// An operation's cycles, with its weights read in place and with `room` to stage them in.
#[derive(Clone, Copy, Default)]
struct Forecast {
    direct: f64,
    staged: f64,
    room: u64,
}

impl<'a> Grouping<'a> {
    /// Counts the bytes that `region` would have to hold.
    pub fn new(
        model: &'a Model<'a>,
        target: &'a Target,
        layouts: &'a Layouts,
        region: Region,
        host: &dyn Host,
    ) -> Self {
        let whole = |id: BufferId| match region == Region::FastScratch && model.usages[id.0].public
        {
            true => 0,
            false => layouts.bytes(model, id, model.buffer(id).shape.h),
        };
        let need = |id: BufferId| {
            model.usages[id.0].life.map(|(first, last)| Need { bytes: whole(id), first, last })
        };
        let alive = live_bytes(model.variables().filter_map(need), model.duration());
        let mut born = vec![0; model.duration()];
        model.variables().filter_map(need).for_each(|need| born[need.first] += need.bytes);
        let stripes: Vec<_> = model
            .tasks
            .iter()
            .map(|task| task.operation.as_ref().is_some_and(can_stripe))
            .collect();

        let mut grouping = Self {
            model,
            target,
            layouts,
            region,
            whole_bytes: Vec::new(),
            cascades: Vec::new(),
            forecasts: HashMap::new(),
        };
        for (last, task) in model.tasks.iter().enumerate() {
            host.checkpoint();
            grouping
                .whole_bytes
                .push(alive[last] - layouts.overwritable_input(model, last).map_or(0, whole));
            let joins = |&first: &usize| {
                stripes[last] && stripes[first] && model.tasks[first].step == task.step
            };
            let candidate = |first| {
                let cascade = Cascade::new(model, first..last + 1)?;
                let touched = alive[first] + born[first + 1..=last].iter().sum::<u64>();
                let fixed_bytes = touched - cascade.ring_buffers().map(whole).sum::<u64>();
                Some(Candidate { first, cascade, fixed_bytes })
            };
            let firsts = (0..last).rev().take(LONGEST_CASCADE - 1).take_while(joins);
            grouping.cascades.push(firsts.map_while(candidate).collect());
        }
        grouping
    }

    /// The fewest bytes that must be alive at once.
    pub fn lowest_peak(&self) -> u64 {
        let mut peaks = vec![0];
        for (last, candidates) in self.cascades.iter().enumerate() {
            let mut best = peaks[last].max(self.whole_bytes[last]);
            for candidate in candidates {
                if peaks[candidate.first].max(candidate.fixed_bytes) < best {
                    best = best
                        .min(peaks[candidate.first].max(self.bytes(candidate, STRIPE_HEIGHTS[0])));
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
        host: &dyn Host,
    ) -> Result<Option<(Vec<Group>, f64)>, BackendError> {
        // For each point: the cycles up to it, and the cascade and stripe height that end there.
        let mut paths: Vec<(f64, Option<(usize, u32)>)> = vec![(0.0, None)];
        for last in 0..self.cascades.len() {
            host.checkpoint();
            let mut best = (f64::INFINITY, None);
            if let Some(room) = limit.checked_sub(self.whole_bytes[last]) {
                best.0 = paths[last].0 + self.cycles(vec![(last, u32::MAX)], room)?;
            }
            for index in 0..self.cascades[last].len() {
                let Some((rows, room)) = self.tallest_stripes(last, index, limit) else {
                    continue;
                };
                let Candidate { first, cascade, .. } = &self.cascades[last][index];
                let (before, stripes) = (paths[*first].0, cascade.stripe_heights(rows).collect());
                let cycles =
                    if before < best.0 { before + self.cycles(stripes, room)? } else { before };
                if cycles < best.0 {
                    best = (cycles, Some((index, rows)));
                }
            }
            paths.push(best);
        }
        let (mut end, mut groups) = (self.cascades.len(), Vec::new());
        let cycles = paths[end].0;
        while end > 0 && cycles.is_finite() {
            let group = match paths[end].1 {
                Some((index, rows)) => self.cascades[end - 1][index].cascade.group(rows),
                None => Group::whole(self.model, end - 1),
            };
            end = group.tasks.start;
            groups.push(group);
        }
        groups.reverse();
        Ok(cycles.is_finite().then_some((groups, cycles)))
    }

    fn bytes(&self, candidate: &Candidate, rows: u32) -> u64 {
        let rings = candidate.cascade.likely_rings(rows).into_iter();
        candidate.fixed_bytes
            + rings.map(|(id, held)| self.layouts.bytes(self.model, id, held)).sum::<u64>()
    }

    /// The tallest stripes that leave room for all the weights, or failing that the tallest that
    /// fit at all: their height, and the room left.
    fn tallest_stripes(&self, last: usize, index: usize, limit: u64) -> Option<(u32, u64)> {
        let candidate = &self.cascades[last][index];
        let tasks = candidate.first..last + 1;
        // Where everything fits whole, a cascade only costs time.
        if candidate.fixed_bytes > limit
            || self.whole_bytes[tasks.clone()].iter().all(|&bytes| bytes <= limit)
        {
            return None;
        }
        let weights: u64 =
            tasks.filter_map(|task| self.placed(task, 1)).map(|placed| placed.stream_bytes()).sum();
        let fitting = STRIPE_HEIGHTS
            .iter()
            .map_while(|&rows| Some((rows, limit.checked_sub(self.bytes(candidate, rows))?)));
        fitting.max_by_key(|&(rows, room)| (room >= weights, rows))
    }

    fn placed(&self, task: usize, rows: u32) -> Option<Placed<'a>> {
        let operation = self.model.tasks[task].operation.as_ref()?;
        let access = |id: BufferId| {
            let cached = self.region == Region::FastScratch && !self.model.usages[id.0].public;
            let port = if cached { self.target.cache_port } else { self.target.arena_port };
            Access { layout: self.layouts.of(id), port }
        };
        Some(Placed::new(self.target, operation, rows.min(operation.output.shape.h), access))
    }

    fn cycles(&mut self, stripes: Vec<(usize, u32)>, mut room: u64) -> Result<f64, BackendError> {
        let mut cycles = 0.0;
        for (task, rows) in stripes {
            let forecast = self.forecast(task, rows)?;
            let staged = forecast.room <= room && forecast.staged < forecast.direct;
            room -= if staged { forecast.room } else { 0 };
            cycles += if staged { forecast.staged } else { forecast.direct };
        }
        Ok(cycles)
    }

    fn forecast(&mut self, task: usize, rows: u32) -> Result<Forecast, BackendError> {
        if let Some(&known) = self.forecasts.get(&(task, rows)) {
            return Ok(known);
        }
        let Some(placed) = self.placed(task, rows) else { return Ok(Forecast::default()) };
        let [direct, staged] = [false, true].map(|staged| placed.total_cycles(staged));
        let staged = staged?.max(transfer_cycles(self.target, placed.stream_bytes()));
        let forecast = Forecast { direct: direct?, staged, room: placed.wanted_room()? };
        self.forecasts.insert((task, rows), forecast);
        Ok(forecast)
    }
}
