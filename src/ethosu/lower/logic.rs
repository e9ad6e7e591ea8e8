//! Comparisons, selection, bits and casts, from the arithmetic that every NPU has unless this one
//! has [operations for them](super::native).

use std::sync::Arc;

use super::arithmetic::operands;
use super::{Axis, Builder, Input, Map, Pointwise};
use crate::ethosu::generation::Native;
use crate::ethosu::program::{Element, Elementwise, Function, Scale, Table};
use crate::ops::logic::{Bitwise, Comparison};
use crate::ops::{Bits, Layer};
use crate::tensor::DType;

/// Whether [`lower_bits`] takes `layer`.
pub fn has_bits_lowering(op: Bits, layer: &Layer, native: &Native) -> bool {
    let dtype = layer.input().dtype();
    match op {
        Bits::Binary(_) if native.logic => true,
        Bits::Binary(Bitwise::And | Bitwise::Or | Bitwise::Xor) => dtype == DType::Bool,
        // What the hardware does with the bits that leave a word is not known.
        Bits::Binary(Bitwise::ShiftLeft) => dtype != DType::I32,
        Bits::Binary(Bitwise::ShiftRightLogical) => dtype.bytes() == 1,
        Bits::Binary(Bitwise::ShiftRight) => {
            dtype != DType::I32 || layer.operands[1].contents.data().is_some()
        }
        Bits::Binary(Bitwise::Divide) => false,
        Bits::Binary(Bitwise::ShiftRightRounding) | Bits::CountLeadingZeros | Bits::Not => true,
    }
}

/// A table of `entry` for each stored value of the 8-bit `element`.
fn table(element: Element, entry: impl Fn(i32) -> i32) -> Function {
    let entries = std::array::from_fn(|index| entry(element.range().0 + index as i32) as u8);
    Function::Table(Table::Bytes(Arc::new(entries)))
}

pub(super) fn lower_comparison(builder: &mut Builder, comparison: Comparison, layer: &Layer) {
    let ([a, b], output) =
        (operands(builder, layer).map(|x| x.with_zero_point(0)), builder.output(0));
    compare(builder, comparison, [a, b], &output);
}

/// A difference keeps its sign when it saturates to a byte, which a table turns into the answer.
fn compare(builder: &mut Builder, comparison: Comparison, sides: [Input; 2], output: &Map) {
    let is_wide =
        sides.iter().any(|side| matches!(side, Input::Map(map) if map.element == Element::I32));
    if is_wide && builder.native.logic {
        return builder.compare_natively(comparison, sides, output);
    }
    let [a, b] = sides;
    let mut difference = Pointwise::subtract(a, b);
    if is_wide {
        difference = Pointwise::add(&builder.compute(Element::I32, difference), 0);
    }
    let answers = table(Element::I8, |difference| comparison.holds(difference, 0).into());
    builder.write(&Map { element: Element::I8, ..output.raw() }, difference.function(answers));
}

/// `max(min(a, mask), min(b, !mask))`, with a mask of the type's greatest or least value.
pub(super) fn lower_select(builder: &mut Builder) {
    let [condition, a, b] = [0, 1, 2].map(|index| builder.input(index).raw());
    if builder.native.logic {
        let output = builder.output(0);
        return builder.select_natively([&condition, &a, &b], &output);
    }
    let (element, (least, greatest)) = (a.element, a.element.range());
    let spread = |builder: &mut Builder, [if_not, if_so]: [i32; 2], element| {
        let entries = table(Element::U8, |holds| if holds == 0 { if_not } else { if_so });
        let bytes = builder.compute(Element::U8, Pointwise::identity(&condition).function(entries));
        Map { element, ..bytes }
    };
    let mask = match element {
        Element::I8 | Element::U8 => spread(builder, [least, greatest], element),
        Element::I16 => {
            let signs = spread(builder, [-2, 2], Element::I8);
            let saturating = Scale { multiplier: 1 << 14, shift: 0 };
            builder.compute(element, Pointwise::identity(&signs).scale(saturating))
        }
        Element::I32 => {
            let signs = spread(builder, [-2, 2], Element::I8);
            let signs = builder.compute(element, Pointwise::add(&signs, 0));
            builder.compute(element, Pointwise::multiply(&signs, 1 << 30))
        }
    };
    let inverse = builder.compute(element, Pointwise::subtract(least + greatest, &mask));
    let [a, b] = [(a, mask), (b, inverse)].map(|(values, mask)| {
        builder.compute(element, Pointwise::binary(Elementwise::Min, &values, &mask))
    });
    let output = builder.output(0).raw();
    builder.write(&output, Pointwise::binary(Elementwise::Max, &a, &b));
}

pub(super) fn lower_bits(builder: &mut Builder, op: Bits, layer: &Layer) {
    let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
    let with_second =
        |builder: &mut Builder, mode| Pointwise::binary(mode, &input, &builder.input(1).raw());
    let pass = match op {
        Bits::Not if layer.input().dtype() == DType::Bool => Pointwise::subtract(1, &input),
        Bits::Not => Pointwise::subtract(input.element.range().0 + input.element.range().1, &input),
        Bits::CountLeadingZeros => Pointwise::unary(Elementwise::CountLeadingZeros, &input),
        Bits::Binary(function @ (Bitwise::And | Bitwise::Or | Bitwise::Xor))
            if layer.input().dtype() != DType::Bool =>
        {
            let second = builder.input(1);
            return builder.combine_bits(function, [&input, &second], &output);
        }
        Bits::Binary(Bitwise::Divide) => return divide(builder, layer, &output),
        Bits::Binary(Bitwise::And) => with_second(builder, Elementwise::Min),
        Bits::Binary(Bitwise::Or) => with_second(builder, Elementwise::Max),
        Bits::Binary(Bitwise::Xor) => {
            return lower_comparison(builder, Comparison::NotEqual, layer);
        }
        Bits::Binary(function) => return shift(builder, function, layer, input, &output),
    };
    builder.write(&output, pass);
}

fn divide(builder: &mut Builder, layer: &Layer, output: &Map) {
    let divisors = &layer.operands[1];
    let is_safe = divisors.contents.data().is_some_and(|data| {
        divisors.ty.dtype().integers(data).all(|divisor| !matches!(divisor, -1 | 0))
    });
    let [a, b] = [0, 1].map(|index| match builder.input(index).raw() {
        words @ Map { element: Element::I32, .. } => words,
        narrow => builder.compute(Element::I32, Pointwise::add(&narrow, 0)),
    });
    if output.element == Element::I32 {
        return builder.divide([&a, &b], is_safe, output);
    }
    let words = builder.temporary(Element::I32, &output.shape());
    builder.divide([&a, &b], is_safe, &words);
    builder.copy(&low_bytes(&words, output.element), output);
}

/// The hardware shifts only 32-bit values, and to the right only with rounding.
fn shift(builder: &mut Builder, function: Bitwise, layer: &Layer, mut input: Map, output: &Map) {
    let (amounts, longest) = (&layer.operands[1], 8 * input.element.bytes() as i32 - 1);
    let known = amounts.contents.data().map(|data| {
        Vec::from_iter(
            amounts.ty.dtype().integers(data).map(|shift| (shift as i32).clamp(0, longest)),
        )
    });
    let shifts = match &known {
        Some(known) => builder.constant(Element::I32, &amounts.ty.shape, known.iter().copied()),
        None => {
            let held = Pointwise::add(&builder.input(1).raw(), 0).clamp(Some((0, longest)));
            builder.compute(Element::I32, held)
        }
    };
    let (is_logical, bytes) = (function == Bitwise::ShiftRightLogical, input.element.bytes());
    if function == Bitwise::ShiftLeft && bytes == 4 {
        return builder.shift_words_left(&input, &shifts, output);
    }
    if is_logical && bytes == 1 {
        input.element = Element::U8;
    }
    if input.element != Element::I32 {
        input = builder.compute(Element::I32, Pointwise::add(&input, 0));
    }
    if is_logical && bytes == 2 {
        input = builder.low_halves(&input);
    }
    let rounds_down = matches!(function, Bitwise::ShiftRight | Bitwise::ShiftRightLogical);
    if rounds_down && builder.native.logic {
        input = builder.clear_low_bits(&input, &shifts);
    } else if rounds_down {
        // Taking off the half that rounding adds is exact even where the difference saturates.
        let halves = match known {
            Some(known) => {
                let halves = known.into_iter().map(|shift| (1_i64 << shift >> 1) as i32);
                builder.constant(Element::I32, &amounts.ty.shape, halves)
            }
            None => {
                let units = builder
                    .compute(Element::I32, Pointwise::binary(Elementwise::ShiftLeft, 1, &shifts));
                let below = builder.compute(Element::I32, Pointwise::subtract(&units, 1));
                builder.compute(Element::I32, Pointwise::multiply(&below, 1).shift(1).natural())
            }
        };
        input = builder.compute(Element::I32, Pointwise::subtract(&input, &halves));
    }
    let mode = if function == Bitwise::ShiftLeft {
        Elementwise::ShiftLeft
    } else {
        Elementwise::ShiftRight
    };
    let shifted = Pointwise::binary(mode, &input, &shifts).natural();
    if is_logical && bytes == 4 {
        let words = builder.compute(Element::I32, shifted);
        return builder.clear_high_bits(&words, &shifts, output);
    }
    if output.element == Element::I32 {
        return builder.write(output, shifted);
    }
    let words = builder.compute(Element::I32, shifted);
    builder.copy(&low_bytes(&words, output.element), output);
}

/// The low part of each value of `map`, as an `element` that is no wider.
fn low_bytes(map: &Map, element: Element) -> Map {
    let ratio = i64::from(map.element.bytes() / element.bytes());
    let axes = map.axes.iter().map(|&axis| Axis { stride: axis.stride * ratio, ..axis }).collect();
    Map { element, offset: map.offset * ratio, axes, ..map.clone() }
}

pub(super) fn lower_cast(builder: &mut Builder, layer: &Layer) {
    if [layer.input(), layer.output()].iter().any(|ty| ty.dtype() == DType::I64) {
        return cast_words(builder, layer);
    }
    let (input, output) = (builder.input(0).raw(), builder.output(0).raw());
    if layer.output().dtype() == DType::Bool {
        compare(builder, Comparison::NotEqual, [Input::Map(input), 0.into()], &output);
    } else if output.element.bytes() > input.element.bytes() {
        builder.write(&output, Pointwise::add(&input, 0));
    } else {
        builder.copy(&low_bytes(&input, output.element), &output);
    }
}

/// A cast from or to `i64`, which the NPU sees as a low and a high word.
fn cast_words(builder: &mut Builder, layer: &Layer) {
    let column = [layer.input().shape.elements(), 1];
    let halves = |words: Map| [0, 1].map(|word| words.slice(1, word, 1));
    if layer.input().dtype() != DType::I64 {
        let (input, [low, high]) = (builder.input(0).raw(), halves(builder.output_words(0)));
        let input = builder.reshape(&input, &column);
        let wide = builder.compute(Element::I32, Pointwise::add(&input, 0));
        builder.copy(&wide, &low);
        return builder.write(&high, Pointwise::add(&wide, 0).clamp(Some((-1, 0))));
    }
    let words = builder.input_words(0);
    if layer.output().dtype() == DType::I64 {
        let output = builder.output_words(0);
        return builder.copy(&words, &output);
    }
    let output = builder.output(0).raw().reshaped(&column).expect("it is dense");
    let [low, high] = halves(words);
    if layer.output().dtype() != DType::Bool {
        return builder.copy(&low_bytes(&low, output.element), &output);
    }
    let [low, high] = [low, high].map(|word| {
        let is_set = builder.temporary(Element::U8, &column);
        compare(builder, Comparison::NotEqual, [Input::Map(word), 0.into()], &is_set);
        is_set
    });
    builder.write(&output, Pointwise::binary(Elementwise::Max, &low, &high));
}
