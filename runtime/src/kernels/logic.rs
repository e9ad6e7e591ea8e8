//! Comparisons, selection, and operations on the bits of integers. A `bool` is a byte, 0 or 1.

use super::MAX_RANK;
use super::broadcast::Broadcast;
use super::tosa::Stored;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Greater,
    GreaterEqual,
    Less,
    LessEqual,
}

impl Comparison {
    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Greater => a > b,
            Self::GreaterEqual => a >= b,
            Self::Less => a < b,
            Self::LessEqual => a <= b,
        }
    }

    pub fn apply<T: Copy + PartialOrd>(self, shapes: &Broadcast, a: &[T], b: &[T], out: &mut [u8]) {
        shapes.zip(a, b, out, |a, b| self.holds(a, b).into());
    }
}

/// `shapes` are those of the condition, `a` and `b`, which broadcast as in NumPy.
pub fn select<T: Copy>(
    shapes: &[[usize; MAX_RANK]; 3],
    condition: &[u8],
    a: &[T],
    b: &[T],
    out: &mut [T],
) {
    for (index, result) in out.iter_mut().enumerate() {
        let (mut rest, mut offsets, mut strides) = (index, [0; 3], [1; 3]);
        for axis in (0..MAX_RANK).rev() {
            let extent = shapes[0][axis].max(shapes[1][axis]).max(shapes[2][axis]);
            for (operand, shape) in shapes.iter().enumerate() {
                offsets[operand] += rest % extent % shape[axis] * strides[operand];
                strides[operand] *= shape[axis];
            }
            rest /= extent;
        }
        *result = if condition[offsets[0]] != 0 { a[offsets[1]] } else { b[offsets[2]] };
    }
}

/// A function of two integers. A shift is held to the range from 0 to the width less one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bitwise {
    And,
    Or,
    Xor,
    ShiftLeft,
    /// Rounds down.
    ShiftRight,
    /// Rounds halves up.
    ShiftRightRounding,
    /// Shifts zeros in.
    ShiftRightLogical,
    /// Rounds towards zero. A division by zero gives zero.
    Divide,
}

impl Bitwise {
    pub fn apply<T: Stored>(self, shapes: &Broadcast, a: &[T], b: &[T], out: &mut [T]) {
        let bits = 8 * size_of::<T>() as i64;
        shapes.zip(a, b, out, |a, b| {
            let (a, b): (i64, i64) = (a.into(), b.into());
            let shift = b.clamp(0, bits - 1);
            T::wrap(match self {
                Self::And => a & b,
                Self::Or => a | b,
                Self::Xor => a ^ b,
                Self::ShiftLeft => a << shift,
                Self::ShiftRight => a >> shift,
                Self::ShiftRightRounding => a.saturating_add(1 << shift >> 1) >> shift,
                Self::ShiftRightLogical => ((a as u64 & u64::MAX >> (64 - bits)) >> shift) as i64,
                Self::Divide => a.checked_div(b).unwrap_or(0),
            })
        });
    }
}

/// Flips the bits of `mask` in each element: all of them, or only the lowest for a `bool`.
pub fn invert<T: Stored>(mask: i64, input: &[T], output: &mut [T]) {
    for (result, &x) in output.iter_mut().zip(input) {
        *result = T::wrap(x.into() ^ mask);
    }
}

pub fn count_leading_zeros(input: &[i32], output: &mut [i32]) {
    for (result, x) in output.iter_mut().zip(input) {
        *result = x.leading_zeros() as i32;
    }
}

/// Keeps the low bits of each value, or with `to_bool` whether it is not zero.
pub fn cast<I: Stored, O: Stored>(to_bool: bool, input: &[I], output: &mut [O]) {
    for (result, &x) in output.iter_mut().zip(input) {
        *result = O::wrap(if to_bool { (x.into() != 0).into() } else { x.into() });
    }
}
