//! Comparisons, selection, bits, casts and indexing, where a builtin computes the same.

use super::{Export, Operator, Result};
use crate::formats::tflite::Error;
use crate::graph::Node;
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{Bits, Compare, Gather, Op};
use crate::tensor::DType;

pub fn export(node: &Node, out: &mut Export) -> Result<()> {
    let (input, dtype) = (node.inputs[0], out.ty(node.inputs[0]).dtype());
    let builtin = |name, version| Operator::builtin(name, version, &node.inputs, &node.outputs);
    let operator = match (&node.op, dtype) {
        (Op::Bits(Bits::Binary(Bitwise::And)), DType::Bool) => builtin("LOGICAL_AND", 1),
        (Op::Bits(Bits::Binary(Bitwise::Or)), DType::Bool) => builtin("LOGICAL_OR", 1),
        (Op::Bits(Bits::Binary(Bitwise::Xor)), DType::Bool) => builtin("NOT_EQUAL", 1),
        (Op::Bits(Bits::Not), DType::Bool) => builtin("LOGICAL_NOT", 1),
        (Op::Bits(Bits::Binary(Bitwise::Xor)), _) => builtin("BITWISE_XOR", 1),
        (Op::Bits(Bits::Binary(Bitwise::ShiftRight)), _) => builtin("RIGHT_SHIFT", 1),
        (Op::Bits(Bits::Binary(Bitwise::Divide)), DType::I32) => {
            builtin("DIV", 1).with_options("Div", &[0])
        }
        (Op::Cast(_), _) => builtin("CAST", 1),
        // The builtins rescale narrow integers before they compare them, so those need a scale.
        (&Op::Compare(Compare(comparison)), DType::I8 | DType::U8 | DType::I16) => {
            let wide = [input, node.inputs[1]].map(|side| super::integer::widened(side, out));
            Operator::builtin(name_of(comparison), 1, &wide, &node.outputs)
        }
        (&Op::Compare(Compare(comparison)), _) => builtin(name_of(comparison), 1),
        (&Op::Gather(Gather { axis, batch_dims, scatters: false }), _) => {
            let version = if batch_dims > 0 { 5 } else { out.version(input, 2, 4) };
            builtin("GATHER", version).with_options("Gather", &[axis, batch_dims as i64])
        }
        (Op::Select(_), _) => builtin("SELECT_V2", 1),
        _ => {
            let message =
                format!("no TFLite builtin computes this `{}` of `{dtype}`", node.op.name());
            return Err(Error::new(message)
                .help("run the model with Avior's Rust runtime, or export it as `.tosa`"));
        }
    };
    out.push(operator);
    Ok(())
}

fn name_of(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "EQUAL",
        Comparison::NotEqual => "NOT_EQUAL",
        Comparison::Greater => "GREATER",
        Comparison::GreaterEqual => "GREATER_EQUAL",
        Comparison::Less => "LESS",
        Comparison::LessEqual => "LESS_EQUAL",
    }
}
