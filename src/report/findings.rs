//! What the page opens with: the slowest layers, the totals, and the memory peak.

use serde_json::{Value, json};

use super::LayerRow;
use crate::analysis::build::Build;
use crate::analysis::cost::{Cost, Total, totals};
use crate::analysis::overspending::{by_name, overlap};
use crate::diagnostics::{byte_size, counted, duration, share};

/// How many layers, kinds or blocks each list has.
const SLOWEST: usize = 5;
const LISTED: usize = 8;
/// A layer is at the peak if the arena is this full while it runs, as a share of the most.
const NEAR_PEAK: f64 = 0.98;

/// `costs` are those of `build`, the slowest first.
pub(super) fn gather(layers: &[LayerRow], costs: &[Cost<'_>], build: &Build) -> Value {
    let time = |name: &str, node: usize, cycles: u64| {
        let all = build.inspection.cycles();
        json!({
            "name": name,
            "line": layers[node].line,
            "time": duration(build.nanoseconds_of(cycles)),
            "share": share(cycles, all),
            "count": null,
            "why": null,
            "bar": 100.0 * cycles as f64 / all.max(1) as f64,
        })
    };
    let explained = |mut row: Value, cost: &Cost<'_>, subject: String| {
        row["why"] = format!("{subject} {}.", cost.verdict()).into();
        row["advice"] = cost.advice().into();
        row
    };
    let groups = alike(costs);
    let mut advice = String::new();
    let slowest = groups.iter().map(|group| {
        let (cost, cycles) = (group[0], group.iter().map(|cost| cost.cycles).sum());
        let mut row = time(&layers[cost.node].name, cost.node, cycles);
        if group.len() > 1 {
            let each = duration(build.nanoseconds_of(cost.cycles));
            row["count"] = format!("{each}, and {} more like it", group.len() - 1).into();
        }
        let mut row = explained(row, cost, format!("`{}`,", cost.kind()));
        if std::mem::replace(&mut advice, cost.advice()) == advice {
            row["advice"] = "the same would help here".into();
        }
        row
    });
    let total = |total: &Total<'_>| {
        let mut row = time(&total.name, total.layers[0].node, total.cycles);
        row["count"] = counted(total.layers.len(), "layer").into();
        row
    };
    let kinds = totals(costs, |cost| cost.kind());
    let is_explained = |cost: &Cost<'_>| groups.iter().any(|group| group[0].node == cost.node);
    let kinds = kinds.iter().take(LISTED).enumerate().map(|(rank, kind)| match rank {
        0 if !is_explained(kind.layers[0]) => {
            explained(total(kind), kind.layers[0], "The slowest of these is".to_owned())
        }
        _ => total(kind),
    });
    let blocks = totals(costs, |cost| block_of(&layers[cost.node].name).to_owned());
    let has_blocks = blocks.len() < costs.len();
    json!({
        "slowest": { "rows": slowest.collect::<Value>() },
        "kinds": { "rows": kinds.collect::<Value>() },
        "blocks": has_blocks.then(|| json!({ "rows": blocks.iter().take(LISTED).map(total).collect::<Value>() })),
        "peak": peak(layers, build),
    })
}

/// The slowest layers, each with those that differ from it only in their numbers.
fn alike<'a>(costs: &'a [Cost<'a>]) -> Vec<Vec<&'a Cost<'a>>> {
    let mut groups: Vec<Vec<&Cost<'_>>> = Vec::new();
    for cost in costs {
        match groups.iter().position(|group| group[0].is_like(cost)) {
            Some(at) => groups[at].push(cost),
            None if groups.len() < SLOWEST => groups.push(vec![cost]),
            None => {}
        }
    }
    groups
}

/// The `let` in the model's body that a layer belongs to, with the round of a loop: `body.2` for
/// `body.2.mixed`. Flat names share a numbered first word, as `block3_expand` does.
fn block_of(name: &str) -> &str {
    let is_numbered = |word: &str| word.ends_with(|c: char| c.is_ascii_digit());
    match name.split('.').take(2).collect::<Vec<_>>()[..] {
        [first, round] if round.parse::<u32>().is_ok() => &name[..first.len() + 1 + round.len()],
        [first, _] => first,
        _ => name.split('_').next().filter(|word| is_numbered(word)).unwrap_or(name),
    }
}

fn peak(layers: &[LayerRow], build: &Build) -> Option<Value> {
    let peak = build.compiled.peak.as_ref()?;
    let is_at_peak = |layer: &&LayerRow| layer.live_bytes as f64 >= NEAR_PEAK * peak.bytes as f64;
    let at_peak: Vec<_> = layers.iter().filter(is_at_peak).collect();
    let named = at_peak.iter().take(LISTED).map(|it| json!({ "name": it.name, "line": it.line }));
    let tensors = by_name(&peak.tensors).into_iter().take(LISTED);
    let tensors = tensors.map(|(name, bytes)| json!({ "name": name, "size": byte_size(bytes) }));
    Some(json!({
        "size": byte_size(peak.bytes),
        "layers": named.collect::<Value>(),
        "are_several": at_peak.len() > 1,
        "more": at_peak.len().saturating_sub(LISTED),
        "tensors": tensors.collect::<Value>(),
        "overlap": overlap(&peak.tensors, peak.bytes),
    }))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_is_a_call_a_round_or_a_numbered_word() {
        let names = ["body.2.mixed", "stem.conv", "block3_expand", "max_pool", "body.12"];
        assert_eq!(names.map(super::block_of), ["body.2", "stem", "block3", "max_pool", "body.12"]);
    }
}
