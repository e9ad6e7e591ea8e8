//! IEEE half precision as a stored type. Arithmetic on it is done in `f32`.

/// A float element.
pub trait Float: Copy {
    /// The same number, exactly.
    fn widen(self) -> f32;

    /// The nearest value of this type, ties to even.
    fn narrow(value: f32) -> Self;
}

impl Float for f32 {
    fn widen(self) -> f32 {
        self
    }

    fn narrow(value: f32) -> Self {
        value
    }
}

/// An `f16` is held as its bits.
impl Float for u16 {
    fn widen(self) -> f32 {
        let shifted = u32::from(self & 0x7fff) << 13;
        let magnitude = match self & 0x7c00 {
            0x7c00 => f32::from_bits(shifted | 0x7f80_0000),
            // Multiplying by 2^112 moves the exponent's bias, for subnormal numbers too.
            _ => f32::from_bits(shifted) * f32::from_bits((127 + 112) << 23),
        };
        f32::from_bits(magnitude.to_bits() | u32::from(self & 0x8000) << 16)
    }

    fn narrow(value: f32) -> Self {
        const LEAST_NORMAL: u32 = (127 - 14) << 23;
        const TOO_LARGE: u32 = (127 + 16) << 23;
        let bits = value.to_bits() & 0x7fff_ffff;
        let magnitude = match bits {
            // Beside 0.5, one step of an `f32` is one step of a subnormal `f16`.
            ..LEAST_NORMAL => (f32::from_bits(bits) + 0.5).to_bits() - 0.5_f32.to_bits(),
            LEAST_NORMAL..TOO_LARGE => (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13,
            _ if value.is_nan() => 0x7e00,
            _ => 0x7c00,
        };
        (magnitude | value.to_bits() >> 16 & 0x8000) as u16
    }
}
