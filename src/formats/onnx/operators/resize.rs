//! Resizing. ONNX has many ways to place the samples, and the graph has TensorFlow Lite's few: the
//! one that reads the same positions is found by comparing them.

use avior_rt::kernels::resize::Sampling;

use super::One;
use crate::formats::error::{Error, Result};
use crate::formats::onnx::call::{Call, axes};
use crate::formats::onnx::emit::Emitter;
use crate::graph::TensorId;
use crate::ops::{Op, Resize, ResizeKind};

/// The longest axis of a result.
const MAX_EXTENT: usize = 1 << 16;
/// In pixels: how far apart two positions may be, for rounding in `f32`, and count as one.
const TOLERANCE: f32 = 2e-4;

pub fn mapping(op: &str) -> Option<One> {
    matches!(op, "Resize" | "Upsample").then_some(resize)
}

#[derive(Clone, Copy)]
struct Axis {
    input: usize,
    output: usize,
    scale: f32,
}

fn resize(out: &mut Emitter, call: &Call) -> Result<TensorId> {
    let x = call.input(0)?;
    let all = extents(out, call, x)?;
    let kind = match call.text("mode", "nearest") {
        "nearest" => ResizeKind::Nearest,
        "linear" | "bilinear" => ResizeKind::Bilinear,
        _ => return Err(call.lacks("mode")),
    };
    if kind == ResizeKind::Bilinear && call.flag("antialias") && all.iter().any(|a| a.scale < 1.0) {
        return Err(call.lacks("antialias"));
    }
    let is_changed =
        |axis: &usize| all[*axis].scale != 1.0 || all[*axis].input != all[*axis].output;
    let changed: Vec<_> = (0..all.len()).filter(is_changed).collect();
    let unit = Axis { input: 1, output: 1, scale: 1.0 };
    let (is_nchw, plane) = match (&all[..], &changed[..]) {
        (_, []) => return Ok(x),
        (&[_, _, width], [2]) => (true, [unit, width]),
        (&[_, _, height, width], [2..=3, ..]) => (true, [height, width]),
        (&[_, height, width, _], [1] | [1, 2]) => (false, [height, width]),
        _ if kind == ResizeKind::Nearest => return picked(out, call, x, &all, &changed),
        _ => return Err(Error::new("Avior blends along the height and the width only")),
    };
    out.spend((plane[0].output + plane[1].output) * size_of::<f32>())?;
    let wanted = [positions(call, plane[0], kind)?, positions(call, plane[1], kind)?];
    let reads_alike = |&(align_corners, half_pixel): &(bool, bool)| {
        plane.iter().zip(&wanted).all(|(&Axis { input, output, .. }, wanted)| {
            let sampling = Sampling { input, output, align_corners, half_pixel };
            let tolerance = TOLERANCE.max(input as f32 * 4.0 * f32::EPSILON);
            let found = |at| match (kind, sampling.real(at)) {
                (ResizeKind::Nearest, _) => sampling.nearest(at) as f32,
                (_, taps) => taps.low as f32 + taps.weight * (taps.high - taps.low) as f32,
            };
            wanted.iter().enumerate().all(|(at, wanted)| (found(at) - wanted).abs() <= tolerance)
        })
    };
    let (align_corners, half_pixel) =
        match [(false, false), (false, true), (true, false)].into_iter().find(reads_alike) {
            Some(found) => found,
            None if kind == ResizeKind::Nearest => return picked(out, call, x, &all, &changed),
            None => {
                return Err(Error::new("it samples at positions that `resize_bilinear` does not")
                    .help("resize to a size, or by a factor that gives a whole size"));
            }
        };
    let op = Op::Resize(Resize { kind, size: plane.map(|a| a.output), align_corners, half_pixel });
    if !is_nchw {
        return out.apply(op, &[x]);
    }
    let map = out.channels_last(x)?;
    let resized = out.apply(op, &[map])?;
    out.channels_first(resized, all.len())
}

/// The nearest elements, as slices.
fn picked(
    out: &mut Emitter,
    call: &Call,
    x: TensorId,
    all: &[Axis],
    changed: &[usize],
) -> Result<TensorId> {
    changed.iter().try_fold(x, |x, &axis| {
        let positions = positions(call, all[axis], ResizeKind::Nearest)?;
        out.take(x, axis, &positions.into_iter().map(|at| at as usize).collect::<Vec<_>>())
    })
}

fn extents(out: &Emitter, call: &Call, x: TensorId) -> Result<Vec<Axis>> {
    let shape = out.shape(x);
    let given = |index| call.optional(index).filter(|&id| out.ty(id).shape.elements() > 0);
    let (values, are_sizes) = match (given(if is_early(call) { 1 } else { 2 }), given(3)) {
        (_, Some(sizes)) => (out.floats(sizes).map_err(|error| error.at("`sizes`"))?, true),
        (Some(scales), _) => (out.floats(scales).map_err(|error| error.at("`scales`"))?, false),
        _ => (call.required("scales")?.floats.iter().map(|&scale| scale.into()).collect(), false),
    };
    if are_sizes && call.text("keep_aspect_ratio_policy", "stretch") != "stretch" {
        return Err(call.lacks("keep_aspect_ratio_policy"));
    }
    let listed = call.ints("axes").unwrap_or_else(|| (0..shape.len() as i64).collect());
    if listed.len() != values.len() {
        return Err(Error::new("it needs a scale or a size for each axis"));
    }
    let mut all: Vec<_> =
        shape.iter().map(|&input| Axis { input, output: input, scale: 1.0 }).collect();
    for (axis, value) in axes(&listed, shape.len())?.into_iter().zip(values) {
        let (input, value) = (shape[axis], value as f32);
        let output = if are_sizes { value } else { value * input as f32 } as usize;
        if input == 0 || output == 0 || output > MAX_EXTENT.max(input) {
            return Err(Error::new(format!("cannot resize an extent of {input} to {output}")));
        }
        let scale = if are_sizes { value / input as f32 } else { value };
        all[axis] = Axis { input, output, scale };
    }
    Ok(all)
}

/// Before opset 11 there is one way to sample, and no input for a region.
fn is_early(call: &Call) -> bool {
    call.op() == "Upsample" || call.opset < 11
}

/// Where in the input each position of the result is read.
fn positions(call: &Call, axis: Axis, kind: ResizeKind) -> Result<Vec<f32>> {
    let (input, output, scale) = (axis.input as f32, axis.output as f32, axis.scale);
    if axis.output > MAX_EXTENT {
        return Err(Error::new(format!("it resizes an axis longer than {MAX_EXTENT}")));
    }
    let name = "coordinate_transformation_mode";
    let mode = call.text(name, if is_early(call) { "asymmetric" } else { "half_pixel" });
    let early_rounding = if scale < 1.0 { "ceil" } else { "floor" };
    let rounding = call
        .text("nearest_mode", if is_early(call) { early_rounding } else { "round_prefer_floor" });
    let position = |at: usize| {
        let (at, centre) = (at as f32, (at as f32 + 0.5) / scale);
        let place = match mode {
            _ if scale == 1.0 && input == output => at,
            "asymmetric" => at / scale,
            "align_corners" | "pytorch_half_pixel" if axis.output == 1 => 0.0,
            "align_corners" => at * (input - 1.0) / (output - 1.0),
            "half_pixel" | "pytorch_half_pixel" => centre - 0.5,
            "half_pixel_symmetric" => centre - 0.5 + (input - output / scale) / 2.0,
            "tf_half_pixel_for_nn" => centre,
            _ => return Err(call.lacks(name)),
        };
        let place = match rounding {
            _ if kind == ResizeKind::Bilinear => place,
            "floor" => place.floor(),
            "ceil" => place.ceil(),
            "round_prefer_floor" => (place - 0.5).ceil(),
            "round_prefer_ceil" => (place + 0.5).floor(),
            _ => return Err(call.lacks("nearest_mode")),
        };
        Ok(place.clamp(0.0, input - 1.0))
    };
    (0..axis.output).map(position).collect()
}
