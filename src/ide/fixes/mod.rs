//! Quick fixes: edits after which a diagnostic is gone.

mod culprit;
mod edge;
mod fallback;
mod requantize;
mod split;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use crate::analysis::edges::{Adapter, adapters};
use crate::analysis::overspending::OVER_BUDGET;
use crate::analysis::scores::COARSE_SCORES;
use crate::analysis::{Diagnostic, Model, Unit};
use crate::db::Db;
use crate::diagnostics::Place;
use crate::ops::qnn::QUANTIZATION_MISMATCH;
use crate::sema::Location;
use crate::sema::source::parse;
use crate::syntax::{self, Span};
use culprit::Culprit;

/// What a fix does to the model's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Exact,
    /// Exact too, but it only accepts a cost, which is for a person to decide.
    Accepts,
    /// Another name that is similar, but may well mean something else.
    Guess,
    NeedsRetraining,
    /// The firmware must read other tensors.
    ChangesOutputs,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub action: String,
    pub effect: Effect,
    /// They do not overlap.
    pub edits: Vec<(Location, String)>,
}

impl Fix {
    pub fn title(&self) -> String {
        match self.effect {
            Effect::Exact | Effect::Accepts => format!("{} (exact)", self.action),
            Effect::Guess => format!("{} (exact only if that is what you meant)", self.action),
            Effect::ChangesOutputs => format!("{} (the firmware must follow)", self.action),
            Effect::NeedsRetraining => format!("{} (needs retraining)", self.action),
        }
    }
}

/// Finds the fixes for a unit's diagnostics. It indexes the layers once, for any number of them.
pub struct Fixer<'a> {
    db: &'a dyn Db,
    /// The first layer with an operator or an argument at each place.
    culprits: HashMap<Location, (Culprit<'a>, Place)>,
    adapters: HashMap<(Model, usize), Adapter>,
    /// The rules that each model's placement reports.
    placement_rules: HashSet<(Model, &'static str)>,
}

impl<'a> Fixer<'a> {
    pub fn new(db: &'a dyn Db, unit: Unit) -> Self {
        let (culprits, adapters, placement_rules) = Default::default();
        let mut fixer = Self { db, culprits, adapters, placement_rules };
        unit.models(db).into_iter().for_each(|model| fixer.index(model));
        fixer
    }

    fn index(&mut self, model: Model) {
        let (db, expansion) = (self.db, model.expansion(self.db));
        for (node, origin) in expansion.origins.iter().enumerate() {
            let layer = Culprit { db, model, node, graph: &expansion.graph, origin };
            let operands = (0..origin.operands.len()).map(Place::Operand);
            let attributes = origin.attributes.iter().map(|(name, _)| Place::Attribute(name));
            for place in operands.chain(attributes).chain([Place::Operator]) {
                let is_written =
                    !origin.operands.is_empty() || expansion.graph.nodes[node].inputs.is_empty();
                if let Some(site) = origin.argument(place).filter(|_| is_written) {
                    self.culprits.entry(site.locate(db)).or_insert((layer, place));
                }
            }
        }
        let found = adapters(&expansion.graph).into_iter();
        self.adapters.extend(found.map(|adapter| ((model, adapter.node), adapter)));
        let findings = model.placement(db).findings.iter();
        self.placement_rules.extend(findings.map(|finding| (model, finding.rule.name)));
    }

    /// The best first. Each is tried on a copy of the file, so the time grows with its length.
    pub fn fixes(&self, diagnostic: &Diagnostic) -> Vec<Fix> {
        let is_fallback = |&(layer, _): &(Culprit<'_>, Place)| {
            self.is_about_placement(layer, diagnostic) && diagnostic.rule.name.starts_with("npu-")
        };
        let fallback = self.culprit(diagnostic).filter(is_fallback);
        let allow = fallback.and_then(|(layer, _)| fallback::allow(layer));
        let all = self.changes(diagnostic).chain(allow);
        all.filter(|fix| self.still_parses(diagnostic, fix)).collect()
    }

    /// The best fix, if it keeps the results exact.
    pub fn exact(&self, diagnostic: &Diagnostic) -> Option<Fix> {
        let best = self.changes(diagnostic).next();
        best.filter(|fix| fix.effect == Effect::Exact && self.still_parses(diagnostic, fix))
    }

    /// The fixes that change the model's layers or arguments.
    fn changes(&self, diagnostic: &Diagnostic) -> impl Iterator<Item = Fix> + use<> {
        let structural = self.culprit(diagnostic).and_then(|(layer, place)| {
            if *diagnostic.rule == QUANTIZATION_MISMATCH {
                return requantize::fix(layer, place);
            }
            if *diagnostic.rule == COARSE_SCORES {
                return split::fix(layer);
            }
            let adapter = self.adapters.get(&(layer.model, layer.node));
            let adapter = adapter.filter(|_| self.is_about_placement(layer, diagnostic))?;
            edge::remove_adapter(layer, *adapter)
        });
        structural.into_iter().chain(replacement(self.db, diagnostic))
    }

    fn culprit(&self, diagnostic: &Diagnostic) -> Option<(Culprit<'a>, Place)> {
        // Statements cannot be moved or wrapped while the parser only guesses where they end.
        let is_well_formed = parse(self.db, diagnostic.place.file).errors.is_empty();
        self.culprits.get(&diagnostic.place).copied().filter(|_| is_well_formed)
    }

    fn is_about_placement(&self, layer: Culprit<'_>, diagnostic: &Diagnostic) -> bool {
        self.placement_rules.contains(&(layer.model, diagnostic.rule.name))
    }

    fn still_parses(&self, diagnostic: &Diagnostic, fix: &Fix) -> bool {
        let edits = fix.edits.iter().map(|(at, new)| (&at.span, new.as_str()));
        let text = diagnostic.place.file.text(self.db);
        self.culprit(diagnostic).is_none() || syntax::parse(&apply(text, edits)).errors.is_empty()
    }
}

fn replacement(db: &dyn Db, diagnostic: &Diagnostic) -> Option<Fix> {
    let text = diagnostic.replacement.clone()?;
    if *diagnostic.rule == OVER_BUDGET {
        let (budget, _) = diagnostic.related.last()?;
        let action = format!("Raise the budget to {text}");
        return Some(Fix { action, effect: Effect::Accepts, edits: vec![(budget.clone(), text)] });
    }
    let action = match (diagnostic.place.span.is_empty(), text.is_empty()) {
        (true, _) => format!("Insert `{text}`"),
        (_, true) => "Remove this".to_owned(),
        _ => format!("Change to `{text}`"),
    };
    let written = &diagnostic.place.file.text(db)[diagnostic.place.span.clone()];
    let effect = match diagnostic.rule.name {
        "annotation" | "arguments" | "missing-weight" | "unknown-name" | "unknown-operator"
        | "wrong-kind" => {
            if is_slip(written, &text) {
                Effect::Exact
            } else {
                Effect::Guess
            }
        }
        "element-type" | "syntax" | "target" => Effect::Exact,
        _ => Effect::NeedsRetraining,
    };
    Some(Fix { action, effect, edits: vec![(diagnostic.place.clone(), text)] })
}

/// Whether `written` is a one-letter typo of `meant`. `min_pool2d` is no typo of `max_pool2d`,
/// nor `tan` for `tanh`, nor `branch_b` for `branch_a`.
fn is_slip(written: &str, meant: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '"'], "");
    let (written, meant) = (letters(written), letters(meant));
    let has_other_ending = written.len() == meant.len()
        && written.chars().rev().skip(1).eq(meant.chars().rev().skip(1));
    let is_one_edit = strsim::osa_distance(&written, &meant) == 1;
    written == meant || is_one_edit && written.len() > 3 && !has_other_ending
}

/// `text` after those of `edits` that lie in it.
pub fn apply<'a>(text: &str, edits: impl Iterator<Item = (&'a Span, &'a str)>) -> String {
    let mut edits: Vec<_> = edits.collect();
    edits.sort_by_key(|(span, _)| (span.start, span.end));
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(span, new)| text.replace_range(span.clone(), new));
    text
}
