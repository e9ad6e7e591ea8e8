//! Whether each feature map is stored dense or as bricks.

use std::collections::{BTreeMap, BTreeSet};

use super::geometry::{covers, is_whole, row_bytes};
use super::slicing::PlacedTask;
use super::workload::Workload;
use crate::ethosu::binary::Layout;
use crate::ethosu::command::BRICK;
use crate::ethosu::generation::Access;
use crate::ethosu::program::{BufferId, Storage, View};

pub const ALIGNMENT: u64 = avior_rt::npu::payload::ALIGNMENT as u64;

/// The layout of each buffer.
#[derive(Clone, PartialEq)]
pub struct Layouts {
    by_buffer: Vec<Layout>,
    /// Results overwrite their inputs wherever they can, even if that costs time.
    is_tight: bool,
}

impl Layouts {
    /// Bricks wherever the views allow them and they are quicker. Wide elements fill a burst
    /// without them, so their padding would only cost time.
    pub fn fastest(workload: &Workload<'_>) -> Self {
        let mut layouts = Self::with(workload, |depth, bytes| {
            depth.is_multiple_of(BRICK) || depth > BRICK && bytes == 1
        });
        // Whether padding pays is decided for all buffers of one depth, so that they still line up.
        let mut users: BTreeMap<u32, (Vec<BufferId>, BTreeSet<usize>)> = BTreeMap::new();
        for (index, task) in workload.tasks.iter().enumerate() {
            for &id in task.reads.iter().chain(&task.writes) {
                let depth = workload.buffer(id).shape.c;
                if layouts.of(id) == Layout::Nhcwb16 && !depth.is_multiple_of(BRICK) {
                    let (buffers, tasks) = users.entry(depth).or_default();
                    buffers.push(id);
                    tasks.insert(index);
                }
            }
        }
        for (buffers, tasks) in users.into_values() {
            let mut cycles_with = |layout| -> f64 {
                buffers.iter().for_each(|id| layouts.by_buffer[id.0] = layout);
                let placed =
                    tasks.iter().filter_map(|&task| layouts.place(workload, task, u32::MAX, true));
                placed.map(|placed| placed.total_cycles(true).unwrap_or(f64::INFINITY)).sum()
            };
            if cycles_with(Layout::Nhcwb16) < cycles_with(Layout::Nhwc) {
                buffers.iter().for_each(|id| layouts.by_buffer[id.0] = Layout::Nhcwb16);
            }
        }
        layouts
    }

    /// `task` in stripes of at most `rows`, before its buffers have addresses. If they are `cached`,
    /// those that only the NPU sees lie in its fast memory. `None` on the CPU.
    pub fn place<'a>(
        &self,
        workload: &'a Workload<'a>,
        task: usize,
        rows: u32,
        cached: bool,
    ) -> Option<PlacedTask<'a>> {
        let (chain, target) = (workload.tasks[task].chain.as_ref()?, workload.target);
        let access = |id: BufferId| {
            let is_cached = cached && !workload.usages[id.0].public;
            Access {
                layout: self.of(id),
                port: if is_cached { target.cache_port } else { target.arena_port },
            }
        };
        Some(PlacedTask::new(
            target,
            workload.forecasts,
            chain,
            rows.min(chain.output().shape.h),
            access,
        ))
    }

    /// Bricks only where they need no padding.
    pub fn smallest(workload: &Workload<'_>) -> Self {
        Self { is_tight: true, ..Self::with(workload, |depth, _| depth.is_multiple_of(BRICK)) }
    }

    fn with(workload: &Workload<'_>, suits: impl Fn(u32, u32) -> bool) -> Self {
        let mut layouts = vec![Layout::Nhwc; workload.buffers.len()];
        for id in workload.variables() {
            let (usage, shape) = (&workload.usages[id.0], workload.buffer(id).shape);
            // A single column, like a single brick's depth, is as contiguous dense as it can be.
            if !usage.public
                && !usage.needs_dense
                && shape.w > 1
                && suits(shape.c, workload.buffer(id).element_bytes)
            {
                layouts[id.0] = Layout::Nhcwb16;
            }
        }
        Self { by_buffer: layouts, is_tight: false }
    }

    pub fn of(&self, id: BufferId) -> Layout {
        self.by_buffer[id.0]
    }

    /// The memory that `rows` rows of a buffer take.
    pub fn bytes(&self, workload: &Workload<'_>, id: BufferId, rows: u32) -> u64 {
        (row_bytes(workload.buffer(id), self.of(id)) * u64::from(rows))
            .next_multiple_of(workload.alignment)
    }

    /// The input that task `time` can write its output over, element for element.
    pub fn overwritable_input(&self, workload: &Workload<'_>, time: usize) -> Option<BufferId> {
        let chain = workload.tasks[time].chain.as_ref()?;
        let output = chain.output();
        let starts_here = workload.usages[output.buffer.0].life?.0 == time
            && workload.buffer(output.buffer).storage == Storage::Arena;
        let lines_up = |view: &View| {
            let (buffer, declared) =
                (workload.buffer(view.buffer), workload.program.buffer(view.buffer));
            // Dense bytes lie in the same places whatever rows the buffer is given.
            let is_all_dense = self.of(view.buffer) == Layout::Nhwc
                && (is_whole(view, declared) || self.is_tight && covers(view, buffer));
            (is_whole(view, buffer) || is_all_dense)
                && (view.shape, view.element.bytes(), self.of(view.buffer))
                    == (output.shape, output.element.bytes(), self.of(output.buffer))
        };
        // Sharing with a buffer that must be in the arena would keep the other out of the NPU's SRAM.
        let keeps_apart = workload.target.has_dedicated_sram() && !self.is_tight;
        let is_spent = |id: &BufferId| {
            let usage = &workload.usages[id.0];
            *id != output.buffer
                && !(keeps_apart && usage.public != workload.usages[output.buffer.0].public)
                && workload.buffer(*id).storage == Storage::Arena
                && !usage.kept
                && usage.life.is_some_and(|(_, last)| last == time)
                && (chain.reads().filter(|(view, _)| view.buffer == *id))
                    .all(|(view, reader)| reader.is_pointwise() && lines_up(view))
        };
        chain
            .reads()
            .map(|(view, _)| view.buffer)
            .find(is_spent)
            .filter(|_| starts_here && lines_up(output))
    }
}
