//! The cost volume.

use avior_rt::kernels::correlation::{Patches, Scaling};

use super::Error;
use super::values::{output_stage, produce, view, with_integer};
use crate::graph::Layer;
use crate::ops::{Activation, Correlation};

#[derive(Clone, Debug)]
pub struct Call {
    pub patches: Patches,
    /// `None` for floats.
    pub scaling: Option<Scaling>,
}

pub fn prepare(op: &Correlation, layer: &Layer) -> Result<Call, Error> {
    let output = layer.output();
    let patches = Patches {
        input: layer.input().shape.nhwc(),
        positions: [output.shape[1], output.shape[2]],
        origin: op.origin(),
        size: op.kernel_size,
        stride: op.stride1,
        radius: op.radius(),
        step: op.stride2,
        multiplies: op.multiplies,
    };
    if output.dtype().is_float() {
        return Ok(Call { patches, scaling: None });
    }
    let scaling = op.scaling(layer).map_err(|_| Error::unsupported(layer))?;
    let scaling = Scaling {
        zero_points: [0, 1].map(|index| layer.operands[index].ty.element.zero_point() as i32),
        factors: scaling.factors,
        rescale: scaling.multiplier().into(),
        output: output_stage(Activation::None, &output.element),
    };
    Ok(Call { patches, scaling: Some(scaling) })
}

impl Call {
    pub fn execute(&self, layer: &Layer, operands: &[&[u8]]) -> Option<Vec<u8>> {
        let (patches, a, b) = (&self.patches, operands[0], operands[1]);
        let Some(scaling) = &self.scaling else {
            return Some(produce(layer, |out| patches.floats([&view(a), &view(b)], out)));
        };
        with_integer!(layer.input().dtype(), T => with_integer!(layer.output().dtype(), U => {
            produce(layer, |out| patches.integers::<T, U>(scaling, [&view(a), &view(b)], out))
        }, I8 i8, U8 u8, I16 i16), I8 i8, U8 u8)?
    }
}
