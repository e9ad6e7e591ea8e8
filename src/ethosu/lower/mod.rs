//! Turns layers into NPU operations that compute exactly what the reference kernels do.
//!
//! An operator family is one function from a [`Builder`] and a layer. It takes [`Map`]s of its
//! operands from the builder, narrows them by addressing, and fills its results with:
//!
//! - [`Builder::define`], where a result is only a view of something;
//! - [`Builder::copy`], [`Builder::fill`] and [`Builder::pad`], which move stored values;
//! - [`Builder::write`] and [`Builder::compute`], for a [`Pointwise`] pass;
//! - [`Builder::convolve`], [`Builder::pool`] and [`Builder::sum_channels`].
//!
//! These take any rank, extent, stride and padding, and cut the work to the hardware's limits.

mod arithmetic;
mod binary;
mod bricks;
mod builder;
mod channel_scales;
mod convolution;
mod convolve;
mod correlation;
mod extreme;
mod gather;
mod integer;
mod logic;
mod long_sum;
mod lookup;
mod lstm;
mod many_lines;
mod map;
mod matmul;
mod movement;
mod native;
mod pad;
mod pointwise;
mod pool;
mod prelu;
mod quantize;
mod rearrange;
mod relocation;
mod resize;
mod scale;
mod slide;
mod softmax;
mod strided;
mod tiling;
mod total;
mod transpose_conv;
mod transposition;
mod unary;

pub use self::convolve::{needs_partial_sums, needs_separate_scaling};
pub use self::extreme::SEARCHED_EXTENT;
pub use self::logic::has_bits_lowering;
pub use self::long_sum::{LONG_SUM_TERMS, scales_long_sums};
pub use self::pool::exact_average_taps;
pub use self::resize::{resizes_exactly, sums_in_32_bits};
pub use self::slide::{Outside, Walk};

use self::builder::{Builder, element};
use self::convolve::Convolve;
use self::lookup::Tabulated;
use self::map::{Axis, Map};
use self::pointwise::{Input, Pointwise};
use self::slide::Slide;
use super::binary::{Binary, Placement};
use super::error::{BackendError, check_below, check_count};
use super::generation::Generation;
use super::host::Host;
use super::limits::{OPERATIONS, PIECES, PLACEHOLDER_BYTES};
use super::partition::Segment;
use super::program::{BufferId, Program};
use super::target::Target;
use crate::graph::{Graph, Node, Tensor, TensorId, Uses};
use crate::ops::{Activation, Layer, Op, Rearrange, Reduction, Variable};
use crate::tensor::Contents;

fn lower_layer(builder: &mut Builder, layer: &Layer) {
    let only_reshapes =
        matches!(layer.op, Op::Reshape(_) | Op::Rearrange(Rearrange::ExpandDims { .. }));
    if only_reshapes && builder.carry_border() {
        return;
    }
    match &layer.op {
        Op::Aggregate(_) | Op::Reduce(_) => match Reduction::of(layer).expect("it is well typed") {
            reduction if reduction.fold.adds() => total::lower(builder, &reduction, layer),
            reduction => extreme::lower(builder, &reduction),
        },
        Op::ArgExtreme(op) => extreme::lower_position(builder, op, layer),
        Op::Arithmetic(arithmetic) => arithmetic::lower(builder, arithmetic, layer),
        Op::Concat(concat) => rearrange::lower_concat(builder, concat, layer),
        Op::Binary(op) => binary::lower(builder, op, layer),
        Op::Bits(op) => logic::lower_bits(builder, *op, layer),
        Op::Cast(_) => logic::lower_cast(builder, layer),
        Op::Compare(op) => logic::lower_comparison(builder, op.0, layer),
        Op::Gather(op) => gather::lower(builder, op, layer),
        Op::Select(_) => logic::lower_select(builder),
        Op::Bricks(op) => bricks::lower(builder, *op),
        Op::Convolution(convolution) => convolution::lower(builder, convolution, layer),
        Op::Correlation(op) => correlation::lower(builder, op, layer),
        Op::Dense(dense) if !layer.operands[1..].iter().all(|x| x.contents.is_constant()) => {
            matmul::lower_dense(builder, dense, layer);
        }
        Op::Dense(dense) => convolution::lower_dense(builder, dense, layer),
        Op::Integer(op) => integer::lower(builder, op, layer),
        Op::Lookup(_) => lookup::lower_alone(builder, layer),
        Op::Lstm(op) => lstm::lower(builder, op, layer, |_| true),
        Op::Matmul(op) => matmul::lower(builder, op, layer),
        Op::Pad(pad) => pad::lower(builder, pad),
        Op::Pool(pool) => pool::lower(builder, pool, layer),
        Op::Quantize(_) => quantize::lower(builder, layer),
        Op::Rearrange(op) => rearrange::lower(builder, op, layer),
        Op::Reinterpret(_) | Op::Reshape(_) | Op::Variable(Variable::Read) => {
            let input = builder.input(0);
            builder.define(0, &input);
        }
        Op::Resize(op) => resize::lower(builder, op, layer),
        Op::Softmax(softmax) => softmax::lower(builder, softmax, layer),
        Op::Unary(op) => unary::lower(builder, op, layer),
        Op::TransposeConv(op) => transpose_conv::lower(builder, op, layer),
        Op::Variable(Variable::Assign) => {
            let (state, value) = (builder.input(0), builder.input(1));
            builder.copy(&value, &state);
        }
        Op::Control(_) | Op::Dequantize(_) | Op::EthosU(_) | Op::Foreign(_) => {
            unreachable!("legality keeps `{}` on the CPU", layer.op.name())
        }
    }
}

/// The stored values that `activation` allows the layer's result; `None` for all.
fn clamp(activation: Activation, layer: &Layer) -> Option<(i32, i32)> {
    let out = &layer.output().element;
    let [low, high] = activation.stored_range(out);
    (out.dtype.range() != (low..=high)).then_some((low as i32, high as i32))
}

pub struct Lowered {
    pub program: Program,
    /// For each tensor of the graph that is written out, the buffer that holds it.
    buffers: Vec<Option<BufferId>>,
}

impl Lowered {
    pub fn placement(&self, tensor: TensorId, binary: &Binary) -> Option<Placement> {
        binary.placements[self.buffers[tensor.0]?.0]
    }
}

/// `shared` says which tensors are seen beyond the segment that computes them. A `frugal` program
/// may be slower for the sake of less working memory.
pub fn lower(
    graph: &Graph,
    segments: &[Segment],
    shared: &[bool],
    target: &Target,
    frugal: bool,
    host: &Host<'_>,
) -> Result<Lowered, BackendError> {
    refuse_huge_placeholders(graph)?;
    let mut builder = Builder::new(graph, target.generation(), shared.to_vec(), false);
    builder.written_weights =
        target.generation().written_weights().filter(|_| !target.conservative);
    builder.frugal = frugal;
    let uses = Uses::of(graph);
    let inputs = builder.buffers_of(&graph.inputs);
    for segment in segments {
        match segment {
            Segment::Cpu(node) => builder.cpu_node(*node),
            Segment::Npu(nodes) => lower_run(&mut builder, graph, &uses, nodes, shared, host)?,
        }
    }
    let outputs = builder.buffers_of(&graph.outputs);
    let (program, buffers) = builder.finish();
    Ok(Lowered { program: Program { inputs, outputs, frugal, ..program }, buffers })
}

fn lower_run(
    builder: &mut Builder,
    graph: &Graph,
    uses: &Uses,
    nodes: &[usize],
    shared: &[bool],
    host: &Host<'_>,
) -> Result<(), BackendError> {
    builder.start_run();
    builder.strided = strided::tensors(graph, uses, nodes, shared);
    let mut last_reads = vec![0; graph.tensors.len()];
    for (step, &node) in nodes.iter().enumerate() {
        graph.nodes[node].inputs.iter().for_each(|id| last_reads[id.0] = step);
    }
    for (step, &node) in nodes.iter().enumerate() {
        host.checkpoint();
        let tabulated = Tabulated::of(graph, &graph.nodes[node], uses, shared);
        let is_needed = |id: TensorId| last_reads[id.0] > step;
        let lower = |builder: &mut Builder, layer: &Layer| match &tabulated {
            Some(table) => lookup::lower(builder, table, layer, is_needed),
            None if integer::append_wide_table(builder, layer, is_needed) => {}
            None => match &layer.op {
                Op::Lstm(op) => lstm::lower(builder, op, layer, is_needed),
                _ => lower_layer(builder, layer),
            },
        };
        // Legality has bounded each layer alone. A strided operand may add some pieces.
        if !builder.npu_node(node, PIECES * PIECES.isqrt(), lower) {
            let reason = "it would take too many operations".to_owned();
            return Err(BackendError::Unsupported { node, reason });
        }
        check_count(OPERATIONS, "NPU operations in a row", builder.run_length())?;
    }
    Ok(())
}

/// A placeholder that the NPU reads as a feature map stands in as that many zeros.
fn refuse_huge_placeholders(graph: &Graph) -> Result<(), BackendError> {
    let placeholders = graph.tensors.iter().filter(|t| t.contents == Contents::Placeholder);
    let bytes = placeholders.fold(0_u64, |sum, t| sum.saturating_add(t.ty.bytes() as u64));
    check_below(PLACEHOLDER_BYTES, "the placeholder weights", bytes)
}

/// Whether `layer`, which is otherwise legal, is cut into at most [`PIECES`] pieces.
pub fn fits(layer: &Layer, generation: &dyn Generation) -> bool {
    let mut graph = Graph::default();
    let mut add = |ty: &_, contents: &Contents| {
        graph.add_tensor(Tensor::new("", Clone::clone(ty), contents.clone()))
    };
    let inputs = layer.operands.iter().map(|operand| add(&operand.ty, &operand.contents)).collect();
    let outputs = layer.results.iter().map(|ty| add(ty, &Contents::Runtime)).collect();
    graph.nodes.push(Node { name: String::new(), op: layer.op.clone(), inputs, outputs });
    let mut builder = Builder::new(&graph, generation, vec![true; graph.tensors.len()], true);
    builder.buffers_of(&graph.nodes[0].inputs);
    builder.start_run();
    builder.npu_node(0, PIECES, lower_layer)
}
