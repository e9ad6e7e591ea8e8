//! What the families share: typed views of bytes, and parameters in the kernels' forms.

use std::borrow::Cow;

use avior_rt::kernels::MAX_RANK;
use avior_rt::kernels::fixed_point::Rescale;
use avior_rt::kernels::integer::{Clamp, OutputStage};
use avior_rt::kernels::window::Window;
use bytemuck::Pod;

use super::Error;
use super::parameter::literal;
use crate::ops::{self, Activation, Layer};
use crate::tensor::Element;

const _: () = assert!(cfg!(target_endian = "little"), "tensors are viewed in place");

literal!(struct Clamp<T> { min, max });
literal!(struct OutputStage { zero_point, clamp });
literal!(struct Rescale { multiplier, shift });
literal!(struct Window { input, output, size, stride, dilation, padding });

/// `bytes` as elements; a copy only if they are misaligned.
pub fn view<T: Pod>(bytes: &[u8]) -> Cow<'_, [T]> {
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Cow::Borrowed)
}

/// Bytes that a kernel writes as elements. Misaligned ones are copied, and copied back on drop.
pub struct Typed<'a, T: Pod> {
    bytes: &'a mut [u8],
    copy: Option<Vec<T>>,
}

impl<'a, T: Pod> Typed<'a, T> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        let is_aligned = bytemuck::try_cast_slice::<u8, T>(bytes).is_ok();
        Self { copy: (!is_aligned).then(|| bytemuck::pod_collect_to_vec(bytes)), bytes }
    }

    pub fn values(&mut self) -> &mut [T] {
        self.copy.as_deref_mut().unwrap_or_else(|| bytemuck::cast_slice_mut(self.bytes))
    }
}

impl<T: Pod> Drop for Typed<'_, T> {
    fn drop(&mut self) {
        if let Some(copy) = &self.copy {
            self.bytes.copy_from_slice(bytemuck::cast_slice(copy));
        }
    }
}

/// Evaluates `$body` with `$type` standing for the integer type of `$dtype`; `None` for others.
macro_rules! with_integer {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_integer!($dtype, $type => $body, I8 i8, U8 u8, I16 i16, I32 i32)
    };
    ($dtype:expr, $type:ident => $body:expr, $($variant:ident $integer:ty),*) => {
        match $dtype {
            $($crate::tensor::DType::$variant => {
                type $type = $integer;
                Some($body)
            })*
            _ => None,
        }
    };
}
pub(super) use with_integer;

/// Evaluates `$body` with `$type` standing for an integer as wide as `$dtype`, for kernels that
/// only move elements.
macro_rules! with_width {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_width!($dtype, $type => $body, 1 u8, 2 u16, 4 u32, 8 u64)
    };
    ($dtype:expr, $type:ident => $body:expr, $($bytes:literal $integer:ty),*) => {
        match $dtype.bytes() {
            $($bytes => {
                type $type = $integer;
                $body
            })*
            bytes => unreachable!("no element takes {bytes} bytes"),
        }
    };
}
pub(super) use with_width;

/// The stored form of a real zero.
pub fn zero_of(element: &Element) -> Vec<u8> {
    let mut bytes = Vec::new();
    element.dtype.push_integer(element.zero_point(), &mut bytes);
    bytes
}

pub fn integer_clamp(activation: Activation, output: &Element) -> Clamp<i32> {
    let [min, max] = activation.stored_range(output).map(|bound| bound as i32);
    Clamp { min, max }
}

pub fn float_clamp(activation: Activation) -> Clamp<f32> {
    // The reference kernels stop at the largest finite value.
    let [min, max] = activation.float_range().map(|bound| bound.clamp(f32::MIN, f32::MAX));
    Clamp { min, max }
}

pub fn output_stage(activation: Activation, output: &Element) -> OutputStage {
    OutputStage { zero_point: output.zero_point() as i32, clamp: integer_clamp(activation, output) }
}

pub fn kernel_window(window: &ops::Window, layer: &Layer) -> Window {
    let ops::Window { size, stride, dilation, .. } = *window;
    let (input, output) = (layer.input().shape.nhwc(), layer.output().shape.nhwc());
    let [top, left, ..] = window.sides();
    Window { input, output, size, stride, dilation, padding: [top, left] }
}

/// `values`, one for each axis, after as many of `filler` as make up the kernels' rank.
pub fn full_rank(values: &[usize], filler: usize) -> Result<[usize; MAX_RANK], Error> {
    let mut full = [filler; MAX_RANK];
    let first = MAX_RANK.checked_sub(values.len()).ok_or_else(|| {
        Error::new(format!("its rank is {}, and the kernels' limit is {MAX_RANK}", values.len()))
    })?;
    full[first..].copy_from_slice(values);
    Ok(full)
}
