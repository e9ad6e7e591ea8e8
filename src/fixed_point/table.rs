//! Tables that stand for a real function of an `i16`.

use avior_rt::kernels::fixed_point::Table16;

/// Samples `function` as TensorFlow Lite Micro does, in `f32`. `input` and `output` are each a
/// scale and a zero point.
pub fn table16(input: (f32, i32), output: (f32, i32), function: impl Fn(f32) -> f32) -> Table16 {
    let ends = |(scale, zero): (f32, i32)| [-32768, 32767].map(|end| scale * (end - zero) as f32);
    let ([first, last], [lowest, highest]) = (ends(input), ends(output));
    let (step, gain) = ((last - first) / 512.0, 65536.0 / (highest - lowest));
    std::array::from_fn(|index| {
        if index == 512 {
            return (function(last) * gain).round() as i16;
        }
        let x = first + index as f32 * step;
        let sample = (function(x) * gain).round();
        let next = function(first + (index + 1) as f32 * step) * gain;
        // Each sample takes on half of the error that interpolation makes in mid-segment.
        let error = ((next + sample) / 2.0).round() - (function(x + step / 2.0) * gain).round();
        (sample - (error / 2.0).round()) as i16
    })
}
