//! To and from the brick layout, as copies between strided views.

use super::Builder;
use crate::ops::{Bricks, LANES};

pub(super) fn lower(builder: &mut Builder, op: Bricks) {
    let (input, output) = (builder.input(0), builder.output(0));
    let (pixels, bricks) = if op == Bricks::Pack { (input, output) } else { (output, input) };
    // As `[batch, height, width, bricks, lanes]`, so that the channels come last on both sides.
    let bricks = bricks.permuted(&[0, 1, 3, 2, 4]);
    let (whole, rest) = (pixels.extent(3) / LANES, pixels.extent(3) % LANES);
    for (first, count, lanes) in [(0, whole, LANES), (whole, 1, rest)] {
        if count * lanes == 0 {
            continue;
        }
        let bricks = bricks.slice(3, first, count);
        let used = bricks.slice(4, 0, lanes);
        let channels = pixels.slice(3, first * LANES, count * lanes);
        let channels = channels.reshaped(&used.shape()).expect("it only splits an axis");
        if op == Bricks::Pack {
            builder.copy(&channels, &used);
            builder.fill(0, &bricks.slice(4, lanes, LANES - lanes));
        } else {
            builder.copy(&used, &channels);
        }
    }
}
