//! The alignment that every generation asks of feature maps and streams.

use crate::stream::{FeatureMap, Operation};
use crate::violation::{Checked, require};

pub(crate) fn check_multiple(value: i64, multiple: u32, owner: &str, what: &str) -> Checked {
    require!(
        value % i64::from(multiple) == 0,
        Misaligned,
        "{owner} has {what} {value}, which is not a multiple of {multiple}"
    );
    Ok(())
}

pub(crate) fn check_kernel(kernel: &impl Operation) -> Checked {
    for input in kernel.inputs() {
        check_map(input.name, input.map)?;
    }
    kernel.output().map_or(Ok(()), |ofm| check_map("OFM", ofm))?;
    for (name, span) in kernel.streams() {
        check_multiple(span.offset, 16, name, "address")?;
        check_multiple(span.length, 16, name, "length")?;
    }
    Ok(())
}

fn check_map(name: &str, map: &FeatureMap) -> Checked {
    let multiple = if map.bricks { 16 } else { map.element.bytes };
    for base in map.bases {
        check_multiple(base, multiple, name, "base")?;
    }
    for stride in [map.stride_y, map.stride_x, map.stride_brick] {
        check_multiple(stride, multiple, name, "stride")?;
    }
    Ok(())
}
