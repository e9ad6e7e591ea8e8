//! How the hardware splits a kernel into blocks, and which input each one reads.

use std::ops::Range;

use avior_rt::npu::Npu;

use super::feature_map::{Area, FeatureMap, Shape};
use super::operation::{Axis, Kernel, Traversal, Upscale};

impl Kernel {
    /// The number of blocks along each axis.
    pub fn block_grid(&self) -> Shape {
        let (ofm, block) = (self.ofm.shape, self.block);
        Shape {
            height: ofm.height.div_ceil(block.height),
            width: ofm.width.div_ceil(block.width),
            depth: ofm.depth.div_ceil(block.depth),
        }
    }

    /// The output blocks in the order they run: depth fastest, then width, then height.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Area> {
        let (grid, ofm, block) = (self.block_grid(), self.ofm.shape, self.block);
        (0..grid.elements() as u32).map(move |index| Area {
            y: nth_part(index / grid.depth / grid.width, block.height, ofm.height),
            x: nth_part(index / grid.depth % grid.width, block.width, ofm.width),
            c: nth_part(index % grid.depth, block.depth, ofm.depth),
        })
    }

    /// How many input channels are fetched at once when the kernel sums over depth.
    pub fn slab_depth(&self) -> u32 {
        let is_halved =
            self.ifm.element.bytes == 2 || self.traversal() == Some(Traversal::PartKernel);
        if is_halved { 16 } else { 32 }
    }

    /// The input that SHRAM holds for one job and one sub-kernel, which spans at most 8x8.
    pub fn input_block(&self, npu: Npu) -> Shape {
        let (window, micro) = (&self.window, npu.micro_block());
        let along = |axis: Axis, outputs: u32, multiple: u32| {
            let reach = Axis { size: axis.size.min(8), ..axis }.reach(outputs);
            let reach = reach + u32::from(window.upscale == Upscale::Nearest);
            reach.div_ceil(window.factor()).next_multiple_of(multiple)
        };
        let depth = if self.sums_depth() {
            let multiple = if self.ifm.element.bytes == 2 { 4 } else { 8 };
            self.ifm.shape.depth.min(self.slab_depth()).next_multiple_of(multiple)
        } else {
            self.block.depth
        };
        Shape {
            height: along(window.y, self.block.height, micro.height),
            width: along(window.x, self.block.width, micro.width),
            depth,
        }
    }

    /// The elements of `input`, which is the IFM or IFM2, that the output `block` is computed from.
    pub fn input_area(&self, input: &FeatureMap, block: &Area) -> Area {
        let shape = input.shape;
        if self.is_elementwise() {
            let along = |range: &Range<u32>, size| if size == 1 { 0..1 } else { range.clone() };
            return Area {
                y: along(&block.y, shape.height),
                x: along(&block.x, shape.width),
                c: along(&block.c, shape.depth),
            };
        }
        let factor = self.window.factor();
        Area {
            y: input_range(self.window.y, &block.y, factor, shape.height),
            x: input_range(self.window.x, &block.x, factor, shape.width),
            c: if self.sums_depth() { 0..shape.depth } else { block.c.clone() },
        }
    }

    /// The elements of `input` that each job reads. A job is one block and one input slab.
    pub fn jobs(&self, input: &FeatureMap) -> impl Iterator<Item = Area> {
        let (slab, depth) = (self.slab_depth(), input.shape.depth);
        let slabs = if self.sums_depth() { depth.div_ceil(slab) } else { 1 };
        self.blocks().flat_map(move |block| {
            let area = self.input_area(input, &block);
            (0..slabs).map(move |index| match slabs {
                1 => area.clone(),
                _ => Area { c: nth_part(index, slab, depth), ..area.clone() },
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
