//! Padding with real zeros.

use super::Builder;
use crate::ops::Pad;

pub(super) fn lower(builder: &mut Builder, pad: &Pad) {
    let input = builder.input(0);
    if let (&[0, top, left, 0], &[0, bottom, right, 0]) = (&pad.before[..], &pad.after[..]) {
        // A window that reads it may do the padding for free.
        builder.define_bordered(0, &input, [top, left, bottom, right]);
    } else {
        let output = builder.output(0);
        builder.pad(&input, &pad.before, input.zero_point, &output);
    }
}
