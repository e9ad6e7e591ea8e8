//! Maps TFLite's operators to the graph's and back, one file for each family.
//!
//! To add a family, give it an `import` and an `export`, and name them below.

mod activation;
mod arithmetic;
mod bricks;
mod compose;
mod concat;
mod control;
mod convolution;
mod correlation;
mod dense;
mod ethos_u;
mod foreign;
mod gather;
mod import;
mod integer;
mod logic;
mod lstm;
mod matmul;
mod pad;
mod pointwise;
mod pool;
mod quantize;
mod quirks;
mod rearrange;
mod reduce;
mod reshape;
mod resize;
mod slice;
mod softmax;
mod source;
mod spelled;
mod transpose_conv;
mod unknown;
mod variable;
mod window;

pub use self::import::{as_stored, foreign_node, translate, why_foreign};
pub use self::source::Refusal;
pub use self::unknown::result_shape;

use self::source::Source;
use super::error::Result;
use super::export::Export;
use super::operator::Operator;
use super::options::Options;
use crate::graph::{Node, TensorId};
use crate::ops::{ArithmeticKind, Extreme, Fold, Op, PoolKind, ResizeKind, Variable};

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
        "CAST" => logic::import_cast(source),
        "CONCATENATION" => concat::import(source),
        "CONV_2D" => convolution::import_full(source),
        "DEPTH_TO_SPACE" | "EXPAND_DIMS" | "REVERSE_V2" | "SPACE_TO_DEPTH" | "SPLIT"
        | "SPLIT_V" | "SQUEEZE" | "TILE" | "TRANSPOSE" | "UNPACK" => rearrange::import(source),
        "DEPTHWISE_CONV_2D" => convolution::import_depthwise(source),
        "DEQUANTIZE" => quantize::import_dequantize(source),
        "FULLY_CONNECTED" => dense::import(source),
        "GATHER" => logic::import_gather(source),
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
        _ => logic::import(source).unwrap_or_else(|| pointwise::import(source)),
    }
}

/// Appends the operators that compute `node`.
pub fn export(node: &Node, out: &mut Export) -> Result<()> {
    match &node.op {
        Op::Aggregate(_) | Op::Reduce(_) => reduce::export(node, out)?,
        Op::ArgExtreme(op) => reduce::export_position(op, node, out),
        Op::Arithmetic(op) => arithmetic::export(op, node, out)?,
        Op::Binary(op) => pointwise::export_binary(op, node, out),
        Op::Bits(_) | Op::Cast(_) | Op::Compare(_) | Op::Gather(_) | Op::Select(_) => {
            logic::export(node, out)?
        }
        Op::Bricks(op) => bricks::export(*op, node, out),
        Op::Concat(op) => concat::export(op, node, out),
        Op::Control(op) => control::export(op, node, out),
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
        Op::Reinterpret(_) | Op::Reshape(_) => reshape::export(node, out),
        Op::Resize(op) => resize::export(op, node, out),
        Op::Softmax(op) => softmax::export(op, node, out),
        Op::TransposeConv(op) => transpose_conv::export(op, node, out),
        Op::Unary(op) => pointwise::export_unary(op, node, out),
        Op::Variable(op) => variable::export(*op, node, out),
    }
    Ok(())
}
