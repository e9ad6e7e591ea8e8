//! CONV_2D and DEPTHWISE_CONV_2D.

use super::window::{VALID, import_padding, padding_code, width_first};
use super::{Export, Imported, Operator, Options, Source, activation, pad};
use crate::formats::tflite::flatbuffer::Slot;
use crate::formats::tflite::schema::type_code;
use crate::graph::{Node, TensorId};
use crate::ops::{Convolution, ConvolutionKind, Op};
use crate::tensor::{DType, Element, Quantization, TensorType};

pub fn import_full(source: &Source) -> Imported {
    let options = source.options("Conv2D")?;
    require_usual_sum(source, options.int(6, 0))?;
    import(source, ConvolutionKind::Full, options, 3)
}

pub fn import_depthwise(source: &Source) -> Imported {
    import(source, ConvolutionKind::Depthwise, source.options("DepthwiseConv2D")?, 4)
}

/// In both tables the dilation follows the activation.
fn import(source: &Source, kind: ConvolutionKind, options: &Options, activation: Slot) -> Imported {
    source.on_all(Op::Convolution(Convolution {
        kind,
        padding: import_padding(options.int(0, 0))?,
        stride: options.pair(1, 0)?,
        activation: source.activation(options.int(activation, 0))?,
        dilation: options.pair(activation + 1, 1)?,
        out: source.out(),
    }))
}

/// Without a bias we sum `i16` input in 64 bits; an option can ask for 32, which rounds otherwise.
pub fn require_usual_sum(source: &Source, bias_type: i64) -> Option<()> {
    let is_narrow = source.input(2).is_none() && bias_type == i64::from(type_code(DType::I32));
    if is_narrow && source.input_type(0)?.dtype() == DType::I16 {
        return source.refuse("it adds `i16` values in 32 bits, and has no bias");
    }
    Some(())
}

/// The code for the field that announces a 32-bit bias on `i16` input, if `inputs` have one.
pub fn narrow_bias(inputs: &[TensorId], out: &Export) -> Option<i64> {
    let dtypes = (out.ty(inputs[0]).dtype(), out.ty(*inputs.get(2)?).dtype());
    (dtypes == (DType::I16, DType::I32)).then(|| type_code(DType::I32).into())
}

pub fn export(op: &Convolution, node: &Node, out: &mut Export) {
    let mut inputs = node.inputs.clone();
    let (input, filter) = (out.ty(inputs[0]).clone(), out.ty(inputs[1]).clone());
    let channels = filter.shape[op.channel_axis()];
    let window = op.window(&input.shape, &filter.shape);
    let padding = padding_code(&window).unwrap_or_else(|| {
        inputs[0] = pad::surround(inputs[0], window.sides(), None, out);
        VALID
    });
    if inputs.len() == 2 {
        // LiteRT's convolutions need a bias.
        let ty = TensorType::new(bias_element(&input.element, &filter.element), [channels]);
        inputs.push(out.constant(ty, vec![0.0; channels]));
    }
    let ([stride_x, stride_y], dilation) = (width_first(op.stride), width_first(op.dilation));
    activation::export(op.activation, node.outputs[0], out, |out, output, fused| {
        let mut values = vec![padding, stride_x, stride_y, fused, dilation[0], dilation[1]];
        let (name, table, version) = match op.kind {
            ConvolutionKind::Full => {
                values.extend(narrow_bias(&inputs, out));
                let for_groups = if filter.shape[3] == input.shape[3] { 1 } else { 6 };
                ("CONV_2D", "Conv2D", out.version(output, 3, 4).max(for_groups))
            }
            ConvolutionKind::Depthwise => {
                values.insert(3, (channels / input.shape[3]) as i64);
                let for_dilation = if op.dilation == [1, 1] { 1 } else { 2 };
                let version = out.version(output, 3, 5).max(for_dilation);
                ("DEPTHWISE_CONV_2D", "DepthwiseConv2D", version)
            }
        };
        out.push(Operator::builtin(name, version, &inputs, &[output]).with_options(table, &values));
    });
}

fn bias_element(input: &Element, filter: &Element) -> Element {
    let Some(weights) = &filter.quantization else { return Element::plain(DType::F32) };
    let scales: Vec<_> =
        weights.scales().iter().map(|scale| scale * input.scale() as f32).collect();
    // A product can leave `f32` though its factors fit. Zeros need no scale.
    let fits = scales.iter().all(|scale| scale.is_normal());
    Element {
        dtype: if input.dtype == DType::I16 { DType::I64 } else { DType::I32 },
        quantization: Quantization::per_axis(scales, vec![0], 0).filter(|_| fits),
    }
}
