//! Convolutions and dense layers.

use avior_rt::kernels::fixed_point::Rescale;
use avior_rt::kernels::weighted::Scaling;
use avior_rt::kernels::window::Window;

use super::Error;
use super::call::{Call, call};
use super::parameter::{List, literal};
use super::values::{float_clamp, kernel_window, output_stage};
use crate::fixed_point::scaling;
use crate::ops::{Activation, Convolution, ConvolutionKind, Dense, Layer, TransposeConv, sums};
use crate::tensor::DType;

literal!(struct Scaling { input_zero_point, weight_zero_point, rounds_once, output });

#[derive(Clone, Copy)]
enum Geometry {
    Full { window: Window, groups: usize },
    Depthwise(Window),
    Transposed(Window),
    Dense { depth: usize },
}

pub fn prepare_convolution(op: &Convolution, layer: &Layer) -> Result<Option<Call>, Error> {
    let (input, filter) = (&layer.input().shape, &layer.operands[1].ty.shape);
    let window = kernel_window(&op.window(input, filter), layer);
    let geometry = match op.kind {
        ConvolutionKind::Full => Geometry::Full { window, groups: input.depth() / filter.depth() },
        ConvolutionKind::Depthwise => Geometry::Depthwise(window),
    };
    prepare(geometry, op.activation, op.channel_axis(), layer)
}

pub fn prepare_transposed(op: &TransposeConv, layer: &Layer) -> Result<Option<Call>, Error> {
    let window =
        kernel_window(&op.window(&layer.input().shape, &layer.operands[1].ty.shape), layer);
    let window = Window { input: window.output, output: window.input, ..window };
    prepare(Geometry::Transposed(window), op.activation, 0, layer)
}

pub fn prepare_dense(op: &Dense, layer: &Layer) -> Result<Option<Call>, Error> {
    let geometry = Geometry::Dense { depth: layer.operands[1].ty.shape.depth() };
    prepare(geometry, op.activation, 0, layer)
}

/// The call for `$geometry` in the arithmetic `$math`, which may use the parameters and `$bias`.
macro_rules! with_geometry {
    ($geometry:expr, ($($parameter:ident),*), $element:ty, $weight:ty, $bias:ident: $sum:ty, $math:expr) => {{
        type Element = $element;
        match $geometry {
            Geometry::Full { window, groups } => call!(<Element> (window, groups, $($parameter),*)
                reads(input: $element, filter: $weight, $bias: $sum) writes(out: $element) {
                weighted::Layers::conv2d(&$math, &window, groups, input, filter, out)
            }),
            Geometry::Depthwise(window) => call!(<Element> (window, $($parameter),*)
                reads(input: $element, filter: $weight, $bias: $sum) writes(out: $element) {
                weighted::Layers::depthwise_conv2d(&$math, &window, input, filter, out)
            }),
            Geometry::Transposed(window) => call!(<Element> (window, $($parameter),*)
                reads(input: $element, filter: $weight, $bias: $sum) writes(out: $element) {
                weighted::Layers::transpose_conv2d(&$math, &window, input, filter, out)
            }),
            Geometry::Dense { depth } => call!(<Element> (depth, $($parameter),*)
                reads(input: $element, filter: $weight, $bias: $sum) writes(out: $element) {
                weighted::Layers::dense(&$math, depth, input, filter, out)
            }),
        }
    }};
}

fn prepare(
    geometry: Geometry,
    activation: Activation,
    channel_axis: usize,
    layer: &Layer,
) -> Result<Option<Call>, Error> {
    let (input, filter) = (&layer.input().element, &layer.operands[1].ty.element);
    let output = &layer.output().element;
    let Some(weights) = &filter.quantization else {
        let clamp = float_clamp(activation);
        let call =
            with_geometry!(geometry, (clamp), f32, f32, bias: f32, weighted::Float { bias, clamp });
        return Ok(Some(call));
    };
    let fits =
        |axis| axis == channel_axis && weights.scales().len() == layer.output().shape.depth();
    if !weights.axis().is_none_or(fits) {
        return Err(Error::new(format!(
            "its weights, `{filter}`, are not scaled by output channel"
        )));
    }
    let once = scaling::rounded_once(layer);
    let multipliers =
        once.map_or_else(|| scaling::weighted(input, filter, output), |one| vec![one]);
    let rescales = List::<Rescale>(multipliers.into_iter().map(Into::into).collect());
    let scaling = Scaling {
        input_zero_point: input.zero_point() as i32,
        weight_zero_point: sums::weight_zero_point(layer) as i32,
        rounds_once: once.is_some(),
        output: output_stage(activation, output),
    };
    macro_rules! quantized {
        ($element:ty, $weight:ty, $sum:ty) => {
            with_geometry!(geometry, (scaling, rescales), $element, $weight, bias: $sum,
                scaling.with::<Element, _>(rescales, bias))
        };
    }
    Ok(match (input.dtype, layer.operands.get(2).map(|bias| bias.ty.dtype())) {
        (DType::I8, _) => Some(quantized!(i8, i8, i32)),
        (DType::U8, _) => Some(quantized!(u8, u8, i32)),
        (DType::I16, Some(DType::I32)) => Some(quantized!(i16, i8, i32)),
        (DType::I16, _) => Some(quantized!(i16, i8, i64)),
        _ => None,
    })
}
