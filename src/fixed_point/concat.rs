//! The rescaling of a concatenation's `u8` operands.

use crate::tensor::Element;

/// What each stored value becomes; `None` if it stays. TensorFlow Lite does this in `f32`.
pub fn table(from: &Element, to: &Element) -> Option<[u8; 256]> {
    let factor = from.scale() as f32 * (1.0 / to.scale() as f32);
    let bias = -from.zero_point() as f32 * factor;
    let rescaled =
        |stored| ((stored as f32 * factor + bias).round() + to.zero_point() as f32) as u8;
    (from != to).then(|| std::array::from_fn(rescaled))
}
