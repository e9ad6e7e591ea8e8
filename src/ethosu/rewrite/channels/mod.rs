//! Drops the channels that are constant or that nothing reads.
//!
//! A channel is removed from a whole [`Family`] if every taker has only zero weights for it, or can
//! fold its constant value into a bias.

mod constant;
mod family;

use constant::Constant;
use family::{Family, Users, is_broadcast};

use crate::ethosu::command::BRICK;
use crate::ethosu::memo::Memo;
use crate::ethosu::program::{
    BufferId, ChannelScale, Convolution, Filter, Kernel, Operation, Program, Scale, Shape, Step,
    View,
};

/// No buffer is made shallower than this.
const FEWEST_CHANNELS: u32 = BRICK / 2;

pub fn drop_idle(program: &mut Program, memo: Option<&Memo>) {
    let private = program.private_buffers();
    let mut depths: Vec<_> = program.buffers.iter().map(|buffer| buffer.shape.c).collect();
    let (mut users, mut constants) =
        (vec![Users::default(); depths.len()], vec![Vec::new(); depths.len()]);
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
                users[view.buffer.0].readers.push(index);
                users[view.buffer.0].is_opaque |= !is_whole(view);
            }
            let written = &mut users[operation.output.buffer.0];
            written.is_opaque |=
                written.writer.replace(index).is_some() || !is_whole(&operation.output);
        }
        Run { operations: run, users: &mut users, constants: &mut constants, depths: &mut depths }
            .shrink(memo);
    }
    program.buffers.iter_mut().zip(depths).for_each(|(buffer, depth)| buffer.shape.c = depth);
}

/// All but `operations` are indexed by buffer.
struct Run<'a> {
    operations: &'a mut [Operation],
    users: &'a mut [Users],
    /// The constant value of each channel. Empty if none has one.
    constants: &'a mut [Vec<Constant>],
    depths: &'a mut [u32],
}

impl Run<'_> {
    fn shrink(&mut self, memo: Option<&Memo>) {
        for operation in self.operations.iter() {
            let BufferId(written) = operation.output.buffer;
            let has_source = operation.kernel.convolution().is_some()
                || operation.inputs().any(|view| !self.constants[view.buffer.0].is_empty());
            if self.users[written].is_opaque || !has_source {
                continue;
            }
            let found = match operation.kernel {
                Kernel::Elementwise { .. } => {
                    constant::elementwise(operation, |view| self.constants_of(view))
                }
                _ => constant::outputs(operation, &self.constants_of(&operation.input), memo),
            };
            if found.iter().any(Option::is_some) {
                self.constants[written] = found;
            }
        }
        // Backwards, since removing a filter can leave a channel of an earlier layer unread.
        for index in (0..self.operations.len()).rev() {
            self.shrink_from(index);
        }
    }

    fn constants_of(&self, view: &View) -> Vec<Constant> {
        let known = &self.constants[view.buffer.0];
        let is_as_written = |writer: usize| self.operations[writer].output.element == view.element;
        match !known.is_empty() && self.users[view.buffer.0].writer.is_some_and(is_as_written) {
            true => known.clone(),
            false => vec![None; view.shape.c as usize],
        }
    }

    fn shrink_from(&mut self, maker: usize) -> Option<()> {
        let Operation { kernel: Kernel::Convolution(_), output, .. } = self.operations[maker]
        else {
            return None;
        };
        (output.shape.c > FEWEST_CHANNELS).then_some(())?;
        let Family { makers, passers, takers } =
            Family::around(output.buffer, self.operations, self.users)?;
        let mut is_needed = vec![false; output.shape.c as usize];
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
        for &passer in &passers {
            let views = self.operations[passer].views_mut().filter(|view| !is_broadcast(view));
            views.for_each(|view| *view = dense(view, depth));
        }
        for index in makers.into_iter().chain(passers) {
            let operation = &mut self.operations[index];
            operation.output = dense(&operation.output, depth);
            if let Some(convolution) = operation.kernel.convolution_mut() {
                convolution.filter = only_outputs(&convolution.filter, &kept);
            }
            let BufferId(id) = operation.output.buffer;
            let constants = &mut self.constants[id];
            *constants = kept.iter().filter_map(|&c| constants.get(c as usize).copied()).collect();
            self.depths[id] = depth;
        }
        Some(())
    }

    /// The filters of `taker` whose result depends on their input.
    fn live_filters(&self, taker: &Operation) -> impl Iterator<Item = u32> {
        let constants = &self.constants[taker.output.buffer.0];
        (0..taker.output.shape.c).filter(|&c| constants.get(c as usize).is_none_or(Option::is_none))
    }

    fn mark_needed(&self, taker: &Operation, is_needed: &mut [bool]) -> Option<()> {
        let weights = &taker.kernel.convolution()?.filter.weights;
        weights.data.as_ref()?;
        let live: Vec<_> = self.live_filters(taker).collect();
        for ((input, stored), is_needed) in
            (0..).zip(self.constants_of(&taker.input)).zip(is_needed)
        {
            let reads = |&filter: &u32| weights.taps(filter, input).any(|weight| weight != 0);
            *is_needed =
                *is_needed || constant::term(taker, stored).is_none() && live.iter().any(reads);
        }
        Some(())
    }

    /// `None` if a bias would outgrow its field.
    fn without_inputs(&self, taker: &Operation, kept: &[u32]) -> Option<Filter> {
        let convolution @ Convolution { filter, .. } = taker.kernel.convolution()?;
        let inputs = (0..).zip(self.constants_of(&taker.input));
        let dropped = inputs.filter(|(input, _)| kept.binary_search(input).is_err());
        let known: Vec<_> = dropped
            .filter_map(|(input, stored)| Some((input, constant::term(taker, stored)?)))
            .collect();
        let constants = &self.constants[taker.output.buffer.0];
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
    let depth =
        if needed <= FEWEST_CHANNELS { FEWEST_CHANNELS } else { needed.next_multiple_of(BRICK) };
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
