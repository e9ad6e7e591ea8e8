//! Padding with real zeros.

use avior_rt::kernels::pad::Pad;
use bytemuck::Pod;

use super::Error;
use super::values::{full_rank, produce, view, zero_of};
use crate::graph::Layer;
use crate::ops;

#[derive(Clone, Debug)]
pub struct Call {
    pub pad: Pad,
    /// One element.
    pub value: Vec<u8>,
}

pub fn prepare(op: &ops::Pad, layer: &Layer) -> Result<Call, Error> {
    let pad = Pad {
        input: full_rank(&layer.input().shape, 1)?,
        output: full_rank(&layer.output().shape, 1)?,
        before: full_rank(&op.before, 0)?,
    };
    Ok(Call { pad, value: zero_of(&layer.output().element) })
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Option<Vec<u8>> {
        match self.value.len() {
            1 => Some(self.apply::<u8>(layer, input)),
            2 => Some(self.apply::<u16>(layer, input)),
            4 => Some(self.apply::<u32>(layer, input)),
            8 => Some(self.apply::<u64>(layer, input)),
            _ => None,
        }
    }

    fn apply<T: Pod>(&self, layer: &Layer, input: &[u8]) -> Vec<u8> {
        produce::<T>(layer, |out| self.pad.apply(view(&self.value)[0], &view(input), out))
    }
}
