//! Cascades: operations that take turns, so that only a few rows lie between them at a time.
//!
//! The last operation asks for rows, and each earlier one makes just those that are missing.

use std::ops::Range;

use super::Group;
use super::geometry::{Anchor, input_area};
use super::model::Model;
use crate::ethosu::command::Area;
use crate::ethosu::program::{
    BufferId, Kernel, Operation, Padding, Pooling, Storage, Upscale, View,
};

/// Whether an operation gives the same result a few rows at a time.
pub fn can_stripe(operation: &Operation) -> bool {
    let shape = operation.output.shape;
    let row = |row| input_area(operation, &Area { rows: row..row + 1, ..Area::all(shape) });
    let (Some((_, first)), Some((_, last))) = (row(0), row(shape.h - 1)) else { return false };
    // A stripe of a padded average that had no padding itself would not be divided.
    let loses_padding = matches!(operation.kernel, Kernel::Pool { mode: Pooling::Average, .. })
        && (first.left, first.right) == (0, 0)
        && [first, last] != [Padding::default(); 2];
    shape.h > 1
        && !loses_padding
        && operation.kernel.window().upscale == Upscale::None
        && operation.inputs().chain([&operation.output]).all(|view| view.tiles.is_none())
}

pub struct Cascade {
    tasks: Range<usize>,
    stages: Vec<Stage>,
}

struct Stage {
    height: u32,
    /// Its rows for each row of the last stage.
    pace: u32,
    /// Its output, if nothing outside the cascade needs that.
    ring: Option<BufferId>,
    sources: Vec<Link>,
    /// The stages that read its output.
    readers: Vec<(usize, Link)>,
}

/// How a stage reads the output of an earlier one.
#[derive(Clone, Copy)]
struct Link {
    source: usize,
    first_row: u32,
    rows: u32,
    stride: u32,
    extent: u32,
    padding: u32,
}

impl Link {
    fn new(source: usize, first_row: u32, view: &View, reader: &Operation) -> Self {
        let window = reader.kernel.window();
        let (stride, extent, padding) = (window.stride[0], window.extent()[0], window.padding.top);
        Self { source, first_row, rows: view.shape.h, stride, extent, padding }
    }

    /// The source's rows that the reader's `row` needs.
    fn needs(&self, row: u32) -> Range<u32> {
        let start = (row * self.stride).saturating_sub(self.padding).min(self.rows - 1);
        let end = (row * self.stride + self.extent - self.padding).min(self.rows);
        self.first_row + start..self.first_row + end
    }
}

impl Cascade {
    /// `None` unless `tasks`, which can all be striped, pass whole rows on and end in the last.
    pub fn new(model: &Model<'_>, tasks: Range<usize>) -> Option<Self> {
        let mut stages: Vec<Stage> = Vec::new();
        for (index, task) in tasks.clone().enumerate() {
            let operation = model.tasks[task].operation.as_ref()?;
            let mut sources = Vec::new();
            for view in operation.inputs() {
                let writers = &model.usages[view.buffer.0].writers;
                let Some(&writer) = writers.iter().find(|writer| tasks.contains(writer)) else {
                    continue;
                };
                let (buffer, written) =
                    (model.buffer(view.buffer), &model.tasks[writer].operation.as_ref()?.output);
                let anchor = Anchor::of(view, buffer).filter(|anchor| anchor.row_step == 1)?;
                if writer >= task || writers.len() > 1 || !Anchor::is_whole(written, buffer) {
                    return None;
                }
                let link = Link::new(writer - tasks.start, anchor.origin.h, view, operation);
                stages[link.source].readers.push((index, link));
                sources.push(link);
            }
            let id = operation.output.buffer;
            let usage = &model.usages[id.0];
            let private = !usage.public
                && model.buffer(id).storage == Storage::Arena
                && usage.life.is_some_and(|(_, last)| last < tasks.end)
                && task + 1 < tasks.end;
            let height = operation.output.shape.h;
            stages.push(Stage {
                height,
                pace: 1,
                ring: private.then_some(id),
                sources,
                readers: Vec::new(),
            });
        }
        for index in (0..stages.len() - 1).rev() {
            let paces = stages[index]
                .readers
                .iter()
                .map(|(reader, link)| stages[*reader].pace * link.stride);
            stages[index].pace = paces.max()?.min(stages[index].height);
        }
        Some(Self { tasks, stages })
    }

    /// The buffers that need not be whole.
    pub fn ring_buffers(&self) -> impl Iterator<Item = BufferId> {
        self.stages.iter().filter_map(|stage| stage.ring)
    }

    /// Each task with the height of its stripes, when the last has stripes of `rows`.
    pub fn stripe_heights(&self, rows: u32) -> impl Iterator<Item = (usize, u32)> {
        self.tasks
            .clone()
            .zip(self.stages.iter().map(move |stage| (stage.pace * rows).min(stage.height)))
    }

    /// The rows that each ring needs in the first few turns, after which little changes.
    pub fn likely_rings(&self, rows: u32) -> Vec<(BufferId, u32)> {
        const TURNS: u32 = 5;
        let mut run = Run::new(self, rows);
        run.advance(self.stages.len() - 1, TURNS * rows);
        run.rings()
    }

    pub fn group(&self, rows: u32) -> Group {
        let mut run = Run::new(self, rows);
        // Rows that no stage reads may still be wanted after the cascade.
        for (index, stage) in
            self.stages.iter().enumerate().rev().filter(|(_, stage)| stage.ring.is_none())
        {
            run.advance(index, stage.height);
        }
        Group { tasks: self.tasks.clone(), rings: run.rings(), stripes: run.stripes }
    }
}

/// A cascade in progress.
struct Run<'a> {
    cascade: &'a Cascade,
    rows: u32,
    /// By stage: the rows made, and the most that were ever needed at once.
    done: Vec<u32>,
    held: Vec<u32>,
    stripes: Vec<(usize, Range<u32>)>,
}

impl<'a> Run<'a> {
    fn new(cascade: &'a Cascade, rows: u32) -> Self {
        let zeros = vec![0; cascade.stages.len()];
        Self { cascade, rows, done: zeros.clone(), held: zeros, stripes: Vec::new() }
    }

    fn advance(&mut self, index: usize, until: u32) {
        let stages = &self.cascade.stages;
        let (stage, until) = (&stages[index], until.min(stages[index].height));
        while self.done[index] < until {
            let stripe = self.done[index]..until.min(self.done[index] + stage.pace * self.rows);
            for link in &stage.sources {
                self.advance(link.source, link.needs(stripe.end - 1).end);
            }
            let unfinished = stage
                .readers
                .iter()
                .filter(|(reader, _)| self.done[*reader] < stages[*reader].height);
            let oldest = unfinished
                .map(|(reader, link)| link.needs(self.done[*reader]).start)
                .fold(stripe.start, u32::min);
            self.held[index] = self.held[index].max(stripe.end - oldest);
            self.done[index] = stripe.end;
            self.stripes.push((self.cascade.tasks.start + index, stripe));
        }
    }

    fn rings(&self) -> Vec<(BufferId, u32)> {
        let stages = self.cascade.stages.iter().zip(&self.held);
        stages.filter_map(|(stage, &held)| Some((stage.ring?, held))).collect()
    }
}
