//! Fits a layer's weights to the input that the quantized layers before it really give.
//!
//! A *refit* by ridge regression first undoes what it can of their errors. *Error feedback* then
//! rounds one weight after another, and lets those still to come make up for each (Frantar et al.,
//! "GPTQ", 2023).

use std::ops::Range;

use rayon::prelude::*;

use super::{ChannelRate, LARGEST, Price, Rounded};
use crate::quantize::execute::{Linear, Weights};
use crate::quantize::matrix::{Cholesky, Matrix, add_product, add_to, dot, gram, product};
use crate::quantize::values::round;

/// Weights are fitted this many of a row at a time, since the work grows with its cube.
const BLOCK: usize = 640;
/// The refit's penalties to try, as shares of each input's energy.
const RIDGES: [f32; 3] = [0.003, 0.06, 1.0];
/// The usual part of a penalty that is the same for all inputs.
const EVENNESS: f32 = 0.25;

/// The same patches of a layer's input in the float and in the quantized network.
pub struct Patches {
    pub float: Vec<f32>,
    pub quantized: Vec<f32>,
    /// How many are fitted to. The rest come from samples set aside, and judge the refit.
    pub fitted: usize,
    /// Whether the quantized ones have 16 bits, which leaves the weights as the main error.
    pub is_wide: bool,
}

pub struct Fit {
    /// With the float layer's bias.
    pub rounded: Rounded,
    pub rates: Vec<ChannelRate>,
    /// The output error that rounding the weights causes.
    pub noise: f64,
}

/// `influences` and `least` scales are by output channel.
pub fn fit(
    linear: &Linear,
    weights: &Weights,
    mut patches: Patches,
    influences: &[f64],
    least: &[f32],
    price: Price,
) -> Fit {
    let length = linear.patch_length();
    patches.float.iter_mut().zip(&patches.quantized).for_each(|(float, own)| *float -= own);
    // The bias takes care of the means.
    centre(&mut patches.float, length, patches.fitted);
    centre(&mut patches.quantized, length, patches.fitted);
    let groups = (0..linear.groups).into_par_iter().map(|group| {
        let [outputs, part] = linear.group(group);
        let rows = &weights.matrix[outputs.start * part.len()..outputs.end * part.len()];
        let errors = Matrix::new(&patches.float, length).columns(part.clone());
        let mut group = Group {
            inputs: Matrix::new(&patches.quantized, length).columns(part.clone()),
            fitted: patches.fitted,
            is_wide: patches.is_wide,
            rows: rows.to_vec(),
            residuals: product(errors, Matrix::new(rows, part.len()).transposed()),
        };
        let size = part.len().div_ceil(part.len().div_ceil(BLOCK));
        let starts = (0..part.len()).step_by(size);
        let blocks: Vec<_> = starts.map(|at| group.refit(at..part.len().min(at + size))).collect();
        let rows = group.rows.par_chunks_exact(part.len()).zip(outputs);
        let round = |(row, at)| round_row(row, &blocks, influences[at], least[at], price);
        rows.map(round).collect::<Vec<_>>()
    });
    let rounded = Rounded { stored: Vec::new(), scales: Vec::new(), bias: weights.bias.clone() };
    let mut fit = Fit { rounded, rates: Vec::new(), noise: 0.0 };
    for (row, rate) in groups.collect::<Vec<_>>().into_iter().flatten() {
        fit.rounded.stored.extend(row.stored);
        fit.rounded.scales.push(row.scale);
        fit.rates.push(rate);
        fit.noise += row.noise;
    }
    fit
}

/// Subtracts the mean of the first `fitted` rows from all.
fn centre(values: &mut [f32], length: usize, fitted: usize) {
    let mut means = vec![0.0; length];
    values.chunks_exact(length).take(fitted).for_each(|row| add_to(&mut means, row));
    means.iter_mut().for_each(|sum| *sum /= -(fitted as f32));
    values.chunks_exact_mut(length).for_each(|row| add_to(row, &means));
}

/// The output channels that read the same inputs.
struct Group<'a> {
    inputs: Matrix<'a>,
    fitted: usize,
    is_wide: bool,
    rows: Vec<f32>,
    /// For each patch and output channel: the float result less that of `rows` on `inputs`.
    residuals: Vec<f32>,
}

/// Some columns of a group's weights.
struct Block {
    /// The input with the most energy is last, and is rounded first.
    columns: Vec<usize>,
    /// Of the inputs' damped covariance, in that order.
    factors: Cholesky,
}

impl Group<'_> {
    fn refit(&mut self, columns: Range<usize>) -> Block {
        let ([count, features], size) = (self.inputs.shape, columns.len());
        let (inputs, outputs) = (self.inputs.columns(columns.clone()), self.rows.len() / features);
        let (known, unseen) = (inputs.rows(0..self.fitted), inputs.rows(self.fitted..count));
        let energies = gram(known);
        let (residuals, left_over) = self.residuals.split_at(self.fitted * outputs);
        let slopes = product(Matrix::new(residuals, outputs).transposed(), known);
        // With few patches for each weight, most of what they show is chance.
        let scarcity = size as f32 / self.fitted as f32;
        let mut best = (dot(left_over, left_over), None);
        for ridge in RIDGES.into_iter().filter(|&ridge| ridge >= scarcity.min(50.0) / 100.0) {
            let factors = factorise(&energies, size, ridge, EVENNESS);
            let mut changes = slopes.clone();
            changes.par_chunks_exact_mut(size).for_each(|row| factors.solve(row));
            let mut errors = left_over.to_vec();
            add_product(-1.0, unseen, Matrix::new(&changes, size).transposed(), &mut errors);
            let error = dot(&errors, &errors);
            if error < best.0 {
                best = (error, Some(changes));
            }
        }
        if let (_, Some(changes)) = best {
            for (row, changes) in
                self.rows.chunks_exact_mut(features).zip(changes.chunks_exact(size))
            {
                add_to(&mut row[columns.start..], changes);
            }
            if columns.end < features {
                add_product(
                    -1.0,
                    inputs,
                    Matrix::new(&changes, size).transposed(),
                    &mut self.residuals,
                );
            }
        }
        let mut order: Vec<_> = (0..size).collect();
        order.sort_by(|&a, &b| energies[a * size + a].total_cmp(&energies[b * size + b]));
        let rows = order.iter().map(|&row| &energies[row * size..]);
        let per_patch = 1.0 / self.fitted as f32;
        let sorted: Vec<_> =
            rows.flat_map(|row| order.iter().map(move |&at| row[at] * per_patch)).collect();
        // Feedback moves the error to where the patches show no signal. With fewer patches than
        // weights, other samples have theirs just there, so it is held back, and for all alike.
        let doubt = if self.is_wide { scarcity } else { 0.0 };
        let damping = (scarcity / 50.0).max((doubt * doubt / 5.0).clamp(0.001, 0.3));
        let factors = factorise(&sorted, size, damping, (doubt / 1.5).clamp(EVENNESS, 1.0));
        Block { columns: order.iter().map(|at| columns.start + at).collect(), factors }
    }
}

/// With each diagonal element raised by `share` of a blend of itself and their mean, and by more
/// if that is needed. `evenness` is the mean's part.
fn factorise(energies: &[f32], size: usize, share: f32, evenness: f32) -> Cholesky {
    let mean = energies.iter().step_by(size + 1).sum::<f32>() / size as f32;
    let damped = |share: f32| {
        let mut matrix = energies.to_vec();
        let diagonal = matrix.iter_mut().step_by(size + 1);
        let blend = |energy: f32| (1.0 - evenness) * energy + evenness * mean;
        diagonal.for_each(|energy| *energy += share * blend(*energy) + 1e-30);
        Cholesky::new(matrix, size)
    };
    [1.0, 8.0, 64.0, 4096.0].into_iter().find_map(|more| damped(share * more)).unwrap_or_else(
        || {
            let identity = (0..size * size).map(|at| if at % (size + 1) == 0 { 1e30 } else { 0.0 });
            Cholesky::new(identity.collect(), size).expect("a positive diagonal is definite")
        },
    )
}

struct Row {
    stored: Vec<i8>,
    scale: f32,
    noise: f64,
}

fn round_row(
    row: &[f32],
    blocks: &[Block],
    influence: f64,
    least: f32,
    price: Price,
) -> (Row, ChannelRate) {
    let diagonals =
        blocks.iter().flat_map(|own| (0..own.columns.len()).map(|at| own.factors.upper(at).0));
    let energy: f64 = diagonals.map(|diagonal| f64::from(diagonal).powi(2)).sum();
    let rate = ChannelRate::new(row, influence * energy / row.len() as f64);
    let with_scale = |scale: f32| {
        let mut result = Row { stored: vec![0; row.len()], scale, noise: 0.0 };
        for Block { columns, factors } in blocks {
            let mut errors = vec![0.0; columns.len()];
            for (at, &column) in columns.iter().enumerate().rev() {
                let (diagonal, rest) = factors.upper(at);
                let wanted = (row[column] + dot(rest, &errors[at + 1..]) / diagonal) / scale;
                let weight = influence * f64::from(diagonal).powi(2);
                let magnitude =
                    (wanted.abs() - rate.pull(price, scale, weight)).clamp(0.0, LARGEST);
                let stored = round(magnitude).copysign(wanted);
                (result.stored[column], errors[at]) = (stored as i8, row[column] - stored * scale);
                result.noise += weight * f64::from((wanted - stored) * scale).powi(2);
            }
        }
        result
    };
    // A short row can have luck with its step, and a long one cannot.
    let tries = (512 / row.len()).clamp(1, 24);
    let finest = rate.step(price).max(least);
    let rows = (0..tries).map(|more| with_scale(finest * (1.0 + more as f32 / 200.0)));
    (rows.min_by(|a, b| a.noise.total_cmp(&b.noise)).expect("there is a try"), rate)
}
