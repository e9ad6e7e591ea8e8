//! Between a tensor's bytes and the real numbers that they stand for.

use std::borrow::Cow;

use bytes::Bytes;

use crate::tensor::{Blob, Contents, DType, Element};

/// Adding and subtracting this rounds an `f32` below 2^22 to a whole number, with no library call.
const ROUNDER: f32 = 12_582_912.0;

pub fn round(value: f32) -> f32 {
    (value + ROUNDER) - ROUNDER
}

/// A copy only if the bytes are misaligned.
pub fn floats(bytes: &[u8]) -> Cow<'_, [f32]> {
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Cow::Borrowed)
}

pub fn float_bytes(values: Vec<f32>) -> Bytes {
    struct Owner(Vec<f32>);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }
    Bytes::from_owner(Owner(values))
}

pub fn float_constant(values: Vec<f32>) -> Contents {
    Contents::Constant(Blob::new(float_bytes(values)))
}

/// The values of an `f32` constant; none for anything else.
pub fn constant(contents: &Contents) -> Cow<'_, [f32]> {
    floats(contents.data().map_or(&[], |data| data))
}

/// The real values of a tensor with one scale, or with none.
pub fn reals<'a>(element: &Element, bytes: &'a [u8]) -> Cow<'a, [f32]> {
    let (scale, zero) = (element.scale() as f32, element.zero_point() as f32);
    let real = |stored: f32| (stored - zero) * scale;
    match element.dtype {
        DType::F32 => floats(bytes),
        DType::I8 => bytes.iter().map(|&byte| real((byte as i8).into())).collect(),
        DType::I16 => {
            bytes.as_chunks().0.iter().map(|&pair| real(i16::from_le_bytes(pair).into())).collect()
        }
        dtype => dtype.floats(bytes).map(|stored| real(stored as f32)).collect(),
    }
}

/// The nearest values that `element` can store.
pub fn stored(element: &Element, values: Vec<f32>) -> Bytes {
    let (gain, zero) = (1.0 / element.scale() as f32, element.zero_point() as f32);
    let steps = |real: f32, limit: f32| round((real * gain + zero).clamp(-limit, limit - 1.0));
    match element.dtype {
        DType::F32 => float_bytes(values),
        DType::I8 => values.iter().map(|&real| steps(real, 128.0) as i8 as u8).collect(),
        DType::I16 => {
            let pairs = values.iter().map(|&real| (steps(real, 32768.0) as i16).to_le_bytes());
            pairs.collect::<Vec<_>>().into_flattened().into()
        }
        dtype => {
            let mut bytes = Vec::new();
            values
                .iter()
                .for_each(|real| dtype.push_float((real * gain + zero).into(), &mut bytes));
            bytes.into()
        }
    }
}

/// A number that looks random, and is the same for the same arguments everywhere (SplitMix64).
pub fn scramble(first: usize, second: usize) -> u64 {
    let mut bits = ((first as u64) << 32 ^ second as u64).wrapping_add(1);
    bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// At most `count` of `items`, evenly spread, so that data sorted by class gives every class.
pub fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    let count = count.min(items.len());
    (0..count).map(|index| items[index * items.len() / count]).collect()
}
