//! How the hardware splits a kernel into blocks, and which input each one reads.

use std::ops::Range;

use super::{Area, Axis, FeatureMap, Sampling, Shape, Window};

/// A kernel's result, and the blocks in which it is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub shape: Shape,
    pub block: Shape,
}

impl Grid {
    /// The number of blocks along each axis.
    pub fn counts(self) -> Shape {
        let Self { shape, block } = self;
        Shape {
            height: shape.height.div_ceil(block.height),
            width: shape.width.div_ceil(block.width),
            depth: shape.depth.div_ceil(block.depth),
        }
    }

    /// The blocks in the order they run: depth fastest, then width, then height.
    pub fn blocks(self) -> impl DoubleEndedIterator<Item = Area> {
        let (Self { shape, block }, counts) = (self, self.counts());
        (0..counts.elements() as u32).map(move |index| Area {
            y: nth_part(index / counts.depth / counts.width, block.height, shape.height),
            x: nth_part(index / counts.depth % counts.width, block.width, shape.width),
            c: nth_part(index % counts.depth, block.depth, shape.depth),
        })
    }
}

/// A feature map that a kernel reads.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    /// `"IFM"` or `"IFM2"`.
    pub name: &'static str,
    pub map: &'a FeatureMap,
    pub access: Access<'a>,
    /// How many channels are fetched at once, if each output depends on all of them.
    pub slab: Option<u32>,
}

/// Which pixels of an input an output is computed from.
#[derive(Clone, Copy)]
pub(crate) enum Access<'a> {
    /// The one at its own position, or at 0 along an axis that is broadcast.
    Pointwise,
    Window(&'a Window),
    /// Pixel `n` holds the weights of output channel `n`.
    Weights,
    /// The two nearest along height and along width.
    Sampled(&'a [Sampling; 2]),
}

impl Input<'_> {
    /// The elements that the output `block` is computed from.
    pub fn area(&self, block: &Area) -> Area {
        let shape = self.map.shape;
        let c = if self.slab.is_some() { 0..shape.depth } else { block.c.clone() };
        match self.access {
            Access::Pointwise => {
                let along = |range: &Range<u32>, size| if size == 1 { 0..1 } else { range.clone() };
                Area {
                    y: along(&block.y, shape.height),
                    x: along(&block.x, shape.width),
                    c: along(&c, shape.depth),
                }
            }
            Access::Window(window) => Area {
                y: input_range(window.y, &block.y, window.factor(), shape.height),
                x: input_range(window.x, &block.x, window.factor(), shape.width),
                c,
            },
            Access::Weights => Area { y: 0..1, x: block.c.clone(), c },
            Access::Sampled([along_y, along_x]) => Area {
                y: along_y.inputs(&block.y, shape.height),
                x: along_x.inputs(&block.x, shape.width),
                c,
            },
        }
    }

    /// How many parts of its depth are fetched for each block.
    pub fn slabs(&self) -> u32 {
        self.slab.map_or(1, |slab| self.map.shape.depth.div_ceil(slab))
    }

    /// The elements that each job reads. A job is one block and one input slab.
    pub fn jobs(&self, grid: Grid) -> impl Iterator<Item = Area> {
        grid.blocks().flat_map(move |block| {
            let area = self.area(&block);
            (0..self.slabs()).map(move |index| match self.slab {
                None => area.clone(),
                Some(slab) => Area { c: nth_part(index, slab, area.c.end), ..area.clone() },
            })
        })
    }
}

fn nth_part(index: u32, size: u32, total: u32) -> Range<u32> {
    index * size..total.min((index + 1) * size)
}

fn input_range(axis: Axis, outputs: &Range<u32>, factor: u32, size: u32) -> Range<u32> {
    let start = (outputs.start * axis.stride).saturating_sub(axis.pad_before);
    let end = axis.reach(outputs.end).saturating_sub(axis.pad_before);
    start / factor..end.div_ceil(factor).min(size)
}
