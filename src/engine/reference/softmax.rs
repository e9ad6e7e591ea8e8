//! Softmax.

use avior_rt::kernels::fixed_point::{Rescale, Table16};
use avior_rt::kernels::softmax::{Softmax8, Softmax16, softmax_f32};

use super::values::{produce, view, with_integer};
use crate::graph::{DType, Layer};
use crate::ops::Softmax;
use crate::quant::softmax::{exponentials8, exponentials16, multiplier16, reciprocals16};

#[derive(Clone, Debug)]
pub enum Call {
    Narrow { exponentials: Box<[i32; 256]> },
    Wide { rescale: Rescale, exponentials: Box<Table16>, reciprocals: Box<Table16> },
    Float { beta: f32 },
}

pub fn prepare(op: &Softmax, layer: &Layer) -> Call {
    let (beta, input) = (op.beta.0, &layer.input().element);
    match input.dtype {
        DType::F32 => Call::Float { beta },
        DType::I16 => Call::Wide {
            rescale: multiplier16(beta, input.scale()).into(),
            exponentials: exponentials16().into(),
            reciprocals: reciprocals16().into(),
        },
        _ => Call::Narrow { exponentials: exponentials8(beta, input.scale()).into() },
    }
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Option<Vec<u8>> {
        let depth = layer.input().shape.depth();
        match self {
            Self::Narrow { exponentials } => with_integer!(layer.input().dtype(), T => {
                let kernel = Softmax8 { depth, exponentials };
                produce(layer, |out| kernel.apply::<T, T>(&view(input), out))
            }, I8 i8, U8 u8),
            Self::Wide { rescale, exponentials, reciprocals } => {
                let kernel = Softmax16 { depth, rescale: *rescale, exponentials, reciprocals };
                Some(produce(layer, |out| kernel.apply(&view(input), out)))
            }
            Self::Float { beta } => {
                Some(produce(layer, |out| softmax_f32(depth, *beta, f32::exp, &view(input), out)))
            }
        }
    }
}
