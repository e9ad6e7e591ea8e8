//! What generated code calls. It changes with `avior-build`, and is not for use by hand.

use core::ops::Range;

use bytemuck::Pod;

use super::{Description, Error, Input, Memory, Output};

/// Constants, aligned for the NPU and for every element type.
#[repr(C, align(16))]
pub struct Aligned<const BYTES: usize>(pub [u8; BYTES]);

pub fn bytes<const BYTES: usize>(memory: &mut Memory<BYTES>) -> &mut [u8] {
    &mut memory.0
}

pub fn view<T: Pod>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

pub fn view_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}

pub fn input<'a, T: Pod, const N: usize>(
    bytes: &'a mut [u8],
    description: &'static Description,
) -> Input<'a, T, N> {
    let values = view_mut(bytes).first_chunk_mut().expect("the plan has room for the input");
    Input { values, description }
}

pub fn output<'a, T: Pod, const N: usize>(
    bytes: &'a [u8],
    description: &'static Description,
) -> Output<'a, T, N> {
    let values = view(bytes).first_chunk().expect("the plan has room for the output");
    Output { values, description }
}

/// A range of the arena that can be read, while others are written.
pub struct Gap<'a> {
    start: usize,
    bytes: &'a [u8],
}

impl<'a> Gap<'a> {
    /// `range` counts from the start of the arena.
    #[inline]
    pub fn get(&self, range: Range<usize>) -> &'a [u8] {
        &self.bytes[range.start - self.start..range.end - self.start]
    }
}

/// The part of the arena that has not been handed out yet.
pub struct Cursor<'a> {
    start: usize,
    rest: &'a mut [u8],
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(arena: &'a mut [u8]) -> Self {
        Self { start: 0, rest: arena }
    }

    /// What lies before `range`, to read, and `range`, to write.
    #[inline]
    pub fn take(&mut self, range: Range<usize>) -> (Gap<'a>, &'a mut [u8]) {
        let (bytes, rest) = core::mem::take(&mut self.rest).split_at_mut(range.start - self.start);
        let (taken, rest) = rest.split_at_mut(range.len());
        let gap = Gap { start: self.start, bytes };
        *self = Self { start: range.end, rest };
        (gap, taken)
    }

    #[inline]
    pub fn rest(self) -> Gap<'a> {
        Gap { start: self.start, bytes: self.rest }
    }
}

/// A copy of the ranges of an arena that hold a model's state.
pub struct Saved<const BYTES: usize> {
    is_filled: bool,
    bytes: [u8; BYTES],
}

impl<const BYTES: usize> Saved<BYTES> {
    #[allow(clippy::new_without_default, reason = "only generated code makes one")]
    pub const fn new() -> Self {
        Self { is_filled: false, bytes: [0; BYTES] }
    }

    pub fn save(&mut self, arena: &[u8], places: &[Range<usize>]) {
        let mut start = 0;
        for place in places {
            self.bytes[start..][..place.len()].copy_from_slice(&arena[place.clone()]);
            start += place.len();
        }
        self.is_filled = true;
    }

    /// Leaves `arena` as it is if nothing has been saved.
    pub fn restore(&self, arena: &mut [u8], places: &[Range<usize>]) {
        let mut start = 0;
        for place in places.iter().filter(|_| self.is_filled) {
            arena[place.clone()].copy_from_slice(&self.bytes[start..][..place.len()]);
            start += place.len();
        }
    }
}

/// What a kernel returns.
pub trait Outcome {
    fn at(self, layer: &'static str) -> Result<(), Error>;
}

impl Outcome for () {
    #[inline]
    fn at(self, _: &'static str) -> Result<(), Error> {
        Ok(())
    }
}

impl<E> Outcome for Result<(), E> {
    #[inline]
    fn at(self, layer: &'static str) -> Result<(), Error> {
        self.map_err(|_| Error::Kernel { layer })
    }
}

/// The functions of `f32` that `core` lacks. Where `std` is linked, its own are chosen first.
pub trait FloatFunctions {
    fn exp(self) -> Self;
}

impl FloatFunctions for f32 {
    fn exp(self) -> Self {
        libm::expf(self)
    }
}

/// Fills `bytes` with `pattern`, again and again.
pub fn repeat(pattern: &[u8], bytes: &mut [u8]) {
    bytes.iter_mut().zip(pattern.iter().cycle()).for_each(|(byte, &value)| *byte = value);
}

/// Whether every value has the expected bits.
pub fn compare<T: Pod, const N: usize>(
    found: Output<'_, T, N>,
    expected: &[u8],
) -> Result<(), Error> {
    compare_by(found, expected, |a, b| bytemuck::bytes_of(&a) == bytemuck::bytes_of(&b))
}

/// As [`compare`], but `exp` and its kin may differ from the host's in their last bits.
pub fn compare_floats<const N: usize>(
    found: Output<'_, f32, N>,
    expected: &[u8],
) -> Result<(), Error> {
    compare_by(found, expected, |a, b| {
        a == b || a.is_nan() && b.is_nan() || (a - b).abs() / b.abs().max(1.0) <= 1e-5
    })
}

fn compare_by<T: Pod, const N: usize>(
    found: Output<'_, T, N>,
    expected: &[u8],
    agree: impl Fn(T, T) -> bool,
) -> Result<(), Error> {
    match found.iter().zip(view(expected)).position(|(&a, &b)| !agree(a, b)) {
        Some(index) => Err(Error::Mismatch { output: found.description.name, index }),
        None => Ok(()),
    }
}
