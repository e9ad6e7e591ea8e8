//! Translates each of TOSA's operators by itself; passes fuse them afterwards. Types carry no scales
//! here: the arithmetic is all in the operators, as it is in the file.

mod control;
mod elementwise;
mod logic;
mod movement;
pub mod names;
mod order;
mod pool;
mod source;
mod walk;
mod weighted;

pub use self::walk::graph;

use self::logic::INTEGERS;
use self::source::Source;
use self::walk::Walk;
use crate::formats::error::Result;
use crate::graph::TensorId;
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{ArithmeticKind, BinaryKind, Bits, ReduceKind};
use crate::tensor::DType::{Bool, I32};

type Mapping = fn(&mut Source) -> Result<TensorId>;

fn mapping(name: &str) -> Option<Mapping> {
    Some(match name {
        "ABS" => elementwise::abs,
        "ADD" => |source| elementwise::arithmetic(source, ArithmeticKind::Add),
        "ARGMAX" => pool::arg_max,
        "ARITHMETIC_RIGHT_SHIFT" => logic::arithmetic_shift,
        "AVG_POOL2D" => pool::average,
        "BITWISE_AND" => |source| logic::binary(source, Bitwise::And, INTEGERS),
        "BITWISE_NOT" => |source| logic::unary(source, Bits::Not, INTEGERS),
        "BITWISE_OR" => |source| logic::binary(source, Bitwise::Or, INTEGERS),
        "BITWISE_XOR" => |source| logic::binary(source, Bitwise::Xor, INTEGERS),
        "CAST" => logic::cast,
        "CLAMP" => elementwise::clamp,
        "CLZ" => |source| logic::unary(source, Bits::CountLeadingZeros, &[I32]),
        "CONCAT" => movement::concat,
        "CONST" => |source| source.tensor(&source.operator.outputs[0]),
        "CONV2D" => weighted::full,
        "CONV3D" => weighted::volumetric,
        "DEPTHWISE_CONV2D" => weighted::depthwise,
        "EQUAL" => |source| logic::compare(source, Comparison::Equal),
        "GATHER" => |source| logic::index(source, false),
        "GREATER" => |source| logic::compare(source, Comparison::Greater),
        "GREATER_EQUAL" => |source| logic::compare(source, Comparison::GreaterEqual),
        "IDENTITY" => |source| source.input(0),
        "INTDIV" => |source| logic::binary(source, Bitwise::Divide, &[I32]),
        "LOGICAL_AND" => |source| logic::binary(source, Bitwise::And, &[Bool]),
        "LOGICAL_LEFT_SHIFT" => |source| logic::binary(source, Bitwise::ShiftLeft, INTEGERS),
        "LOGICAL_NOT" => |source| logic::unary(source, Bits::Not, &[Bool]),
        "LOGICAL_OR" => |source| logic::binary(source, Bitwise::Or, &[Bool]),
        "LOGICAL_RIGHT_SHIFT" => {
            |source| logic::binary(source, Bitwise::ShiftRightLogical, INTEGERS)
        }
        "LOGICAL_XOR" => |source| logic::binary(source, Bitwise::Xor, &[Bool]),
        "MATMUL" => weighted::matmul,
        "MAXIMUM" => |source| elementwise::extreme(source, BinaryKind::Maximum),
        "MAX_POOL2D" => pool::max,
        "MINIMUM" => |source| elementwise::extreme(source, BinaryKind::Minimum),
        "MUL" => elementwise::multiply,
        "NEGATE" => elementwise::negate,
        "PAD" => movement::pad,
        "REDUCE_ALL" => |source| pool::reduce(source, ReduceKind::All),
        "REDUCE_ANY" => |source| pool::reduce(source, ReduceKind::Any),
        "REDUCE_MAX" => |source| pool::reduce(source, ReduceKind::Max),
        "REDUCE_MIN" => |source| pool::reduce(source, ReduceKind::Min),
        "REDUCE_PRODUCT" => |source| pool::reduce(source, ReduceKind::Product),
        "REDUCE_SUM" => |source| pool::reduce(source, ReduceKind::Sum),
        "RESCALE" => elementwise::rescale,
        "RESHAPE" => movement::reshape,
        "RESIZE" => movement::resize,
        "REVERSE" => movement::reverse,
        "SCATTER" => |source| logic::index(source, true),
        "SELECT" => logic::select,
        "SLICE" => movement::slice,
        "SUB" => |source| elementwise::arithmetic(source, ArithmeticKind::Subtract),
        "TABLE" => elementwise::table,
        "TILE" => movement::tile,
        "TRANSPOSE" => movement::transpose,
        "TRANSPOSE_CONV2D" => weighted::transposed,
        _ => return None,
    })
}
