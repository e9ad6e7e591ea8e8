//! Quantize and dequantize.

use avior_rt::kernels::convert::{Affine, Requantize};

use super::values::{produce, view, with_integer};
use crate::graph::{Element, Layer};
use crate::quant::scaling;

#[derive(Clone, Debug)]
pub enum Call {
    Quantize(Affine),
    Dequantize(Affine),
    Requantize(Requantize),
}

pub fn prepare(layer: &Layer) -> Call {
    let (input, output) = (&layer.input().element, &layer.output().element);
    let affine =
        |e: &Element| Affine { scale: e.scale() as f32, zero_point: e.zero_point() as i32 };
    match (input.dtype.is_float(), output.dtype.is_float()) {
        (true, _) => Call::Quantize(affine(output)),
        (_, true) => Call::Dequantize(affine(input)),
        _ => Call::Requantize(Requantize {
            input_zero_point: input.zero_point() as i32,
            rescale: scaling::requantize(input, output).into(),
            output_zero_point: output.zero_point() as i32,
        }),
    }
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Option<Vec<u8>> {
        let (from, to) = (layer.input().dtype(), layer.output().dtype());
        match self {
            Self::Quantize(affine) => with_integer!(to, O => {
                produce::<O>(layer, |out| affine.quantize(&view(input), out))
            }),
            Self::Dequantize(affine) => with_integer!(from, I => {
                produce(layer, |out| affine.dequantize::<I>(&view(input), out))
            }),
            Self::Requantize(kernel) => with_integer!(from, I => with_integer!(to, O => {
                produce(layer, |out| kernel.apply::<I, O>(&view(input), out))
            })?),
        }
    }
}
