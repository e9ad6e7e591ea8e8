//! Padding that is left unwritten, since a window that reads it may do it for free.

use super::{Builder, Map, Value};
use crate::ethosu::program::Storage;
use crate::graph::TensorId;

impl Builder<'_> {
    /// Operand `index` less a border of zeros that was never written, and that border as
    /// `[top, left, bottom, right]`. For kernels that can pad by themselves.
    pub fn bordered_input(&mut self, index: usize) -> (Map, [usize; 4]) {
        let zero_point = match &self.values[self.graph.nodes[self.node].inputs[index].0] {
            Some(Value::Bordered { inner, .. }) => Some(inner.zero_point),
            _ => None,
        };
        self.input_within(index, |border| Some(border) == zero_point)
    }

    /// As [`Self::bordered_input`], for a border of any stored value that `suits`.
    pub fn input_within(&mut self, index: usize, suits: impl Fn(i32) -> bool) -> (Map, [usize; 4]) {
        let id = self.graph.nodes[self.node].inputs[index];
        let is_image = self.graph[id].ty.shape.len() == 4;
        match &self.values[id.0] {
            Some(Value::Bordered { inner, sides, value, .. }) if is_image && suits(*value) => {
                (inner.clone(), *sides)
            }
            _ => (self.input(index), [0; 4]),
        }
    }

    /// Says that result `index` is the NHWC map `inner` within `[top, left, bottom, right]` of the
    /// stored `value`.
    pub fn define_bordered(&mut self, index: usize, inner: &Map, sides: [usize; 4], value: i32) {
        let id = self.graph.nodes[self.node].outputs[index];
        if self.shared[id.0] || self.storage(inner) == &Storage::State {
            self.write_bordered(id, inner, sides, value);
        } else {
            let (inner, node) = (inner.clone(), self.node);
            self.values[id.0] = Some(Value::Bordered { inner, sides, value, node });
        }
    }

    /// For a node that only reshapes. If it makes a padded sequence the one row or the one column
    /// of an image, the result gets the unwritten border. Returns whether it did.
    pub fn carry_border(&mut self) -> bool {
        let node = &self.graph.nodes[self.node];
        let [from, to] = [node.inputs[0], node.outputs[0]];
        let Some(Value::Bordered { inner, sides: [_, before, _, after], value, node }) =
            self.values[from.0].clone().filter(|_| !self.shared[to.0])
        else {
            return false;
        };
        let &[batch, length, depth] = &self.graph[from].ty.shape[..] else { return false };
        // So wide a border gets written after all, and then with the window's own padding too.
        if self.frugal && before.max(after) >= inner.extent(2) {
            return false;
        }
        let (inner, sides) = match &self.graph[to].ty.shape[..] {
            shape if shape == [batch, 1, length, depth] => (inner, [0, before, 0, after]),
            shape if shape == [batch, length, 1, depth] => {
                (inner.permuted(&[0, 2, 1, 3]), [before, 0, after, 0])
            }
            _ => return false,
        };
        self.values[to.0] = Some(Value::Bordered { inner, sides, value, node });
        true
    }

    pub(super) fn write_bordered(
        &mut self,
        id: TensorId,
        inner: &Map,
        [top, left, bottom, right]: [usize; 4],
        value: i32,
    ) -> Map {
        let (map, mut shape) = (self.own_map(id), inner.shape());
        shape[1] += top + bottom;
        shape[2] += left + right;
        self.pad(inner, &[0, top, left, 0], value, &map.reshaped(&shape).expect("it is dense"));
        map
    }
}
