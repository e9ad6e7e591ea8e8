//! Element types: how a value is stored and which real number it stands for.

use std::fmt;
use std::ops::RangeInclusive;

use avior_rt::kernels::half::Float;

use super::Quantization;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    I8,
    U8,
    I16,
    I32,
    I64,
    /// Only foreign operators compute with this and `U64`; the signal library does.
    U32,
    U64,
    F16,
    F32,
}

impl DType {
    pub const ALL: [Self; 10] = [
        Self::Bool,
        Self::I8,
        Self::U8,
        Self::I16,
        Self::I32,
        Self::I64,
        Self::U32,
        Self::U64,
        Self::F16,
        Self::F32,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::U8 => "u8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::F32 => "f32",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// The values that can be stored and that fit an `i64`; for a float, all of `i64`.
    pub fn range(self) -> RangeInclusive<i64> {
        match self {
            Self::Bool => 0..=1,
            Self::I8 => i8::MIN.into()..=i8::MAX.into(),
            Self::U8 => 0..=u8::MAX.into(),
            Self::I16 => i16::MIN.into()..=i16::MAX.into(),
            Self::I32 => i32::MIN.into()..=i32::MAX.into(),
            Self::U32 => 0..=u32::MAX.into(),
            Self::U64 => 0..=i64::MAX,
            Self::I64 | Self::F16 | Self::F32 => i64::MIN..=i64::MAX,
        }
    }

    /// The stored values in little-endian `bytes`; floats are cut to whole numbers.
    pub fn integers(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = i64> {
        bytes.chunks_exact(self.bytes()).map(move |b| self.integer(b))
    }

    fn integer(self, b: &[u8]) -> i64 {
        match self {
            Self::Bool | Self::U8 => b[0].into(),
            Self::I8 => (b[0] as i8).into(),
            Self::I16 => i16::from_le_bytes([b[0], b[1]]).into(),
            Self::I32 => i32::from_le_bytes([b[0], b[1], b[2], b[3]]).into(),
            Self::U32 => u32::from_le_bytes([b[0], b[1], b[2], b[3]]).into(),
            Self::I64 | Self::U64 => i64::from_le_bytes(std::array::from_fn(|i| b[i])),
            Self::F16 | Self::F32 => self.float(b) as i64,
        }
    }

    /// The stored values in little-endian `bytes`, not dequantized.
    pub fn floats(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = f64> {
        let value = move |b| if self.is_float() { self.float(b) } else { self.integer(b) as f64 };
        bytes.chunks_exact(self.bytes()).map(value)
    }

    fn float(self, b: &[u8]) -> f64 {
        match self {
            Self::F16 => u16::from_le_bytes([b[0], b[1]]).widen().into(),
            _ => f32::from_le_bytes([b[0], b[1], b[2], b[3]]).into(),
        }
    }

    /// Appends `value`, which must be in [`Self::range`], as one element.
    pub fn push_integer(self, value: i64, bytes: &mut Vec<u8>) {
        if self.is_float() {
            self.push_float(value as f64, bytes);
        } else {
            bytes.extend_from_slice(&value.to_le_bytes()[..self.bytes()]);
        }
    }

    /// Appends `value` as one element; an integer type rounds and saturates it.
    pub fn push_float(self, value: f64, bytes: &mut Vec<u8>) {
        match self {
            Self::F16 => bytes.extend(u16::narrow(value as f32).to_le_bytes()),
            Self::F32 => bytes.extend((value as f32).to_le_bytes()),
            _ => self.push_integer(self.saturate(value.round() as i64), bytes),
        }
    }

    pub fn saturate(self, value: i64) -> i64 {
        value.clamp(*self.range().start(), *self.range().end())
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub dtype: DType,
    pub quantization: Option<Quantization>,
}

impl Element {
    pub fn plain(dtype: DType) -> Self {
        Self { dtype, quantization: None }
    }

    pub fn quantized(dtype: DType, scale: f32, zero_point: i64) -> Self {
        Self { dtype, quantization: Some(Quantization::per_tensor(scale, zero_point)) }
    }

    pub fn is_quantized(&self) -> bool {
        self.quantization.is_some()
    }

    pub fn is_per_axis(&self) -> bool {
        self.quantization.as_ref().is_some_and(|q| q.axis().is_some())
    }

    /// The per-tensor scale, widened for arithmetic; 1 without quantization.
    pub fn scale(&self) -> f64 {
        self.scale_at(0)
    }

    /// The per-tensor zero point; 0 without quantization.
    pub fn zero_point(&self) -> i64 {
        self.zero_point_at(0)
    }

    /// What a value of a per-tensor element stands for.
    pub fn real(&self, stored: i64) -> f64 {
        (stored - self.zero_point()) as f64 * self.scale()
    }

    /// The nearest value that a per-tensor integer element can store.
    pub fn stored(&self, real: f64) -> i64 {
        self.dtype
            .saturate(((real / self.scale()).round() as i64).saturating_add(self.zero_point()))
    }

    pub fn scale_at(&self, channel: usize) -> f64 {
        self.quantization.as_ref().map_or(1.0, |q| q.scale_at(channel))
    }

    pub fn zero_point_at(&self, channel: usize) -> i64 {
        self.quantization.as_ref().map_or(0, |q| q.zero_point_at(channel))
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dtype = self.dtype;
        let Some(q) = &self.quantization else { return write!(f, "{dtype}") };
        match q.axis() {
            None => write!(f, "{dtype}({:?}, {})", q.scales()[0], q.zero_points()[0]),
            Some(axis) => write!(f, "{dtype}({} scales, axis: {axis})", q.scales().len()),
        }
    }
}
