//! One pass of the NPU over a feature map.
//!
//! Each operation subtracts the input zero points, computes, scales, adds the output zero point,
//! clamps, applies its function and stores. A 32-bit output skips the zero point and the clamp.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{
    Activation, Elementwise, Operand, Reorder, Resize, Rounding, Scale, View, Weights, Window,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    /// The index of the source node in the graph, which is charged with the operation's costs.
    pub node: usize,
    pub kernel: Kernel,
    pub input: View,
    /// May share a buffer with an input only if the two do not overlap, or if the operation is
    /// elementwise and they are the same view.
    pub output: View,
    /// How the output scale rounds.
    pub rounding: Rounding,
    pub activation: Activation,
}

impl Operation {
    /// With double rounding and no activation.
    pub fn new(node: usize, kernel: Kernel, input: View, output: View) -> Self {
        let (rounding, activation) = Default::default();
        Self { node, kernel, input, output, rounding, activation }
    }

    /// The feature maps that it reads: `input`, then any second operand.
    pub fn inputs(&self) -> impl Iterator<Item = &View> {
        let second = match &self.kernel {
            Kernel::Elementwise { second: Some(Operand::Map(view)), .. }
            | Kernel::Indexed { positions: view, .. }
            | Kernel::Matmul { second: view, .. }
            | Kernel::Product { streams: view, .. } => Some(view),
            _ => None,
        };
        std::iter::once(&self.input).chain(second)
    }

    /// The views of the inputs and of the output.
    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.inputs().chain([&self.output])
    }

    /// The same, but with the output second.
    pub fn views_mut(&mut self) -> impl Iterator<Item = &mut View> {
        let second = match &mut self.kernel {
            Kernel::Elementwise { second: Some(Operand::Map(view)), .. }
            | Kernel::Indexed { positions: view, .. }
            | Kernel::Matmul { second: view, .. }
            | Kernel::Product { streams: view, .. } => Some(view),
            _ => None,
        };
        [&mut self.input, &mut self.output].into_iter().chain(second)
    }

    /// Whether each output element depends only on the input elements at its own position.
    pub fn is_pointwise(&self) -> bool {
        match self.kernel {
            Kernel::Pool { mode: Pooling::Average | Pooling::Max, window, .. } => {
                window == Window::POINT && self.input.shape == self.output.shape
            }
            ref kernel => matches!(kernel, Kernel::Elementwise { .. }),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    /// A dense layer is a 1x1 convolution.
    Convolution(Convolution),
    /// As many output as input channels.
    Depthwise(Convolution),
    /// A 1x1 average is the general copy, requantization and activation.
    Pool {
        mode: Pooling,
        window: Window,
        /// `None` switches scaling off, as max pooling and a padded average need: the hardware
        /// then divides an average by its count of real taps.
        scale: Option<Scale>,
    },
    /// `input` has the output's shape, but either operand of a binary mode may have 1 where the
    /// output has more, so long as the other has the full shape.
    Elementwise {
        mode: Elementwise,
        /// `None` for the unary modes.
        second: Option<Operand>,
        /// Computes `second ∘ input` instead of `input ∘ second`.
        swap: bool,
        /// With 32-bit input the hardware applies only the shift. Min, max, clz and the shifts
        /// take [`Scale::ONE`].
        scale: Scale,
    },
    /// From `input` of `1 x m x k` and `second` of `1 x n x k` to `1 x m x n`: the scaled dot
    /// product of each pair of pixels. The sums of 16-bit operands have 48 bits.
    Matmul { second: View, scale: Scale },
    /// A 1x1 convolution of 16-bit input, with wide accumulators and no bias. Earlier operations
    /// have written its weights to the bytes of `streams`, in the generation's layout.
    Product { streams: View, scale: Scale },
    /// Of stored values: the zero points are 0.
    Resize(Resize),
    /// Copies stored values in another order. The output view has the shape that is stored.
    Reorder(Reorder),
    /// Copies pixels between two dense rows, with no output stage. Pixel `i` of the output is pixel
    /// `positions[i]` of the input. If it `scatters`, pixel `i` of the input replaces pixel
    /// `positions[i]` of the output, and no two positions are equal. They are `1 x 1 x n` 32-bit
    /// values, none outside the row.
    Indexed { positions: View, scatters: bool },
}

impl Kernel {
    pub fn window(&self) -> &Window {
        match self {
            Self::Convolution(convolution) | Self::Depthwise(convolution) => &convolution.window,
            Self::Pool { window, .. } => window,
            Self::Elementwise { .. }
            | Self::Indexed { .. }
            | Self::Matmul { .. }
            | Self::Product { .. }
            | Self::Resize(_)
            | Self::Reorder(_) => &Window::POINT,
        }
    }

    /// Whether no window says which input an output depends on, so that it cannot be done in parts.
    pub fn reads_whole_input(&self) -> bool {
        matches!(
            self,
            Self::Indexed { .. }
                | Self::Matmul { .. }
                | Self::Product { .. }
                | Self::Resize(_)
                | Self::Reorder(_)
        )
    }

    /// Whether DMA does it, which knows neither bricks nor an output stage.
    pub fn is_transfer(&self) -> bool {
        matches!(self, Self::Indexed { .. })
    }

    pub fn convolution(&self) -> Option<&Convolution> {
        match self {
            Self::Convolution(convolution) | Self::Depthwise(convolution) => Some(convolution),
            _ => None,
        }
    }

    pub fn convolution_mut(&mut self) -> Option<&mut Convolution> {
        match self {
            Self::Convolution(convolution) | Self::Depthwise(convolution) => Some(convolution),
            _ => None,
        }
    }

    /// Whether each output channel depends on all input channels, not only on its own.
    pub fn mixes_channels(&self) -> bool {
        matches!(self, Self::Convolution(_) | Self::Pool { mode: Pooling::ReduceSum, .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// The window's size equals the height and width of the weights.
    pub window: Window,
    pub filter: Filter,
    /// Accumulators of 40 or 48 bits instead of 32. A reduce-sum of 16-bit input gets them
    /// without asking.
    pub wide_accumulators: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    pub weights: Weights,
    /// One per output channel: repeat a per-tensor scale.
    pub channels: Arc<[ChannelScale]>,
}

/// Output channel = `scale(sum + bias)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelScale {
    /// 40 bits, signed.
    pub bias: i64,
    pub scale: Scale,
}

/// One write for all fields: a rebuild hashes every channel of a model in an unoptimised build script.
impl Hash for ChannelScale {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { bias, scale: Scale { multiplier, shift } } = *self;
        state.write_i128((bias as i128) << 64 | (multiplier as i128) << 8 | shift as i128);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pooling {
    Max,
    /// With a scale, the scaled *sum* of the window.
    Average,
    /// Sums all input channels into one. Takes [`Window::POINT`].
    ReduceSum,
    Min,
    /// The 32-bit index of the first maximum in a window of one row.
    ArgMax,
}
