//! Finds which layer of one model became which of another.
//!
//! Names alone do not tell: a `fn` puts its caller's name before them, and an import numbers them
//! anew after each layer that was inserted.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

use crate::ops::Layer;

/// A layer and its name.
pub type Named<'a> = (&'a str, &'a Layer);

/// For each layer of `after`, the index of its counterpart in `before`.
pub fn counterparts(before: &[Named<'_>], after: &[Named<'_>]) -> Vec<Option<usize>> {
    let (found, is_taken) = (vec![None; after.len()], vec![false; before.len()]);
    let mut matching = Matching { before, after, found, is_taken };
    // The surest likeness first.
    matching.pair_by(|named| named);
    matching.pair_by(|(_, layer)| layer);
    matching.pair_by(|(name, layer)| (name, shapes(layer)));
    matching.pair_by(|(name, layer)| (name, layer.op.name()));
    matching.pair_by(|(_, layer)| shapes(layer));
    matching.pair_by(|(name, _)| name);
    matching.pair_successors();
    matching.found
}

/// What retraining leaves of a layer.
fn shapes(layer: &Layer) -> impl Hash + Eq {
    let types = layer.operands.iter().map(|operand| &operand.ty).chain(&layer.results);
    (layer.op.name(), Vec::from_iter(types.map(|ty| &ty.shape)))
}

struct Matching<'a> {
    before: &'a [Named<'a>],
    after: &'a [Named<'a>],
    found: Vec<Option<usize>>,
    /// For each layer of `before`.
    is_taken: Vec<bool>,
}

impl<'a> Matching<'a> {
    /// Pairs the remaining layers that have equal keys, in their order.
    fn pair_by<Key: Hash + Eq>(&mut self, key: impl Fn(Named<'a>) -> Key) {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        for old in (0..self.before.len()).filter(|&old| !self.is_taken[old]) {
            waiting.entry(key(self.before[old])).or_default().push_back(old);
        }
        for (found, &named) in self.found.iter_mut().zip(self.after).filter(|it| it.0.is_none()) {
            *found = waiting.get_mut(&key(named)).and_then(VecDeque::pop_front);
            if let Some(old) = *found {
                self.is_taken[old] = true;
            }
        }
    }

    /// Pairs two layers of one operator that each follow the same layer.
    fn pair_successors(&mut self) {
        let mut next = 0;
        for (found, (_, layer)) in self.found.iter_mut().zip(self.after) {
            let is_alike =
                self.before.get(next).is_some_and(|it| it.1.op.name() == layer.op.name());
            if found.is_none() && is_alike && !self.is_taken[next] {
                (*found, self.is_taken[next]) = (Some(next), true);
            }
            next = found.map_or(next, |old| old + 1);
        }
    }
}
