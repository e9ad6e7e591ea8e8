//! Convolutions and dense layers.

use std::marker::PhantomData;

use avior_rt::kernels::fixed_point::Rescale;
use avior_rt::kernels::integer::{Clamp, OutputStage};
use avior_rt::kernels::weighted::{Float, Layers, Quantized};
use avior_rt::kernels::window::Window;
use bytemuck::Pod;

use super::Error;
use super::values::{float_clamp, kernel_window, output_stage, produce, view};
use crate::graph::{DType, Layer};
use crate::ops::{Activation, Convolution, ConvolutionKind, Dense};
use crate::quant::scaling;

#[derive(Clone, Debug)]
pub struct Call {
    pub geometry: Geometry,
    pub numbers: Numbers,
}

#[derive(Clone, Debug)]
pub enum Geometry {
    Full { window: Window, groups: usize },
    Depthwise(Window),
    Dense { depth: usize },
}

#[derive(Clone, Debug)]
pub enum Numbers {
    Float(Clamp<f32>),
    Quantized(Scaling),
}

/// A [`Quantized`] less its bias, which is an operand.
#[derive(Clone, Debug)]
pub struct Scaling {
    pub input_zero_point: i32,
    pub weight_zero_point: i32,
    pub rescales: Vec<Rescale>,
    pub rounds_once: bool,
    pub output: OutputStage,
}

pub fn prepare_convolution(op: &Convolution, layer: &Layer) -> Result<Call, Error> {
    let (input, filter) = (&layer.input().shape, &layer.operands[1].ty.shape);
    let window = kernel_window(&op.window(input, filter), layer);
    let geometry = match op.kind {
        ConvolutionKind::Full => Geometry::Full { window, groups: input.depth() / filter.depth() },
        ConvolutionKind::Depthwise => Geometry::Depthwise(window),
    };
    Ok(Call { geometry, numbers: numbers(op.activation, op.channel_axis(), layer)? })
}

pub fn prepare_dense(op: &Dense, layer: &Layer) -> Result<Call, Error> {
    let geometry = Geometry::Dense { depth: layer.operands[1].ty.shape.depth() };
    Ok(Call { geometry, numbers: numbers(op.activation, 0, layer)? })
}

fn numbers(activation: Activation, channel_axis: usize, layer: &Layer) -> Result<Numbers, Error> {
    let (input, filter) = (&layer.input().element, &layer.operands[1].ty.element);
    let output = &layer.output().element;
    let Some(weights) = &filter.quantization else {
        return Ok(Numbers::Float(float_clamp(activation)));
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
    Ok(Numbers::Quantized(Scaling {
        input_zero_point: input.zero_point() as i32,
        // The reference kernels take signed weights to be symmetric.
        weight_zero_point: if filter.dtype == DType::U8 { filter.zero_point() as i32 } else { 0 },
        rescales: multipliers.into_iter().map(Into::into).collect(),
        rounds_once: once.is_some(),
        output: output_stage(activation, output),
    }))
}

impl Scaling {
    fn with_bias<'a, T, B>(&'a self, bias: &'a [B]) -> Quantized<'a, T, B> {
        let Self { input_zero_point, weight_zero_point, ref rescales, rounds_once, output } = *self;
        Quantized {
            input_zero_point,
            weight_zero_point,
            bias,
            rescales,
            rounds_once,
            output,
            element: PhantomData,
        }
    }
}

impl Call {
    pub fn execute(&self, layer: &Layer, operands: &[&[u8]]) -> Option<Vec<u8>> {
        let bias = operands.get(2).copied().unwrap_or_default();
        let scaling = match &self.numbers {
            Numbers::Quantized(scaling) => scaling,
            &Numbers::Float(clamp) => {
                return Some(self.apply(&Float { bias: &view(bias), clamp }, layer, operands));
            }
        };
        Some(match (layer.input().dtype(), layer.operands.get(2).map(|bias| bias.ty.dtype())) {
            (DType::I8, _) => {
                self.apply(&scaling.with_bias::<i8, i32>(&view(bias)), layer, operands)
            }
            (DType::U8, _) => {
                self.apply(&scaling.with_bias::<u8, i32>(&view(bias)), layer, operands)
            }
            (DType::I16, Some(DType::I32)) => {
                self.apply(&scaling.with_bias::<i16, i32>(&view(bias)), layer, operands)
            }
            (DType::I16, _) => {
                self.apply(&scaling.with_bias::<i16, i64>(&view(bias)), layer, operands)
            }
            _ => return None,
        })
    }

    fn apply<L>(&self, layers: &L, layer: &Layer, operands: &[&[u8]]) -> Vec<u8>
    where
        L: Layers<Element: Pod, Weight: Pod>,
    {
        let (input, filter) = (&view(operands[0]), &view(operands[1]));
        produce(layer, |out| match &self.geometry {
            Geometry::Full { window, groups } => layers.conv2d(window, *groups, input, filter, out),
            Geometry::Depthwise(window) => layers.depthwise_conv2d(window, input, filter, out),
            Geometry::Dense { depth } => layers.dense(*depth, input, filter, out),
        })
    }
}
