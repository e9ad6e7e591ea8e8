//! UNIDIRECTIONAL_SEQUENCE_LSTM, in the one variant that TensorFlow Lite Micro has.

use super::{Export, Imported, Operator, Source};
use crate::graph::Node;
use crate::ops::{Lstm, Op, Real};
use crate::tensor::{DType, Element};

const TABLE: &str = "UnidirectionalSequenceLSTM";
const TANH: i64 = 4;
/// Where each of our operands is among the inputs. The others are for peepholes, projection and
/// layer normalization.
const POSITIONS: [usize; 15] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 13, 14, 15, 18, 19];
const INPUTS: usize = 24;

pub fn import(source: &Source) -> Imported {
    let options = source.options(TABLE)?;
    let is_plain = source.operator.inputs.iter().flatten().count() == POSITIONS.len();
    let cell_clip = options.float(1);
    if !is_plain || options.int(0, 0) != TANH || options.flag(5) || !cell_clip.is_finite() {
        return source.refuse(
            "Avior's LSTM has four gates and tanh, but no peepholes, projection or normalization",
        );
    }
    let operands = POSITIONS.iter().map(|&position| source.input(position));
    let op = Lstm { cell_clip: Real(cell_clip), time_major: options.flag(3) };
    Some((Op::Lstm(op), operands.collect::<Option<_>>()?))
}

pub fn export(op: &Lstm, node: &Node, out: &mut Export) {
    let version = out.version(node.outputs[0], 1, 5);
    let mut operator =
        Operator::builtin("UNIDIRECTIONAL_SEQUENCE_LSTM", version, &[], &node.outputs);
    operator.inputs.resize(INPUTS, None);
    for (position, &id) in POSITIONS.into_iter().zip(&node.inputs) {
        operator.inputs[position] = Some(id);
    }
    // LiteRT knows the integer variant by these, and takes the hidden scale from the last.
    operator.intermediates = vec![Element::plain(DType::F32); Lstm::GATES];
    operator.intermediates.push(out.ty(node.outputs[0]).element.clone());
    let values = [TANH, op.cell_clip.0.to_bits().into(), 0, op.time_major.into()];
    out.push(operator.with_options(TABLE, &values));
}
