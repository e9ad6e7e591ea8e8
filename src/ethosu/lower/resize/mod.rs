//! Resizing: first along the width, with nothing rounded, then along the height.

mod array;
mod by_rows;
mod integer;
mod native;
mod phases;

pub(super) use self::integer::lower_integer;
pub use self::integer::sums_in_32_bits;
use self::phases::Blend;
use super::total::Finish;
use super::{Builder, Map, Pointwise};
use crate::ethosu::limits::{BLEND_BITS_I16, BLEND_BITS_U8, EXTENT};
use crate::ethosu::program::{
    Activation, Element, Elementwise, Kernel, OperandScaling, Pooling, Rounding, Scale, Upscale,
    Window,
};
use crate::ops::{Layer, Resize, ResizeKind};
use crate::tensor::DType;

const ROWS: usize = 1;
const COLUMNS: usize = 2;

/// How the rows and columns are resized; `None` unless that gives the reference's result.
fn blends(op: &Resize, layer: &Layer) -> Option<[Blend; 2]> {
    let (shape, dtype) = (&layer.input().shape, layer.input().dtype());
    // A single pixel comes out unchanged, however the weights round.
    let kind = if shape[ROWS] * shape[COLUMNS] == 1 { ResizeKind::Nearest } else { op.kind };
    let [rows, columns] = op.samplings(shape).map(|sampling| Blend::new(kind, dtype, sampling));
    let (rows, columns) = (rows?, columns?);
    let is_exact = match dtype {
        DType::U8 => rows.bits() + columns.bits() <= BLEND_BITS_U8,
        DType::I16 => rows.bits() + columns.bits() <= BLEND_BITS_I16,
        _ => true,
    };
    is_exact.then_some([rows, columns])
}

/// Whether the NPU can give the reference's result. The size is at most [`EXTENT`] each way.
pub fn resizes_exactly(op: &Resize, layer: &Layer) -> bool {
    blends(op, layer).is_some()
}

pub(super) fn lower(builder: &mut Builder, op: &Resize, layer: &Layer) {
    let [rows, columns] = blends(op, layer).expect("legality has checked the weights");
    average(builder, rows, columns);
}

/// Resizes with weights whose units are powers of two, and divides by those.
fn average(builder: &mut Builder, rows: Blend, columns: Blend) {
    let input = builder.input(0).raw();
    let factors = [&rows, &columns].map(Blend::repetitions);
    if factors == [Some(1); 2] {
        return builder.define(0, &input);
    }
    let output = builder.output(0).raw();
    if native::resize(builder, [&rows, &columns], [&input, &output], false, None).is_some() {
        return;
    }
    let upscales =
        builder.native.upscaling && input.element != Element::I32 && input.extent(3) <= EXTENT;
    match factors {
        [Some(2), Some(2)] if upscales => {
            double(builder, &input, &output);
        }
        [Some(down), Some(across)] => repeat(builder, &input, [down, across], &output),
        [Some(1), _] => blend(builder, &columns, COLUMNS, &input, &output, columns.bits()),
        [_, Some(1)] => blend(builder, &rows, ROWS, &input, &output, rows.bits()),
        _ => {
            let element = match (columns.bits(), input.element.bytes()) {
                (0, _) => input.element,
                (1..=7, 1) => Element::I16,
                _ => Element::I32,
            };
            let is_large = element == Element::I32 && builder.frugal;
            if is_large && by_rows::spares_memory(&rows, &columns, &input) {
                return by_rows::resize(builder, [&rows, &columns], &input, &output);
            }
            let mut shape = output.shape();
            shape[ROWS] = input.extent(ROWS);
            let wide = builder.temporary(element, &shape);
            blend(builder, &columns, COLUMNS, &input, &wide, 0);
            blend(builder, &rows, ROWS, &wide, &output, rows.bits() + columns.bits());
        }
    }
}

/// The hardware's own upscaling.
fn double(builder: &mut Builder, input: &Map, output: &Map) {
    for batch in builder.repeat(input.extent(0)) {
        let [input, output] = [input, output].map(|map| map.slice(0, batch, 1));
        let window = Window { upscale: Upscale::Nearest, ..Window::POINT };
        let kernel = Kernel::Pool { mode: Pooling::Average, window, scale: Some(Scale::ONE) };
        builder.emit(kernel, &input, &output, Rounding::Natural, &Activation::default());
    }
}

fn repeat(builder: &mut Builder, input: &Map, [down, across]: [usize; 2], output: &Map) {
    let [batch, height, width, depth] = [0, 1, 2, 3].map(|axis| input.extent(axis));
    let input = input.reshaped(&[batch, height, 1, width, 1, depth]).expect("only ones are added");
    let output = output.reshaped(&[batch, height, down, width, across, depth]);
    builder.copy(&input, &output.expect("axes are only split"));
}

/// Resizes along `axis`, and divides the weighted sums by `2^shift`.
fn blend(builder: &mut Builder, blend: &Blend, axis: usize, input: &Map, output: &Map, shift: u8) {
    // Operand factors, which weigh narrow values in one pass, are not allowed with a 32-bit result.
    let must_widen = output.element == Element::I32 && input.element != Element::I32;
    let widened = must_widen.then(|| builder.compute(Element::I32, Pointwise::add(input, 0)));
    let input = widened.as_ref().unwrap_or(input);
    let phases = blend.phases();
    for index in builder.repeat(phases.len()) {
        let phase = &phases[index];
        let [low, high] = phase.sources(input, axis);
        let [a, b] = [(1 << blend.bits()) - phase.weight(), phase.weight()].map(|w| w as u16);
        let pass = if b == 0 && shift == blend.bits() && input.element == output.element {
            Pointwise::copy(&low)
        } else if input.element == Element::I32 {
            wide_sum(builder, [low, high], [a, b], shift)
        } else {
            let finish =
                Finish { scale: division(shift), rounding: Rounding::Natural, clamp: None };
            if array::on_the_array(builder, (phase, axis), [a, b], finish, [input, output])
                .is_some()
            {
                continue;
            }
            let add = Elementwise::Add(OperandScaling::Factors { a, b });
            Pointwise::binary(add, &low, &high).scale(division(shift))
        };
        builder.write(&phase.target(output, axis), pass.natural());
    }
}

/// The weighted sum of two 32-bit maps, over `2^shift`. The weights add up to a power of two.
fn wide_sum(
    builder: &mut Builder,
    [low, high]: [Map; 2],
    [a, b]: [u16; 2],
    shift: u8,
) -> Pointwise {
    if let (0, Some(rest)) = (b, shift.checked_sub((a + b).ilog2() as u8)) {
        return Pointwise::rescale_wide(&low, division(rest));
    }
    let [low, high] = [(low, a), (high, b)].map(|(map, weight)| match weight {
        1 => map,
        _ => builder.compute(Element::I32, Pointwise::multiply(&map, i32::from(weight))),
    });
    match Pointwise::add(&low, &high) {
        sum if shift == 0 => sum,
        sum => Pointwise::rescale_wide(&builder.compute(Element::I32, sum), division(shift)),
    }
}

/// A scale slightly above `2^-shift`, so that halves round away from zero. The excess is at most one
/// unit of a sum of up to 2^30, so no other value rounds differently.
fn division(shift: u8) -> Scale {
    match shift {
        0 => Scale::ONE,
        _ => Scale { multiplier: (1 << 30) + 1, shift: 30 + shift },
    }
}
