//! Comparisons, selection, bits, casts and indexing, where a builtin computes the same.

use super::{Export, Imported, Operator, Result, Source};
use crate::formats::tflite::Error;
use crate::graph::Node;
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{Bits, Cast, Compare, Gather, Op, Select};
use crate::tensor::{DType, Element};

const COMPARISONS: [Comparison; 6] = [
    Comparison::Equal,
    Comparison::NotEqual,
    Comparison::Greater,
    Comparison::GreaterEqual,
    Comparison::Less,
    Comparison::LessEqual,
];

/// `None` unless the operator is a comparison, a selection, a logical one or a division, on
/// tensors of integers. Floats gain nothing from the NPU, and single values steer loops.
pub fn import(source: &Source) -> Option<Imported> {
    let (name, first, output) =
        (source.operator.builtin_name(), source.input_type(0)?, source.output()?);
    if first.dtype().is_float() || output.dtype().is_float() || output.shape.elements() <= 1 {
        return None;
    }
    let op = match name {
        // Masks of floats stay with their comparisons, so that one table can replace them all.
        "LOGICAL_AND" | "LOGICAL_OR" | "LOGICAL_NOT" if reads_from_foreign(source) => return None,
        "LOGICAL_AND" => Op::Bits(Bits::Binary(Bitwise::And)),
        "LOGICAL_OR" => Op::Bits(Bits::Binary(Bitwise::Or)),
        "LOGICAL_NOT" => Op::Bits(Bits::Not),
        "DIV"
            if first.element == Element::plain(DType::I32)
                && source.options("Div")?.int(0, 0) == 0 =>
        {
            Op::Bits(Bits::Binary(Bitwise::Divide))
        }
        "RIGHT_SHIFT"
            if first.element == Element::plain(DType::I32)
                && source.integers(1)?.iter().all(|shift| (0..32).contains(shift)) =>
        {
            Op::Bits(Bits::Binary(Bitwise::ShiftRight))
        }
        // SELECT lines a shorter condition up with the first axis, not the last.
        "SELECT" if first.shape == output.shape => Op::Select(Select),
        "SELECT_V2" => Op::Select(Select),
        _ => {
            let comparison = COMPARISONS.into_iter().find(|&each| name_of(each) == name)?;
            if !compares_stored_values(&first.element) {
                return Some(source.refuse(
                    "its kernels round values of this type and scale before they compare them",
                ));
            }
            Op::Compare(Compare(comparison))
        }
    };
    Some(source.on_all(op))
}

pub fn import_cast(source: &Source) -> Imported {
    let (input, output) = (source.input_type(0)?, source.output()?);
    if input.dtype().is_float() || output.dtype().is_float() {
        return source.refuse("Avior casts only between integers and `bool`");
    }
    source.on_first(Op::Cast(Cast { out: output.element.clone() }))
}

pub fn import_gather(source: &Source) -> Imported {
    let (options, rank) = (source.options("Gather")?, source.input_type(1)?.shape.rank() as i64);
    let shared = options.int(1, 0);
    let batch_dims = usize::try_from(if shared < 0 { shared + rank } else { shared }).ok()?;
    source.on_all(Op::Gather(Gather { axis: options.int(0, 0), batch_dims, scatters: false }))
}

fn reads_from_foreign(source: &Source) -> bool {
    let foreign = source.graph.nodes.iter().filter(|node| matches!(node.op, Op::Foreign(_)));
    foreign.flat_map(|node| &node.outputs).any(|&id| source.operator.inputs.contains(&Some(id)))
}

/// The builtins multiply 8-bit values by 256 times their scale, which must be below 1, and round.
/// That keeps different values apart only if the factor is at least 1.
fn compares_stored_values(element: &Element) -> bool {
    match element.dtype {
        DType::I8 | DType::U8 => {
            element.is_quantized() && (1.0 / 256.0..1.0).contains(&element.scale())
        }
        dtype => dtype != DType::I16,
    }
}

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
        // The builtins rescale narrow integers before they compare them, so those need a fitting scale.
        (&Op::Compare(Compare(comparison)), _)
            if !compares_stored_values(&out.ty(input).element) =>
        {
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
