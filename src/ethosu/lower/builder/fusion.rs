//! Fuses a node into the operations that write its input or read its result.

use super::{Builder, Map, Value, element};
use crate::ethosu::program::{Operation, Step, Storage};
use crate::graph::TensorId;

impl Builder<'_> {
    /// The operations that have written the values of `input`'s buffer, if this node is the only
    /// one ever to read it. `is_needed` says whether a later node reads a tensor.
    pub fn sole_writers(
        &mut self,
        input: &Map,
        is_needed: impl Fn(TensorId) -> bool,
    ) -> Option<Vec<&mut Operation>> {
        let buffer = input.buffer;
        if !self.is_spent(input, is_needed) {
            return None;
        }
        let Some(Step::Npu(run)) = self.program.steps.last_mut() else { return None };
        let run = &mut run[self.first_uses[buffer.0]..];
        if run.iter().flat_map(Operation::inputs).any(|view| view.buffer == buffer) {
            return None;
        }
        let writers: Vec<_> = run.iter_mut().filter(|each| each.output.buffer == buffer).collect();
        let width = input.element.bytes();
        let writes_elements = writers
            .iter()
            .all(|writer| writer.output.element.bytes() == width && !writer.kernel.is_transfer());
        (writes_elements && !writers.is_empty()).then_some(writers)
    }

    /// Gives the buffer of `map` the rows and columns of `map`, if that is all of it. Only along a
    /// buffer's own rows can the scheduler write a result over an input.
    pub fn take_rows_from(&mut self, map: &Map) {
        let buffer = &mut self.program.buffers[map.buffer.0];
        let shape = super::buffer_shape(&map.shape());
        let is_whole = map.is_dense() && shape.elements() == buffer.shape.elements();
        if is_whole && buffer.element_bytes == map.element.bytes() {
            buffer.shape = shape;
        }
    }

    /// Dense memory for the result at the start of the buffer of `input`, if that is all of it and
    /// nothing reads it after this node. The caller must read each value before it overwrites it.
    pub fn output_over(
        &mut self,
        input: &Map,
        is_needed: impl Fn(TensorId) -> bool,
    ) -> Option<Map> {
        let id = self.graph.nodes[self.node].outputs[0];
        let ty = &self.graph[id].ty;
        let fits = element(ty.dtype()) == input.element && ty.shape.elements() <= input.elements();
        if !fits || self.shared[id.0] || !self.is_whole_result(input) {
            return None;
        }
        self.is_spent(input, is_needed).then(|| {
            let zero_point = ty.element.zero_point() as i32;
            let output = Map::dense(input.buffer, &ty.shape, input.element, zero_point);
            self.values[id.0] = Some(Value::Stored(output.clone()));
            output
        })
    }

    /// Whether this run has made the buffer of `input`, and nothing reads it after this node.
    fn is_spent(&self, input: &Map, is_needed: impl Fn(TensorId) -> bool) -> bool {
        let is_held = self.values.iter().enumerate().any(|(id, value)| {
            let Some(Value::Stored(map) | Value::Bordered { inner: map, .. }) = value else {
                return false;
            };
            map.buffer == input.buffer && (self.shared[id] || is_needed(TensorId(id)))
        });
        !is_held && input.buffer.0 >= self.run_start && self.storage(input) == &Storage::Arena
    }

    /// Says that the result, less its zero point, equals `map` less that one's, though their types
    /// differ. Only for a result that is never read as stored values. Returns whether it worked.
    pub fn define_centred(&mut self, map: &Map) -> bool {
        let id = self.graph.nodes[self.node].outputs[0];
        let alias = map.reshaped(&self.graph[id].ty.shape).filter(Map::is_feature_map);
        alias.map(|alias| self.values[id.0] = Some(Value::Stored(alias))).is_some()
    }
}
