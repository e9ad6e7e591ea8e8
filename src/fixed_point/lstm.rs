//! The numbers within an LSTM's step. Gates are in units of 2^-15, their arguments of 2^-12.

use avior_rt::kernels::sigmoid::Sigmoid16;

use super::Multiplier;
use crate::ops::{Layer, Lstm};

const GATE_SCALE: f64 = 1.0 / 32768.0;

pub struct CellScaling {
    /// For the forget gate times the cell.
    pub kept: Multiplier,
    /// For the input gate times the cell gate.
    pub added: Multiplier,
    /// For the output gate times the squashed cell.
    pub shown: Multiplier,
    /// The least and the greatest stored value of the cell.
    pub bounds: (i32, i32),
    pub squash: Sigmoid16,
}

impl CellScaling {
    pub fn new(op: &Lstm, layer: &Layer) -> Self {
        let [hidden, cell] =
            [Lstm::HIDDEN, Lstm::CELL].map(|index| layer.operands[index].ty.element.scale());
        let limit = i32::from((f64::from(op.cell_clip.0) / cell) as i16);
        let exponent = (cell.log2().round() as i32).clamp(-20, -1) + 12;
        Self {
            kept: Multiplier::from_real(GATE_SCALE),
            added: Multiplier::from_real(GATE_SCALE * GATE_SCALE / cell),
            shown: Multiplier::from_real(GATE_SCALE * GATE_SCALE / hidden),
            bounds: match op.cell_clip.0 > 0.0 {
                true => (-limit, limit),
                false => (i16::MIN.into(), i16::MAX.into()),
            },
            squash: Sigmoid16 { multiplier: 3 << exponent.max(0), shift: -exponent.min(0) as u32 },
        }
    }
}
