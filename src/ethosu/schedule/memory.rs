//! The life and address of every feature map.

use std::cmp::Reverse;

use super::Group;
use super::layout::Layouts;
use super::pack::{self, Share};
use super::space::{Need, Space};
use super::workload::{Task, Workload};
use crate::ethosu::binary::{Moment, Region};
use crate::ethosu::error::Overflow;
use crate::ethosu::generation::Access;
use crate::ethosu::program::BufferId;
use crate::ethosu::target::Target;

/// Memory that one buffer has, or several in turn where outputs overwrite inputs.
pub struct Home {
    pub buffers: Vec<BufferId>,
    pub need: Need,
    pub region: Region,
    pub offset: u64,
    /// The earlier home that it may overlap, and by how many bytes.
    overwrites: Option<(usize, u64)>,
}

pub struct MemoryPlan {
    pub homes: Vec<Home>,
    /// By buffer: its index in `homes`.
    home_of: Vec<Option<usize>>,
    /// By buffer: how many rows are held at a time.
    pub rows: Vec<u32>,
    pub layouts: Layouts,
}

impl MemoryPlan {
    /// Up to `cache_bytes` of what only the NPU sees go to its dedicated SRAM.
    pub fn new(
        workload: &Workload<'_>,
        groups: &[Group],
        layouts: Layouts,
        cache_bytes: u64,
    ) -> Self {
        let mut rows: Vec<_> = workload.buffers.iter().map(|buffer| buffer.shape.h).collect();
        groups.iter().flat_map(|group| &group.rings).for_each(|&(id, held)| rows[id.0] = held);
        let mut plan = Self { homes: Vec::new(), home_of: vec![None; rows.len()], rows, layouts };
        plan.find_homes(workload, groups);
        for overwrite in groups.iter().filter_map(|group| group.overwrite.as_ref()) {
            if let [Some(input), Some(output)] = overwrite.buffers.map(|id| plan.home_of[id.0]) {
                plan.homes[output].overwrites = Some((input, overwrite.bytes));
            }
        }
        if cache_bytes > 0 {
            plan.fill_cache(workload, cache_bytes);
        }
        plan.pack(Region::Arena, workload.duration());
        plan
    }

    pub fn home(&self, id: BufferId) -> Option<&Home> {
        Some(&self.homes[self.home_of[id.0]?])
    }

    pub fn access(&self, target: &Target, id: BufferId) -> Access {
        let port = match self.home(id).map(|home| home.region) {
            Some(Region::Arena) => target.arena_port,
            Some(Region::FastScratch) => target.cache_port,
            _ => target.constants_port,
        };
        Access { layout: self.layouts.of(id), port }
    }

    pub fn homes_in(&self, region: Region) -> impl Iterator<Item = &Home> {
        self.homes.iter().filter(move |home| home.region == region)
    }

    pub fn bytes(&self, region: Region) -> u64 {
        self.homes_in(region).map(|home| home.offset + home.need.bytes).max().unwrap_or(0)
    }

    /// What `region` holds during each task.
    pub fn space(&self, region: Region, duration: usize) -> Space {
        let mut space = Space::new(duration);
        self.homes_in(region).for_each(|home| space.occupy(home.need, home.offset));
        space
    }

    /// The bytes alive in `region` during each task.
    pub fn alive(&self, region: Region, duration: usize) -> Vec<u64> {
        let (needs, shares) = self.needs(region);
        pack::least_bytes(&needs, &shares, duration)
    }

    /// The arena during each task.
    pub fn timeline(&self, workload: &Workload<'_>) -> Vec<Moment> {
        let alive = self.alive(Region::Arena, workload.duration());
        let moment = |(task, bytes): (&Task, u64)| Moment { node: task.node, bytes };
        workload.tasks.iter().zip(alive).map(moment).collect()
    }

    /// The first moment at which the most bytes are alive, and the buffers that they are in.
    pub fn peak(&self, workload: &Workload<'_>) -> Option<(Moment, Vec<BufferId>)> {
        let moments = self.timeline(workload).into_iter().enumerate();
        let (time, moment) = moments.rev().max_by_key(|(_, moment)| moment.bytes)?;
        let has_begun =
            |id: &&BufferId| workload.usages[id.0].life.is_some_and(|(first, _)| first <= time);
        let alive = (self.homes_in(Region::Arena))
            .filter(|home| (home.need.first..=home.need.last).contains(&time))
            .map(|home| *home.buffers.iter().rfind(has_begun).unwrap_or(&home.buffers[0]));
        Some((moment, alive.collect()))
    }

    /// Why this plan, the smallest, does not fit `limit`.
    pub fn overflow(&self, workload: &Workload<'_>, limit: u64) -> Overflow {
        let peak = self.peak(workload);
        let describe = |&id: &BufferId| {
            (workload.buffer(id).name.clone(), self.layouts.bytes(workload, id, self.rows[id.0]))
        };
        let mut alive: Vec<_> =
            peak.iter().flat_map(|(_, buffers)| buffers).map(describe).collect();
        alive.sort_by_key(|&(_, bytes)| Reverse(bytes));
        Overflow {
            limit,
            needed: self.bytes(Region::Arena),
            node: peak.map_or(0, |(moment, _)| moment.node),
            alive,
        }
    }

    /// The tasks of a group take turns, so what one of them uses is alive for all.
    fn find_homes(&mut self, workload: &Workload<'_>, groups: &[Group]) {
        let group_at: Vec<_> =
            groups.iter().flat_map(|group| group.tasks.clone().map(move |_| group)).collect();
        let mut variables: Vec<_> =
            workload.variables().filter_map(|id| Some((workload.usages[id.0].life?, id))).collect();
        // What is there before the first task comes before what that task writes.
        variables.sort_by_key(|&((first, _), id)| {
            (first, workload.usages[id.0].writers.first() == Some(&first))
        });
        for ((first, last), id) in variables {
            let start = group_at.get(first).map_or(first, |group| group.tasks.start);
            let end = group_at.get(last).map_or(last, |group| group.tasks.end - 1);
            let alone = group_at.get(first).is_some_and(|group| group.stripes.len() == 1)
                && workload.tasks[first].writes[..] == [id];
            let input = alone.then(|| self.layouts.overwritable_input(workload, first)).flatten();
            let index = input.and_then(|input| self.home_of[input.0]).unwrap_or_else(|| {
                let need = Need {
                    bytes: self.layouts.bytes(workload, id, self.rows[id.0]),
                    first: start,
                    last: end,
                };
                self.homes.push(Home {
                    buffers: Vec::new(),
                    need,
                    region: Region::Arena,
                    offset: 0,
                    overwrites: None,
                });
                self.homes.len() - 1
            });
            self.homes[index].buffers.push(id);
            self.homes[index].need.last = end;
            self.home_of[id.0] = Some(index);
        }
    }

    /// Where too much is alive, the smallest buffer that makes the difference stays in the arena.
    fn fill_cache(&mut self, workload: &Workload<'_>, capacity: u64) {
        let mut alive: Vec<usize> = Vec::new();
        for index in 0..self.homes.len() {
            let home = &mut self.homes[index];
            if home.need.bytes > capacity
                || home.buffers.iter().any(|id| workload.usages[id.0].public)
            {
                continue;
            }
            home.region = Region::FastScratch;
            let now = home.need.first;
            alive.retain(|&other| self.homes[other].need.last >= now);
            alive.push(index);
            let size = |index: &usize| self.homes[*index].need.bytes;
            let overwrites = alive.iter().filter_map(|&other| self.homes[other].overwrites);
            let shared = overwrites.filter(|(input, _)| alive.contains(input)).map(|each| each.1);
            let excess = (alive.iter().map(size).sum::<u64>() - shared.sum::<u64>())
                .saturating_sub(capacity);
            let enough = alive.iter().copied().filter(|other| excess > 0 && size(other) >= excess);
            if let Some(victim) = enough.min_by_key(size) {
                self.homes[victim].region = Region::Arena;
                alive.retain(|&other| other != victim);
            }
        }
        self.pack(Region::FastScratch, workload.duration());
        for home in self.homes.iter_mut().filter(|home| home.offset + home.need.bytes > capacity) {
            home.region = Region::Arena;
        }
    }

    /// Those of the homes in `region`, in order.
    fn needs(&self, region: Region) -> (Vec<Need>, Vec<Share>) {
        let (mut needs, mut shares, mut need_of) = (Vec::new(), Vec::new(), Vec::new());
        for home in &self.homes {
            need_of.push((home.region == region).then_some(needs.len()));
            if home.region != region {
                continue;
            }
            if let Some((input, bytes)) = home.overwrites
                && let Some(earlier) = need_of[input]
            {
                shares.push(Share { needs: [earlier, needs.len()], bytes });
            }
            needs.push(home.need);
        }
        (needs, shares)
    }

    fn pack(&mut self, region: Region, duration: usize) {
        let (needs, shares) = self.needs(region);
        let homes = self.homes.iter_mut().filter(|home| home.region == region);
        let offsets = pack::pack(&needs, &shares, duration);
        homes.zip(offsets).for_each(|(home, offset)| home.offset = offset);
    }
}
