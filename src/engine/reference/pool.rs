//! Maximum and average pools.

use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::pool;
use avior_rt::kernels::window::Window;

use super::values::{float_clamp, integer_clamp, kernel_window, produce, view, with_integer};
use crate::graph::Layer;
use crate::ops::{Pool, PoolKind};

#[derive(Clone, Debug)]
pub struct Call {
    pub kind: PoolKind,
    pub window: Window,
    pub bounds: Bounds,
}

#[derive(Clone, Debug)]
pub enum Bounds {
    Integers(Clamp<i32>),
    Floats(Clamp<f32>),
}

pub fn prepare(op: &Pool, layer: &Layer) -> Call {
    let output = &layer.output().element;
    let bounds = if output.dtype.is_float() {
        Bounds::Floats(float_clamp(op.activation))
    } else {
        Bounds::Integers(integer_clamp(op.activation, output))
    };
    Call { kind: op.kind, window: kernel_window(&op.window(&layer.input().shape), layer), bounds }
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Option<Vec<u8>> {
        let is_max = self.kind == PoolKind::Max;
        match self.bounds {
            Bounds::Integers(clamp) => with_integer!(layer.output().dtype(), T => {
                let kernel = if is_max { pool::max::<T> } else { pool::average::<T> };
                produce(layer, |out| kernel(&self.window, clamp, &view(input), out))
            }),
            Bounds::Floats(clamp) => {
                let kernel = if is_max { pool::max_f32 } else { pool::average_f32 };
                Some(produce(layer, |out| kernel(&self.window, clamp, &view(input), out)))
            }
        }
    }
}
