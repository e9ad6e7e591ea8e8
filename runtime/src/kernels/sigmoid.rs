//! The logistic function and tanh of 16-bit values, as Q0.15.

use super::unary::map;

/// About `65536 * logistic(i / 24)`. They were tuned, so no formula gives them all.
#[doc(hidden)]
pub static SAMPLES: [u16; 256] = [
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535,
];

/// Brings the input to units of 1/12288: times `multiplier`, then divided by `2^shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sigmoid16 {
    pub multiplier: i32,
    pub shift: u32,
}

impl Sigmoid16 {
    /// `1 / (1 + e^-x)`.
    #[inline]
    pub fn logistic_at(self, x: i16) -> i16 {
        let position = self.position(x);
        let upper = (between_samples(position, 9).unwrap_or(0x7fff << 10) + (1 << 9)) >> 10;
        (if position < 0 { (1 << 15) - upper } else { upper }) as i16
    }

    /// `2 * logistic(2 * x) - 1`.
    #[inline]
    pub fn tanh_at(self, x: i16) -> i16 {
        let position = self.position(x);
        let upper = between_samples(position, 8).unwrap_or(0xffff << 8);
        (position.signum() as i32 * ((upper - (1 << 23) + (1 << 7)) >> 8)) as i16
    }

    /// The logistic function of each element.
    pub fn logistic(self, input: &[i16], output: &mut [i16]) {
        map(input, output, |x| self.logistic_at(x));
    }

    /// The hyperbolic tangent of each element.
    pub fn tanh(self, input: &[i16], output: &mut [i16]) {
        map(input, output, |x| self.tanh_at(x));
    }

    fn position(self, x: i16) -> i64 {
        (i64::from(x) * i64::from(self.multiplier) + (1 << self.shift >> 1)) >> self.shift
    }
}

/// At the magnitude of `position`, which like the result has `bits` more bits than the samples.
fn between_samples(position: i64, bits: u32) -> Option<i32> {
    let index = usize::try_from(position.abs() >> bits).ok()?;
    let &[low, high] = SAMPLES.get(index..)?.first_chunk()?;
    let fraction = (position.abs() % (1 << bits)) as i32;
    Some((i32::from(low) << bits) + i32::from(high - low) * fraction)
}
