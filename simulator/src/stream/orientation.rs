//! Results that are stored transposed or reversed.

use super::{Area, Shape};

/// Axes are numbered 0 for height, 1 for width and 2 for depth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Orientation {
    /// The result's axis that each stored axis is.
    pub order: [usize; 3],
    /// The stored axis that runs backwards.
    pub reversed: Option<usize>,
}

impl Orientation {
    pub const PLAIN: Self = Self { order: [0, 1, 2], reversed: None };

    /// `shape` as it is stored.
    pub fn shape(self, shape: Shape) -> Shape {
        let [height, width, depth] = self.order.map(|axis| shape.sizes()[axis]);
        Shape { height, width, depth }
    }

    /// Where `area` of a result lies in its output, which has the shape `stored`.
    pub fn area(self, area: &Area, stored: Shape) -> Area {
        let mut ranges = self.order.map(|axis| [&area.y, &area.x, &area.c][axis].clone());
        if let Some(axis) = self.reversed {
            let size = stored.sizes()[axis];
            ranges[axis] = size - ranges[axis].end..size - ranges[axis].start;
        }
        let [y, x, c] = ranges;
        Area { y, x, c }
    }

    /// The `values` of a result of `shape`, in the order in which they are stored.
    pub fn arrange<T: Copy>(self, values: Vec<T>, shape: Shape) -> Vec<T> {
        if self == Self::PLAIN {
            return values;
        }
        let strides = [shape.width * shape.depth, shape.depth, 1];
        let [rows, columns, channels] = [0, 1, 2].map(|stored| {
            let axis = self.order[stored];
            let mut offsets = Vec::from_iter((0..shape.sizes()[axis]).map(|at| at * strides[axis]));
            if self.reversed == Some(stored) {
                offsets.reverse();
            }
            offsets
        });
        let mut arranged = Vec::with_capacity(values.len());
        for pixel in rows.iter().flat_map(|row| columns.iter().map(move |column| row + column)) {
            arranged.extend(channels.iter().map(|channel| values[(pixel + channel) as usize]));
        }
        arranged
    }
}
