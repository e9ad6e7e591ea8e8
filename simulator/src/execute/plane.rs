//! Moves feature maps between memory and plain NHWC vectors.

use crate::stream::{Axis, Element, FeatureMap, Shape, Upscale, Window};

/// The map's elements less its zero point. `region` must hold the map's extent.
pub(super) fn load(map: &FeatureMap, region: &[u8]) -> Vec<i32> {
    match (map.element.bytes, map.element.signed) {
        (1, true) => load_as(map, region, |bytes| i8::from_le_bytes(bytes).into()),
        (1, false) => load_as(map, region, |bytes| u8::from_le_bytes(bytes).into()),
        (2, true) => load_as(map, region, |bytes| i16::from_le_bytes(bytes).into()),
        (2, false) => load_as(map, region, |bytes| u16::from_le_bytes(bytes).into()),
        _ => load_as(map, region, i32::from_le_bytes),
    }
}

fn load_as<const N: usize>(
    map: &FeatureMap,
    region: &[u8],
    widen: impl Fn([u8; N]) -> i32,
) -> Vec<i32> {
    let mut values = vec![0; map.shape.elements() as usize];
    let zero_point = map.zero_point;
    map.for_each_run(|offset, index, length| {
        let stored = region[offset..][..length * N].as_chunks().0;
        for (value, &bytes) in values[index..][..length].iter_mut().zip(stored) {
            *value = widen(bytes).wrapping_sub(zero_point);
        }
    });
    values
}

/// As [`load`], for a map whose elements may have 64 bits. Those are held to 62, which is safe to add to.
pub(super) fn load_wide(map: &FeatureMap, region: &[u8]) -> Vec<i64> {
    if map.element.bytes < 8 {
        return load(map, region).into_iter().map(i64::from).collect();
    }
    let mut values = vec![0; map.shape.elements() as usize];
    map.for_each_run(|offset, index, length| {
        for (value, &bytes) in
            values[index..][..length].iter_mut().zip(region[offset..].as_chunks().0)
        {
            *value = i64::from_le_bytes(bytes).clamp(-1 << 61, 1 << 61);
        }
    });
    values
}

pub(super) fn store(map: &FeatureMap, values: &[impl Copy + Into<i64>], region: &mut [u8]) {
    match map.element.bytes {
        1 => store_as(map, values, region, |value| [value as u8]),
        2 => store_as(map, values, region, |value| (value as u16).to_le_bytes()),
        4 => store_as(map, values, region, |value| (value as u32).to_le_bytes()),
        _ => store_as(map, values, region, i64::to_le_bytes),
    }
}

fn store_as<const N: usize>(
    map: &FeatureMap,
    values: &[impl Copy + Into<i64>],
    region: &mut [u8],
    narrow: impl Fn(i64) -> [u8; N],
) {
    map.for_each_run(|offset, index, length| {
        let stored = region[offset..][..length * N].as_chunks_mut().0;
        for (bytes, &value) in stored.iter_mut().zip(&values[index..][..length]) {
            *bytes = narrow(value.into());
        }
    });
}

/// Repeats `values` along each axis on which `from` has size 1.
pub(crate) fn broadcast(values: Vec<i32>, from: Shape, to: Shape) -> Vec<i32> {
    if from == to {
        return values;
    }
    let mut expanded = Vec::with_capacity(to.elements() as usize);
    for y in 0..to.height {
        for x in 0..to.width {
            let start = (y % from.height * from.width + x % from.width) * from.depth;
            let channels = &values[start as usize..][..from.depth as usize];
            expanded.extend(channels.iter().cycle().take(to.depth as usize));
        }
    }
    expanded
}

/// A window that moves over an input.
pub(crate) struct Sweep<'a> {
    pub window: &'a Window,
    pub ifm: Shape,
    pub element: Element,
    pub ofm: Shape,
}

/// A kernel's input after upscaling and padding, so that every window lies wholly inside it.
pub(crate) struct Padded<'a, T> {
    sweep: &'a Sweep<'a>,
    values: Vec<T>,
    width: usize,
    depth: usize,
}

impl<'a, T: Copy> Padded<'a, T> {
    pub fn new(
        sweep: &'a Sweep<'a>,
        input: &[i32],
        padding: T,
        convert: impl Fn(i32) -> T,
    ) -> Self {
        let (window, ofm, ifm) = (sweep.window, sweep.ofm, sweep.ifm);
        let width = window.x.reach(ofm.width) as usize;
        let depth = ifm.depth as usize;
        let mut values = vec![padding; window.y.reach(ofm.height) as usize * width * depth];
        for (y, source_y) in sources(window.y, ofm.height, window.upscale) {
            for (x, source_x) in sources(window.x, ofm.width, window.upscale) {
                let source = &input[(source_y * ifm.width as usize + source_x) * depth..][..depth];
                for (value, &sample) in values[(y * width + x) * depth..].iter_mut().zip(source) {
                    *value = convert(sample);
                }
            }
        }
        Self { sweep, values, width, depth }
    }

    /// Calls `visit` with the channels under each tap of an output pixel's window, row by row.
    #[inline]
    pub fn for_each_tap(&self, pixel: usize, mut visit: impl FnMut(&[T])) {
        let (window, ofm_width) = (self.sweep.window, self.sweep.ofm.width as usize);
        let top = pixel / ofm_width * window.y.stride as usize;
        let left = pixel % ofm_width * window.x.stride as usize;
        for y in (top..top + window.y.size as usize).step_by(window.y.dilation as usize) {
            for x in (left..left + window.x.size as usize).step_by(window.x.dilation as usize) {
                visit(&self.values[(y * self.width + x) * self.depth..][..self.depth]);
            }
        }
    }
}

/// Each padded position along an axis that holds data, with the input position that it copies.
fn sources(axis: Axis, outputs: u32, upscale: Upscale) -> impl Iterator<Item = (usize, usize)> {
    (0..axis.unpadded(outputs) as usize).filter_map(move |position| {
        let source = match upscale {
            Upscale::None => position,
            Upscale::Zeros if position % 2 == 1 => return None,
            Upscale::Nearest | Upscale::Zeros => position / 2,
        };
        Some((position + axis.pad_before as usize, source))
    })
}
