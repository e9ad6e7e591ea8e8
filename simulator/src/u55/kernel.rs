//! An Ethos-U55 kernel, as the registers describe it when it starts.

use std::ops::Range;

use avior_rt::npu::Npu;
use avior_rt::npu::u55::{ElementwiseMode, PoolMode};

use crate::memory::Span;
use crate::stream::{
    Access, Activation, Axis, FeatureMap, Grid, Input, Operation, OutputStage, Rounding,
    SUB_KERNEL, Scale, Shape, Traversal, Upscale, Window,
};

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

impl Kernel {
    pub fn is_elementwise(&self) -> bool {
        matches!(self.function, Function::Elementwise(_))
    }

    /// Whether each output depends on every input channel.
    pub fn sums_depth(&self) -> bool {
        self.function.sums_depth()
    }

    /// Whether it is the maximum of 8-bit values and their least, with nothing else applied.
    pub fn copies_bytes(&self) -> bool {
        let (Self { ifm, ofm, output, .. }, element) = (self, self.ifm.element);
        let Function::Elementwise(Elementwise { mode, second, .. }) = &self.function else {
            return false;
        };
        *mode == ElementwiseMode::Max
            && matches!(*second, Operand::Scalar(least) if i64::from(least) == element.min())
            && (element.bytes, element, ifm.zero_point, output.zero_point) == (1, ofm.element, 0, 0)
            && output.activation == Activation::None
            && output.min <= element.min()
            && output.max >= element.max()
    }

    pub fn ifm2(&self) -> Option<&FeatureMap> {
        match &self.function {
            Function::Elementwise(Elementwise { second: Operand::Map { map, .. }, .. }) => {
                Some(map)
            }
            _ => None,
        }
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
            let reach = Axis { size: axis.size.min(SUB_KERNEL), ..axis }.reach(outputs);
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

    pub fn cores(&self) -> &[CoreStreams] {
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

impl Operation for Kernel {
    fn name(&self) -> &'static str {
        match &self.function {
            Function::Convolution(_) if self.sums_depth() => "conv",
            Function::Convolution(_) => "depthwise",
            Function::Pool(PoolMode::Max) => "max-pool",
            Function::Pool(PoolMode::Average) => "average-pool",
            Function::Pool(PoolMode::ReduceSum) => "reduce-sum",
            Function::Elementwise(elementwise) => elementwise.mode.name(),
        }
    }

    fn grid(&self) -> Grid {
        Grid { shape: self.ofm.shape, block: self.block }
    }

    fn block_dependency(&self) -> usize {
        self.block_dependency as usize
    }

    fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        let access =
            if self.is_elementwise() { Access::Pointwise } else { Access::Window(&self.window) };
        let slab = self.sums_depth().then(|| self.slab_depth());
        let first = Input { name: "IFM", map: &self.ifm, access, slab };
        [first].into_iter().chain(self.ifm2().map(|map| Input { name: "IFM2", map, ..first }))
    }

    fn output(&self) -> Option<&FeatureMap> {
        Some(&self.ofm)
    }

    fn weight_streams(&self) -> impl Iterator<Item = Span> {
        self.cores().iter().map(|core| core.weights)
    }

    fn scale_streams(&self) -> impl Iterator<Item = Span> {
        self.cores().iter().map(|core| core.scales)
    }

    fn tables(&self) -> impl Iterator<Item = Range<usize>> {
        self.table().into_iter()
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
