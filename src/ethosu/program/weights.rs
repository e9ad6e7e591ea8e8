//! Convolution weights, as a strided view of the model's own bytes.

use super::Element;
use crate::tensor::Blob;

/// The weight for output channel `o`, tap (`y`, `x`) and input channel `i` is element
/// `offset + [o, y, x, i] · strides` of `data`, minus `zero_point`. It must lie in -255..=255.
///
/// Flips, groups, phases and sub-kernels need no copy: see [`Weights::slice`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weights {
    /// `None` for a placeholder, whose encoded size is estimated.
    pub data: Option<Blob>,
    /// `I8`, `U8`, or little-endian `I16` for values that lowering has computed.
    pub element: Element,
    pub zero_point: i32,
    /// Output channels, height, width, input channels (1 for a depthwise convolution).
    pub shape: [u32; 4],
    /// In elements.
    pub strides: [i64; 4],
    /// In elements.
    pub offset: i64,
}

impl Weights {
    /// Dense `[output, height, width, input]`, as TFLite stores convolutions and dense layers.
    pub fn ohwi(data: Option<Blob>, element: Element, zero_point: i32, shape: [u32; 4]) -> Self {
        let [_, h, w, i] = shape.map(i64::from);
        Self { data, element, zero_point, shape, strides: [h * w * i, w * i, i, 1], offset: 0 }
    }

    /// Dense `[height, width, output]`, as TFLite stores depthwise convolutions. With a single
    /// input channel these are also the weights of an ordinary convolution.
    pub fn hwo(data: Option<Blob>, element: Element, zero_point: i32, shape: [u32; 3]) -> Self {
        let [h, w, o] = shape;
        let strides = [1, i64::from(w) * i64::from(o), o.into(), 0];
        Self { data, element, zero_point, shape: [o, h, w, 1], strides, offset: 0 }
    }

    /// `count` positions of `axis`, from `start`, `step` apart.
    pub fn slice(mut self, axis: usize, start: u32, count: u32, step: i32) -> Self {
        self.offset += i64::from(start) * self.strides[axis];
        self.strides[axis] *= i64::from(step);
        self.shape[axis] = count;
        self
    }

    pub fn count(&self) -> u64 {
        self.shape.iter().map(|&size| u64::from(size)).product()
    }

    /// The weights that join one output to one input channel, less the zero point.
    pub fn taps(&self, output: u32, input: u32) -> impl Iterator<Item = i32> {
        let [_, h, w, _] = self.shape;
        (0..h * w).map(move |tap| self.at([output, tap / w, tap % w, input]))
    }

    /// A copy of shape `shape`. `source` maps each new position to an old one, or to `None` for a zero.
    pub fn rearranged(
        &self,
        shape: [u32; 4],
        source: impl Fn([u32; 4]) -> Option<[u32; 4]>,
    ) -> Self {
        let mut new = Self::ohwi(None, Element::I16, 0, shape);
        if self.data.is_some() {
            let mut bytes = Vec::with_capacity(2 * new.count() as usize);
            let [outputs, h, w, inputs] = shape;
            for (o, tap) in (0..outputs).flat_map(|o| (0..h * w).map(move |tap| (o, tap))) {
                let (y, x) = (tap / w, tap % w);
                for i in 0..inputs {
                    let weight = source([o, y, x, i]).map_or(0, |position| self.at(position));
                    bytes.extend((weight.clamp(-256, 256) as i16).to_le_bytes());
                }
            }
            new.data = Some(Blob::new(bytes));
        }
        new
    }

    /// The weight at `position`, minus the zero point. A placeholder reads as zero.
    fn at(&self, position: [u32; 4]) -> i32 {
        let Some(data) = &self.data else { return 0 };
        // Spelt out, since build scripts run without optimisation.
        let ([o, y, x, i], step) = (position, &self.strides);
        let steps =
            o as i64 * step[0] + y as i64 * step[1] + x as i64 * step[2] + i as i64 * step[3];
        let index = (self.offset + steps) as usize;
        let stored: i32 = match self.element {
            Element::I8 => (data[index] as i8).into(),
            Element::U8 => data[index].into(),
            _ => i16::from_le_bytes([data[2 * index], data[2 * index + 1]]).into(),
        };
        stored - self.zero_point
    }
}
