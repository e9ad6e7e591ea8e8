//! Tensors of any rank as strided views of buffers.

use smallvec::SmallVec;

use crate::ethosu::program::{BufferId, Element, Shape, View};

/// A tensor within a buffer. Slicing, permuting and broadcasting one cost no operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Map {
    pub buffer: BufferId,
    pub element: Element,
    /// Subtracted on reading and added on writing.
    pub zero_point: i32,
    /// In elements.
    pub offset: i64,
    pub axes: Axes,
}

/// Inline, since a matrix product makes maps by the hundred thousand.
pub type Axes = SmallVec<[Axis; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub extent: usize,
    /// In elements; 0 along a broadcast axis.
    pub stride: i64,
}

impl Axis {
    /// Whether `self` and `inner` can be merged into one axis with the stride of `inner`.
    pub(super) fn continues(self, inner: Self) -> bool {
        self.stride == inner.stride * inner.extent as i64
    }

    pub(super) fn is_broadcast(self) -> bool {
        self.extent > 1 && self.stride == 0
    }

    pub(super) fn is_backwards(self) -> bool {
        self.extent > 1 && self.stride < 0
    }
}

fn dense_axes(shape: &[usize], innermost_stride: i64) -> Axes {
    let mut stride = innermost_stride;
    let mut axes = Axes::with_capacity(shape.len());
    for &extent in shape.iter().rev() {
        axes.push(Axis { extent, stride });
        stride *= extent as i64;
    }
    axes.reverse();
    axes
}

impl Map {
    /// The start of `buffer`, row-major.
    pub fn dense(buffer: BufferId, shape: &[usize], element: Element, zero_point: i32) -> Self {
        Self { buffer, element, zero_point, offset: 0, axes: dense_axes(shape, 1) }
    }

    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    pub fn extent(&self, axis: usize) -> usize {
        self.axes[axis].extent
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }

    /// Row-major without gaps, wherever it starts.
    pub fn is_dense(&self) -> bool {
        let expected = dense_axes(&self.shape(), 1);
        self.axes.iter().zip(expected).all(|(axis, dense)| axis.extent == 1 || *axis == dense)
    }

    pub fn is_broadcast(&self) -> bool {
        self.axes.iter().any(|axis| axis.is_broadcast())
    }

    pub fn is_backwards(&self) -> bool {
        self.axes.iter().any(|axis| axis.is_backwards())
    }

    /// Whether a kernel can slide over it: adjacent channels, and nothing broadcast or backwards.
    pub fn is_feature_map(&self) -> bool {
        let is_adjacent = self.axes.last().is_none_or(|c| c.extent == 1 || c.stride == 1);
        is_adjacent && !self.is_broadcast() && !self.is_backwards()
    }

    pub fn with_axes(&self, axes: Axes) -> Self {
        Self { axes, ..*self }
    }

    pub fn with_zero_point(&self, zero_point: i32) -> Self {
        Self { zero_point, ..self.clone() }
    }

    /// The stored values as they are, with a zero point of 0.
    pub fn raw(&self) -> Self {
        self.with_zero_point(0)
    }

    /// `count` positions of `axis` from `start`.
    pub fn slice(&self, axis: usize, start: usize, count: usize) -> Self {
        self.stepped(axis, start, count, 1)
    }

    /// `count` positions of `axis` from `start`, `step` apart; backwards if that is negative.
    pub fn stepped(&self, axis: usize, start: usize, count: usize, step: i64) -> Self {
        let mut map = self.with_axes(Axes::from_slice(&self.axes));
        let stride = self.axes[axis].stride;
        map.offset += start as i64 * stride;
        map.axes[axis] =
            Axis { extent: count, stride: if count > 1 { stride * step } else { stride } };
        map
    }

    /// The block of `shape` that starts at `origin`.
    pub fn block(&self, origin: &[usize], shape: &[usize]) -> Self {
        (0..self.rank()).fold(self.clone(), |map, axis| map.slice(axis, origin[axis], shape[axis]))
    }

    /// Axis `i` of the result is axis `order[i]` of this.
    pub fn permuted(&self, order: &[usize]) -> Self {
        self.with_axes(order.iter().map(|&axis| self.axes[axis]).collect())
    }

    /// Stretched to `shape` by NumPy's rules.
    pub fn broadcast_to(&self, shape: &[usize]) -> Self {
        let missing = shape.len() - self.rank();
        let axes = shape.iter().enumerate().map(|(index, &extent)| {
            let own = index.checked_sub(missing).map(|index| self.axes[index]);
            own.filter(|axis| axis.extent == extent).unwrap_or(Axis { extent, stride: 0 })
        });
        self.with_axes(axes.collect())
    }

    /// The same elements in row-major order under another shape, if strides can say that. They
    /// always can for a dense map, and for splitting an axis or adding one of extent 1.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut old = self.axes.iter().rev().filter(|axis| axis.extent > 1).copied();
        let mut axes = Axes::with_capacity(shape.len());
        // The part of the old axes, from the innermost, that no new axis covers yet.
        let mut rest = Axis { extent: 1, stride: 1 };
        for &extent in shape.iter().rev() {
            while !rest.extent.is_multiple_of(extent) {
                let outer = old.next()?;
                rest = match rest.extent {
                    1 => outer,
                    _ if outer.continues(rest) => {
                        Axis { extent: rest.extent * outer.extent, ..rest }
                    }
                    _ => return None,
                };
            }
            axes.push(Axis { extent, stride: rest.stride });
            rest = Axis { extent: rest.extent / extent, stride: rest.stride * extent as i64 };
        }
        axes.reverse();
        Some(self.with_axes(axes))
    }

    /// The last three axes, at index 0 of any others, as the NPU sees them. Broadcast axes shrink
    /// to 1. The channels must be adjacent.
    pub fn view(&self) -> View {
        let bytes = i64::from(self.element.bytes());
        let [c, w, h] = [1, 2, 3].map(|from_end| {
            let axis = self.axes[self.rank().checked_sub(from_end)?];
            (axis.extent > 1 && axis.stride != 0).then_some(axis)
        });
        debug_assert!(c.is_none_or(|c| c.stride == 1), "channels must be adjacent");
        let extent = |axis: Option<Axis>| axis.map_or(1, |axis| axis.extent as u32);
        let shape = Shape::new(extent(h), extent(w), extent(c));
        // A single row or column may have any stride. The dense one lets the scheduler use bricks.
        let stride = |from_end: usize, dense: i64| {
            let own = self.rank().checked_sub(from_end).map(|index| self.axes[index]);
            let own = own.filter(|axis| axis.stride > 0 || axis.stride < 0 && axis.extent > 1);
            own.map_or(dense, |axis| axis.stride * bytes)
        };
        let column_stride = stride(2, i64::from(shape.c) * bytes);
        View {
            offset: self.offset * bytes,
            row_stride: stride(3, column_stride * i64::from(shape.w)),
            column_stride,
            ..View::dense(self.buffer, shape, self.element, self.zero_point)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dense(shape: &[usize]) -> Map {
        Map::dense(BufferId(0), shape, Element::I16, 0)
    }

    #[test]
    fn a_dense_map_takes_any_shape() {
        assert_eq!(dense(&[2, 3, 4]).reshaped(&[1, 4, 1, 6]), Some(dense(&[1, 4, 1, 6])));
        assert_eq!(dense(&[]).reshaped(&[1, 1]), Some(dense(&[1, 1])));
    }

    #[test]
    fn a_slice_keeps_its_gaps_or_refuses() {
        let channels = dense(&[2, 3, 8]).slice(2, 2, 4);
        let rows = channels.reshaped(&[6, 2, 2]).expect("no axis spans a gap");
        assert_eq!(rows.axes.iter().map(|axis| axis.stride).collect::<Vec<_>>(), [8, 2, 1]);
        assert_eq!(channels.reshaped(&[2, 12]), None);
    }

    #[test]
    fn a_view_counts_in_bytes() {
        let view = dense(&[2, 5, 6, 7]).block(&[1, 2, 3, 4], &[1, 2, 2, 3]).view();
        assert_eq!(view.shape, Shape::new(2, 2, 3));
        assert_eq!(view.offset, 2 * (210 + 2 * 42 + 3 * 7 + 4));
        assert_eq!((view.row_stride, view.column_stride), (84, 14));
    }
}
