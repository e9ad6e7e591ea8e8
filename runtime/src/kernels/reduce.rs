//! Sums, means, extremes and products over some axes, and the position of an extreme.

use super::MAX_RANK;
use super::fixed_point::Rescale;
use super::half::Float;
use super::integer::{Clamp, Integer, OutputStage};

/// The input's shape, and which of its axes are folded away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axes {
    pub shape: [usize; MAX_RANK],
    pub reduced: [bool; MAX_RANK],
}

impl Axes {
    /// The values that make result `index`, in index order.
    fn values<'a, T: Copy>(&'a self, input: &'a [T], index: usize) -> impl Iterator<Item = T> {
        let start = self.offset(index, false);
        // Along the last reduced axis the values are evenly spaced.
        let last = self.reduced.iter().rposition(|&reduced| reduced);
        let run = last.map_or(1, |axis| self.shape[axis]);
        let step = last.map_or(1, |axis| self.shape[axis + 1..].iter().product());
        (0..self.count()).step_by(run).flat_map(move |first| {
            input[start + self.offset(first, true)..].iter().step_by(step).take(run).copied()
        })
    }

    fn count(&self) -> usize {
        (0..MAX_RANK).filter(|&axis| self.reduced[axis]).map(|axis| self.shape[axis]).product()
    }

    /// Where position `index` among the reduced axes, or among the others, lies in the input.
    fn offset(&self, mut index: usize, among_reduced: bool) -> usize {
        let (mut offset, mut stride) = (0, 1);
        for (extent, reduced) in self.shape.into_iter().zip(self.reduced).rev() {
            if reduced == among_reduced {
                offset += index % extent * stride;
                index /= extent;
            }
            stride *= extent;
        }
        offset
    }
}

/// Which end of the order is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Largest,
    Smallest,
}

impl Extreme {
    /// False if either is NaN.
    fn beats<T: PartialOrd>(self, challenger: T, best: T) -> bool {
        match self {
            Self::Largest => challenger > best,
            Self::Smallest => challenger < best,
        }
    }

    /// The extreme itself. On `bool` bytes the largest is "any" and the smallest is "all".
    pub fn integers<T: Integer>(self, axes: &Axes, input: &[T], output: &mut [T]) {
        for (index, result) in output.iter_mut().enumerate() {
            let better = |best, value| if self.beats(value, best) { value } else { best };
            *result = axes.values(input, index).reduce(better).unwrap_or(*result);
        }
    }

    /// The index of the first extreme among the reduced values.
    pub fn positions<T: Copy + PartialOrd, I: From<i32>>(
        self,
        axes: &Axes,
        input: &[T],
        output: &mut [I],
    ) {
        for (index, result) in output.iter_mut().enumerate() {
            let values = (0..).zip(axes.values(input, index));
            let best =
                values.reduce(|best, next| if self.beats(next.1, best.1) { next } else { best });
            *result = best.map_or(0, |(position, _)| position).into();
        }
    }
}

/// A partial sum did not fit an `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overflow {
    /// The flat index of the result that it belongs to.
    pub result: usize,
}

/// A sum or a mean of integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    pub zero_point: i32,
    /// For a mean, it divides as well.
    pub rescale: Rescale,
    pub output: OutputStage,
}

impl Total {
    /// Adds in index order, and stops at the first overflow.
    pub fn integers<T: Integer, U: Integer>(
        &self,
        axes: &Axes,
        input: &[T],
        output: &mut [U],
    ) -> Result<(), Overflow> {
        for (index, result) in output.iter_mut().enumerate() {
            let add = |sum: i32, x: T| sum.checked_add(x.into().checked_sub(self.zero_point)?);
            let sum =
                axes.values(input, index).try_fold(0, add).ok_or(Overflow { result: index })?;
            *result = self.output.apply_saturating(self.rescale.apply_saturating(sum));
        }
        Ok(())
    }
}

/// What a NaN does to an extreme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nan {
    /// One NaN makes the result NaN.
    Propagate,
    /// The result is NaN only if every value is.
    Ignore,
    /// The search starts from the last finite value at the other end, as in TensorFlow Lite.
    Skip,
}

/// A reduction of floats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatFold {
    Extreme(Extreme, Nan),
    Mean(Clamp<f32>),
    Product,
    Sum(Clamp<f32>),
}

impl FloatFold {
    /// Works in `f32`, in index order.
    pub fn floats<T: Float>(self, axes: &Axes, input: &[T], output: &mut [T]) {
        for (index, result) in output.iter_mut().enumerate() {
            let values = axes.values(input, index).map(T::widen);
            let add = |sum, value| sum + value;
            *result = T::narrow(match self {
                Self::Extreme(extreme, nan) => float_extreme(extreme, nan, values),
                Self::Mean(clamp) => clamp.apply(values.fold(0.0, add) / axes.count() as f32),
                Self::Product => values.product(),
                Self::Sum(clamp) => clamp.apply(values.fold(0.0, add)),
            });
        }
    }
}

fn float_extreme(extreme: Extreme, nan: Nan, values: impl Iterator<Item = f32>) -> f32 {
    let sign = if extreme == Extreme::Largest { -1.0 } else { 1.0 };
    let start = match nan {
        Nan::Propagate => sign * f32::INFINITY,
        Nan::Ignore => f32::NAN,
        Nan::Skip => sign * f32::MAX,
    };
    values.fold(start, |best, value| {
        let yields = if nan == Nan::Propagate { value.is_nan() } else { best.is_nan() };
        if yields || extreme.beats(value, best) { value } else { best }
    })
}
