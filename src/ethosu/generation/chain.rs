//! Operations that run as one kernel, with no tensor between them.

use super::{FilterTraits, Outline};
use crate::ethosu::program::{BufferId, Operation, View};

/// The most operations that any generation chains to a first one.
pub const MOST_FOLLOWERS: usize = 3;

/// An operation, and the elementwise ones that take over each block of its result in turn.
pub struct Chain {
    pub head: Operation,
    /// Of `head`.
    pub outline: Outline,
    /// Each reads the whole result of the one before it, in the same shape, as one of its operands.
    pub followers: Vec<Operation>,
}

impl Chain {
    pub fn new(head: Operation, filter_traits: FilterTraits) -> Self {
        Self {
            outline: Outline { filter_traits, ..Outline::of(&head) },
            head,
            followers: Vec::new(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Operation> {
        std::iter::once(&self.head).chain(&self.followers)
    }

    /// The only result that is stored.
    pub fn output(&self) -> &View {
        &self.followers.last().unwrap_or(&self.head).output
    }

    /// Whether `buffer` is a result that one member hands to the next.
    pub fn hands_on(&self, buffer: BufferId) -> bool {
        self.members().take(self.followers.len()).any(|member| member.output.buffer == buffer)
    }

    /// The feature maps that are read from memory, each with the member that reads it.
    pub fn reads(&self) -> impl Iterator<Item = (&View, &Operation)> {
        let all = self.members().flat_map(|member| member.inputs().map(move |view| (view, member)));
        all.filter(|(view, _)| !self.hands_on(view.buffer))
    }
}
