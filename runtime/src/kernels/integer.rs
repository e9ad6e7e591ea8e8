//! The stored types of quantized tensors, and the ranges that results are clamped to.

/// An integer element that widens to `i32` without loss.
pub trait Integer: Copy + Ord + Into<i32> {
    /// The smallest value.
    const MIN: i32;
    /// The largest value.
    const MAX: i32;

    /// The nearest value of this type.
    fn saturate(value: i32) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            const MIN: i32 = <$type>::MIN as i32;
            const MAX: i32 = <$type>::MAX as i32;

            #[inline]
            fn saturate(value: i32) -> Self {
                value.clamp(<Self as Integer>::MIN, <Self as Integer>::MAX) as Self
            }
        }
    )*};
}
integers!(i8, u8, i16, i32);

/// The inclusive bounds of a fused activation, in stored units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clamp<T> {
    pub min: T,
    pub max: T,
}

impl<T: Copy + PartialOrd> Clamp<T> {
    /// The nearest value within the bounds. NaN passes through.
    #[inline]
    pub fn apply(&self, value: T) -> T {
        let raised = if value < self.min { self.min } else { value };
        if raised > self.max { self.max } else { raised }
    }
}

/// The last step of a quantized kernel: add the zero point, then apply the activation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutputStage {
    pub zero_point: i32,
    pub clamp: Clamp<i32>,
}

impl OutputStage {
    /// The stored form of a value that already has the output's scale.
    #[inline]
    pub fn apply<T: Integer>(&self, value: i32) -> T {
        T::saturate(self.clamp.apply(value.wrapping_add(self.zero_point)))
    }

    /// As [`Self::apply`], for a value that may be near the ends of `i32`.
    #[inline]
    pub fn apply_saturating<T: Integer>(&self, value: i32) -> T {
        T::saturate(self.clamp.apply(value.saturating_add(self.zero_point)))
    }
}
