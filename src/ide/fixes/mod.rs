//! Quick fixes: edits after which a diagnostic is gone.

use crate::analysis::{Diagnostic, Unit};
use crate::db::Db;
use crate::sema::Location;

/// What a fix does to the model's results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Exact,
    NeedsRetraining,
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
            Effect::Exact => format!("{} (exact)", self.action),
            Effect::NeedsRetraining => format!("{} (needs retraining)", self.action),
        }
    }
}

/// The fixes for one of `unit`'s diagnostics, the best first.
pub fn fixes(_db: &dyn Db, _unit: Unit, diagnostic: &Diagnostic) -> Vec<Fix> {
    const SPELLING: [&str; 6] =
        ["syntax", "unknown-name", "unknown-operator", "arguments", "missing-weight", "annotation"];
    let effect = if SPELLING.contains(&diagnostic.rule.name) {
        Effect::Exact
    } else {
        Effect::NeedsRetraining
    };
    let replaced = diagnostic.replacement.iter().map(|text| {
        let action = match (diagnostic.place.span.is_empty(), text.is_empty()) {
            (true, _) => format!("Insert `{text}`"),
            (_, true) => "Remove this".to_owned(),
            _ => format!("Change to `{text}`"),
        };
        Fix { action, effect, edits: vec![(diagnostic.place.clone(), text.clone())] }
    });
    replaced.collect()
}
