//! The operators. Each family's file holds its signature, documentation, type relation and QNN
//! checks; nothing here knows about source text, file formats or a particular NPU.

mod activation;
mod arithmetic;
mod attributes;
mod binary;
mod bricks;
mod concat;
mod control;
mod convolution;
mod correlation;
mod dense;
mod foreign;
mod gather;
pub mod integer;
mod layer;
pub mod logic;
mod lookup;
mod lstm;
pub mod manual;
mod matmul;
mod pad;
pub mod per_axis;
mod pool;
pub mod qnn;
mod quantize;
mod rearrange;
mod reduce;
mod reinterpret;
pub mod relation;
mod reshape;
mod resize;
mod signature;
mod softmax;
pub mod sums;
mod transpose_conv;
mod unary;
pub mod variable;
mod window;

pub use activation::{Activation, Bound};
pub use arithmetic::{Arithmetic, ArithmeticKind};
pub use attributes::{Attribute, Attributes, Real};
pub use binary::{Binary, BinaryKind};
pub use bricks::{Bricks, LANES};
pub use concat::Concat;
pub use control::{Control, ControlKind, Subgraph};
pub use convolution::{Convolution, ConvolutionKind};
pub use correlation::{Correlation, CorrelationScaling};
pub use dense::Dense;
pub use foreign::{EthosU, Foreign};
pub use gather::Gather;
pub use integer::Integer;
pub use layer::Layer;
pub use logic::{Bits, Cast, Compare, Select};
pub use lookup::Lookup;
pub use lstm::Lstm;
pub use matmul::Matmul;
pub use pad::{Border, Pad};
pub use pool::{Pool, PoolKind};
pub use quantize::{Dequantize, Quantize};
pub use rearrange::{Rearrange, Selection, Slice};
pub use reduce::{
    Aggregate, ArgExtreme, Extreme, Fold, NanMode, Reduce, ReduceKind, Reduction, merge_axes,
    remaining,
};
pub use reinterpret::Reinterpret;
pub use reshape::Reshape;
pub use resize::{Resize, ResizeKind};
pub use signature::{Arity, AttributeSpec, Kind, OperandSpec, Presence, Signature, TRAINED};
pub use softmax::Softmax;
pub use transpose_conv::TransposeConv;
pub use unary::{Unary, UnaryKind};
pub use variable::Variable;
pub use window::{Padding, Window};

use crate::diagnostics::Problem;
use crate::tensor::{Element, Operand, TensorType};

/// The types of an operator's results, or the first reason why it has none.
pub type Inferred = Result<Vec<TensorType>, Box<Problem>>;

pub trait Operator {
    fn signature(&self) -> &'static Signature;

    /// The inverse of [`Signature::build`]. Values equal to their default may be included.
    fn attributes(&self) -> Attributes;

    /// The type relation. The number of `operands` already agrees with the signature.
    fn infer(&self, operands: &[Operand]) -> Inferred;

    /// The QNN checks of a well-typed layer. Each scale and zero point is sensible by itself.
    fn check_quantization(&self, _layer: &Layer, _problems: &mut Vec<Problem>) {}

    /// The positions of the operands that are states, and that it changes in place.
    fn updates(&self) -> &'static [usize] {
        &[]
    }

    /// Multiply-accumulates in one inference.
    fn macs(&self, _layer: &Layer) -> u64 {
        0
    }
}

macro_rules! operators {
    ($($variant:ident => [$($signature:path),*],)*) => {
        /// An operator with its attributes.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($variant($variant),)*
        }

        impl std::ops::Deref for Op {
            type Target = dyn Operator;

            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(op) => op,)*
                }
            }
        }

        /// Every operator that can be written in the language.
        pub static SIGNATURES: &[&Signature] = &[$($(&$signature,)*)*];
    };
}

operators! {
    Aggregate => [
        reduce::ALL, reduce::ANY, reduce::MAX, reduce::MEAN, reduce::MIN, reduce::PRODUCT, reduce::SUM
    ],
    ArgExtreme => [reduce::ARG_MAX, reduce::ARG_MIN],
    Arithmetic => [arithmetic::ADD, arithmetic::SUBTRACT, arithmetic::MULTIPLY],
    Binary => [binary::MAXIMUM, binary::MINIMUM, binary::PRELU, binary::SQUARED_DIFFERENCE],
    Bits => [
        logic::AND, logic::OR, logic::XOR, logic::NOT, logic::SHIFT_LEFT, logic::SHIFT_RIGHT,
        logic::COUNT_LEADING_ZEROS, logic::DIVIDE
    ],
    Bricks => [bricks::TO_NHCWB16, bricks::TO_NHWC],
    Cast => [logic::CAST],
    Compare => [
        logic::EQUAL, logic::NOT_EQUAL, logic::GREATER, logic::GREATER_EQUAL, logic::LESS,
        logic::LESS_EQUAL
    ],
    Concat => [concat::CONCAT, concat::PACK],
    Control => [control::BRANCH, control::REPEAT],
    Convolution => [convolution::CONV2D, convolution::DEPTHWISE_CONV2D],
    Correlation => [correlation::CORRELATION],
    Dense => [dense::DENSE],
    Dequantize => [quantize::DEQUANTIZE],
    EthosU => [],
    Foreign => [foreign::FOREIGN],
    Gather => [gather::GATHER, gather::SCATTER],
    Integer => [
        integer::CLAMP, integer::CONV2D, integer::DEPTHWISE_CONV2D, integer::MULTIPLY,
        integer::RESCALE, integer::TABLE, integer::AVG_POOL2D, integer::MATMUL, integer::RESIZE,
        integer::SUM, integer::TRANSPOSE_CONV2D, integer::RESCALED_ADD, integer::RESCALED_SUBTRACT,
        integer::RESCALED_MULTIPLY
    ],
    Lookup => [lookup::LOOKUP],
    Lstm => [lstm::LSTM],
    Matmul => [matmul::MATMUL],
    Pad => [pad::PAD, pad::MIRROR_PAD],
    Pool => [pool::MAX_POOL2D, pool::AVG_POOL2D],
    Quantize => [quantize::QUANTIZE],
    Rearrange => [
        rearrange::slice::SLICE, rearrange::split::SPLIT, rearrange::split::UNPACK,
        rearrange::axes::TRANSPOSE, rearrange::axes::REVERSE, rearrange::axes::SQUEEZE,
        rearrange::axes::EXPAND_DIMS, rearrange::blocks::TILE, rearrange::blocks::DEPTH_TO_SPACE,
        rearrange::blocks::SPACE_TO_DEPTH
    ],
    Reduce => [
        reduce::REDUCE_ALL, reduce::REDUCE_ANY, reduce::REDUCE_MAX, reduce::REDUCE_MIN,
        reduce::REDUCE_PRODUCT, reduce::REDUCE_SUM
    ],
    Reinterpret => [reinterpret::REINTERPRET],
    Reshape => [reshape::RESHAPE],
    Resize => [resize::RESIZE_NEAREST, resize::RESIZE_BILINEAR],
    Select => [logic::SELECT],
    Softmax => [softmax::SOFTMAX],
    TransposeConv => [transpose_conv::TRANSPOSE_CONV2D],
    Unary => [
        unary::ABS, unary::ELU, unary::EXP, unary::GELU, unary::HARD_SWISH, unary::LEAKY_RELU,
        unary::LOG, unary::LOGISTIC, unary::NEG, unary::RELU, unary::RELU6, unary::RELU_0_TO_1,
        unary::RELU_N1_TO_1, unary::RSQRT, unary::SQRT, unary::TANH
    ],
    Variable => [variable::ASSIGN, variable::READ],
}

impl Op {
    pub fn name(&self) -> &'static str {
        self.signature().name
    }

    /// The operator with another `out:`, where its result was of `old`. Bounds in stored units
    /// become the real values that they stood for.
    pub fn with_result(&self, old: &Element, out: Option<Element>) -> Self {
        let (signature, written) = (self.signature(), self.attributes());
        let real = |bound| match bound {
            Bound::Stored(own) => {
                Bound::Real(Real(((own - old.zero_point()) as f64 * old.scale()) as f32))
            }
            real => real,
        };
        let attributes = signature.attributes.iter().fold(Attributes::default(), |all, spec| {
            let value = match written.get(spec.name).cloned() {
                own if spec.name == "out" && spec.presence == Presence::Required => {
                    out.clone().map(Attribute::Element).or(own)
                }
                _ if spec.name == "out" => out.clone().map(Attribute::Element),
                Some(Attribute::Activation(Activation::Clip(low, high))) => {
                    Some(Attribute::Activation(Activation::Clip(real(low), real(high))))
                }
                own => own.or_else(|| Attribute::default_of(spec)),
            };
            all.with_some(spec.name, value)
        });
        (signature.build)(&attributes)
    }

    /// The attributes that differ from their defaults, in the signature's order.
    pub fn written_attributes(&self) -> Vec<(&'static str, Attribute)> {
        let attributes = self.attributes();
        let written = self.signature().attributes.iter().filter_map(|spec| {
            let value = attributes.get(spec.name)?;
            (Attribute::default_of(spec).as_ref() != Some(value))
                .then(|| (spec.name, value.clone()))
        });
        written.collect()
    }
}

pub fn signature_named(name: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().copied().find(|signature| signature.name == name)
}
