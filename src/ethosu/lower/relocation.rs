//! Rewrites the views of one buffer as views of a part of another. The operations that computed an
//! operand of a concatenation then write straight into its result.

use super::{Axis, Map};
use crate::ethosu::program::{BufferId, Operation, View};

/// Row `r` of `from`, which is `length` bytes long, moves to byte `offset + r * pitch` of `to`.
pub struct Relocation {
    pub from: BufferId,
    pub to: BufferId,
    pub offset: i64,
    pub length: i64,
    pub pitch: i64,
}

impl Relocation {
    /// `operation` with its views moved; `None` if strides cannot say where one of them went.
    pub fn operation(&self, operation: &Operation) -> Option<Operation> {
        let mut moved = operation.clone();
        for view in moved.views_mut() {
            *view = self.view(view)?;
        }
        let is_dense = || moved.inputs().chain([&moved.output]).all(View::has_dense_rows);
        (!moved.kernel.is_transfer() || is_dense()).then_some(moved)
    }

    pub fn touches(&self, operation: &Operation) -> bool {
        operation.inputs().chain([&operation.output]).any(|view| view.buffer == self.from)
    }

    /// `map`, which is of `from`, in its new place.
    pub fn map(&self, map: &Map) -> Option<Map> {
        let bytes = i64::from(map.element.bytes());
        let mut axes: super::map::Axes =
            map.axes.iter().map(|&axis| Axis { stride: axis.stride * bytes, ..axis }).collect();
        let offset = self.walk(map.offset * bytes, &mut axes, bytes)? / bytes;
        axes.iter_mut().for_each(|axis| axis.stride /= bytes);
        Some(Map { buffer: self.to, offset, axes, ..map.clone() }).filter(Map::is_feature_map)
    }

    fn view(&self, view: &View) -> Option<View> {
        if view.buffer != self.from {
            return Some(*view);
        }
        let mut axes = [(view.shape.h, view.row_stride), (view.shape.w, view.column_stride)]
            .map(|(extent, stride)| Axis { extent: extent as usize, stride });
        let bytes = i64::from(view.element.bytes());
        let offset = self.walk(view.offset, &mut axes, i64::from(view.shape.c) * bytes)?;
        let [row_stride, column_stride] = axes.map(|axis| axis.stride);
        let is_aligned = [offset, row_stride, column_stride].iter().all(|at| at % bytes == 0);
        is_aligned.then_some(View { buffer: self.to, offset, row_stride, column_stride, ..*view })
    }

    /// Moves a walk over items of `width` bytes: changes `axes`, and returns the new offset. That
    /// works if the steps within a run of `length` bytes never add up to leave it.
    fn walk(&self, offset: i64, axes: &mut [Axis], width: i64) -> Option<i64> {
        let moved = |distance: i64| distance / self.length * self.pitch + distance % self.length;
        let (mut low, mut high) = (offset % self.length, offset % self.length + width);
        for axis in axes {
            let reach = axis.stride % self.length * (axis.extent as i64 - 1);
            (low, high) = (low + reach.min(0), high + reach.max(0));
            axis.stride = moved(axis.stride);
        }
        (low >= 0 && high <= self.length).then(|| self.offset + moved(offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ethosu::program::Element;

    /// Eight channels of `i16` become channels 3 to 10 of twenty.
    const CHANNELS: Relocation =
        Relocation { from: BufferId(0), to: BufferId(1), offset: 6, length: 16, pitch: 40 };

    fn dense(buffer: usize, shape: &[usize]) -> Map {
        Map::dense(BufferId(buffer), shape, Element::I16, 0)
    }

    #[test]
    fn a_walk_over_whole_pixels_moves() {
        let narrow = |map: Map| map.stepped(0, 1, 2, 2).slice(2, 1, 5);
        let (old, new) =
            (narrow(dense(0, &[4, 5, 8])), narrow(dense(1, &[4, 5, 20]).slice(2, 3, 8)));
        assert_eq!(CHANNELS.map(&old).as_ref(), Some(&new));
        let [old, new] = [old, new].map(|map| map.stepped(0, 1, 2, -1).view());
        assert_eq!(CHANNELS.view(&old), Some(new));
    }

    #[test]
    fn a_walk_that_spans_pixels_does_not() {
        assert_eq!(CHANNELS.map(&dense(0, &[4, 40])), None);
        assert_eq!(CHANNELS.view(&dense(0, &[4, 10, 4]).view()), None);
    }
}
