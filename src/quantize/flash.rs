//! Coarsens the weights until the compiled model fits its flash budget.

use super::Session;
use super::plan::Plan;
use super::sweep::{Swept, sweep};
use super::weights::{Price, price_for, saving_at};

/// A model that leaves less than this share of the budget unused is close enough.
const SLACK: f64 = 0.01;
const ATTEMPTS: usize = 6;

/// The bytes that a price was expected to save, and those that the model then took.
#[derive(Clone, Copy)]
struct Attempt {
    saving: f64,
    bytes: f64,
}

/// The most exact model found within `budget` bytes, given the one with the finest weights.
pub fn fit(
    session: &Session<'_>,
    plan: &Plan,
    finest: Swept,
    budget: u64,
) -> Result<Swept, String> {
    let size = |swept: &Swept| session.hardware.measure(&swept.graph).map(|cost| cost.flash as f64);
    let (budget, whole) = (budget as f64, size(&finest)?);
    if whole <= budget {
        return Ok(finest);
    }
    let aim = budget * (1.0 - SLACK / 2.0);
    let mut over = Attempt { saving: 0.0, bytes: whole };
    let mut within: Option<(Attempt, Price, Swept)> = None;
    for attempt in 1..=ATTEMPTS {
        let saving = match &within {
            // Each miss aims further, so that the search ends within the budget.
            None => over.saving + (over.bytes - aim) * attempt as f64,
            Some((under, ..)) => {
                let share = (over.bytes - aim) / (over.bytes - under.bytes);
                over.saving + share * (under.saving - over.saving)
            }
        };
        let mut price = price_for(&finest.rates, saving);
        if let Some((_, Price(known), _)) = within.as_ref().filter(|_| over.saving == 0.0) {
            // Weights that matter little become zeros before any step grows, which is not foreseen.
            price.0 = price.0.min(known / (attempt * attempt) as f64);
        }
        let swept = sweep(session, plan, price, usize::MAX)?;
        let found =
            Attempt { saving: saving_at(&finest.rates, price).max(1.0), bytes: size(&swept)? };
        if found.bytes <= budget {
            within = Some((found, price, swept));
        } else if std::mem::replace(&mut over, found).saving == found.saving && within.is_none() {
            break;
        }
        let is_close = |bytes: f64| bytes >= budget * (1.0 - SLACK * attempt as f64);
        if within.as_ref().is_some_and(|(under, ..)| is_close(under.bytes)) {
            break;
        }
    }
    within.map(|(.., swept)| swept).ok_or_else(|| {
        format!(
            "with the coarsest weights it needs {} bytes of flash, but its budget is {budget}\nuse fewer layers or channels, or raise the budget",
            over.bytes
        )
    })
}
