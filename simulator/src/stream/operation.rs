//! Operations, as the registers describe them when each one starts.

use std::ops::Range;

use avior_rt::npu::Npu;
use avior_rt::npu::u55::field::activation::{TABLE_SLOT_BYTES, TABLE_SLOTS};
use avior_rt::npu::u55::{BANK_BYTES, ElementwiseMode, PoolMode};

use super::feature_map::{FeatureMap, Shape};
use crate::memory::Span;
use crate::violation::{Checked, require};

/// The size of the end of SHRAM that holds lookup tables.
pub(crate) const TABLE_AREA_BYTES: usize = TABLE_SLOTS as usize * TABLE_SLOT_BYTES as usize;

/// The first SHRAM bank of the table area.
pub(crate) fn table_bank(npu: Npu) -> u32 {
    npu.shram_banks() - TABLE_AREA_BYTES as u32 / BANK_BYTES
}

/// Where `length` bytes at the SHRAM address `address` start in the table area.
pub(crate) fn table_offset(npu: Npu, address: i64, length: i64) -> Checked<usize> {
    let start = i64::from(table_bank(npu) * BANK_BYTES);
    let end = start + TABLE_AREA_BYTES as i64;
    require!(
        address >= start && address + length <= end,
        ShramLayout,
        "a DMA writes SHRAM bytes {address}..{}, but tables lie at {start}..{end}",
        address + length
    );
    Ok((address - start) as usize)
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub word: usize,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Kernel(Box<Kernel>),
    Dma(Dma),
    /// Waits until at most this many transfers are unfinished.
    DmaWait(usize),
    /// Waits until at most this many kernels are unfinished.
    KernelWait(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dma {
    pub source: Span,
    pub target: DmaTarget,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum DmaTarget {
    Memory(Span),
    Shram(i64),
}

/// Any operation but a DMA.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub function: Function,
    pub ifm: FeatureMap,
    pub ofm: FeatureMap,
    pub window: Window,
    pub output: OutputStage,
    pub block: Shape,
    pub block_dependency: u32,
    /// The bank after the input buffers.
    pub input_end: u32,
    /// The first bank of the accumulators.
    pub accumulator_start: u32,
    pub accumulator_bytes: u32,
}

#[derive(Clone, Debug)]
pub(crate) enum Function {
    Convolution(Convolution),
    Pool(PoolMode),
    Elementwise(Elementwise),
}

#[derive(Clone, Debug)]
pub(crate) struct Convolution {
    pub traversal: Traversal,
    /// One entry for each core; core `n` computes every output channel that is `n` modulo their count.
    pub streams: Vec<CoreStreams>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Traversal {
    DepthFirst,
    PartKernel,
    Depthwise,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CoreStreams {
    pub weights: Span,
    pub scales: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Elementwise {
    pub mode: ElementwiseMode,
    pub second: Operand,
    pub swapped: bool,
    pub scaling: OperandScaling,
}

/// An elementwise operation's IFM2.
#[derive(Clone, Debug)]
pub(crate) enum Operand {
    None,
    /// Already without its zero point.
    Scalar(i32),
    /// Of size 1 along each axis that is broadcast.
    Map {
        map: FeatureMap,
        first_bank: u32,
    },
}

/// How add and subtract bring their operands to one scale.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OperandScaling {
    Both(u16, u16),
    OnlyA(Scale, Rounding),
    OnlyB(Scale, Rounding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scale {
    pub multiplier: u32,
    pub shift: u32,
}

impl Scale {
    pub const ONE: Self = Self { multiplier: 1, shift: 0 };

    pub fn is_one(self) -> bool {
        u64::from(self.multiplier) == 1 << self.shift
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Double,
    Natural,
}

#[derive(Clone, Debug)]
pub(crate) struct OutputStage {
    /// Unused by convolutions, which have a scale for each channel.
    pub scale: Scale,
    pub rounding: Rounding,
    pub zero_point: i64,
    pub min: i64,
    pub max: i64,
    pub activation: Activation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Activation {
    None,
    Tanh,
    Sigmoid,
    /// `bytes` are relative to the table area; `lowest` is the value that selects the first entry.
    Table {
        bytes: Range<usize>,
        lowest: i64,
    },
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

impl Window {
    pub const POINT: Self = Self { y: Axis::POINT, x: Axis::POINT, upscale: Upscale::None };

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

impl Kernel {
    pub fn name(&self) -> &'static str {
        match &self.function {
            Function::Convolution(_) if self.sums_depth() => "conv",
            Function::Convolution(_) => "depthwise",
            Function::Pool(PoolMode::Max) => "max-pool",
            Function::Pool(PoolMode::Average) => "average-pool",
            Function::Pool(PoolMode::ReduceSum) => "reduce-sum",
            Function::Elementwise(elementwise) => elementwise.mode.name(),
        }
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self.function, Function::Elementwise(_))
    }

    /// Whether each output depends on every input channel.
    pub fn sums_depth(&self) -> bool {
        self.function.sums_depth()
    }

    pub fn ifm2(&self) -> Option<&FeatureMap> {
        match &self.function {
            Function::Elementwise(Elementwise { second: Operand::Map { map, .. }, .. }) => {
                Some(map)
            }
            _ => None,
        }
    }

    /// The feature maps that the kernel reads, with their names.
    pub fn inputs(&self) -> impl Iterator<Item = (&'static str, &FeatureMap)> {
        [("IFM", &self.ifm)].into_iter().chain(self.ifm2().map(|map| ("IFM2", map)))
    }

    pub fn streams(&self) -> &[CoreStreams] {
        match &self.function {
            Function::Convolution(convolution) => &convolution.streams,
            _ => &[],
        }
    }

    pub fn traversal(&self) -> Option<Traversal> {
        match &self.function {
            Function::Convolution(convolution) => Some(convolution.traversal),
            _ => None,
        }
    }

    /// The bytes of the table area that the kernel looks values up in.
    pub fn table(&self) -> Option<Range<usize>> {
        match &self.output.activation {
            Activation::Table { bytes, .. } => Some(bytes.clone()),
            _ => None,
        }
    }
}

impl Function {
    pub fn sums_depth(&self) -> bool {
        match self {
            Self::Convolution(convolution) => convolution.traversal != Traversal::Depthwise,
            Self::Pool(mode) => *mode == PoolMode::ReduceSum,
            Self::Elementwise(_) => false,
        }
    }
}
