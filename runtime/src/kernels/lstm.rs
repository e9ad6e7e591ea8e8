//! A long short-term memory with 16-bit gates. They come in the order input, forget, cell, output.

use super::fixed_point::Rescale;
use super::integer::{Clamp, Integer};
use super::sigmoid::Sigmoid16;

/// A gate's argument is in units of 2^-12.
pub const GATE: Sigmoid16 = Sigmoid16 { multiplier: 3, shift: 0 };

/// The sizes and the scales of a layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lstm {
    pub batch: usize,
    pub steps: usize,
    pub time_major: bool,
    /// Of the input and of the hidden state.
    pub zero_points: [i32; 2],
    /// For each gate: of the input's sum and of the hidden state's.
    pub rescales: [[Rescale; 2]; 4],
    /// For the forget gate times the cell.
    pub kept: Rescale,
    /// For the input gate times the cell gate.
    pub added: Rescale,
    /// For the output gate times the squashed cell.
    pub shown: Rescale,
    pub cell_clamp: Clamp<i32>,
    pub squash: Sigmoid16,
}

/// The trained numbers of one gate.
#[derive(Clone, Copy, Debug)]
pub struct Gate<'a, B> {
    /// `[units, features]` and `[units, units]`.
    pub filters: [&'a [i8]; 2],
    pub bias: &'a [B],
}

impl Lstm {
    /// Fills `output` and updates both states.
    pub fn run<T: Integer, B: Copy + Into<i64>>(
        &self,
        gates: [Gate<'_, B>; 4],
        input: &[T],
        hidden: &mut [T],
        cell: &mut [i16],
        output: &mut [T],
    ) {
        let (units, features) = (cell.len() / self.batch, input.len() / (self.batch * self.steps));
        let states = hidden.chunks_exact_mut(units).zip(cell.chunks_exact_mut(units));
        for (sample, (hidden, cell)) in states.enumerate() {
            for step in 0..self.steps {
                let row = match self.time_major {
                    true => step * self.batch + sample,
                    false => sample * self.steps + step,
                };
                let sources = [&input[row * features..][..features], &*hidden];
                let results = &mut output[row * units..][..units];
                for (unit, (result, cell)) in results.iter_mut().zip(&mut *cell).enumerate() {
                    let argument = |gate| self.argument(&gates, gate, sources, unit);
                    *result = self.advance(core::array::from_fn(argument), cell);
                }
                hidden.copy_from_slice(results);
            }
        }
    }

    fn argument<T: Integer, B: Copy + Into<i64>>(
        &self,
        gates: &[Gate<'_, B>; 4],
        gate: usize,
        sources: [&[T]; 2],
        unit: usize,
    ) -> i16 {
        let Gate { filters, bias } = gates[gate];
        let part = |side: usize, bias: i64| {
            let (values, zero_point) = (sources[side], self.zero_points[side]);
            let pairs = values.iter().zip(&filters[side][unit * values.len()..]);
            let sum = pairs.fold(bias, |sum, (&x, &weight)| {
                sum.wrapping_add(((x.into() - zero_point) * i32::from(weight)).into())
            });
            let rescale = self.rescales[gate][side];
            i16::saturate(match size_of::<T>() {
                1 => rescale.apply(sum as i32),
                _ => rescale.apply_wide(sum),
            })
        };
        part(0, bias[unit].into()).saturating_add(part(1, 0))
    }

    /// Updates one unit's cell, and gives its hidden value.
    fn advance<T: Integer>(&self, [input, forget, update, output]: [i16; 4], cell: &mut i16) -> T {
        let product = |by: Rescale, gate, value: i16| {
            by.apply(i32::from(GATE.logistic_at(gate)) * i32::from(value))
        };
        let kept = i16::saturate(product(self.kept, forget, *cell));
        let added = i16::saturate(product(self.added, input, GATE.tanh_at(update)));
        *cell = i16::saturate(self.cell_clamp.apply(i32::from(kept) + i32::from(added)));
        T::saturate(product(self.shown, output, self.squash.tanh_at(*cell)) + self.zero_points[1])
    }
}
