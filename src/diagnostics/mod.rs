//! What can be wrong with a model: named rules, and the problems that break them.

mod problem;
mod rule;
mod wording;

pub use problem::{Place, Problem};
pub(crate) use rule::rule;
pub use rule::{Rule, Severity};
pub use wording::{
    alternatives, byte_size, counted, duration, grouped, is_unprintable, near_miss, share,
};

rule!(pub LIMIT_EXCEEDED, "limit-exceeded", Error);
