//! The operators that change state.

use avior_rt::kernels::integer::Clamp;
use avior_rt::kernels::lstm::Lstm;

use super::call::{Call, call};
use super::parameter::literal;
use crate::fixed_point::lstm::CellScaling;
use crate::fixed_point::scaling;
use crate::ops;
use crate::ops::Layer;
use crate::tensor::DType;

literal!(struct Lstm {
    batch, steps, time_major, zero_points, rescales, kept, added, shown, cell_clamp, squash
});

pub fn assign() -> Call {
    call!(() reads(value: u8 = Slot::Operand(1)) writes(state: u8 = Slot::Operand(0)) {
        state.copy_from_slice(value)
    })
}

pub fn prepare_lstm(op: &ops::Lstm, layer: &Layer) -> Call {
    let numbers = numbers(op, layer);
    macro_rules! with_types {
        ($element:ty, $sum:ty) => {
            call!((numbers)
                reads(
                    input: $element,
                    w0: i8, w1: i8, w2: i8, w3: i8,
                    r0: i8, r1: i8, r2: i8, r3: i8,
                    b0: $sum, b1: $sum, b2: $sum, b3: $sum,
                )
                writes(
                    out: $element,
                    hidden: $element = Slot::Operand(ops::Lstm::HIDDEN),
                    cell: i16 = Slot::Operand(ops::Lstm::CELL),
                ) {
                let gates = [([w0, r0], b0), ([w1, r1], b1), ([w2, r2], b2), ([w3, r3], b3)];
                let gates = gates.map(|(filters, bias)| lstm::Gate { filters, bias });
                numbers.run(gates, input, hidden, cell, out)
            })
        };
    }
    if layer.input().dtype() == DType::I8 { with_types!(i8, i32) } else { with_types!(i16, i64) }
}

fn numbers(op: &ops::Lstm, layer: &Layer) -> Lstm {
    let [batch, steps] = op.sequence(&layer.input().shape);
    let CellScaling { kept, added, shown, bounds: (min, max), squash } =
        CellScaling::new(op, layer);
    let rescale = |part: Layer| {
        let [input, filter] = [0, 1].map(|index| &part.operands[index].ty.element);
        scaling::product(input, filter, &part.output().element).into()
    };
    Lstm {
        batch,
        steps,
        time_major: op.time_major,
        zero_points: [layer.input(), layer.output()].map(|ty| ty.element.zero_point() as i32),
        rescales: std::array::from_fn(|gate| ops::Lstm::gate(layer, gate).map(rescale)),
        kept: kept.into(),
        added: added.into(),
        shown: shown.into(),
        cell_clamp: Clamp { min, max },
        squash,
    }
}
