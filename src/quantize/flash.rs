//! Coarsens the weights until the compiled model fits its flash budget.

use super::Session;
use super::plan::Plan;
use super::sweep::{Swept, sweep};
use super::weights::{Price, price_for};

/// A model that leaves less than this share of the budget unused is close enough.
const SLACK: f64 = 0.01;
const ATTEMPTS: usize = 6;

/// The most exact model found within `budget` bytes, given the one with the finest weights.
pub fn fit(
    session: &Session<'_>,
    plan: &Plan,
    finest: Swept,
    budget: u64,
) -> Result<Swept, String> {
    let size = |swept: &Swept| session.hardware.measure(&swept.graph).map(|cost| cost.flash as f64);
    let (budget, mut bytes) = (budget as f64, size(&finest)?);
    if bytes <= budget {
        return Ok(finest);
    }
    let (mut price, mut best, mut smallest) = (Price::default(), None::<(f64, Swept)>, bytes);
    for attempt in 0..ATTEMPTS {
        // Each miss aims lower, so that the search ends within the budget.
        let misses = if best.is_none() { attempt * attempt } else { 0 };
        let aim = budget * (1.0 - SLACK * (1 + misses) as f64 / 2.0);
        let next = price_for(&finest.rates, price, bytes - aim);
        if std::mem::replace(&mut price, next) == next {
            break;
        }
        let swept = sweep(session, plan, price, usize::MAX)?;
        bytes = size(&swept)?;
        smallest = smallest.min(bytes);
        if bytes <= budget && best.as_ref().is_none_or(|best| bytes > best.0) {
            best = Some((bytes, swept));
        }
        if best.as_ref().is_some_and(|best| best.0 >= budget * (1.0 - SLACK * (1 + attempt) as f64))
        {
            break;
        }
    }
    best.map(|best| best.1).ok_or_else(|| {
        format!(
            "with the coarsest weights it needs {smallest} bytes of flash, but its budget is {budget}\nuse fewer layers or channels, or raise the budget"
        )
    })
}
