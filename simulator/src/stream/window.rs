//! How a convolution, a pool or a resize moves over its input.

use std::ops::Range;

use avior_rt::npu::RegisterSet;
use avior_rt::npu::field::kernel_stride;

use super::{Registers, Shape};
use crate::violation::{Checked, require};

/// A larger kernel is worked through in parts of this height and width.
pub(crate) const SUB_KERNEL: u32 = 8;

/// The order in which a convolution consumes its weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Traversal {
    DepthFirst,
    PartKernel,
    Depthwise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Upscale {
    None,
    Nearest,
    Zeros,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub y: Axis,
    pub x: Axis,
    pub upscale: Upscale,
}

/// How a kernel moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    /// Including dilation.
    pub size: u32,
    pub stride: u32,
    pub dilation: u32,
    pub pad_before: u32,
    pub pad_after: u32,
}

impl Axis {
    pub const POINT: Self = Self { size: 1, stride: 1, dilation: 1, pad_before: 0, pad_after: 0 };

    pub fn taps(self) -> u32 {
        self.size.div_ceil(self.dilation)
    }

    /// The positions that `outputs` windows in a row cover, padding included.
    pub fn reach(self, outputs: u32) -> u32 {
        (outputs - 1) * self.stride + self.size
    }

    /// As [`Axis::reach`] without the padding.
    pub fn unpadded(self, outputs: u32) -> u32 {
        self.reach(outputs).saturating_sub(self.pad_before + self.pad_after)
    }
}

/// The registers that describe a window. Pairs are for height and width.
pub(crate) struct WindowRegisters<R> {
    pub stride: R,
    pub sizes_m1: [R; 2],
    pub before: [R; 2],
    pub after: [R; 2],
}

impl Window {
    pub const POINT: Self = Self { y: Axis::POINT, x: Axis::POINT, upscale: Upscale::None };

    pub fn read<R: RegisterSet>(
        registers: &Registers<R>,
        names: &WindowRegisters<R>,
        upscale: Upscale,
    ) -> Checked<Self> {
        use kernel_stride::*;
        let bits = registers.parameter(names.stride)?;
        require!(
            !DECOMPOSE_4X4.is_set(bits),
            Unmodelled,
            "4x4 kernel decomposition is not modelled"
        );
        let read_axis = |index: usize| {
            let [low, high, dilate] = [[Y_LOW, Y_HIGH, DILATE_Y], [X_LOW, X_HIGH, DILATE_X]][index];
            let axis = Axis {
                size: registers.size(names.sizes_m1[index])?,
                stride: u32::from(1 + low.get(bits) + 2 * high.get(bits)),
                dilation: u32::from(1 + dilate.get(bits)),
                pad_before: registers.number(names.before[index])?,
                pad_after: registers.number(names.after[index])?,
            };
            require!(
                axis.dilation == 1 || axis.size % 2 == 1,
                Unmodelled,
                "a dilated kernel cannot span {} elements",
                axis.size
            );
            Ok(axis)
        };
        Ok(Self { y: read_axis(0)?, x: read_axis(1)?, upscale })
    }

    /// Refuses the windows for which a pool's result is not known.
    pub fn check_pooling(&self) -> Checked {
        for axis in [self.y, self.x] {
            require!(axis.dilation == 1, Unmodelled, "dilated pooling is not modelled");
            require!(
                axis.pad_before.max(axis.pad_after) < axis.size,
                Unmodelled,
                "a pooling window holds nothing but padding"
            );
        }
        Ok(())
    }

    /// No register holds the IFM's height or width: they follow from the output and the window.
    pub fn input_shape(&self, ofm: Shape, depth: u32) -> Checked<Shape> {
        let padded =
            Shape { height: self.y.reach(ofm.height), width: self.x.reach(ofm.width), depth };
        padded.check_size("padded input")?;
        let shape = Shape {
            height: self.y.unpadded(ofm.height).div_ceil(self.factor()),
            width: self.x.unpadded(ofm.width).div_ceil(self.factor()),
            depth,
        };
        require!(shape.elements() > 0, Unmodelled, "the padding leaves no input to read");
        Ok(shape)
    }

    pub fn factor(&self) -> u32 {
        if self.upscale == Upscale::None { 1 } else { 2 }
    }

    pub fn taps(&self) -> u64 {
        u64::from(self.y.taps()) * u64::from(self.x.taps())
    }

    pub fn is_padded(&self) -> bool {
        self.y.pad_before + self.y.pad_after + self.x.pad_before + self.x.pad_after > 0
    }
}

/// Along one axis of a resize, output `i` lies at input position `(i * step + offset) / unit`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampling {
    pub unit: u32,
    pub step: u32,
    pub offset: i32,
}

impl Sampling {
    /// The positions around `output`, in an input of `size`, and how many units it lies past the first.
    pub fn neighbours(self, output: u32, size: u32) -> ([u32; 2], i64) {
        let position = i64::from(output) * i64::from(self.step) + i64::from(self.offset);
        let first = position.div_euclid(self.unit.into());
        let clamp = |at: i64| at.clamp(0, i64::from(size) - 1) as u32;
        ([clamp(first), clamp(first + 1)], position.rem_euclid(self.unit.into()))
    }

    /// The input positions that `outputs` are computed from.
    pub fn inputs(self, outputs: &Range<u32>, size: u32) -> Range<u32> {
        self.neighbours(outputs.start, size).0[0]..self.neighbours(outputs.end - 1, size).0[1] + 1
    }
}
