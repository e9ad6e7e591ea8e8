//! Ethos-U85 kernels, as the registers describe them when each one starts.

use std::ops::Range;

use avior_rt::npu::MicroBlock;
use avior_rt::npu::u85::{ElementwiseMode, PoolMode, Register, ResizeMode};
use smallvec::SmallVec;

use crate::memory::Span;
use crate::stream::{
    Access, Element, FeatureMap, Grid, Input, Operation, Orientation, Rounding, Sampling, Scale,
    Traversal, Window,
};

/// Kernels that hand each block on to the next without going through memory. Most have one.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    /// At least one. All but the first are elementwise, and all have the same grid.
    pub kernels: Vec<Kernel>,
}

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub function: Function,
    /// IFM and IFM2.
    pub operands: [Option<Operand>; 2],
    /// The result's shape is the one before any transposition.
    pub grid: Grid,
    pub block_dependency: u32,
    pub accumulators: Accumulators,
    /// How many input channels are fetched at once, if the kernel sums over them.
    pub slab: Option<u32>,
    /// `None` if the sums stay in the accumulators.
    pub output: Option<Output>,
    /// A register that the kernel uses, and that had to be written again because of a chain.
    pub stale: Option<Register>,
}

#[derive(Clone, Debug)]
pub(crate) enum Function {
    Convolution(Convolution),
    /// Each pixel of IFM2 is the weights of one output channel.
    Matmul,
    Pool(PoolMode, Window),
    /// With the scales of IFM and IFM2.
    Elementwise(ElementwiseMode, [Scaling; 2]),
    /// With the sampling of height and width.
    Resize(ResizeMode, [Sampling; 2]),
}

#[derive(Clone, Debug)]
pub(crate) struct Convolution {
    pub traversal: Traversal,
    pub window: Window,
    /// One for each of the NPU's standard decoders. The fast decoder reads the first.
    pub weights: SmallVec<[Span; 4]>,
    pub is_fast: bool,
    pub is_sparse: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub element: Element,
    pub zero_point: i32,
    pub source: Source,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// Of size 1 along each axis that is broadcast.
    Memory(FeatureMap),
    ChainBuffer(usize),
    Scalar(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Accumulators {
    /// 32 or 48.
    pub bits: u32,
    pub start: Start,
    pub micro_block: MicroBlock,
}

/// What the accumulators hold when a kernel starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Zero,
    Kept,
    Ifm2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scaling {
    pub scale: Scale,
    pub rounding: Rounding,
}

#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub target: Target,
    pub element: Element,
    pub orientation: Orientation,
    /// Its scale is unused if there is a `scale_stream`.
    pub scaling: Scaling,
    /// A bias and a scale for each channel.
    pub scale_stream: Option<Span>,
    pub zero_point: i64,
    /// The least and the greatest value, unless clipping is off.
    pub clip: Option<[i64; 2]>,
    pub table: Option<Table>,
}

#[derive(Clone, Debug)]
pub(crate) enum Target {
    /// Its shape is the one after transposition.
    Memory(FeatureMap),
    ChainBuffer(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub kind: TableKind,
    /// Relative to the table area.
    pub bytes: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableKind {
    /// Indexed by a value of this type.
    Plain(Element),
    Tanh,
    Sigmoid,
}

impl Operand {
    pub fn map(&self) -> Option<&FeatureMap> {
        match &self.source {
            Source::Memory(map) => Some(map),
            Source::ChainBuffer(_) | Source::Scalar(_) => None,
        }
    }
}

impl Kernel {
    pub fn name(&self) -> &'static str {
        match &self.function {
            Function::Convolution(_) if self.slab.is_some() => "conv",
            Function::Convolution(_) => "depthwise",
            Function::Matmul => "matmul",
            Function::Pool(mode, _) => match mode {
                PoolMode::Max => "max-pool",
                PoolMode::Min => "min-pool",
                PoolMode::Average => "average-pool",
                PoolMode::Sum => "sum-pool",
                PoolMode::ReduceSum => "reduce-sum",
                PoolMode::None => "pass",
                PoolMode::ArgMaxX | PoolMode::ArgMaxY => "argmax",
            },
            Function::Elementwise(mode, _) => mode.name(),
            Function::Resize(..) => "resize",
        }
    }

    pub fn window(&self) -> &Window {
        match &self.function {
            Function::Convolution(Convolution { window, .. }) | Function::Pool(_, window) => window,
            Function::Matmul | Function::Elementwise(..) | Function::Resize(..) => &Window::POINT,
        }
    }

    /// Whether it works in the MAC array, with the input RAM and the accumulators.
    pub fn uses_array(&self) -> bool {
        !matches!(self.function, Function::Elementwise(..) | Function::Resize(..))
    }

    /// The bytes of an IFM element. A kernel that reads no IFM says that it has 8 bits.
    pub fn input_bytes(&self) -> u32 {
        self.operands[0].as_ref().map_or(1, |operand| operand.element.bytes)
    }

    /// The IFM, if it is in memory.
    pub fn ifm(&self) -> Option<&FeatureMap> {
        self.operands[0].as_ref()?.map()
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        (0..2).filter_map(|index| {
            let map = self.operands[index].as_ref()?.map()?;
            let (access, slab) = match (&self.function, index) {
                (Function::Resize(_, sampling), _) => (Access::Sampled(sampling), None),
                (Function::Matmul, 1) => (Access::Weights, self.slab),
                (Function::Elementwise(..), _) | (_, 1) => (Access::Pointwise, None),
                _ => (Access::Window(self.window()), self.slab),
            };
            Some(Input { name: ["IFM", "IFM2"][index], map, access, slab })
        })
    }

    /// The chain buffer that it writes.
    pub fn hands_on(&self) -> Option<usize> {
        match self.output.as_ref()?.target {
            Target::ChainBuffer(buffer) => Some(buffer),
            Target::Memory(_) => None,
        }
    }

    /// The chain buffers that it reads, each with the operand that it is.
    pub fn chained_operands(&self) -> impl Iterator<Item = (usize, &Operand)> {
        self.operands.iter().flatten().filter_map(|operand| match operand.source {
            Source::ChainBuffer(buffer) => Some((buffer, operand)),
            Source::Memory(_) | Source::Scalar(_) => None,
        })
    }
}

impl Chain {
    pub fn head(&self) -> &Kernel {
        &self.kernels[0]
    }

    fn last_output(&self) -> Option<&Output> {
        self.kernels.last()?.output.as_ref()
    }
}

impl Operation for Chain {
    fn name(&self) -> &'static str {
        self.head().name()
    }

    fn grid(&self) -> Grid {
        self.head().grid
    }

    fn block_dependency(&self) -> usize {
        self.head().block_dependency as usize
    }

    fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        self.kernels.iter().flat_map(Kernel::inputs)
    }

    fn output(&self) -> Option<&FeatureMap> {
        match &self.last_output()?.target {
            Target::Memory(map) => Some(map),
            Target::ChainBuffer(_) => None,
        }
    }

    fn orientation(&self) -> Orientation {
        self.last_output().map_or(Orientation::PLAIN, |output| output.orientation)
    }

    fn weight_streams(&self) -> impl Iterator<Item = Span> {
        let streams = match &self.head().function {
            Function::Convolution(convolution) => &convolution.weights[..],
            _ => &[],
        };
        streams.iter().copied()
    }

    fn scale_streams(&self) -> impl Iterator<Item = Span> {
        self.head().output.iter().filter_map(|output| output.scale_stream)
    }

    fn tables(&self) -> impl Iterator<Item = Range<usize>> {
        let tables =
            self.kernels.iter().filter_map(|kernel| kernel.output.as_ref()?.table.as_ref());
        tables.map(|table| table.bytes.clone())
    }
}
