//! Maximum and average pools. Padding takes no part in either.

use super::integer::{Clamp, Integer};
use super::window::Window;

/// Folds each window into `start`, then makes a result of that and the number of taps.
#[inline]
fn pool<T: Copy, S: Copy>(
    window: &Window,
    input: &[T],
    output: &mut [T],
    start: S,
    fold: impl Fn(S, T) -> S,
    finish: impl Fn(S, usize) -> T,
) {
    window.for_each_pixel(output, |patch, pixel| {
        let count = (patch.rows.len() * patch.columns.len()).max(1);
        for (channel, result) in pixel.iter_mut().enumerate() {
            let mut state = start;
            patch.for_each_tap(|_, offset| state = fold(state, input[offset + channel]));
            *result = finish(state, count);
        }
    });
}

/// The largest value in each window.
pub fn max<T: Integer>(window: &Window, clamp: Clamp<i32>, input: &[T], output: &mut [T]) {
    let finish = |largest, _| T::saturate(clamp.apply(largest));
    pool(window, input, output, T::MIN, |largest, x| largest.max(x.into()), finish);
}

/// The mean of each window's stored values, ties away from zero.
pub fn average<T: Integer>(window: &Window, clamp: Clamp<i32>, input: &[T], output: &mut [T]) {
    let finish = |sum: i32, count| {
        let half = count as i32 / 2;
        let rounded = sum.wrapping_add(if sum > 0 { half } else { -half });
        T::saturate(clamp.apply(rounded / count as i32))
    };
    pool(window, input, output, 0, |sum: i32, x| sum.wrapping_add(x.into()), finish);
}

/// The largest value in each window.
pub fn max_f32(window: &Window, clamp: Clamp<f32>, input: &[f32], output: &mut [f32]) {
    pool(window, input, output, f32::MIN, f32::max, |largest, _| clamp.apply(largest));
}

/// The mean of each window.
pub fn average_f32(window: &Window, clamp: Clamp<f32>, input: &[f32], output: &mut [f32]) {
    let finish = |sum: f32, count| clamp.apply(sum / count as f32);
    pool(window, input, output, 0.0, |sum, x| sum + x, finish);
}
