//! TFLite's two kinds of padding.

use crate::ops::{Padding, Window};

pub const VALID: i64 = 1;

/// In the order of their codes, from 0.
const PADDINGS: [Padding; 2] = [Padding::Same, Padding::Valid];

pub fn import_padding(code: i64) -> Option<Padding> {
    PADDINGS.get(usize::try_from(code).ok()?).copied()
}

/// The code of a padding that puts every window where `window` does, if there is one.
pub fn padding_code(window: &Window) -> Option<i64> {
    let placement = |window: &Window| (window.sides_reached(), window.output());
    let alike = |&padding: &Padding| placement(&Window { padding, ..*window }) == placement(window);
    let same = PADDINGS.iter().position(|&padding| padding == window.padding);
    same.or_else(|| PADDINGS.iter().position(alike)).map(|code| code as i64)
}

/// TFLite's options give the width first.
pub fn width_first([height, width]: [usize; 2]) -> [i64; 2] {
    [width as i64, height as i64]
}
