//! Groups the positions along a resized axis so that one operation can compute each group.

use std::collections::BTreeMap;

use avior_rt::kernels::resize::{ONE, Sampling, Taps};
use avior_rt::kernels::tosa::Positions;

use crate::ethosu::lower::{Map, Walk};
use crate::ethosu::program;
use crate::ops::ResizeKind;
use crate::tensor::DType;

/// How one axis is resized.
pub struct Blend {
    /// For each output position. A weight counts in units of `1 / unit`; 0 is a plain copy.
    taps: Vec<Taps<i64>>,
    pub unit: i64,
    input: usize,
    /// The weights repeat after this many output positions.
    period: usize,
    pub is_bilinear: bool,
    /// The evenly spaced positions that `taps` follow, unless rounding has moved some.
    line: Positions,
}

/// Evenly spaced output positions that blend evenly spaced input positions with one weight.
pub struct Phase {
    first: Taps<i64>,
    start: usize,
    count: usize,
    /// The spacing of the positions in the input, and in the output.
    steps: [usize; 2],
}

impl Blend {
    /// `None` if the reference's weights are not multiples of `1 / ONE`.
    pub fn new(kind: ResizeKind, dtype: DType, sampling: Sampling) -> Option<Self> {
        let taps_at = |at| match (kind, dtype) {
            (ResizeKind::Nearest, _) => Some(copy_of(sampling.nearest(at))),
            (ResizeKind::Bilinear, DType::U8) => {
                let Taps { low, high, weight } = sampling.real(at);
                let weight = weight * ONE as f32;
                (weight.fract() == 0.0).then_some(Taps { low, high, weight: weight as i64 })
            }
            (ResizeKind::Bilinear, _) => Some(sampling.fixed(at)),
        };
        let mut taps: Vec<_> = (0..sampling.output).map(taps_at).collect::<Option<_>>()?;
        // In `f32` even the blend of a pixel with itself can round.
        let counted = taps.iter().filter(|each| each.low != each.high || dtype == DType::U8);
        let unused = counted.fold(ONE, |all, each| all | each.weight).trailing_zeros();
        for each in &mut taps {
            each.weight = if each.low == each.high { 0 } else { each.weight >> unused };
        }
        let [input, output] = sampling.spans();
        let period = output / greatest_common_divisor(input, output);
        let (input, output, is_bilinear) =
            (input as i64, output as i64, kind == ResizeKind::Bilinear);
        let step = (ONE * input + output / 2) / output;
        let [centre, corner] = [sampling.half_pixel, sampling.align_corners].map(i64::from);
        let line = match is_bilinear {
            true => Positions { unit: ONE, step, offset: centre * (step / 2 - ONE / 2) },
            // The reference rounds down unless it aligns corners.
            false => Positions {
                unit: 2 * output,
                step: 2 * input,
                offset: centre * input + (corner - 1) * output,
            },
        };
        Some(Self { taps, unit: ONE >> unused, input: sampling.input, period, is_bilinear, line })
    }

    /// TOSA's resize from `input` to `output` positions. Its weights are divided by `2^spare`.
    pub fn at(
        positions: Positions,
        is_bilinear: bool,
        [input, output]: [usize; 2],
        spare: u32,
    ) -> Self {
        let taps_at = |at| match positions.neighbours(at, input) {
            _ if !is_bilinear => copy_of(positions.nearest(at, input)),
            ([low, high], weight) if low == high || weight == 0 => copy_of(low),
            ([low, high], weight) => Taps { low, high, weight: weight >> spare },
        };
        let (unit, step) = (positions.unit as usize, positions.step as usize);
        Self {
            taps: (0..output).map(taps_at).collect(),
            unit: if is_bilinear { positions.unit >> spare } else { 1 },
            input,
            period: unit / greatest_common_divisor(unit, step),
            is_bilinear,
            line: positions,
        }
    }

    /// The binary places of the weights, if the unit is a power of two.
    pub fn bits(&self) -> u8 {
        self.unit.ilog2() as u8
    }

    /// The two input positions that output position `at` reads.
    pub fn sources(&self, at: usize) -> [usize; 2] {
        [self.taps[at].low, self.taps[at].high]
    }

    /// Their weights.
    pub fn weights(&self, at: usize) -> [u16; 2] {
        [self.unit - self.taps[at].weight, self.taps[at].weight].map(|weight| weight as u16)
    }

    /// The resize that copies the first of each position's two sources, or the second.
    pub fn side(&self, side: usize) -> Self {
        let taps = (0..self.taps.len()).map(|at| copy_of(self.sources(at)[side])).collect();
        Self { taps, unit: 1, is_bilinear: false, ..*self }
    }

    /// How many times in a row each input position is copied, if that is all that happens.
    pub fn repetitions(&self) -> Option<usize> {
        let (input, output) = (self.input, self.taps.len());
        let factor = output.is_multiple_of(input).then_some(output / input)?;
        let mut taps = self.taps.iter().enumerate();
        taps.all(|(at, &taps)| taps == copy_of(at / factor)).then_some(factor)
    }

    /// The first input position to give the NPU's sampler and its settings, if that gives the same
    /// taps for every output.
    pub fn sampling(&self) -> Option<(usize, program::Sampling)> {
        let Positions { unit, step, offset } = self.line;
        let common = [step, offset].iter().fold(unit as usize, |all, each| {
            greatest_common_divisor(all, each.unsigned_abs() as usize)
        });
        let [unit, step, offset] = [unit, step, offset].map(|each| each / common as i64);
        let (first, last) = (offset.max(0) / unit, self.input as i64 - 1);
        let sampling = program::Sampling {
            unit: unit.try_into().ok()?,
            step: step.try_into().ok()?,
            offset: (offset - first * unit).try_into().ok()?,
        };
        let agrees = |(at, taps): (u32, &Taps<i64>)| {
            let (whole, fraction) = sampling.position(at);
            let [low, high] = [0, 1].map(|side| (first + whole + side).clamp(first, last) as usize);
            let (own, fraction) = ((taps.low, taps.weight), i64::from(fraction));
            match self.is_bilinear {
                false => own == (if 2 * fraction < unit { low } else { high }, 0),
                true if low == high || fraction == 0 => own == (low, 0),
                true => {
                    (taps.low, taps.high, taps.weight * unit) == (low, high, fraction * self.unit)
                }
            }
        };
        let is_usable = first <= last && sampling.is_valid(self.is_bilinear);
        (is_usable && (0..).zip(&self.taps).all(agrees)).then_some((first as usize, sampling))
    }

    pub fn phases(&self) -> Vec<Phase> {
        let mut phases: Vec<Phase> = Vec::new();
        let mut latest = BTreeMap::new();
        for (at, &taps) in self.taps.iter().enumerate() {
            let key = (at % self.period, taps.weight);
            if !latest.get(&key).is_some_and(|&index: &usize| phases[index].extend(at, taps.low)) {
                latest.insert(key, phases.len());
                phases.push(Phase { first: taps, start: at, count: 1, steps: [1, 1] });
            }
        }
        phases
    }
}

impl Phase {
    /// Takes on the output position `at`, which reads from `low`, if the spacing stays even.
    fn extend(&mut self, at: usize, low: usize) -> bool {
        let distances = [low - self.first.low, at - self.start];
        if self.count == 1 && distances[0] > 0 {
            self.steps = distances;
        }
        let fits = distances == self.steps.map(|step| step * self.count);
        self.count += usize::from(fits);
        fits
    }

    /// The weight of the second source.
    pub fn weight(&self) -> i64 {
        self.first.weight
    }

    pub fn sources(&self, input: &Map, axis: usize) -> [Map; 2] {
        let starts = [self.first.low, self.first.high];
        starts.map(|start| input.stepped(axis, start, self.count, self.steps[0] as i64))
    }

    /// The walk of a kernel over the sources that have a weight; `None` unless they are neighbours.
    pub fn walk(&self) -> Option<Walk> {
        let Taps { low, high, weight } = self.first;
        let size = if weight == 0 { 1 } else { 2 };
        let walk = Walk { start: low as i64, size, stride: self.steps[0], dilation: 1 };
        (weight == 0 || high == low + 1).then_some(walk)
    }

    pub fn target(&self, output: &Map, axis: usize) -> Map {
        output.stepped(axis, self.start, self.count, self.steps[1] as i64)
    }
}

fn copy_of(position: usize) -> Taps<i64> {
    Taps { low: position, high: position, weight: 0 }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
