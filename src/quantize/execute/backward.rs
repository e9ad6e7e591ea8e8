//! Backpropagation through a float graph, which tells how much each value matters to the outputs.

use std::borrow::Cow;

use bytes::Bytes;

use super::linear::{OUTSIDE, window_sources};
use super::{Executor, Method, Step, broadcast_indices};
use crate::engine::reference::Kernel;
use crate::graph::{Node, TensorId};
use crate::ops::{
    ArithmeticKind, BinaryKind, Fold, Layer, Op, PoolKind, Reduction, ResizeKind, remaining,
};
use crate::quantize::matrix::{add_to, dot};
use crate::quantize::values::floats;
use crate::tensor::{Contents, DType};

pub struct Derivatives<'a> {
    executor: &'a Executor<'a>,
    /// By node: the tables of indices that its operator needs. See [`tables`].
    tables: Vec<Vec<Vec<u32>>>,
}

impl<'a> Derivatives<'a> {
    pub fn new(executor: &'a Executor<'a>) -> Result<Self, String> {
        let tables = executor.steps.iter().map(|step| tables(&step.layer));
        Ok(Self { executor, tables: tables.collect::<Result<_, _>>()? })
    }

    /// `gradients` holds, by tensor, the seeds or nothing. `visit` gets each tensor's gradient once
    /// it is complete, unless no seed reaches it.
    pub fn propagate(
        &self,
        values: &[Bytes],
        mut gradients: Vec<Vec<f32>>,
        mut visit: impl FnMut(TensorId, &[f32]),
    ) -> Result<(), String> {
        let graph = self.executor.graph;
        for (index, node) in graph.nodes.iter().enumerate().rev() {
            for (result, &id) in node.outputs.iter().enumerate() {
                let mut gradient = std::mem::take(&mut gradients[id.0]);
                if gradient.is_empty() {
                    continue;
                }
                visit(id, &gradient);
                let step = &self.executor.steps[index];
                let output = floats(&values[id.0]);
                let [low, high] = step.bounds(&graph[id].ty.element);
                if low.is_finite() || high.is_finite() {
                    for (gradient, &value) in gradient.iter_mut().zip(&*output) {
                        *gradient = if value > low && value < high { *gradient } else { 0.0 };
                    }
                }
                let tables = &self.tables[index];
                let flow = Flow { step, node, tables, values, result, output, gradient };
                for (operand, input) in node.inputs.iter().enumerate() {
                    let tensor = &graph[*input];
                    if tensor.contents == Contents::Runtime && tensor.ty.dtype() == DType::F32 {
                        gradients[input.0].resize(tensor.ty.shape.elements(), 0.0);
                        flow.reach(operand, &mut gradients[input.0])?;
                    }
                }
            }
        }
        let reached = graph.inputs.iter().filter(|id| !gradients[id.0].is_empty());
        reached.for_each(|&id| visit(id, &gradients[id.0]));
        Ok(())
    }
}

/// For two operands that broadcast: which element of each makes an element of the result. For a
/// reduction: which result an element goes to. For a pool: its taps. For an operator that only
/// moves elements: where those of each result come from, counted from 1 through all operands.
fn tables(layer: &Layer) -> Result<Vec<Vec<u32>>, String> {
    if layer.results.iter().all(|result| result.dtype() != DType::F32) {
        return Ok(Vec::new());
    }
    let (input, output) = (&layer.input().shape, &layer.output().shape);
    Ok(match &layer.op {
        Op::Arithmetic(_) | Op::Binary(_) => {
            let table = |shape: &[usize]| match shape.iter().product::<usize>() == output.elements()
            {
                true => Vec::new(),
                false => broadcast_indices(shape, output),
            };
            layer.operands.iter().map(|operand| table(&operand.ty.shape)).collect()
        }
        Op::Aggregate(_) => {
            let reduced =
                Reduction::of(layer).map(|reduction| reduction.reduced).unwrap_or_default();
            vec![broadcast_indices(&remaining(input, &reduced, true), input)]
        }
        Op::Pool(pool) => vec![window_sources(&pool.window(input), input[0])],
        Op::Bricks(_) | Op::Concat(_) | Op::Pad(_) | Op::Rearrange(_) | Op::Resize(_) => {
            origins(layer.clone()).map_err(|error| error.message)?
        }
        _ => Vec::new(),
    })
}

/// Runs the operator's own kernel on numbered elements.
fn origins(mut layer: Layer) -> Result<Vec<Vec<u32>>, crate::engine::Error> {
    if let Op::Resize(resize) = &mut layer.op {
        // Near enough for a blend, too.
        resize.kind = ResizeKind::Nearest;
    }
    let mut numbers = 1_u32..;
    let mut numbered = |count| numbers.by_ref().take(count).flat_map(u32::to_le_bytes).collect();
    let operands: Vec<Vec<u8>> =
        layer.operands.iter().map(|operand| numbered(operand.ty.shape.elements())).collect();
    let operands: Vec<_> = operands.iter().map(Vec::as_slice).collect();
    let results = Kernel::prepare(layer)?.execute(&operands)?;
    Ok(results.iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect())
}

/// The gradient of one result of a node, on its way to the operands.
struct Flow<'a> {
    step: &'a Step,
    node: &'a Node,
    tables: &'a [Vec<u32>],
    values: &'a [Bytes],
    result: usize,
    output: Cow<'a, [f32]>,
    gradient: Vec<f32>,
}

impl Flow<'_> {
    fn operand(&self, index: usize) -> Cow<'_, [f32]> {
        floats(&self.values[self.node.inputs[index].0])
    }

    /// Adds to the gradient `sums` of an operand.
    fn reach(&self, operand: usize, sums: &mut [f32]) -> Result<(), String> {
        let (layer, gradient) = (&self.step.layer, &self.gradient[..]);
        let pick = |is_picked: bool| f32::from(u8::from(is_picked));
        match (&self.step.method, &layer.op) {
            (Method::Linear(linear, weights), _) => linear.backward(weights, gradient, sums),
            (Method::Product(product), _) => {
                product.backward(operand, &self.operand(1 - operand), gradient, sums);
            }
            (_, Op::Arithmetic(op)) => match op.kind {
                ArithmeticKind::Multiply => self.pairwise(operand, sums, |_, other| other),
                ArithmeticKind::Subtract if operand == 1 => self.pairwise(1, sums, |_, _| -1.0),
                _ => self.pairwise(operand, sums, |_, _| 1.0),
            },
            (_, Op::Binary(op)) => self.pairwise(operand, sums, |own, other| match op.kind {
                BinaryKind::Maximum => pick(own >= other),
                BinaryKind::Minimum => pick(own <= other),
                BinaryKind::Prelu if operand == 1 => other.min(0.0),
                BinaryKind::Prelu if own < 0.0 => other,
                BinaryKind::Prelu => 1.0,
                BinaryKind::SquaredDifference => 2.0 * (own - other),
            }),
            (_, Op::Unary(_)) => self.by_differences(sums)?,
            (_, Op::Softmax(op)) => {
                let depth = layer.output().shape.depth();
                let rows = self.output.chunks_exact(depth).zip(gradient.chunks_exact(depth));
                for (sums, (shares, gradient)) in sums.chunks_exact_mut(depth).zip(rows) {
                    let mean = dot(shares, gradient);
                    for ((sum, share), gradient) in sums.iter_mut().zip(shares).zip(gradient) {
                        *sum += op.beta.0 * share * (gradient - mean);
                    }
                }
            }
            (_, Op::Aggregate(op)) => {
                let (input, share) = (self.operand(0), gradient.len() as f32 / sums.len() as f32);
                for ((sum, &value), &at) in sums.iter_mut().zip(&*input).zip(&self.tables[0]) {
                    let slope = match op.fold {
                        Fold::Mean => share,
                        Fold::Sum => 1.0,
                        _ => pick(value == self.output[at as usize]),
                    };
                    *sum += slope * gradient[at as usize];
                }
            }
            (_, Op::Pool(pool)) => self.pooled(pool.kind, sums),
            (_, Op::Reshape(_)) => add_to(sums, gradient),
            (_, Op::Gather(_) | Op::Select(_)) => self.picked(operand, sums)?,
            _ => {
                let earlier =
                    layer.operands[..operand].iter().map(|other| other.ty.shape.elements());
                let first = 1 + earlier.sum::<usize>();
                let origins = self.tables.get(self.result).into_iter().flatten();
                for (&origin, gradient) in origins.zip(gradient) {
                    if let Some(sum) = sums.get_mut((origin as usize).wrapping_sub(first)) {
                        *sum += gradient;
                    }
                }
            }
        }
        Ok(())
    }

    /// `slope` takes the operand's own value and the other operand's.
    fn pairwise(&self, operand: usize, sums: &mut [f32], slope: impl Fn(f32, f32) -> f32) {
        let (own, other) = (self.operand(operand), self.operand(1 - operand));
        let (own_table, other_table) = (&self.tables[operand], &self.tables[1 - operand]);
        let place = |table: &[u32], index: usize| table.get(index).map_or(index, |&at| at as usize);
        for (index, gradient) in self.gradient.iter().enumerate() {
            let at = place(own_table, index);
            sums[at] += gradient * slope(own[at], other[place(other_table, index)]);
        }
    }

    /// One more run of the kernel gives the slope of any function of one element.
    fn by_differences(&self, sums: &mut [f32]) -> Result<(), String> {
        let input = self.operand(0);
        let nudge = |value: f32| value.abs() / 128.0 + 1e-5;
        let moved: Vec<f32> = input.iter().map(|&value| value + nudge(value)).collect();
        let results = self.step.run(&[bytemuck::cast_slice(&moved)])?;
        let results = floats(&results[0]);
        let rises = results.iter().zip(&*self.output).map(|(moved, value)| moved - value);
        for (((sum, &value), rise), gradient) in
            sums.iter_mut().zip(&*input).zip(rises).zip(&self.gradient)
        {
            *sum += gradient * rise / nudge(value);
        }
        Ok(())
    }

    /// Where an element goes depends on the sample, so the kernel runs again on numbered ones.
    fn picked(&self, operand: usize, sums: &mut [f32]) -> Result<(), String> {
        let stand_ins =
            self.step.layer.operands.iter().enumerate().map(|(index, own)| match own.ty.dtype() {
                _ if index == operand => {
                    (1..=sums.len() as u32).flat_map(u32::to_le_bytes).collect()
                }
                DType::F32 => vec![0; own.ty.bytes()],
                _ => self.values[self.node.inputs[index].0].to_vec(),
            });
        let stand_ins: Vec<Vec<u8>> = stand_ins.collect();
        let results = self.step.run(&Vec::from_iter(stand_ins.iter().map(Vec::as_slice)))?;
        let origins: Vec<u32> = bytemuck::pod_collect_to_vec(&results[0]);
        for (&origin, gradient) in origins.iter().zip(&self.gradient).filter(|own| *own.0 > 0) {
            sums[origin as usize - 1] += gradient;
        }
        Ok(())
    }

    fn pooled(&self, kind: PoolKind, sums: &mut [f32]) {
        let (input, depth) = (self.operand(0), self.step.layer.output().shape.depth());
        let pixels = self.gradient.chunks_exact(depth).zip(self.output.chunks_exact(depth));
        let windows = self.tables[0].chunks_exact(self.tables[0].len() / pixels.len());
        for ((gradient, results), taps) in pixels.zip(windows) {
            let inside = || taps.iter().filter(|&&tap| tap != OUTSIDE);
            let share = 1.0 / inside().count() as f32;
            for start in inside().map(|&tap| tap as usize * depth) {
                let values = sums[start..].iter_mut().zip(&input[start..]);
                for ((sum, value), (gradient, result)) in values.zip(gradient.iter().zip(results)) {
                    *sum += match kind {
                        PoolKind::Average => gradient * share,
                        PoolKind::Max if value == result => *gradient,
                        PoolKind::Max => 0.0,
                    };
                }
            }
        }
    }
}
