//! Maps TFLite's operators to the graph's and back, one file for each family.
//!
//! To add a family, give it an `import` and an `export`, and name them below.

mod activation;
mod arithmetic;
mod bricks;
mod compose;
mod concat;
mod convolution;
mod correlation;
mod dense;
mod ethos_u;
mod foreign;
mod integer;
mod lstm;
mod matmul;
mod pad;
mod pointwise;
mod pool;
mod quantize;
mod rearrange;
mod reduce;
mod reshape;
mod resize;
mod slice;
mod softmax;
mod transpose_conv;
mod variable;
mod window;

use super::error::Result;
use super::export::Export;
use super::operator::Operator;
use super::options::Options;
use crate::graph::{Graph, Node, TensorId};
use crate::ops::{ArithmeticKind, Extreme, Fold, Op, PoolKind, ResizeKind, Variable, relation};
use crate::tensor::{Element, Operand, TensorType};

/// An operator of ours and its operands; `None` for a variant that we do not model.
type Imported = Option<(Op, Vec<TensorId>)>;

fn import_known(source: &Source) -> Imported {
    let code = &source.operator.code;
    if code.custom {
        return ethos_u::import(source);
    }
    match code.name.as_str() {
        "ADD" => arithmetic::import(source, ArithmeticKind::Add),
        "ARG_MAX" => reduce::import_position(source, Extreme::Largest),
        "ARG_MIN" => reduce::import_position(source, Extreme::Smallest),
        "ASSIGN_VARIABLE" => variable::import(source, Variable::Assign),
        "AVERAGE_POOL_2D" => pool::import(source, PoolKind::Average),
        "BATCH_MATMUL" => matmul::import(source),
        "CONCATENATION" => concat::import(source),
        "CONV_2D" => convolution::import_full(source),
        "DEPTH_TO_SPACE" | "EXPAND_DIMS" | "REVERSE_V2" | "SPACE_TO_DEPTH" | "SPLIT"
        | "SPLIT_V" | "SQUEEZE" | "TILE" | "TRANSPOSE" | "UNPACK" => rearrange::import(source),
        "DEPTHWISE_CONV_2D" => convolution::import_depthwise(source),
        "DEQUANTIZE" => quantize::import_dequantize(source),
        "FULLY_CONNECTED" => dense::import(source),
        "MAX_POOL_2D" => pool::import(source, PoolKind::Max),
        "MEAN" => reduce::import(source, Fold::Mean),
        "MIRROR_PAD" => pad::import_mirror(source),
        "MUL" => arithmetic::import(source, ArithmeticKind::Multiply),
        "PACK" => concat::import_pack(source),
        "PAD" | "PADV2" => pad::import(source),
        "QUANTIZE" => quantize::import_quantize(source),
        "READ_VARIABLE" => variable::import(source, Variable::Read),
        "REDUCE_ALL" => reduce::import(source, Fold::All),
        "REDUCE_ANY" => reduce::import(source, Fold::Any),
        "REDUCE_MAX" => reduce::import(source, Fold::Max),
        "REDUCE_MIN" => reduce::import(source, Fold::Min),
        "REDUCE_PROD" => reduce::import(source, Fold::Product),
        "RESHAPE" => reshape::import(source),
        "RESIZE_BILINEAR" => resize::import(source, ResizeKind::Bilinear),
        "RESIZE_NEAREST_NEIGHBOR" => resize::import(source, ResizeKind::Nearest),
        "SLICE" => slice::import(source),
        "SOFTMAX" => softmax::import(source),
        "STRIDED_SLICE" => slice::import_strided(source),
        "SUB" => arithmetic::import(source, ArithmeticKind::Subtract),
        "SUM" => reduce::import(source, Fold::Sum),
        "TRANSPOSE_CONV" => transpose_conv::import(source),
        "UNIDIRECTIONAL_SEQUENCE_LSTM" => lstm::import(source),
        _ => pointwise::import(source),
    }
}

/// Appends the operators that compute `node`.
pub fn export(node: &Node, out: &mut Export) -> Result<()> {
    match &node.op {
        Op::Aggregate(_) | Op::Reduce(_) => reduce::export(node, out)?,
        Op::ArgExtreme(op) => reduce::export_position(op, node, out),
        Op::Arithmetic(op) => arithmetic::export(op, node, out)?,
        Op::Binary(op) => pointwise::export_binary(op, node, out),
        Op::Bricks(op) => bricks::export(*op, node, out),
        Op::Concat(op) => concat::export(op, node, out),
        Op::Convolution(op) => convolution::export(op, node, out),
        Op::Correlation(op) => correlation::export(op, node, out)?,
        Op::Dense(op) => dense::export(op, node, out),
        Op::Dequantize(_) => quantize::export_dequantize(node, out),
        Op::EthosU(_) => ethos_u::export(node, out),
        Op::Foreign(op) => foreign::export(op, node, out)?,
        Op::Integer(op) => integer::export(op, node, out)?,
        Op::Lookup(_) => integer::export_lookup(node, out),
        Op::Lstm(op) => lstm::export(op, node, out),
        Op::Matmul(op) => matmul::export(op, node, out),
        Op::Pad(op) => pad::export(op, node, out),
        Op::Pool(op) => pool::export(op, node, out)?,
        Op::Quantize(_) => quantize::export_quantize(node, out),
        Op::Rearrange(op) => rearrange::export(op, node, out),
        Op::Reshape(_) => reshape::export(node, out),
        Op::Resize(op) => resize::export(op, node, out),
        Op::Softmax(op) => softmax::export(op, node, out),
        Op::TransposeConv(op) => transpose_conv::export(op, node, out),
        Op::Unary(op) => pointwise::export_unary(op, node, out),
        Op::Variable(op) => variable::export(*op, node, out),
    }
    Ok(())
}

/// The node for `operator`: one of ours if its type relation gives the results that the file
/// records, and otherwise a foreign one. So a family's `import` need not check types or shapes.
pub fn import(operator: &Operator, graph: &Graph) -> Node {
    let source = Source { operator, graph };
    let (op, inputs) = import_known(&source)
        .filter(|(op, inputs)| source.agrees_with(op, inputs))
        .unwrap_or_else(|| foreign::import(&source));
    let name = operator.outputs.first().map_or(&operator.code.name, |&id| &graph[id].name);
    Node { name: name.clone(), op, inputs, outputs: operator.outputs.clone() }
}

/// An operator being imported, with the tensors around it.
struct Source<'a> {
    operator: &'a Operator,
    graph: &'a Graph,
}

impl Source<'_> {
    fn options(&self, table: &str) -> Option<&Options> {
        self.operator.options.of(table)
    }

    fn input(&self, index: usize) -> Option<TensorId> {
        *self.operator.inputs.get(index)?
    }

    fn input_type(&self, index: usize) -> Option<&TensorType> {
        Some(&self.graph[self.input(index)?].ty)
    }

    /// The stored values of a constant integer input.
    fn integers(&self, index: usize) -> Option<Vec<i64>> {
        let tensor = &self.graph[self.input(index)?];
        let data = tensor.contents.data().filter(|_| tensor.ty.dtype().is_integer())?;
        Some(tensor.ty.dtype().integers(data).collect())
    }

    /// The values of a constant input that becomes an attribute, and so must fit an `i32`.
    fn parameters(&self, index: usize) -> Option<Vec<i64>> {
        self.integers(index).filter(|values| values.iter().all(|&n| i32::try_from(n).is_ok()))
    }

    fn output(&self) -> Option<&TensorType> {
        Some(&self.graph[*self.operator.outputs.first()?].ty)
    }

    fn results(&self) -> Vec<TensorType> {
        self.operator.outputs.iter().map(|&id| self.graph[id].ty.clone()).collect()
    }

    /// The `out:` of an operator that rescales: the result's element, if it is quantized.
    fn out(&self) -> Option<Element> {
        self.output().map(|ty| ty.element.clone()).filter(Element::is_quantized)
    }

    /// The `out:` of an operator whose result is `usual` unless it says otherwise.
    fn out_unless(&self, usual: &Element) -> Option<Element> {
        self.output().map(|ty| ty.element.clone()).filter(|element| element != usual)
    }

    /// `op` applied to all the inputs. Only the last ones may be left out.
    fn on_all(&self, op: Op) -> Imported {
        let inputs = &self.operator.inputs;
        let count = inputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        Some((op, inputs[..count].iter().copied().collect::<Option<_>>()?))
    }

    /// `op` applied to the first input, the others having become attributes.
    fn on_first(&self, op: Op) -> Imported {
        Some((op, vec![self.input(0)?]))
    }

    fn agrees_with(&self, op: &Op, inputs: &[TensorId]) -> bool {
        let operands: Vec<Operand> = inputs.iter().map(|&id| self.graph[id].operand()).collect();
        let has_empty = operands.iter().any(|operand| operand.ty.bytes() == 0);
        relation::arity_fits(op, operands.len())
            && (!has_empty || matches!(op, Op::EthosU(_)))
            && op.infer(&operands).is_ok_and(|results| results == self.results())
    }
}
