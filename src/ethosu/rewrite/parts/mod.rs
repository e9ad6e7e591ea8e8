//! Computes the channels of a result in parts, where that spares memory or flash.

mod ranges;
mod scales;
mod strips;

use std::ops::Range;

pub use self::ranges::{channels, divide_results};
pub use self::scales::share_scales;
pub use self::strips::strip_histories;
use crate::ethosu::program::{Filter, Kernel, Operation, Shape, View};

/// The operation that computes `range` of the channels of `whole`, in their place.
fn part(whole: &Operation, range: Range<u32>) -> Option<Operation> {
    let (mut part, count) = (whole.clone(), range.len() as u32);
    let cut = |view: &mut View| {
        *view = view.window(Shape::new(0, 0, range.start), Shape { c: count, ..view.shape });
    };
    match whole.kernel {
        Kernel::Convolution(_) => cut(&mut part.output),
        Kernel::Depthwise(_) => part.views_mut().for_each(cut),
        _ if whole.is_pointwise() => part.views_mut().filter(|view| view.shape.c > 1).for_each(cut),
        _ => return None,
    }
    if let Some(convolution) = part.kernel.convolution_mut() {
        let Filter { weights, channels } = &convolution.filter;
        convolution.filter = Filter {
            weights: weights.clone().slice(0, range.start, count, 1),
            channels: channels[range.start as usize..range.end as usize].into(),
        };
    }
    Some(part)
}
