//! Turns float layers between `dequantize` and `quantize`, as a QDQ file has them, into quantized
//! ones. A layer whose result the file leaves in floats stays a float layer.
//!
//! Unsigned tensors become signed ones of the same real values, which all operators take.

use std::collections::HashMap;

use super::real_values;
use crate::graph::{Builder, Editor, Patch, Tensor, TensorId};
use crate::ops::{
    Aggregate, Border, Dequantize, Layer, Op, Pad, Pool, PoolKind, Quantize, Resize, ResizeKind,
    UnaryKind,
};
use crate::passes::constants::is_sound;
use crate::passes::layout::existing;
use crate::passes::pass;
use crate::tensor::{Contents, DType, Element, Quantization, TensorType};

pass!(pub ABSORB_QUANTIZATION, "absorb-quantization", Whole(absorb));

fn absorb(graph: &mut Editor) {
    let nodes: Vec<_> = graph.nodes().collect();
    // The float tensors that are quantized on every path, and how.
    let mut wanted: HashMap<TensorId, Element> = HashMap::new();
    for &node in nodes.iter().rev() {
        for &id in graph[node].outputs.iter().filter(|&&id| !graph.uses().is_output(id)) {
            let wish = |reader: usize| match &graph[reader].op {
                Op::Quantize(op) => Some(op.out.clone()),
                op if keeps_values(op) || matches!(op, Op::Concat(_)) => {
                    let results = &graph[reader].outputs;
                    let all = results.iter().all(|id| wanted.contains_key(id));
                    wanted.get(&results[0]).filter(|_| all).cloned()
                }
                _ => None,
            };
            let wishes: Option<Vec<_>> = graph.uses().readers(id).map(wish).collect();
            let widest = wishes.into_iter().flatten().max_by(|a, b| span(a).total_cmp(&span(b)));
            wanted.extend(widest.map(|element| (id, element)));
        }
    }
    for node in nodes {
        let mut rewrite = Rewrite { graph, patch: Patch::new(graph) };
        let is_float = |id: &TensorId| graph[*id].ty.dtype() == DType::F32;
        let is_done = match &graph[node].op {
            _ if !graph.is_open(node) => None,
            Op::Dequantize(_) => rewrite.skip_change_of_sign(node),
            _ if !graph[node].inputs.iter().all(is_float) => None,
            Op::Quantize(op) => rewrite.requantize(node, &op.out),
            _ => rewrite.layer(node, graph[node].outputs.first().and_then(|id| wanted.get(id))),
        };
        if is_done.is_some() {
            let edits = rewrite.patch.finish();
            graph.commit(edits);
        }
    }
}

fn span(element: &Element) -> f64 {
    element.scale() * (element.dtype.range().end() - element.dtype.range().start()) as f64
}

/// Whether each result is one of the operand's values, so that it may be quantized before or after.
fn keeps_values(op: &Op) -> bool {
    match op {
        Op::Aggregate(op) => !op.fold.adds() && op.fold != crate::ops::Fold::Product,
        Op::Pad(Pad { border, .. }) => !matches!(border, Border::Stored(_)),
        Op::Pool(Pool { kind, .. }) => *kind == PoolKind::Max,
        Op::Resize(Resize { kind, .. }) => *kind == ResizeKind::Nearest,
        Op::Rearrange(_) | Op::Reshape(_) => true,
        _ => false,
    }
}

/// `element` in the 8-bit type `dtype`, with the same real values; a wider one as it is.
fn recast(element: &Element, dtype: DType) -> Element {
    let Some(own) =
        element.quantization.as_ref().filter(|_| dtype.bytes() + element.dtype.bytes() == 2)
    else {
        return element.clone();
    };
    let shift = dtype.range().start() - element.dtype.range().start();
    let zeros = own.zero_points().iter().map(|zero| zero + shift).collect();
    let quantization = Quantization::per_axis(own.scales().into(), zeros, own.axis().unwrap_or(0));
    Element { dtype, quantization }
}

struct Rewrite<'g> {
    graph: &'g Editor,
    patch: Patch<'g>,
}

impl Rewrite<'_> {
    /// The quantized tensor whose real values `id` holds.
    fn stored(&self, id: TensorId) -> Option<TensorId> {
        let writer = &self.graph[self.graph.writer(id)?];
        matches!(writer.op, Op::Dequantize(_)).then(|| writer.inputs[0])
    }

    fn skip_change_of_sign(&mut self, node: usize) -> Option<()> {
        let (graph, input) = (self.graph, self.graph[node].inputs[0]);
        let writer = &graph[graph.writer(input)?];
        let earlier = *writer.inputs.first().filter(|_| matches!(writer.op, Op::Quantize(_)))?;
        let element = &graph[input].ty.element;
        let is_same = recast(&graph[earlier].ty.element, element.dtype) == *element;
        is_same.then(|| self.patch.rewrite(node, Op::Dequantize(Dequantize), &[earlier]).ok())?
    }

    fn requantize(&mut self, node: usize, out: &Element) -> Option<()> {
        let new = self.converted(self.stored(self.graph[node].inputs[0])?, out)?;
        self.patch.replace(self.graph[node].outputs[0], new);
        Some(())
    }

    /// The quantized `id` as `element`.
    fn converted(&mut self, mut id: TensorId, element: &Element) -> Option<TensorId> {
        let graph = self.graph;
        if graph[id].contents.is_constant() {
            return self.constant(&graph[id], element.clone());
        }
        // A change of sign alone joins the `quantize` before it.
        if recast(&graph[id].ty.element, element.dtype) == *element
            && graph[id].ty.element != *element
            && let Some(writer) =
                graph.writer(id).filter(|&n| matches!(graph[n].op, Op::Quantize(_)))
        {
            id = graph[writer].inputs[0];
        }
        if graph[id].ty.element == *element {
            return Some(id);
        }
        let op = Op::Quantize(Quantize { out: element.clone() });
        existing(graph, id, &op).or_else(|| self.apply(op, &[id])?.pop())
    }

    /// The real values of `tensor`, stored as `element`.
    fn constant(&mut self, tensor: &Tensor, element: Element) -> Option<TensorId> {
        let axis = element.quantization.as_ref()?.axis();
        let shape = tensor.ty.shape.clone();
        let (channels, inner) =
            axis.map_or((1, 1), |at| (shape[at], shape[at + 1..].iter().product()));
        let mut bytes = Vec::new();
        for (index, real) in real_values(tensor)?.enumerate() {
            let channel = index / inner % channels;
            let stored =
                (real / element.scale_at(channel)).round() + element.zero_point_at(channel) as f64;
            element.dtype.push_float(stored, &mut bytes);
        }
        Some(self.patch.constant(TensorType::new(element, shape), bytes))
    }

    /// As [`Builder::apply_all`], but only if the scales suit the operator.
    fn apply(&mut self, op: Op, inputs: &[TensorId]) -> Option<Vec<TensorId>> {
        let operands = inputs.iter().map(|&id| self.patch.tensor(id).operand()).collect();
        Layer::infer(op.clone(), operands).ok().filter(is_sound)?;
        self.patch.apply_all(op, inputs).ok()
    }

    fn layer(&mut self, node: usize, wanted: Option<&Element>) -> Option<()> {
        let graph = self.graph;
        let (mut op, inputs) = (graph[node].op.clone(), &graph[node].inputs);
        let is_computed = |id: &TensorId| graph[*id].contents == Contents::Runtime;
        let first = inputs.iter().filter_map(|&id| self.stored(id)).find(is_computed)?;
        let mut dtype = if graph[first].ty.dtype() == DType::I16 { DType::I16 } else { DType::I8 };
        let has_weights = matches!(op, Op::Convolution(_) | Op::Dense(_) | Op::TransposeConv(_));
        if has_weights {
            // Only the unsigned kernels take weights with a zero point.
            let filter = recast(&graph[self.stored(inputs[1])?].ty.element, DType::I8);
            if filter.quantization?.zero_points().iter().any(|&zero| zero != 0) {
                dtype = DType::U8;
            }
        }
        let needs_no_scale = keeps_values(&op) || matches!(op, Op::ArgExtreme(_));
        let out = if needs_no_scale { None } else { Some(recast(wanted?, dtype)) };
        let mut shared = None;
        match &mut op {
            Op::Aggregate(Aggregate { out: own, .. }) => *own = out,
            Op::Arithmetic(op) => op.out = out,
            Op::Binary(op) if op.kind.selects() => shared = out,
            Op::Binary(op) => op.out = out,
            Op::Concat(_) => shared = out,
            Op::Convolution(op) => op.out = out,
            Op::Dense(op) => op.out = out,
            Op::Matmul(op) => op.out = out,
            Op::TransposeConv(op) => op.out = out,
            Op::Unary(op) if !matches!(op.kind, UnaryKind::Logistic | UnaryKind::Tanh) => {
                op.out = out
            }
            Op::Pool(_) | Op::Resize(_) | Op::Softmax(_) | Op::Unary(_) => {}
            _ if needs_no_scale => {}
            _ => return None,
        }
        let mut operands: Vec<TensorId> = Vec::new();
        for (position, &id) in inputs.iter().enumerate() {
            let operand = match (position, self.stored(id)) {
                (2, stored) if has_weights => self.bias(stored.unwrap_or(id), &operands)?,
                (_, Some(stored)) => {
                    let narrow = if dtype == DType::I16 { DType::I8 } else { dtype };
                    let own = recast(&graph[stored].ty.element, narrow);
                    self.converted(stored, shared.as_ref().unwrap_or(&own))?
                }
                (_, None) => {
                    let element = shared.clone().or_else(|| covering(&graph[id], dtype))?;
                    self.constant(&graph[id], element)?
                }
            };
            operands.push(operand);
        }
        for (&old, new) in graph[node].outputs.iter().zip(self.apply(op, &operands)?) {
            let mut new = self.patch.named(new, &graph[old].name);
            if graph[old].ty.dtype() == DType::F32 {
                new = self.patch.apply(Op::Dequantize(Dequantize), &[new]).ok()?;
            }
            self.patch.replace(old, new);
        }
        Some(())
    }

    /// `id` in the units of the sums of `operands`, an input and a filter.
    fn bias(&mut self, id: TensorId, operands: &[TensorId]) -> Option<TensorId> {
        let [input, filter] = [0, 1].map(|at| self.patch.ty(operands[at]).element.clone());
        let scales =
            filter.quantization?.scales().iter().map(|s| s * input.scale() as f32).collect();
        let dtype = if input.dtype == DType::I16 { DType::I64 } else { DType::I32 };
        let element = Element { dtype, quantization: Quantization::per_axis(scales, vec![0], 0) };
        let bias = &self.graph[id];
        let fits = |(at, real): (usize, f64)| {
            (real / element.scale_at(at)).abs() < *dtype.range().end() as f64
        };
        let is_usable = bias.ty.shape.rank() == 1 && real_values(bias)?.enumerate().all(fits);
        is_usable.then(|| self.constant(bias, element))?
    }
}

/// An element of `dtype` that holds zero and the values of the float constant `tensor`.
fn covering(tensor: &Tensor, dtype: DType) -> Option<Element> {
    let (low, high) = real_values(tensor)?.fold((0.0, 0.0), |(a, b), x| (x.min(a), x.max(b)));
    let (least, most) = (*dtype.range().start() as f64, *dtype.range().end() as f64);
    let (scale, zero) = match dtype {
        _ if low == high => (1.0, 0.0),
        DType::I16 => (high.max(-low) / most, 0.0),
        _ => ((high - low) / (most - least), least - low * (most - least) / (high - low)),
    };
    Some(Element::quantized(dtype, scale as f32, zero.round() as i64))
}
