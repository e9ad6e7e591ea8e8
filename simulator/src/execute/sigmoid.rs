//! The int16 sigmoid and tanh. Inputs are in units of 1/12288, results in Q15.

/// About 65536 * sigmoid(i / 24): the values that TensorFlow Lite's int16 kernels interpolate.
/// They were tuned, so no formula gives them all.
const SAMPLES: [u16; 256] = [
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

/// The samples interpolated at `position`, which like the result has `fraction` fractional bits.
fn interpolate(position: u64, fraction: u32) -> Option<i64> {
    let index = usize::try_from(position >> fraction).ok()?;
    let (low, high) = (i64::from(*SAMPLES.get(index)?), i64::from(*SAMPLES.get(index + 1)?));
    Some((low << fraction) + (high - low) * (position % (1 << fraction)) as i64)
}

pub(crate) fn sigmoid(input: i64) -> i64 {
    let upper = interpolate(input.unsigned_abs(), 9).unwrap_or(0x7fff << 10);
    let rounded = (upper + (1 << 9)) >> 10;
    if input >= 0 { rounded } else { (1 << 15) - rounded }
}

/// tanh(x) = 2 * sigmoid(2x) - 1.
pub(crate) fn tanh(input: i64) -> i64 {
    let upper = interpolate(input.unsigned_abs(), 8).unwrap_or(0xffff << 8);
    let rounded = (upper - (1 << 23) + (1 << 7)) >> 8;
    if input >= 0 { rounded } else { -rounded }
}

/// Whether `table` holds the samples, mirrored about zero, as 512 pairs of a base and a slope.
pub(crate) fn is_standard_table(table: &[u8], is_sigmoid: bool) -> bool {
    let knot =
        |at: i32| at.signum() * (i32::from(SAMPLES[at.unsigned_abs().min(255) as usize]) - 32768);
    (-256..256).zip(table.as_chunks().0).all(|(at, &entry)| {
        // With this one slope the far end of the sigmoid rounds to 1, as TensorFlow Lite's does.
        let slope = if at == -256 && is_sigmoid { 1 } else { knot(at + 1) - knot(at) };
        i32::from_le_bytes(entry) == slope << 16 | knot(at) & 0xffff
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_stay_close_to_the_real_functions() {
        for input in (-200_000..200_000).step_by(37) {
            let x = input as f64 / 12288.0;
            assert!((sigmoid(input) as f64 - 32768.0 / (1.0 + (-x).exp())).abs() < 1.5, "{input}");
            assert!((tanh(input) as f64 - 32768.0 * x.tanh()).abs() < 2.5, "{input}");
        }
    }
}
