//! Chooses which activations have 16 bits.
//!
//! An operator's operands and result have one width, so a tensor keeps 16 bits only if the node
//! that computes it and all that read it work in 16. A *move* widens them all for one tensor. The
//! moves that remove the most error for their cycles and SRAM are taken first.

use super::assemble::{draft, is_hard_swish};
use super::outputs::crowded;
use super::plan::Plan;
use super::range::symmetric;
use super::rule::{self, Rule};
use super::{Activations, Cost, Hardware, Options, Session};
use crate::graph::{Builder, Graph, Tensor, TensorId};
use crate::ops::{Op, Quantize};
use crate::tensor::{Contents, DType, Element, TensorType};

/// Without a latency budget, `mixed` takes at most this many times the cycles of `i8`.
const SLOWDOWN: f64 = 1.25;
/// Drafts are held to this share of a limit, since the fitted weights compress a little differently.
const MARGIN: f64 = 0.99;
/// A move must divide the error by one plus this many times the share of cycles that it adds.
const WORTH: f64 = 3.0;
/// A tensor as large as all SRAM counts as this share of all cycles.
const SRAM_PRICE: f64 = 0.05;
const ROUNDS: usize = 8;
/// The moves of this many of the noisiest tensors also grow, by so many neighbours.
const GROWN: usize = 12;
const GROWTH: usize = 4;

/// Sets `plan.wide`.
pub fn choose(session: &Session<'_>, plan: &mut Plan, options: &Options) -> Result<(), String> {
    let allowed = widenable(plan, session.hardware);
    for crowded in crowded(&plan.network, &plan.extents) {
        for id in crowded.joins {
            plan.wide[id.0] = allowed[id.0];
            plan.ranges[id.0].wide = symmetric(DType::I16, 1.125 * crowded.largest);
        }
    }
    match options.activations {
        Activations::I8 => {}
        Activations::I16 => plan.wide = allowed,
        Activations::Mixed => {
            widen_front_end(session, plan, &allowed, options.cycles)?;
            plan.wide = mixed(session, plan, allowed, options.cycles)?;
        }
    }
    Ok(())
}

/// Gradients understate what 8 bits do to it, so it has 16 if the budgets allow that.
fn widen_front_end(
    session: &Session<'_>,
    plan: &mut Plan,
    allowed: &[bool],
    budget: Option<u64>,
) -> Result<(), String> {
    if plan.network.front_end.is_empty() {
        return Ok(());
    }
    let start = plan.wide.clone();
    plan.network.front_end.iter().for_each(|id| plan.wide[id.0] = allowed[id.0]);
    let cost = session.hardware.measure(&draft(plan, session.hardware)?.0);
    let limit = budget.map_or(f64::INFINITY, |cycles| MARGIN * cycles as f64);
    if !cost.is_ok_and(|cost| cost.cycles as f64 <= limit) {
        plan.wide = start;
    }
    Ok(())
}

/// By root: whether all nodes that give its element have a 16-bit form on the NPU.
pub fn widenable(plan: &Plan, hardware: &dyn Hardware) -> Vec<bool> {
    let network = &plan.network;
    let mut allowed: Vec<_> = network.tensors().map(|id| network.is_float(id)).collect();
    let unit = symmetric(DType::I16, 1.0);
    for (_, node, rule) in network.nodes() {
        if matches!(rule, Rule::Rescales | Rule::Keeps) && !is_hard_swish(&node.op) {
            let mut layer = network.graph.layer(node);
            layer.op = rule::quantized(&node.op, &unit);
            for operand in layer.operands.iter_mut().filter(|own| own.ty.dtype().is_float()) {
                (operand.ty.element, operand.contents) = (unit.clone(), Contents::Runtime);
            }
            allowed[network.root(node.outputs[0]).0] &=
                layer.op.infer(&layer.operands).is_ok_and(|results| {
                    layer.results = results;
                    rule == Rule::Rescales || hardware.accepts(&layer)
                });
        }
    }
    allowed
}

fn mixed(
    session: &Session<'_>,
    plan: &mut Plan,
    mut allowed: Vec<bool>,
    budget: Option<u64>,
) -> Result<Vec<bool>, String> {
    let start = plan.wide.clone();
    let mut round = 0;
    let mut measure = |plan: &mut Plan, wide: &[bool]| {
        (session.progress)("Choosing widths", round, ROUNDS + 2);
        round += 1;
        plan.wide = wide.to_vec();
        let (graph, origins) = draft(plan, session.hardware)?;
        Ok::<_, String>(
            session.hardware.measure(&graph).ok().map(|cost| by_root(plan, cost, &origins)),
        )
    };
    // What does not compile in 8 bits will not in 16, and `build` says why.
    let Some(narrow) = measure(plan, &start)? else { return Ok(start) };
    let wide = measure(plan, &allowed)?;
    let search = Search::new(plan, &narrow, wide.as_ref(), session.hardware)?;
    let limit = budget.map_or(SLOWDOWN * narrow.cycles as f64, |cycles| cycles as f64);
    let permitted = MARGIN * limit - narrow.cycles as f64;
    let (mut allowance, mut best) = (permitted.max(0.0), None);
    for _ in 0..ROUNDS {
        let choice = search.greedy(start.clone(), &allowed, allowance);
        if choice.wide == *best.as_ref().unwrap_or(&start) {
            break;
        }
        match measure(plan, &choice.wide)?.map(|cost| cost.cycles as f64 - narrow.cycles as f64) {
            Some(added) if added <= permitted => {
                if best.replace(choice.wide).is_some() || added > 0.85 * permitted {
                    break;
                }
                allowance *= 0.95 * (permitted / added.max(1.0)).min(2.0);
            }
            _ if best.is_some() => break,
            Some(added) => allowance = 0.95 * choice.cycles * permitted / added,
            // It does not fit the SRAM.
            None => {
                let widened = (0..start.len()).filter(|&id| choice.wide[id] && !start[id]);
                let largest = widened.map(|id| search.elements[id]).max().unwrap_or(0);
                (0..start.len())
                    .for_each(|id| allowed[id] &= 4 * search.elements[id] < 3 * largest);
            }
        }
    }
    Ok(best.unwrap_or(start))
}

/// `cost` with its cycles by root and not by node of the draft.
fn by_root(plan: &Plan, mut cost: Cost, origins: &[usize]) -> Cost {
    let mut cycles = vec![0; plan.wide.len()];
    for (&origin, own) in origins.iter().zip(&cost.node_cycles) {
        let results = plan.network.graph.nodes[origin].outputs.first();
        results.into_iter().for_each(|&id| cycles[plan.network.root(id).0] += own);
    }
    cost.node_cycles = cycles;
    cost
}

/// The lists are by root.
struct Search {
    /// The roots that are computed from it.
    readers: Vec<Vec<usize>>,
    /// The roots that it is computed from.
    sources: Vec<Vec<usize>>,
    elements: Vec<usize>,
    /// The error that 16 bits remove.
    gains: Vec<f64>,
    /// The cycles that they add, and what their SRAM counts as.
    cycles: Vec<f64>,
    memory: Vec<f64>,
    conversion_cycles_each: f64,
    /// All the error and the cycles in 8 bits.
    noise: f64,
    total_cycles: f64,
}

struct Choice {
    wide: Vec<bool>,
    /// The cycles that it is expected to add.
    cycles: f64,
}

/// What a move changes.
#[derive(Clone, Copy, Default)]
struct Effect {
    gain: f64,
    cycles: f64,
    memory: f64,
}

impl Effect {
    fn ratio(&self) -> f64 {
        self.gain / (self.cycles + self.memory).max(1.0)
    }
}

impl Search {
    fn new(
        plan: &Plan,
        narrow: &Cost,
        wide: Option<&Cost>,
        hardware: &dyn Hardware,
    ) -> Result<Self, String> {
        let (network, count) = (&plan.network, plan.wide.len());
        let (mut readers, mut sources) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (_, node, rule) in network.nodes() {
            if matches!(rule, Rule::Keeps | Rule::Inspects | Rule::Untouched) {
                continue;
            }
            let result = node.outputs[0].0;
            for &id in node.inputs.iter().filter(|&&id| network.is_activation(id)) {
                let source = network.root(id).0;
                if !sources[result].contains(&source) {
                    sources[result].push(source);
                    readers[source].push(result);
                }
            }
        }
        let gain = |id: TensorId| match network.root(id) == id && network.is_activation(id) {
            true => (plan.ranges[id.0].narrow_noise - plan.ranges[id.0].wide_noise).max(0.0),
            false => 0.0,
        };
        let gains: Vec<_> = network.tensors().map(gain).collect();
        let added = |id: usize| {
            let own = narrow.node_cycles[id];
            wide.map_or(own, |wide| wide.node_cycles[id].saturating_sub(own)) as f64
        };
        let elements: Vec<_> =
            network.graph.tensors.iter().map(|own| own.ty.shape.elements()).collect();
        let total_cycles = narrow.cycles.max(1) as f64;
        let share = |&count: &usize| (count as f64 / narrow.sram.max(1) as f64).min(1.0);
        Ok(Self {
            readers,
            sources,
            memory: elements
                .iter()
                .map(|count| SRAM_PRICE * total_cycles * share(count).powi(2))
                .collect(),
            elements,
            noise: plan.weight_noise()? + gains.iter().sum::<f64>(),
            gains,
            cycles: (0..count).map(added).collect(),
            conversion_cycles_each: conversion_cycles(hardware).unwrap_or(1.0),
            total_cycles,
        })
    }

    /// The best stretch of moves that adds at most `allowance` cycles.
    fn greedy(&self, mut wide: Vec<bool>, allowed: &[bool], allowance: f64) -> Choice {
        let (mut total, mut least) = (Effect::default(), self.noise);
        let mut best = Choice { wide: wide.clone(), cycles: 0.0 };
        loop {
            let mut seeds = Vec::from_iter((0..wide.len()).filter(|&id| self.gains[id] > 0.0));
            seeds.retain(|&id| self.readers[id].iter().chain([&id]).any(|&id| !wide[id]));
            seeds.sort_by(|&a, &b| self.gains[b].total_cmp(&self.gains[a]));
            let mut moves = Vec::new();
            for (rank, &seed) in seeds.iter().enumerate() {
                let growth = if rank < GROWN { GROWTH } else { 0 };
                moves.extend(self.moves(&mut wide, allowed, seed, growth));
            }
            moves.retain(|(effect, _)| total.cycles + effect.cycles <= allowance);
            let Some((effect, changed)) =
                moves.into_iter().max_by(|a, b| a.0.ratio().total_cmp(&b.0.ratio()))
            else {
                return best;
            };
            changed.into_iter().for_each(|id| wide[id] = true);
            total.gain += effect.gain;
            total.cycles += effect.cycles;
            total.memory += effect.memory;
            let expense = 1.0 + WORTH * (total.cycles + total.memory) / self.total_cycles;
            let score = (self.noise - total.gain) * expense;
            if score < least {
                (least, best) = (score, Choice { wide: wide.clone(), cycles: total.cycles });
            }
        }
    }

    /// The move for `seed`, and larger ones that take in the best neighbour `growth` times: a whole
    /// chain can cost less than a part of it, which needs conversions at both ends.
    fn moves(
        &self,
        wide: &mut [bool],
        allowed: &[bool],
        seed: usize,
        growth: usize,
    ) -> Vec<(Effect, Vec<usize>)> {
        let mut moves: Vec<(Effect, Vec<usize>)> = Vec::new();
        for _ in 0..=growth {
            let known = moves.last().map_or(&[][..], |last| &last.1);
            let near = known.iter().flat_map(|&id| self.sources[id].iter().copied().chain([id]));
            let larger = near.chain([seed]).filter_map(|id| {
                let all = self.readers[id].iter().copied().chain([id]);
                let added = all.filter(|id| !wide[*id] && !known.contains(id));
                let changed = Vec::from_iter(known.iter().copied().chain(added));
                let is_possible =
                    changed.len() > known.len() && changed.iter().all(|&id| allowed[id]);
                is_possible.then(|| (self.effect(wide, &changed), changed))
            });
            let Some(best) = larger.max_by(|a, b| a.0.ratio().total_cmp(&b.0.ratio())) else {
                break;
            };
            moves.push(best);
        }
        moves
    }

    /// Of widening the roots `changed`. It leaves `wide` as it was.
    fn effect(&self, wide: &mut [bool], changed: &[usize]) -> Effect {
        let mut near: Vec<_> =
            changed.iter().flat_map(|&id| &self.sources[id]).chain(changed).collect();
        near.sort_unstable();
        near.dedup();
        let mut effect = Effect::default();
        for (is_wide, sign) in [(true, 1.0), (false, -1.0)] {
            changed.iter().for_each(|&id| wide[id] = is_wide);
            for &&id in &near {
                if self.readers[id].iter().any(|&reader| wide[reader] != wide[id]) {
                    effect.cycles += sign * self.conversion_cycles_each * self.elements[id] as f64;
                } else if wide[id] {
                    effect.gain += sign * self.gains[id];
                }
            }
        }
        effect.cycles += changed.iter().map(|&id| self.cycles[id]).sum::<f64>();
        effect.memory = changed.iter().map(|&id| self.memory[id]).sum();
        effect
    }
}

/// The cycles that it takes to bring one value from 8 to 16 bits.
fn conversion_cycles(hardware: &dyn Hardware) -> Option<f64> {
    let mut graph = Graph::default();
    let ty = TensorType::new(Element::quantized(DType::I8, 1.0, 0), [1, 16, 16, 16]);
    let count = ty.shape.elements();
    graph.inputs = vec![graph.add_tensor(Tensor::new("input", ty, Contents::Runtime))];
    let widen = Op::Quantize(Quantize { out: symmetric(DType::I16, 128.0) });
    graph.outputs = vec![graph.apply(widen, &[TensorId(0)]).ok()?];
    Some(hardware.measure(&graph).ok()?.cycles as f64 / count as f64)
}
