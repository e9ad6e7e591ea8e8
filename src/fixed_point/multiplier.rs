//! A real factor as a Q31 fraction and a power of two.

/// `real = fraction / 2^31 * 2^exponent`, rounded as TensorFlow Lite Micro rounds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multiplier {
    /// In `2^30..2^31`, or 0 for a factor too small to matter.
    pub fraction: i32,
    pub exponent: i32,
}

impl Multiplier {
    /// `real` must be computed in `f64`: a product taken in `f32` is sometimes one step off.
    pub fn from_real(real: f64) -> Self {
        const ZERO: Multiplier = Multiplier { fraction: 0, exponent: 0 };
        if !real.is_normal() || real < 0.0 {
            return ZERO;
        }
        let bits = real.to_bits();
        let significand = (bits & ((1 << 52) - 1)) | (1 << 52);
        let rounded = (significand + (1 << 21)) >> 22;
        let carry = rounded >> 31;
        let exponent = (bits >> 52) as i32 - 1022 + carry as i32;
        if exponent < -31 { ZERO } else { Self { fraction: (rounded >> carry) as i32, exponent } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_like_frexp() {
        let parts = |real| {
            let Multiplier { fraction, exponent } = Multiplier::from_real(real);
            (fraction, exponent)
        };
        assert_eq!(parts(1.0), (1 << 30, 1));
        assert_eq!(parts(0.75), (3 << 29, 0));
        assert_eq!(parts(1.0 / 3.0), (1_431_655_765, -1));
        assert_eq!(parts(1.0 - 1e-12), (1 << 30, 1), "rounds up into the next power of two");
        assert_eq!(parts(2f64.powi(-32)), (1 << 30, -31));
        assert_eq!(parts(2f64.powi(-33)), (0, 0));
    }
}
