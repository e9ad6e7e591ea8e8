//! Padding with one value or with a mirror image.

use avior_rt::kernels::pad::Pad;

use super::Error;
use super::values::{full_rank, produce, view, with_width, zero_of};
use crate::graph::Layer;
use crate::ops::{self, Border};

#[derive(Clone, Debug)]
pub struct Call {
    pub pad: Pad,
    /// One element.
    pub value: Vec<u8>,
    /// For a mirror image in place of `value`, whether it repeats the edge.
    pub mirror: Option<bool>,
}

pub fn prepare(op: &ops::Pad, layer: &Layer) -> Result<Call, Error> {
    let pad = Pad {
        input: full_rank(&layer.input().shape, 1)?,
        output: full_rank(&layer.output().shape, 1)?,
        before: full_rank(&op.before, 0)?,
    };
    let element = &layer.output().element;
    let (mut value, mut mirror) = (Vec::new(), None);
    match op.border {
        Border::Zero => value = zero_of(element),
        Border::Stored(stored) => element.dtype.push_integer(stored, &mut value),
        Border::Mirror { repeats_edge } => mirror = Some(repeats_edge),
    }
    Ok(Call { pad, value, mirror })
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Vec<u8> {
        with_width!(layer.output().dtype(), T => produce::<T>(layer, |out| match self.mirror {
            Some(repeats_edge) => self.pad.mirror(repeats_edge, &view(input), out),
            None => self.pad.apply(view(&self.value)[0], &view(input), out),
        }))
    }
}
