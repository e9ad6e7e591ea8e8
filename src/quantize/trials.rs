//! Makes the plan, and chooses among methods by what they give on the samples set aside.

use super::equalise::equalise;
use super::network::Network;
use super::observe::{Extent, influences};
use super::outputs::scored_parts;
use super::plan::Plan;
use super::sweep::sweep;
use super::values::{floats, spread};
use super::weights::Price;
use super::{Activations, Session, range, widths};

/// A pass with gradients does about this much [work](Network::work), on at least so many samples.
const WEIGHING: usize = 200 << 20;
const FEWEST_WEIGHED: usize = 16;
/// A trial does about this much work. A model for which that is too few samples has none.
const TRIAL: usize = 16 << 20;
const FEWEST_TRIED: usize = 20;
/// Another method must leave at most this share of the error, or chance would often choose it.
const CLEAR_GAIN: f64 = 0.9;
/// How many times what its gradient says clipping counts: usually, and in the other trial.
const CAUTIONS: [f64; 2] = [2.0, 16.0];

/// With 8 bits everywhere.
pub fn plan(
    session: &Session<'_>,
    network: Network,
    extents: Vec<Extent>,
    activations: Activations,
) -> Result<Plan, String> {
    let is_wide = activations == Activations::I16;
    let (weighed, tried) =
        ((WEIGHING / network.work()).max(FEWEST_WEIGHED), TRIAL / network.work());
    let plain = weigh(session, network, extents, FEWEST_WEIGHED)?;
    let steps = if is_wide { 16384.0 } else { 200.0 };
    let (network, extents) = equalise(&plain.network, &plain.extents, &plain.influences, steps)?;
    let has_changed = network.graph != plain.network.graph;
    let mut best = weigh(session, network, extents, weighed)?;
    if tried < FEWEST_TRIED || session.set_aside.is_empty() || (is_wide && !has_changed) {
        return Ok(best);
    }
    let error = |plan: &Plan| {
        let wide =
            if is_wide { widths::widenable(plan, session.hardware) } else { plan.wide.clone() };
        let swept = sweep(session, &Plan { wide, ..plan.clone() }, Price::default(), tried)?;
        let parts = scored_parts(&plan.network, &plan.extents);
        Ok::<_, String>(parts.iter().map(|id| swept.energies[id.0].relative_error()).sum::<f64>())
    };
    let mut least = error(&best)?;
    if has_changed {
        let own = error(&plain)?;
        if own < CLEAR_GAIN * least {
            (least, best) = (own, weigh(session, plain.network, plain.extents, weighed)?);
        }
    }
    if !is_wide {
        let cautious = Plan { ranges: ranges(session, &best, CAUTIONS[1])?, ..best.clone() };
        if error(&cautious)? < CLEAR_GAIN * least {
            best = cautious;
        }
    }
    Ok(best)
}

fn weigh(
    session: &Session<'_>,
    network: Network,
    extents: Vec<Extent>,
    samples: usize,
) -> Result<Plan, String> {
    let influences = influences(session, &network, &extents, &spread(&session.fitted, samples))?;
    let mut plan =
        Plan { wide: vec![false; extents.len()], network, extents, influences, ranges: Vec::new() };
    plan.ranges = ranges(session, &plan, CAUTIONS[0])?;
    Ok(plan)
}

fn ranges(session: &Session<'_>, plan: &Plan, caution: f64) -> Result<Vec<range::Range>, String> {
    let (network, mut ranges) = (&plan.network, range::choose(plan, caution)?);
    let some = spread(&session.fitted, 8).into_iter().map(|index| session.samples.read(index));
    let some = some.collect::<Result<Vec<_>, _>>()?;
    for (position, &id) in
        network.graph.inputs.iter().enumerate().filter(|own| network.is_float(*own.1))
    {
        let values: Vec<_> =
            some.iter().flat_map(|inputs| floats(&inputs[position]).into_owned()).collect();
        if let Some(exact) = range::lattice(&values, plan.extents[id.0].bounds()) {
            ranges[id.0] = exact;
        }
    }
    range::match_feedback(plan, &mut ranges);
    Ok(ranges)
}
