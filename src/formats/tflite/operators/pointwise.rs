//! Functions of one element, and those of two other than sums and products.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Binary, BinaryKind, Op, Real, Unary, UnaryKind};

/// `None` for any other operator too.
pub fn import(source: &Source) -> Imported {
    let kind = match source.operator.code.name.as_str() {
        "ABS" => UnaryKind::Abs,
        "ELU" => UnaryKind::Elu,
        "EXP" => UnaryKind::Exp,
        "GELU" => UnaryKind::Gelu { approximate: source.options("Gelu")?.flag(0) },
        "HARD_SWISH" => UnaryKind::HardSwish,
        "LEAKY_RELU" => {
            let alpha = source.options("LeakyRelu")?.float(0);
            UnaryKind::LeakyRelu { alpha: alpha.is_finite().then_some(Real(alpha))? }
        }
        "LOG" => UnaryKind::Log,
        "LOGISTIC" => UnaryKind::Logistic,
        "MAXIMUM" => return import_binary(source, BinaryKind::Maximum),
        "MINIMUM" => return import_binary(source, BinaryKind::Minimum),
        "NEG" => UnaryKind::Neg,
        "PRELU" => return import_binary(source, BinaryKind::Prelu),
        "RELU" => UnaryKind::Relu,
        "RELU6" => UnaryKind::Relu6,
        "RELU_0_TO_1" => UnaryKind::Relu0To1,
        "RELU_N1_TO_1" => UnaryKind::ReluN1To1,
        "RSQRT" => UnaryKind::Rsqrt,
        "SQRT" => UnaryKind::Sqrt,
        "SQUARED_DIFFERENCE" => return import_binary(source, BinaryKind::SquaredDifference),
        "TANH" => UnaryKind::Tanh,
        _ => return source.unknown(),
    };
    let usual = kind.usual_result(&source.input_type(0)?.element);
    let out = usual.map_or_else(|| source.out(), |usual| source.out_unless(&usual));
    source.on_all(Op::Unary(Unary { kind, out }))
}

fn import_binary(source: &Source, kind: BinaryKind) -> Imported {
    let first = &source.input_type(0)?.element;
    let out = if kind.selects() { source.out_unless(first) } else { source.out() };
    source.on_all(Op::Binary(Binary { kind, out }))
}

pub fn export_unary(op: &Unary, node: &Node, out: &mut Export) {
    let [for_i8, for_i16] = match op.kind {
        UnaryKind::HardSwish | UnaryKind::Neg | UnaryKind::Relu0To1 | UnaryKind::ReluN1To1 => {
            [1, 1]
        }
        UnaryKind::Elu | UnaryKind::Sqrt => [1, 1],
        UnaryKind::LeakyRelu { .. } => [1, 2],
        UnaryKind::Exp | UnaryKind::Log => [2, 2],
        _ => [2, 3],
    };
    let operator = builtin(node, out.version(node.inputs[0], for_i8, for_i16));
    out.push(match op.kind {
        UnaryKind::Gelu { approximate } => operator.with_options("Gelu", &[approximate.into()]),
        UnaryKind::LeakyRelu { alpha } => {
            operator.with_options("LeakyRelu", &[alpha.0.to_bits().into()])
        }
        _ => operator,
    });
}

pub fn export_binary(op: &Binary, node: &Node, out: &mut Export) {
    let [for_i8, for_i16] = match op.kind {
        BinaryKind::Maximum | BinaryKind::Minimum => [2, 4],
        BinaryKind::Prelu => [1, 1],
        BinaryKind::SquaredDifference => [2, 2],
    };
    out.push(builtin(node, out.version(node.inputs[0], for_i8, for_i16)));
}

/// These operators have TFLite's names.
fn builtin(node: &Node, version: i32) -> Operator {
    Operator::builtin(&node.op.name().to_uppercase(), version, &node.inputs, &node.outputs)
}
