//! Cancels transpositions and reshapes against each other.
//!
//! A layer that does not depend on its layout is computed in that of its operands' sources, which
//! moves their transpositions behind it. There they meet their inverses, vanish into the weights
//! of a dense layer, or reach the model's outputs. A model that was NCHW throughout thus becomes
//! NHWC, with a transposition at each edge.

mod frame;
mod view;
mod weights;

use std::collections::{HashMap, HashSet};

pub(super) use view::existing;

use self::frame::{Frame, elementwise_operands, movable_operands, reduced};
use self::view::{View, inverse};
use super::pass;
use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::{Integer, Layer, Op, Rearrange};
use crate::tensor::Contents;

pass!(
    /// Leaves rearranged constants for `fold-constants`.
    pub CANCEL_TRANSPOSES, "cancel-transposes", Whole(cancel)
);

/// A chain that has been visited has at most three layers, and the one at hand adds to it.
const LONGEST_CHAIN: usize = 8;
/// How many operands' layouts are tried for one layer.
const FRAMES_TRIED: usize = 4;

#[derive(Default)]
struct Survey {
    /// The tensors that a transposition may be waiting for, beyond layers that do not mind their
    /// layout; with its order, if all their readers lead to the same.
    awaited: HashMap<TensorId, Option<Vec<usize>>>,
    /// Transposed inputs of the model, which count as sources.
    pinned: HashSet<TensorId>,
}

fn cancel(graph: &mut Editor) {
    let nodes: Vec<_> = graph.nodes().collect();
    let inputs = graph.settled().0.inputs.clone();
    let mut survey = Survey::of(graph, &nodes);
    inputs.into_iter().for_each(|input| survey.transpose_at_edge(graph, input));
    for node in nodes {
        let is_plain = |id: &TensorId| graph[*id].contents != Contents::State;
        if !graph.is_open(node) || !graph[node].inputs.iter().all(is_plain) {
            continue;
        }
        let patch = match graph[node].op {
            Op::Dense(_) => weights::absorb_into_filter(graph, node, &survey),
            Op::Integer(Integer::Convolution(_)) => weights::absorb_into_taps(graph, node, &survey),
            Op::Matmul(_) => weights::absorb_into_flags(graph, node, &survey),
            _ if step(graph, node).is_some() => weights::absorb_into_channels(graph, node, &survey)
                .or_else(|| survey.shorten(graph, node)),
            _ => survey.sink(graph, node),
        };
        if let Some(edits) = patch.map(Patch::finish) {
            graph.commit(edits);
        }
    }
    for node in graph.nodes().collect::<Vec<_>>() {
        if let Some(edits) = without_copy(graph, node).map(Patch::finish) {
            graph.commit(edits);
        }
    }
}

enum Step {
    Reshape,
    Transpose(Vec<usize>),
}

fn step(graph: &Editor, node: usize) -> Option<Step> {
    let input = &graph[*graph[node].inputs.first()?];
    let rank = input.ty.shape.rank() as i64;
    match &graph[node].op {
        _ if input.contents == Contents::State || input.ty.element.is_per_axis() => None,
        Op::Reshape(_)
        | Op::Rearrange(Rearrange::ExpandDims { .. } | Rearrange::Squeeze { .. }) => {
            Some(Step::Reshape)
        }
        Op::Rearrange(Rearrange::Transpose { order }) => {
            Some(Step::Transpose(order.iter().map(|axis| axis.rem_euclid(rank) as usize).collect()))
        }
        _ => None,
    }
}

impl Survey {
    fn of(graph: &Editor, nodes: &[usize]) -> Self {
        let mut survey = Self::default();
        let mut disputed = HashSet::new();
        for &node in nodes.iter().rev() {
            let later = graph[node].outputs.iter().find_map(|id| survey.awaited.get(id)).cloned();
            let layer = graph.layer(node);
            let wish = match step(graph, node) {
                Some(Step::Transpose(order)) => Some(Some(order)),
                Some(Step::Reshape) => later.map(|_| None),
                None if matches!(layer.op, Op::Dense(_)) => None,
                None => later.filter(|_| movable_operands(&layer).is_some()),
            };
            for &id in &graph[node].inputs {
                let order = wish.clone().flatten();
                let differs = survey.awaited.get(&id).is_some_and(|earlier| *earlier != order);
                if differs || order.as_ref().is_none_or(|o| o.len() != graph[id].ty.shape.rank()) {
                    disputed.insert(id);
                }
                if wish.is_some() || survey.awaited.contains_key(&id) {
                    survey.awaited.insert(id, order.filter(|_| !disputed.contains(&id)));
                }
            }
        }
        survey
    }

    /// Transposes `input` at once if that would happen after some other layers, such as those
    /// that normalise an image.
    fn transpose_at_edge(&mut self, graph: &mut Editor, mut input: TensorId) {
        if let Some(node) = graph.sole_reader(input)
            && let Op::Quantize(_) = graph[node].op
        {
            input = graph[node].outputs[0];
        }
        let Some(Some(order)) = self.awaited.get(&input) else { return };
        let is_direct = graph.uses().readers(input).all(|node| step(graph, node).is_some());
        if is_direct || graph.uses().is_output(input) || graph[input].ty.element.is_per_axis() {
            return;
        }
        let mut patch = Patch::new(graph);
        let view = View::of(input, &graph[input].ty.shape).transposed(order);
        let there = match view.filter(|view| !view.moves()) {
            Some(view) => patch.reshaped(input, &view.shape),
            None => patch.transposed(input, order),
        };
        let Some(there) = there.ok().filter(|&there| there != input) else { return };
        let Ok(back) = patch.transposed(there, &inverse(order)) else { return };
        patch.forward(input, back);
        graph.commit(patch.finish());
        self.pinned.insert(there);
    }

    /// `id` in terms of the earliest tensor that it only rearranges.
    fn view(&self, graph: &Editor, id: TensorId) -> View {
        let mut chain = Vec::new();
        let mut source = id;
        while let Some(node) = graph.writer(source).filter(|_| !self.pinned.contains(&source))
            && let Some(step) = step(graph, node).filter(|_| chain.len() < LONGEST_CHAIN)
        {
            chain.push((step, graph[node].inputs[0], source));
            source = graph[node].inputs[0];
        }
        let alone = |id: TensorId| View::of(id, &graph[id].ty.shape);
        chain.into_iter().rev().fold(alone(source), |view, (step, input, output)| match step {
            Step::Reshape => view.reshaped(&graph[output].ty.shape),
            Step::Transpose(order) => view
                .transposed(&order)
                .or_else(|| alone(input).transposed(&order))
                .unwrap_or_else(|| alone(output)),
        })
    }

    /// Computes the result of a reshape or a transposition straight from its source.
    fn shorten<'g>(&self, graph: &'g Editor, node: usize) -> Option<Patch<'g>> {
        let (input, result) = (graph[node].inputs[0], graph[node].outputs[0]);
        let mut view = self.view(graph, result);
        if view.moves() && matches!(step(graph, node)?, Step::Reshape) {
            // Others may share the transposition, so only the reshapes after it are joined.
            let earlier = graph.writer(input)?;
            let Step::Reshape = step(graph, earlier)? else { return None };
            view = View::of(graph[earlier].inputs[0], &view.shape);
        }
        let mut patch = Patch::new(graph);
        let made = view.make(graph, &mut patch).filter(|&made| made != result)?;
        // An output that has a twin stays as it is: a copy of the twin would be no better.
        if made.0 < graph.tensor_count() && made != view.source && graph.uses().is_output(result) {
            return None;
        }
        patch.replace(result, made);
        Some(patch)
    }

    /// Computes `node` in the layout of an operand's source, unless that moves more elements.
    fn sink<'g>(&self, graph: &'g Editor, node: usize) -> Option<Patch<'g>> {
        let (layer, inputs) = (graph.layer(node), &graph[node].inputs);
        let count = movable_operands(&layer)?;
        let views: Vec<_> = inputs[..count].iter().map(|&id| self.view(graph, id)).collect();
        let is_computed = |&at: &usize| !graph[views[at].source].contents.is_constant();
        let computed: Vec<_> = (0..count).filter(is_computed).collect();
        let leads = computed.iter().filter(|&&at| views[at].source != inputs[at]);
        let leads: Vec<_> = leads.take(FRAMES_TRIED).map(|&at| &views[at]).collect();
        if reduced(&layer).is_some_and(|reduced| !reduced.contains(&true)) {
            return None;
        }

        let is_awaited = graph[node].outputs.iter().any(|id| self.awaited.contains_key(id));
        // Integers move on the NPU, and the `dequantize` of an output should stay at the edge.
        if matches!(layer.op, Op::Dequantize(_)) && !is_awaited {
            return None;
        }
        let size = |view: &View| if view.moves() { view.shape.iter().product() } else { 0 };
        let is_at_edge = |view: &View| {
            graph.uses().writer(view.source).is_none() || self.pinned.contains(&view.source)
        };
        let is_saved = |&&at: &&usize| {
            is_awaited || graph.uses().count(inputs[at]) == 1 && !is_at_edge(&views[at])
        };
        let saved: usize = computed.iter().filter(is_saved).map(|&at| size(&views[at])).sum();
        let cost = |plan: &Plan| {
            let entered = computed.iter().map(|&at| &plan.operands[at]);
            let entered: usize = entered.filter(|view| view.needs_work(graph)).map(size).sum();
            entered + if is_awaited { 0 } else { plan.results.iter().map(size).sum() }
        };
        let plans = leads.into_iter().filter_map(|lead| Plan::new(graph, &layer, lead, &views));
        let plan = plans.min_by_key(cost).filter(|plan| cost(plan) <= saved)?;

        let mut patch = Patch::new(graph);
        let mut operands = inputs.clone();
        for (at, view) in plan.operands.iter().enumerate() {
            let is_repeat = at > 0 && *view == plan.operands[at - 1];
            operands[at] = if is_repeat { operands[at - 1] } else { view.make(graph, &mut patch)? };
        }
        let made = patch.apply_all(plan.op, &operands).ok().filter(|_| operands != *inputs)?;
        for ((&old, source), mut view) in graph[node].outputs.iter().zip(made).zip(plan.results) {
            view.source = patch.named(source, &graph[old].name);
            let new = view.make(graph, &mut patch)?;
            patch.replace(old, new);
        }
        Some(patch)
    }
}

/// A layer in another layout.
struct Plan {
    op: Op,
    operands: Vec<View>,
    /// The layer's old results in terms of the new ones, whose ids are yet to be filled in.
    results: Vec<View>,
}

impl Plan {
    /// For the layout of the source of `lead`, which is one of the layer's `operands`.
    fn new(graph: &Editor, layer: &Layer, lead: &View, operands: &[View]) -> Option<Self> {
        let source = &graph[lead.source].ty.shape;
        let follows = |view: &View| match view.shape.iter().product() {
            1 => Some(View::of(view.source, &[])),
            _ => (view.shape == lead.shape && view.moves_like(lead))
                .then(|| View::of(view.source, source)),
        };
        let is_whole =
            elementwise_operands(layer).is_some() && lead.shape == layer.output().shape[..];
        let is_long = source.elements() > 1;
        let alike: Option<Vec<_>> = operands.iter().map(follows).collect();
        // TOSA's operators need operands of one rank.
        if let Some(mut operands) = alike.filter(|_| is_whole && is_long) {
            for view in operands.iter_mut().filter(|view| view.shape.is_empty()) {
                let rank = graph[view.source].ty.shape.rank();
                view.shape = vec![1; if rank == 0 { 0 } else { source.rank() }];
            }
            return Some(Self { op: layer.op.clone(), operands, results: vec![lead.clone()] });
        }
        let frame = Frame::resting(lead, source, layer)?;
        let operands = operands.iter().map(|view| frame.enter(view)).collect::<Option<_>>()?;
        let results = (0..layer.results.len()).map(|index| frame.leave(lead.source, layer, index));
        Some(Self { op: frame.restate(layer), operands, results: results.collect::<Option<_>>()? })
    }
}

/// Has the layer before a reshape that changes nothing write its result, an output, itself.
fn without_copy(graph: &Editor, node: usize) -> Option<Patch<'_>> {
    let Step::Reshape = step(graph, node).filter(|_| graph.is_open(node))? else { return None };
    let (input, result) = (graph[node].inputs[0], graph[node].outputs[0]);
    let writer = graph.private_writer(input).filter(|_| graph[input].ty == graph[result].ty)?;
    let mut patch = Patch::new(graph);
    let is_simple = writer.outputs.len() == 1 && !writer.has_effect();
    patch.rewrite(node, writer.op.clone(), &writer.inputs).ok().filter(|()| is_simple)?;
    Some(patch)
}
