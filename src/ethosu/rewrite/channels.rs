//! Drops the channels that are constant or that nothing reads.
//!
//! A convolution (the maker) produces a set of channels. Depthwise convolutions and pools (passers)
//! keep the channels apart, and further convolutions (takers) sum over them. A channel is removed
//! from all of these if every taker has only zero weights for it, or can fold its constant value
//! into a bias.

use super::constant::{self, Constant};
use crate::ethosu::command::BRICK;
use crate::ethosu::memo::Memo;
use crate::ethosu::program::{
    BufferId, ChannelScale, Convolution, Element, Filter, Kernel, Operation, Pooling, Program,
    Scale, Shape, Step, View,
};

pub fn drop_idle(program: &mut Program, memo: Option<&Memo>) {
    let private = program.private_buffers();
    let mut depths: Vec<_> = program.buffers.iter().map(|buffer| buffer.shape.c).collect();
    let mut uses = vec![Uses::default(); depths.len()];
    for step in &mut program.steps {
        let Step::Npu(run) = step else { continue };
        for (index, operation) in run.iter().enumerate() {
            let is_whole = |view: &View| {
                let buffer = &program.buffers[view.buffer.0];
                private[view.buffer.0]
                    && (view.shape.c, view.shape.elements())
                        == (buffer.shape.c, buffer.shape.elements())
                    && view.element.bytes() == buffer.element_bytes
                    && view.is_dense()
            };
            for view in operation.inputs() {
                uses[view.buffer.0].readers.push(index);
                uses[view.buffer.0].is_opaque |= !is_whole(view);
            }
            let written = &mut uses[operation.output.buffer.0];
            written.is_opaque |= !is_whole(&operation.output) || written.element.is_some();
            written.element = Some(operation.output.element);
        }
        Run { operations: run, uses: &mut uses, depths: &mut depths }.shrink(memo);
    }
    program.buffers.iter_mut().zip(depths).for_each(|(buffer, depth)| buffer.shape.c = depth);
}

#[derive(Clone, Default)]
struct Uses {
    readers: Vec<usize>,
    /// The element type that its writer stores.
    element: Option<Element>,
    /// Its channels must stay: it is used outside the run or in parts, or has several writers.
    is_opaque: bool,
    /// The constant value of each channel. Empty if nothing is known.
    constants: Vec<Constant>,
}

struct Run<'a> {
    operations: &'a mut [Operation],
    /// `uses` and `depths` are indexed by buffer.
    uses: &'a mut [Uses],
    depths: &'a mut [u32],
}

impl Run<'_> {
    fn shrink(&mut self, memo: Option<&Memo>) {
        for index in 0..self.operations.len() {
            let operation = &self.operations[index];
            let (read, written) = (&self.uses[operation.input.buffer.0], operation.output.buffer.0);
            let has_source = !read.constants.is_empty() || operation.kernel.convolution().is_some();
            if self.uses[written].is_opaque || !has_source {
                continue;
            }
            self.uses[written].constants =
                constant::outputs(operation, &self.inputs_of(operation), memo);
        }
        // Backwards, since removing a filter can leave a channel of an earlier layer unread.
        for index in (0..self.operations.len()).rev() {
            self.shrink_from(index);
        }
    }

    fn inputs_of(&self, operation: &Operation) -> Vec<Constant> {
        let read = &self.uses[operation.input.buffer.0];
        match read.constants.is_empty() || read.element != Some(operation.input.element) {
            true => vec![None; operation.input.shape.c as usize],
            false => read.constants.clone(),
        }
    }

    fn shrink_from(&mut self, maker: usize) -> Option<()> {
        let Kernel::Convolution(_) = self.operations[maker].kernel else { return None };
        let (passers, takers) = self.follow(maker)?;
        let mut is_needed = vec![false; self.operations[maker].output.shape.c as usize];
        for &taker in &takers {
            self.mark_needed(&self.operations[taker], &mut is_needed)?;
        }
        let kept = whole_bricks(is_needed)?;
        let filters =
            takers.iter().map(|&taker| self.without_inputs(&self.operations[taker], &kept));
        let filters = filters.collect::<Option<Vec<_>>>()?;
        let depth = kept.len() as u32;
        for (taker, filter) in takers.into_iter().zip(filters) {
            let operation = &mut self.operations[taker];
            operation.input = dense(&operation.input, depth);
            operation.kernel.convolution_mut()?.filter = filter;
        }
        for index in passers {
            let operation = &mut self.operations[index];
            if index != maker {
                operation.input = dense(&operation.input, depth);
            }
            operation.output = dense(&operation.output, depth);
            if let Some(convolution) = operation.kernel.convolution_mut() {
                convolution.filter = only_outputs(&convolution.filter, &kept);
            }
            let BufferId(id) = operation.output.buffer;
            let constants = &mut self.uses[id].constants;
            *constants = kept.iter().filter_map(|&c| constants.get(c as usize).copied()).collect();
            self.depths[id] = depth;
        }
        Some(())
    }

    /// The operations that write the channels of `maker`, itself included, and those that take
    /// them in. `None` if anything else sees them.
    fn follow(&self, maker: usize) -> Option<(Vec<usize>, Vec<usize>)> {
        let (mut passers, mut takers, mut next) = (vec![maker], Vec::new(), 0);
        while let Some(&index) = passers.get(next) {
            let uses = &self.uses[self.operations[index].output.buffer.0];
            if uses.is_opaque {
                return None;
            }
            for &reader in &uses.readers {
                match self.operations[reader].kernel {
                    Kernel::Convolution(_) => takers.push(reader),
                    Kernel::Depthwise(_)
                    | Kernel::Pool { mode: Pooling::Max | Pooling::Average, .. } => {
                        passers.push(reader)
                    }
                    _ => return None,
                }
            }
            next += 1;
        }
        Some((passers, takers))
    }

    /// The filters of `taker` whose result depends on their input.
    fn live_filters(&self, taker: &Operation) -> impl Iterator<Item = u32> {
        let constants = &self.uses[taker.output.buffer.0].constants;
        (0..taker.output.shape.c).filter(|&c| constants.get(c as usize).is_none_or(Option::is_none))
    }

    fn mark_needed(&self, taker: &Operation, is_needed: &mut [bool]) -> Option<()> {
        let weights = &taker.kernel.convolution()?.filter.weights;
        weights.data.as_ref()?;
        let live: Vec<_> = self.live_filters(taker).collect();
        for ((input, stored), is_needed) in (0..).zip(self.inputs_of(taker)).zip(is_needed) {
            let reads = |&filter: &u32| weights.taps(filter, input).any(|weight| weight != 0);
            *is_needed |= constant::term(taker, stored).is_none() && live.iter().any(reads);
        }
        Some(())
    }

    /// `None` if a bias would outgrow its field.
    fn without_inputs(&self, taker: &Operation, kept: &[u32]) -> Option<Filter> {
        let convolution @ Convolution { filter, .. } = taker.kernel.convolution()?;
        let inputs = (0..).zip(self.inputs_of(taker));
        let dropped = inputs.filter(|(input, _)| kept.binary_search(input).is_err());
        let known: Vec<_> = dropped
            .filter_map(|(input, stored)| Some((input, constant::term(taker, stored)?)))
            .collect();
        let constants = &self.uses[taker.output.buffer.0].constants;
        let constant = |c: u32| constants.get(c as usize).copied().flatten();
        let bits = if convolution.wide_accumulators { 39 } else { 31 };
        let channel = |(c, channel): (u32, &ChannelScale)| match constant(c) {
            Some(stored) => Some(ChannelScale {
                bias: (stored - taker.output.zero_point).into(),
                scale: Scale::ONE,
            }),
            None => {
                let bias = constant::folded_bias(convolution, c, &known);
                (bias.abs() < 1 << bits).then_some(ChannelScale { bias, ..*channel })
            }
        };
        let [outputs, h, w, _] = filter.weights.shape;
        let weights =
            filter.weights.rearranged([outputs, h, w, kept.len() as u32], |[o, y, x, i]| {
                constant(o).is_none().then(|| [o, y, x, kept[i as usize]])
            });
        let channels = (0..).zip(&filter.channels[..]).map(channel).collect::<Option<_>>()?;
        Some(Filter { weights, channels })
    }
}

/// The needed channels, and enough others to fill the last brick. `None` if that removes nothing.
fn whole_bricks(is_needed: Vec<bool>) -> Option<Vec<u32>> {
    let needed = is_needed.iter().filter(|&&is_needed| is_needed).count() as u32;
    let depth = if needed <= BRICK / 2 { BRICK / 2 } else { needed.next_multiple_of(BRICK) };
    if depth as usize >= is_needed.len() {
        return None;
    }
    let mut kept: Vec<_> = (0..is_needed.len() as u32).collect();
    kept.sort_by_key(|&channel| !is_needed[channel as usize]);
    kept.truncate(depth as usize);
    kept.sort_unstable();
    Some(kept)
}

fn only_outputs(filter: &Filter, kept: &[u32]) -> Filter {
    let [_, h, w, depth] = filter.weights.shape;
    let shape = [kept.len() as u32, h, w, depth];
    Filter {
        weights: filter.weights.rearranged(shape, |[o, y, x, i]| Some([kept[o as usize], y, x, i])),
        channels: kept.iter().map(|&channel| filter.channels[channel as usize]).collect(),
    }
}

/// The view of the whole buffer of `view` after it has shrunk to `depth` channels.
fn dense(view: &View, depth: u32) -> View {
    let shape = Shape { c: depth, ..view.shape };
    View::dense(view.buffer, shape, view.element, view.zero_point)
}
