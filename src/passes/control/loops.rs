//! Unrolls a loop for as many rounds as it can take.
//!
//! Each round works on the last one's values, whether or not the loop has ended by then, so that a
//! counter stays constant. A round's values become the results only while the condition has held.

use std::collections::HashMap;

use super::{Flattened, Flattener, Obstacle, decided, remarks};
use crate::graph::{Graph, TensorId};
use crate::ops::logic::Bitwise;
use crate::ops::{Bits, Op};

/// The most rounds that run-time values may decide on. An 8-bit value that only rises or only falls
/// has settled by then.
pub const MAX_GUARDED_ROUNDS: usize = 256;

impl Flattener<'_> {
    pub(super) fn unroll(
        &mut self,
        name: &str,
        [condition, body]: [&Graph; 2],
        inputs: &[TensorId],
    ) -> Flattened {
        let (mut values, mut results) = (inputs.to_vec(), inputs.to_vec());
        // Whether the condition has held so far, once that depends on run-time values.
        let mut guard = None;
        let outer = self.live;
        let (mut rounds, mut guarded_rounds, mut watched) = (0, 0, None);
        loop {
            let mut flag = self.inline(condition, &values)?[0];
            if let Some(earlier) = guard {
                flag = self.apply(name, Op::Bits(Bits::Binary(Bitwise::And)), &[earlier, flag]);
            }
            match decided(&self.graph, &[flag]) {
                Some(false) => break,
                Some(true) => {}
                None => {
                    guard = Some(flag);
                    // That holds for the next round's condition too.
                    self.enter(name, outer, flag);
                }
            }
            let next = self.inline(body, &values)?;
            let next: Vec<_> = next.into_iter().map(|id| self.as_constant_if_known(id)).collect();
            let watched = watched.get_or_insert_with(|| deciding(condition, body));
            // The condition can no longer change, so a loop that gets here never ends.
            if watched.iter().all(|&at| self.facts.are_equal(&self.graph, values[at], next[at])) {
                guard.ok_or(Obstacle::Endless)?;
                // A custom operator in the condition may keep a state, and so answer otherwise next
                // time. Inlining the condition under a guard fails if it has one.
                self.inline(condition, &next)?;
                break;
            }
            results = match guard {
                Some(_) if guarded_rounds == MAX_GUARDED_ROUNDS => return Err(Obstacle::Unbounded),
                Some(flag) => self.select(name, flag, &next, &results),
                None => next.clone(),
            };
            guarded_rounds += usize::from(guard.is_some());
            (values, rounds) = (next, rounds + 1);
        }
        if guard.is_some() {
            self.graph.remarks.push(remarks::all_rounds(name, rounds));
        }
        Ok(results)
    }

    /// Leaves the layers that only count the rounds unread.
    fn as_constant_if_known(&mut self, id: TensorId) -> TensorId {
        match self.facts.is_derived_constant(id) {
            true => self.graph.add_tensor(self.graph[id].clone()),
            false => id,
        }
    }
}

/// The positions of the carried values that the condition depends on, in this round or a later one.
fn deciding(condition: &Graph, body: &Graph) -> Vec<usize> {
    let mut found = Origins::new(condition).new_inputs_behind(condition.outputs[0]);
    let (mut origins, mut is_deciding) = (Origins::new(body), vec![false; body.inputs.len()]);
    while let Some(at) = found.pop() {
        if !std::mem::replace(&mut is_deciding[at], true) {
            found.extend(origins.new_inputs_behind(body.outputs[at]));
        }
    }
    (0..is_deciding.len()).filter(|&at| is_deciding[at]).collect()
}

/// The part of a graph that no walk back from a tensor has reached yet.
struct Origins<'a> {
    positions: HashMap<TensorId, usize>,
    producers: HashMap<TensorId, usize>,
    /// By node.
    operands: Vec<&'a [TensorId]>,
}

impl<'a> Origins<'a> {
    fn new(graph: &'a Graph) -> Self {
        let nodes = graph.nodes.iter().enumerate();
        Self {
            positions: graph.inputs.iter().copied().zip(0..).collect(),
            producers: nodes
                .flat_map(|(at, node)| node.written().map(move |id| (id, at)))
                .collect(),
            operands: graph.nodes.iter().map(|node| &node.inputs[..]).collect(),
        }
    }

    /// The positions of the inputs that `start` depends on, less those given before.
    fn new_inputs_behind(&mut self, start: TensorId) -> Vec<usize> {
        let (mut pending, mut found) = (vec![start], Vec::new());
        while let Some(id) = pending.pop() {
            found.extend(self.positions.remove(&id));
            if let Some(&node) = self.producers.get(&id) {
                pending.extend(std::mem::take(&mut self.operands[node]));
            }
        }
        found
    }
}
