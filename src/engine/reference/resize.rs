//! Resizing feature maps.

use avior_rt::kernels::resize::Resize;

use super::values::{produce, view, with_integer, with_width};
use crate::graph::{DType, Layer};
use crate::ops::{self, ResizeKind};

#[derive(Clone, Debug)]
pub struct Call {
    pub kind: ResizeKind,
    pub resize: Resize,
}

pub fn prepare(op: &ops::Resize, layer: &Layer) -> Call {
    let shape = &layer.input().shape;
    let [rows, columns] = op.samplings(shape);
    Call { kind: op.kind, resize: Resize { rows, columns, depth: shape.depth() } }
}

impl Call {
    pub fn execute(&self, layer: &Layer, input: &[u8]) -> Option<Vec<u8>> {
        let resize = &self.resize;
        match (self.kind, layer.input().dtype()) {
            (ResizeKind::Nearest, dtype) => Some(with_width!(dtype, T => {
                produce::<T>(layer, |out| resize.nearest(&view(input), out))
            })),
            (_, DType::F32) => {
                Some(produce::<f32>(layer, |out| resize.bilinear_real(&view(input), out, |x| x)))
            }
            (_, DType::U8) => {
                Some(produce(layer, |out| resize.bilinear_real(input, out, |x| (x + 0.5) as u8)))
            }
            (_, dtype) => with_integer!(dtype, T => {
                produce::<T>(layer, |out| resize.bilinear_fixed(&view(input), out, |x| x as T))
            }, I8 i8, I16 i16),
        }
    }
}
