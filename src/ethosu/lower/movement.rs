//! Moving stored values without changing them.

use super::{Axis, Builder, Map, Pointwise};
use crate::ethosu::program::Element;

/// A fill copies at most this many elements from flash, then doubles the filled part until done.
const FILL_SEED: usize = 512;

impl Builder<'_> {
    /// Copies the stored values of `input`, which broadcasts to `output`'s shape.
    pub fn copy(&mut self, input: &Map, output: &Map) {
        let (input, output) = (input.broadcast_to(&output.shape()).raw(), output.raw());
        if !self.native.reordering && self.transpose_by_convolution(&input, &output) {
            return;
        }
        let seed: Vec<_> = input
            .axes
            .iter()
            .map(|axis| if axis.is_broadcast() { 1 } else { axis.extent })
            .collect();
        self.replicate(&input.block(&vec![0; seed.len()], &seed), &output);
    }

    /// Copies `input` to the dense `output` in row-major order, whatever their shapes.
    pub fn copy_reshaped(&mut self, input: &Map, output: &Map) {
        match input.reshaped(&output.shape()) {
            Some(input) => self.copy(&input, output),
            None => self.copy(input, &output.reshaped(&input.shape()).expect("it is dense")),
        }
    }

    /// A dense copy of `map`.
    pub fn packed(&mut self, map: &Map) -> Map {
        let output = self.temporary(map.element, &map.shape());
        self.copy(map, &output);
        output.with_zero_point(map.zero_point)
    }

    /// `map` reshaped: a view if strides can express it, and else a dense copy.
    pub fn reshape(&mut self, map: &Map, shape: &[usize]) -> Map {
        let alias = map.reshaped(shape).filter(Map::is_feature_map);
        alias.unwrap_or_else(|| self.packed(map).reshaped(shape).expect("it is dense"))
    }

    /// Stores `value` throughout `output`.
    pub fn fill(&mut self, value: i32, output: &Map) {
        if output.elements() == 0 {
            return;
        }
        let mut shape = output.shape();
        let mut room = FILL_SEED;
        for extent in shape.iter_mut().rev() {
            *extent = room.min(*extent);
            room /= *extent;
        }
        let values = std::iter::repeat_n(value, shape.iter().product());
        let seed = self.constant(output.element, &shape, values);
        self.replicate(&seed, &output.raw());
    }

    /// Copies `input` to `origin` in `output`, and stores `value` all around it.
    pub fn pad(&mut self, input: &Map, origin: &[usize], value: i32, output: &Map) {
        let mut rest = output.clone();
        for (axis, &before) in origin.iter().enumerate() {
            let end = before + input.extent(axis);
            self.fill(value, &rest.slice(axis, 0, before));
            self.fill(value, &rest.slice(axis, end, rest.extent(axis) - end));
            rest = rest.slice(axis, before, input.extent(axis));
        }
        self.copy(input, &rest);
    }

    /// Tiles `output` with `seed` by doubling what is written. A stride of zero would do it in one
    /// operation, but no stream of Arm's shows that the hardware takes one.
    fn replicate(&mut self, seed: &Map, output: &Map) {
        let origin = vec![0; output.rank()];
        let mut written = seed.shape();
        let first = output.block(&origin, &written);
        if seed.is_backwards() {
            self.mirror(seed.clone(), first);
        } else if !(self.native.reordering && self.copy_transposed(seed, &first)) {
            self.write(&first, Pointwise::copy(seed));
        }
        for axis in (0..output.rank()).rev() {
            while written[axis] < output.extent(axis) {
                let done = written[axis];
                let count = done.min(output.extent(axis) - done);
                written[axis] += count;
                let part = output.block(&origin, &written);
                let source = part.slice(axis, 0, count);
                self.write(&part.slice(axis, done, count), Pointwise::copy(&source));
            }
        }
    }

    /// Copies in the one form that Arm's streams show: pooling reads forwards and writes backwards.
    fn mirror(&mut self, mut input: Map, mut output: Map) {
        for axis in 0..input.rank() {
            if input.axes[axis].is_backwards() {
                let count = input.extent(axis);
                [input, output] = [input, output].map(|m| m.stepped(axis, count - 1, count, -1));
            }
        }
        if input.element == Element::I32 {
            [input, output] = [input, output].map(halves);
        }
        match self.native.reordering {
            true => self.copy_reversed(&input, &output),
            false => self.write(&output, Pointwise::identity(&input)),
        }
    }
}

/// Each 32-bit element as two of 16 bits, which pooling can read.
fn halves(map: Map) -> Map {
    let doubled = map.axes.iter().map(|&axis| Axis { stride: 2 * axis.stride, ..axis });
    let axes = doubled.chain([Axis { extent: 2, stride: 1 }]).collect();
    Map { element: Element::I16, offset: 2 * map.offset, axes, ..map }
}
