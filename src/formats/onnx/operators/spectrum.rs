//! The short-time Fourier transform, as a convolution with sines and cosines.

use std::f64::consts::TAU;

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, MAX_SIZE};
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Activation, Convolution, ConvolutionKind, Op, Padding};

pub fn mapping(op: &str) -> Option<One> {
    (op == "STFT").then_some(transform)
}

fn transform(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let signal = call.input(0)?;
    let ([batch, length] | [batch, length, 1]) = out.shape(signal)[..] else {
        return Err(Error::new("Avior takes only a batch of real signals"));
    };
    let window = call.optional(2).map(|id| out.floats(id).map_err(|error| error.at("its window")));
    let window = window.transpose()?;
    let step = call.list(out, "frame_step", 1)?.unwrap_or_default();
    let size = call.list(out, "frame_length", 3)?;
    let size = size.unwrap_or(vec![window.as_ref().map_or(length, Vec::len) as i64]);
    let (&[step @ 1..=MAX_SIZE], &[size @ 1..=MAX_SIZE]) = (&step[..], &size[..]) else {
        return Err(Error::new(format!("its frames need a step and a length of 1 to {MAX_SIZE}")));
    };
    let (step, size) = (step as usize, size as usize);
    if window.as_ref().is_some_and(|window| window.len() != size) {
        return Err(Error::new(format!("its window does not have the {size} values of a frame")));
    }
    let bins = if call.int("onesided", 1) != 0 { size / 2 + 1 } else { size };
    let filter = out.float_constant(&[2 * bins, 1, size, 1], |at| {
        let (row, time) = (at / size, at % size);
        let angle = TAU * (row / 2 * time % size) as f64 / size as f64;
        let wave = if row % 2 == 0 { angle.cos() } else { -angle.sin() };
        // Rounding leaves no exact zeros, which a row of the first and of the last bin needs.
        let wave = if wave.abs() < 1e-12 { 0.0 } else { wave };
        (wave * window.as_ref().map_or(1.0, |window| window[time])) as f32
    })?;
    let op = Convolution {
        kind: ConvolutionKind::Full,
        stride: [1, step],
        dilation: [1; 2],
        padding: Padding::Valid,
        activation: Activation::None,
        out: None,
    };
    let row = out.reshape(signal, &[batch, 1, length, 1])?;
    let frames = out.apply(Op::Convolution(op), &[row, filter])?;
    out.reshape(frames, &[batch, out.shape(frames)[2], bins, 2])
}
