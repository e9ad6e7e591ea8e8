//! Translates each of TOSA's operators by itself; passes fuse them afterwards. Types carry no scales
//! here: the arithmetic is all in the operators, as it is in the file.

mod elementwise;
mod logic;
mod movement;
pub mod names;
mod order;
mod pool;
mod source;
mod weighted;

use std::collections::HashSet;

use self::logic::INTEGERS;
use self::source::Source;
use super::read::Block;
use crate::formats::error::{Error, Result};
use crate::graph::{Graph, Tensor, TensorId};
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{ArithmeticKind, BinaryKind, Bits, ReduceKind};
use crate::tensor::Contents;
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

pub fn graph(block: &Block) -> Result<Graph> {
    require_known(block)?;
    let Some(first) = block.operators.first() else {
        return Err(Error::damaged("it has no operator"));
    };
    if block.outputs.is_empty() {
        return Err(Error::no_outputs());
    }
    let mut source = Source::new(block, first);
    for name in &block.inputs {
        let id =
            source.graph.add_tensor(Tensor::new(name, source.declared(name)?, Contents::Runtime));
        source.graph.inputs.push(id);
        source.define(name, id)?;
    }
    for index in order::runnable(block)? {
        let operator = &block.operators[index];
        let Some(mapping) = mapping(operator.name()) else { continue };
        let imported = match &operator.outputs[..] {
            [_] => source.import(index, mapping),
            _ => Err(Error::damaged("it must have one result")),
        };
        let result = operator.outputs.first().map_or("", String::as_str);
        imported.map_err(|error| error.at(format!("{} {result:?}", operator.name())))?;
    }
    let outputs = block.outputs.iter().map(|name| source.tensor(name));
    source.graph.outputs =
        outputs.collect::<Result<_>>().map_err(|error| error.at("the outputs"))?;
    Ok(source.graph)
}

/// Names every operator that we lack, so that one attempt shows all the work.
fn require_known(block: &Block) -> Result<()> {
    let (mut seen, mut lacking) = (HashSet::new(), Vec::new());
    for operator in block.operators.iter().filter(|operator| seen.insert(operator.code)) {
        match operator.name() {
            "" => lacking.push(format!("number {}", operator.code)),
            name if name != "CONST_SHAPE" && mapping(name).is_none() => lacking.push(name.into()),
            _ => {}
        }
    }
    if lacking.is_empty() {
        return Ok(());
    }
    let plural = if lacking.len() == 1 { "" } else { "s" };
    Err(Error::new(format!("Avior lacks the TOSA operator{plural} {}", lacking.join(", ")))
        .help("leave that part out of the exported graph, and compute it in the firmware"))
}
