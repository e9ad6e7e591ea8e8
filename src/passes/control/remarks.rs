//! What the user is told of each branch and loop: what it costs, or why it stays.

use std::collections::HashSet;

use super::loops::MAX_GUARDED_ROUNDS;
use super::{BYTES_PER_STEP, INNER_STEPS, MAX_UNROLLED_NODES};
use crate::diagnostics::{Problem, Severity, counted, rule};
use crate::graph::Node;
use crate::ops::ControlKind;

rule!(IMPORTED, "imported-control-flow", Warning);

pub const MAX_REMARKS: usize = 16;

/// Why a branch or a loop stays.
pub enum Obstacle {
    /// Of the operators that may change a state, a TOSA graph has only custom ones.
    Effect,
    Endless,
    TooLong,
    Unbounded,
    /// With the name of the operator.
    Undefined(&'static str),
}

impl Obstacle {
    pub fn remark(&self, node: &Node, kind: ControlKind) -> Problem<()> {
        let (cause, help) = match self {
            Self::Endless => (
                "a loop's condition holds for ever".to_owned(),
                "carry an `int32` counter, since a quantized one may never reach its limit",
            ),
            Self::Effect => (
                "run-time values decide whether a custom operator runs".to_owned(),
                "move the custom operator out of it",
            ),
            Self::TooLong => (
                format!(
                    "it would unroll to more than {MAX_UNROLLED_NODES} layers, or {} MiB of \
                     constants",
                    (INNER_STEPS * BYTES_PER_STEP) >> 20
                ),
                "make one round a model, and loop in the firmware",
            ),
            Self::Undefined(layer) => (
                format!(
                    "a `{layer}` in it might overflow on values that its condition keeps from it"
                ),
                "move that layer out of it, or clamp the values that it is computed from",
            ),
            Self::Unbounded => (
                format!("Avior cannot show that a loop ends within {} rounds", MAX_GUARDED_ROUNDS),
                "carry an `int32` counter, and add a constant limit for it to the condition",
            ),
        };
        let kind = if kind == ControlKind::Branch { "branch" } else { "loop" };
        let message = format!("the {kind} {:?} stays on the CPU: {cause}", node.name);
        Problem::new(&IMPORTED, (), message).help(help)
    }
}

pub fn both_sides(name: &str) -> Problem<()> {
    let message = format!("every inference computes both sides of the branch {name:?}");
    let help = "if a side is costly, make each a model and choose in the firmware";
    Problem { severity: Severity::Note, ..Problem::new(&IMPORTED, (), message).help(help) }
}

pub fn all_rounds(name: &str, rounds: usize) -> Problem<()> {
    let rounds = counted(rounds, "round");
    let message = format!("every inference computes {rounds} of the loop {name:?}");
    Problem::new(&IMPORTED, (), message)
        .help("for fewer, limit an `int32` counter in the condition")
        .note("if the loop ends at all, it has ended by then")
}

/// Each round of a loop repeats the remarks of its body.
pub fn thin_out(remarks: &mut Vec<Problem<()>>) {
    let mut seen = HashSet::new();
    remarks.retain(|remark| seen.insert(remark.message.clone()));
    remarks.truncate(MAX_REMARKS);
}
