//! Fused activations. A clip that TFLite has no code for becomes MAXIMUM and MINIMUM.

use super::{Export, Operator};
use crate::graph::TensorId;
use crate::ops::Activation;
use crate::tensor::{DType, Element, TensorType};

/// In the order of their codes, from 0.
const FUSED: [Activation; 4] =
    [Activation::None, Activation::Relu, Activation::ReluN1To1, Activation::Relu6];

/// The one activation beyond those of [`import`] that a runtime knows.
pub const TANH: i64 = 4;

pub fn import(code: i64) -> Option<Activation> {
    FUSED.get(usize::try_from(code).ok()?).copied()
}

/// Computes `output` by `build`, which is given the tensor to write and the code to fuse.
pub fn export(
    activation: Activation,
    output: TensorId,
    out: &mut Export,
    build: impl FnOnce(&mut Export, TensorId, i64),
) {
    let ty = out.ty(output).clone();
    let range = |activation| bounds(activation, &ty.element);
    // TensorFlow Lite Micro's `i32` sums ignore a fused activation.
    let fusable = if ty.dtype() == DType::I32 { &FUSED[..1] } else { &FUSED };
    let same = fusable.iter().position(|&fused| fused == activation);
    if let Some(code) = same.or(fusable.iter().position(|&f| range(f) == range(activation))) {
        return build(out, output, code as i64);
    }
    export_unfused(activation, output, out, |out, value| build(out, value, 0));
}

/// Computes `output` by `build`, which fuses nothing and is given the tensor to write.
pub fn export_unfused(
    activation: Activation,
    output: TensorId,
    out: &mut Export,
    build: impl FnOnce(&mut Export, TensorId),
) {
    let ty = out.ty(output).clone();
    let [[low, high], [lowest, highest]] =
        [activation, Activation::None].map(|activation| bounds(activation, &ty.element));
    let mut steps = vec![("MAXIMUM", low), ("MINIMUM", high)];
    steps.retain(|&step| step != ("MAXIMUM", lowest) && step != ("MINIMUM", highest));
    let mut value = if steps.is_empty() { output } else { out.temporary(output, ty.shape.clone()) };
    build(out, value);
    for (index, &(name, bound)) in steps.iter().enumerate() {
        let is_last = index + 1 == steps.len();
        let result = if is_last { output } else { out.temporary(output, ty.shape.clone()) };
        let bound = out.constant(TensorType::new(ty.element.clone(), []), [bound]);
        out.push(Operator::builtin(name, out.version(output, 2, 4), &[value, bound], &[result]));
        value = result;
    }
}

fn bounds(activation: Activation, element: &Element) -> [f64; 2] {
    if element.dtype.is_float() {
        activation.float_range().map(f64::from)
    } else {
        activation.stored_range(element).map(|bound| bound as f64)
    }
}
