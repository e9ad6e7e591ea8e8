//! An operation without its addresses and its trained numbers.

use crate::ethosu::program::{
    Element, Elementwise, Function, Kernel, OperandScaling, Operation, Pooling, Reorder, Resize,
    Shape, View, Window,
};

/// All that the block, the cost and the weight order of an operation may depend on. Layers that
/// differ only in their values have equal outlines, and so share one search for a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outline {
    pub kind: Kind,
    pub window: Window,
    pub input: MapOutline,
    /// `None` for a scalar too.
    pub second: Option<MapOutline>,
    pub output: MapOutline,
    /// The sums of a convolution need more than 32 bits.
    pub wide_accumulators: bool,
    /// The output stage applies a function, which may be a table.
    pub has_function: bool,
    pub has_table: bool,
    pub filter_traits: FilterTraits,
}

/// What the weight formats of a generation can make use of. The default says nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FilterTraits {
    /// At most two of every four consecutive input channels have a weight.
    pub is_sparse: bool,
    /// The bits of a weight in the format that is quickest to decode, if that may be used.
    pub fast_bits: Option<u8>,
    /// The share of weights that are zero, in whole eighths.
    pub zero_eighths: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Convolution,
    Depthwise,
    Pool(Pooling),
    /// The operand scaling of a sum or difference is left out.
    Elementwise {
        mode: Elementwise,
        is_binary: bool,
    },
    Indexed,
    Matmul,
    Product,
    Resize(Resize),
    Reorder(Reorder),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapOutline {
    pub shape: Shape,
    pub element: Element,
    /// In bytes, when the buffer is dense.
    pub column_stride: i64,
}

impl Outline {
    pub fn of(operation: &Operation) -> Self {
        let kind = match operation.kernel {
            Kernel::Convolution(_) => Kind::Convolution,
            Kernel::Depthwise(_) => Kind::Depthwise,
            Kernel::Pool { mode, .. } => Kind::Pool(mode),
            Kernel::Indexed { .. } => Kind::Indexed,
            Kernel::Matmul { .. } => Kind::Matmul,
            Kernel::Product { .. } => Kind::Product,
            Kernel::Resize(resize) => Kind::Resize(resize),
            Kernel::Reorder(reorder) => Kind::Reorder(reorder),
            Kernel::Elementwise { mode, second, .. } => {
                let mode = match mode {
                    Elementwise::Add(_) => Elementwise::Add(OperandScaling::NONE),
                    Elementwise::Subtract(_) => Elementwise::Subtract(OperandScaling::NONE),
                    mode => mode,
                };
                Kind::Elementwise { mode, is_binary: second.is_some() }
            }
        };
        let (convolution, function) =
            (operation.kernel.convolution(), &operation.activation.function);
        Self {
            kind,
            window: *operation.kernel.window(),
            input: MapOutline::of(&operation.input),
            second: operation.inputs().nth(1).map(MapOutline::of),
            output: MapOutline::of(&operation.output),
            wide_accumulators: kind == Kind::Product
                || convolution.is_some_and(|each| each.wide_accumulators),
            has_function: function.is_some(),
            has_table: matches!(function, Some(Function::Table(_))),
            filter_traits: FilterTraits::default(),
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &MapOutline> {
        std::iter::once(&self.input).chain(&self.second)
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(self.kind, Kind::Elementwise { .. })
    }

    /// Whether each output channel depends on all input channels.
    pub fn mixes_channels(&self) -> bool {
        matches!(
            self.kind,
            Kind::Convolution | Kind::Matmul | Kind::Product | Kind::Pool(Pooling::ReduceSum)
        )
    }

    /// The height, width and input channels of one filter; `None` without weights.
    pub fn filter(&self) -> Option<[u32; 3]> {
        let [height, width] = self.window.size;
        match self.kind {
            Kind::Convolution | Kind::Product => Some([height, width, self.input.shape.c]),
            Kind::Depthwise => Some([height, width, 1]),
            _ => None,
        }
    }
}

impl MapOutline {
    pub fn of(view: &View) -> Self {
        Self { shape: view.shape, element: view.element, column_stride: view.column_stride }
    }
}
