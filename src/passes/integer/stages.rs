//! Fuses RESCALE and CLAMP into the operator before them, whose output stage does both for free.

use crate::graph::{Builder, Editor, Patch, TensorId};
use crate::ops::integer::{IntegerConvolution, IntegerMatmul, OutputStage};
use crate::ops::{ConvolutionKind, Integer, Op, Padding};
use crate::passes::pass;
use crate::tensor::{DType, Element, TensorType};

pass!(pub FUSE_CLAMPS, "fuse-clamps", Rule(fuse_clamp));
pass!(pub FUSE_RESCALES, "fuse-rescales", Rule(fuse_rescale));
pass!(
    /// The NPU cannot store 48-bit sums, so each `rescale` of them gets an operator of its own,
    /// also one to 32 bits.
    pub FUSE_LONG_SUMS, "fuse-long-sums", Rule(fuse_long_sums)
);
pass!(
    /// A product with one constant matrix is a 1x1 convolution, which has a factor for each channel.
    pub CONVOLVE_CONSTANT_MATMULS, "convolve-constant-matmuls", Rule(convolve_matmul)
);

pass!(
    /// Moves a reshape of wide values behind their rescaling, which can then be fused.
    pub NARROW_FIRST, "narrow-before-reshapes", Rule(narrow_first)
);
pass!(
    /// PyTorch's linear layer has each row as a batch of one pixel. The NPU is quicker on a row of
    /// pixels, and the layers around have that shape.
    pub BATCHES_AS_PIXELS, "batches-as-pixels", Rule(batches_as_pixels)
);

/// A `rescale` to signed `i8` or `i16` that is the only use of some sums.
pub(super) struct Narrowing<'g> {
    pub stage: &'g OutputStage,
    /// The multiplier and the shift.
    pub factors: &'g [TensorId],
    pub result: TensorId,
}

impl<'g> Narrowing<'g> {
    pub fn after(graph: &'g Editor, sums: TensorId) -> Option<Self> {
        let node = &graph[graph.sole_reader(sums)?];
        let Op::Integer(Integer::Rescale(op)) = &node.op else { return None };
        let is_narrow = matches!(graph[node.outputs[0]].ty.dtype(), DType::I8 | DType::I16);
        let is_signed = !op.input_unsigned && !op.output_unsigned;
        let found = Self { stage: &op.output, factors: &node.inputs[1..], result: node.outputs[0] };
        (is_narrow && is_signed && node.inputs[0] == sums && found.factors.len() == 2)
            .then_some(found)
    }

    /// The stage for an operator whose input is not the sums, and so needs `out` spelt out.
    pub fn explicit_stage(&self, graph: &Editor) -> OutputStage {
        OutputStage { out: Some(graph[self.result].ty.element.clone()), ..self.stage.clone() }
    }
}

fn fuse_clamp(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let Op::Integer(Integer::Rescale(op)) = &node.op else { return None };
    let clamp = &graph[graph.sole_reader(node.outputs[0])?];
    let Op::Integer(Integer::Clamp { low, high }) = clamp.op else { return None };
    if op.output_unsigned || op.output.low.or(op.output.high).is_some() || node.inputs.len() == 1 {
        return None;
    }
    let (mut op, range) = (op.clone(), graph[clamp.outputs[0]].ty.dtype().range());
    op.output.low = (low != *range.start()).then_some(low);
    op.output.high = (high != *range.end()).then_some(high);
    let mut patch = Patch::new(graph);
    let fused = patch.apply(Op::Integer(Integer::Rescale(op)), &node.inputs).ok()?;
    patch.replace(clamp.outputs[0], fused);
    patch.remove(index);
    Some(patch)
}

fn fuse_rescale(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let Op::Integer(mut op) = node.op.clone() else { return None };
    let (stage, _) = op.summing_stage().filter(|&(_, factors)| node.inputs.len() == factors)?;
    let narrowing = Narrowing::after(graph, node.outputs[0])?;
    *stage = narrowing.explicit_stage(graph);
    let mut patch = Patch::new(graph);
    let fused = patch.apply(Op::Integer(op), &[&node.inputs, narrowing.factors].concat()).ok()?;
    patch.replace(narrowing.result, fused);
    patch.remove(index);
    Some(patch)
}

fn fuse_long_sums(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let (Op::Integer(Integer::Rescale(rescale)), &[sums, multiplier, shift]) =
        (&node.op, &node.inputs[..])
    else {
        return None;
    };
    if graph[sums].ty.dtype() != DType::I64 || rescale.input_unsigned || rescale.output_unsigned {
        return None;
    }
    let (writer, result) = (&graph[graph.writer(sums)?], node.outputs[0]);
    let Op::Integer(mut op) = writer.op.clone() else { return None };
    let (stage, _) = op.summing_stage().filter(|&(_, factors)| writer.inputs.len() == factors)?;
    *stage = OutputStage { out: Some(graph[result].ty.element.clone()), ..rescale.output.clone() };
    let mut patch = Patch::new(graph);
    let inputs = [&writer.inputs[..], &[multiplier, shift]].concat();
    patch.rewrite(index, Op::Integer(op), &inputs).ok()?;
    Some(patch)
}

fn narrow_first(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let Op::Integer(Integer::Rescale(_)) = node.op else { return None };
    let reshape =
        graph.private_writer(node.inputs[0]).filter(|w| matches!(w.op, Op::Reshape(_)))?;
    let (wide, result) = (&graph[reshape.inputs[0]].ty, &graph[node.outputs[0]].ty);
    let has_one_factor = node.inputs[1..].iter().all(|&id| graph[id].ty.shape.elements() == 1);
    let keeps_channels = has_one_factor || wide.shape.depth() == result.shape.depth();
    if wide.dtype().bytes() <= result.dtype().bytes() || !keeps_channels {
        return None;
    }
    let mut patch = Patch::new(graph);
    let narrow =
        patch.apply(node.op.clone(), &[&reshape.inputs[..1], &node.inputs[1..]].concat()).ok()?;
    let reshaped = patch.reshaped(narrow, &result.shape).ok()?;
    patch.replace(node.outputs[0], reshaped);
    Some(patch)
}

fn batches_as_pixels(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let Op::Integer(Integer::Convolution(op)) = &node.op else { return None };
    let [batch, 1, 1, depth] = graph[node.inputs[0]].ty.shape.nhwc() else { return None };
    let is_pointwise =
        graph[node.inputs[1]].ty.shape[1..3] == [1, 1] && op.padding == Padding::Valid;
    if batch == 1 || !is_pointwise || op.stride != [1, 1] {
        return None;
    }
    let (mut patch, mut inputs, result) = (Patch::new(graph), node.inputs.clone(), node.outputs[0]);
    inputs[0] = patch.reshaped(inputs[0], &[1, 1, batch, depth]).ok()?;
    let row = patch.apply(node.op.clone(), &inputs).ok()?;
    patch.named(row, &graph[result].name);
    let batches = patch.reshaped(row, &graph[result].ty.shape).ok()?;
    patch.replace(result, batches);
    Some(patch)
}

fn convolve_matmul(graph: &Editor, index: usize) -> Option<Patch<'_>> {
    let node = &graph[index];
    let Op::Integer(Integer::Matmul(IntegerMatmul { zero_points, .. })) = node.op else {
        return None;
    };
    let &[a, b] = &node.inputs[..] else { return None };
    let (&[1, rows, depth], &[_, _, columns]) = (&graph[a].ty.shape[..], &graph[b].ty.shape[..])
    else {
        return None;
    };
    graph[b].contents.data().filter(|_| graph[b].ty.dtype() == DType::I8)?;
    let mut patch = Patch::new(graph);
    let filter = patch.transposed(b, &[0, 2, 1]).ok()?;
    let mut inputs = vec![
        patch.reshaped(a, &[1, 1, rows, depth]).ok()?,
        patch.reshaped(filter, &[columns, 1, 1, depth]).ok()?,
        filled(&mut patch, DType::I32, &[columns], 0),
    ];
    let (mut op, mut result) = (pointwise(zero_points), node.outputs[0]);
    if let Some(narrowing) = Narrowing::after(graph, result) {
        (op.output, result) = (narrowing.explicit_stage(graph), narrowing.result);
        inputs.extend(narrowing.factors);
    }
    let product = patch.apply(Op::Integer(Integer::Convolution(op)), &inputs).ok()?;
    let product = patch.reshaped(product, &[1, rows, columns]).ok()?;
    patch.replace(result, product);
    patch.remove(index);
    Some(patch)
}

/// An unpadded full convolution with a stride of one and no output stage.
pub(super) fn pointwise([input_zero_point, filter_zero_point]: [i64; 2]) -> IntegerConvolution {
    IntegerConvolution {
        kind: ConvolutionKind::Full,
        stride: [1, 1],
        dilation: [1, 1],
        padding: Padding::Valid,
        input_zero_point,
        filter_zero_point,
        output: OutputStage::default(),
    }
}

/// A constant that is `value` throughout.
pub(super) fn filled(patch: &mut Patch, dtype: DType, shape: &[usize], value: i64) -> TensorId {
    let values = std::iter::repeat_n(value, shape.iter().product());
    patch.integers(TensorType::new(Element::plain(dtype), shape), values)
}
