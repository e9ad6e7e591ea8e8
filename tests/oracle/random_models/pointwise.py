"""Layers that work element by element, and reductions."""

from random_models.sketch import (
    ANY,
    NUMBERS,
    QUANTIZED,
    RANGES,
    SIGNED,
    Element,
    Sketch,
    Value,
    writes,
)
from random_models.windows import ending, rescaling, zero_point

BITS, BOOL = (*NUMBERS, "bool"), Element("bool")
ARITHMETIC = ("add", "subtract", "multiply")


@writes("abs neg", QUANTIZED)
@writes("elu hard_swish sqrt", ("i8", "u8"))
@writes("exp gelu leaky_relu log relu relu6 relu_0_to_1 relu_n1_to_1 rsqrt", QUANTIZED)
def unary(s: Sketch, name: str, x: Value) -> Value:
    out = s.similar(x.element)
    alpha = f", alpha: {s.choice([0.1, -0.4, 1.5])}" if name == "leaky_relu" else ""
    return s.layer(f"{name}({x}{alpha}, out: {out})", out, x.shape)


@writes("logistic softmax tanh", QUANTIZED)
def with_a_fixed_scale(s: Sketch, name: str, x: Value) -> Value:
    low = RANGES[x.dtype][0]
    out = Element(x.dtype, *((2**-7, low + 128) if name == "tanh" else (2**-8, low)))
    out = Element("i16", 2**-15) if x.dtype == "i16" else out
    if name == "softmax" and x.dtype == "i8" and s.one_in(3):
        out = Element("i16", 2**-16, -32768)
        return s.stored(f"softmax({x}, out: {out})", "i16", x.shape)
    return s.layer(f"{name}({x}, out: {out})", out, x.shape)


@writes("add subtract multiply maximum minimum", NUMBERS)
@writes("squared_difference", QUANTIZED)
def binary(s: Sketch, name: str, x: Value) -> Value:
    out = s.similar(x.element)
    if name in ARITHMETIC and x.dtype == "i32" and s.one_in(2):
        a, b, out = (Element("i32", s.uniform(0.5, 2), s.choice([0, 7])) for _ in range(3))
        call = f"{name}(reinterpret({x}, out: {a}), {s.partner(x, b)}, out: {out})"
        return s.like(x, f"reinterpret({call}, out: i32)")
    clamp = f", {s.activation(x.dtype)}" if name in ARITHMETIC else ""
    return s.layer(f"{name}({s.pair(x, s.similar(x.element))}{clamp}, out: {out})", out, x.shape)


@writes("prelu", QUANTIZED)
def prelu(s: Sketch, name: str, x: Value) -> Value:
    slopes, out = s.partner(x, s.element(x.dtype, 1)), s.similar(x.element)
    return s.layer(f"{name}({x}, {slopes}, out: {out})", out, x.shape)


@writes("quantize", QUANTIZED)
def quantize(s: Sketch, name: str, x: Value) -> Value:
    if s.one_in(5):
        call = f"reinterpret({name}({x}, out: i32(0.003, {s.choice([0, -77])})), out: i32)"
        return s.layer(call, Element("i32"), x.shape)
    out = s.element(s.choice(QUANTIZED))
    return s.layer(f"{name}({x}, out: {out})", out, x.shape)


@writes("lookup", ("i8", "u8"))
def lookup(s: Sketch, name: str, x: Value) -> Value:
    table = s.constant(s.element(s.choice(["i8", "u8"])), [256])
    return s.layer(f"{name}({x}, {table})", table.element, x.shape)


@writes("table", SIGNED)
def table(s: Sketch, name: str, x: Value) -> Value:
    entries = s.constant(Element(x.dtype), [256 if x.dtype == "i8" else 513], -128, 127)
    out = "i32" if x.dtype == "i16" and s.one_in(2) else x.dtype
    return s.stored(f"{name}({x}, {entries}, out: {out})", out, x.shape)


@writes("cast", ANY)
def cast(s: Sketch, name: str, x: Value) -> Value:
    dtype = s.choice(ANY)
    return s.stored(f"{name}({x}, out: {dtype})", dtype, x.shape)


@writes("clamp", (*SIGNED, "i32"))
def clamp(s: Sketch, name: str, x: Value) -> Value:
    low, high = s.bounds(x.dtype)
    return s.stored(f"{name}({x}, low: {low}, high: {high})", x.dtype, x.shape)


@writes("rescale", (*SIGNED, "i32"))
def rescale(s: Sketch, name: str, x: Value) -> Value:
    arguments, dtype = rescaling(s, x.dtype, [*SIGNED, "i32"], x.shape[3])
    arguments = ending(s, dtype, 16) if s.one_in(4) else arguments
    return s.stored(f"{name}({x}, {arguments}, {zero_point(s, 'input', x.dtype)})", dtype, x.shape)


@writes("rescaled_add rescaled_subtract rescaled_multiply", SIGNED)
def rescaled(s: Sketch, name: str, x: Value) -> Value:
    multipliers = [s.choice([2**30, s.randrange(2**30, 2**31)]) for _ in range(3)]
    shifts = [11, 12, 50] if x.dtype == "i8" else [19, 20, 43]
    if name == "rescaled_multiply":
        multipliers[:2], shifts = [2**30] * 2, [30, s.choice([30, 31]), 38]
    dtype, zeros = s.choice(SIGNED), ", ".join(zero_point(s, side, x.dtype) for side in "ab")
    factors = f"tensor(i32[3], {multipliers}), tensor(i8[3], {shifts})"
    return s.stored(f"{name}({s.pair(x)}, {factors}, {zeros}, {ending(s, dtype)})", dtype, x.shape)


@writes("integer_multiply", (*SIGNED, "i32"))
def integer_multiply(s: Sketch, name: str, x: Value) -> Value:
    shift = s.choice([0, 5, 33]) if x.dtype == "i32" else 0
    return s.stored(f"{name}({s.pair(x)}, shift: {shift})", "i32", x.shape)


@writes("bitwise_and bitwise_or bitwise_xor", BITS)
@writes("integer_divide", NUMBERS)
def bits(s: Sketch, name: str, x: Value) -> Value:
    return s.stored(f"{name}({s.pair(x)})", x.dtype, x.shape)


@writes("bitwise_not", BITS)
@writes("count_leading_zeros", ["i32"])
def unary_bits(s: Sketch, name: str, x: Value) -> Value:
    return s.stored(f"{name}({x})", x.dtype, x.shape)


@writes("shift_left shift_right", NUMBERS)
def shift(s: Sketch, name: str, x: Value) -> Value:
    element, shape = Element(x.dtype), s.choice([x.shape, x.shape[3:], [1]])
    amounts = str(s.constant(element, shape, 0, 7))
    if x.dtype != "u8" and s.one_in(3):
        amounts = f"clamp({s.input(element, shape)}, low: 0, high: 7)"
    mode = f", mode: {s.choice(['floor', 'round', 'logical'])}" if name == "shift_right" else ""
    operands = f"{x}, {amounts}"
    if x.dtype != "u8" and s.one_in(5):
        operands = f"{s.partner(x)}, clamp({x}, low: 0, high: 7)"
    return s.stored(f"{name}({operands}{mode})", x.dtype, x.shape)


@writes("equal not_equal greater greater_equal less less_equal", ANY)
def comparison(s: Sketch, name: str, x: Value) -> Value:
    return s.layer(f"{name}({s.pair(x)})", BOOL, x.shape)


@writes("select", ANY)
def select(s: Sketch, name: str, x: Value) -> Value:
    return s.like(x, f"{name}({s.partner(x, BOOL)}, {s.pair(x)})")


def reduced(x: Value, axes: list[int]) -> list[int]:
    return [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]


@writes("all any", ["bool"])
@writes("max min sum", NUMBERS)
@writes("mean", QUANTIZED)
def aggregate(s: Sketch, name: str, x: Value) -> Value:
    axes, out, rest = sorted(s.sample(range(4), s.randint(1, 3))), x.element, ""
    if name in ("sum", "mean") and x.dtype != "i32":
        out = s.element(s.choice(QUANTIZED) if name == "sum" else x.dtype, 20)
        rest = f", {s.activation(out.dtype)}, out: {out}"
    if name == "sum" and s.one_in(4):
        wide, scaled = Element("i32", 0.5), x.element if x.element.scale else Element("i32", 0.3)
        call = f"sum(reinterpret({x}, out: {scaled}), axes: {axes}, keep_dims: true, out: {wide})"
        return s.layer(f"reinterpret({call}, out: i32)", Element("i32"), reduced(x, axes))
    return s.layer(f"{name}({x}, axes: {axes}, keep_dims: true{rest})", out, reduced(x, axes))


@writes("reduce_all reduce_any", ["bool"])
@writes("reduce_max reduce_min", (*SIGNED, "i32"))
@writes("reduce_sum", ["i32"])
def reduce(s: Sketch, name: str, x: Value) -> Value:
    axis = s.randrange(4)
    return s.stored(f"{name}({x}, axis: {axis})", x.dtype, reduced(x, [axis]))


@writes("integer_sum", SIGNED)
def integer_sum(s: Sketch, name: str, x: Value) -> Value:
    axes = s.choice([[1], [2], [3], [1, 2], [2, 3]])
    arguments, dtype = rescaling(s, "i32", [*SIGNED])
    arguments, dtype = s.choice([(f", {arguments}", dtype), ("", "i32")])
    call = f"{name}({x}{arguments}, axes: {axes}, {zero_point(s, 'input', x.dtype)})"
    return s.stored(call, dtype, reduced(x, axes))


@writes("arg_max arg_min", NUMBERS)
def position(s: Sketch, name: str, x: Value) -> Value:
    axis, dtype = s.randrange(1, 4), s.choice(["i32", "i32", "i64"])
    call = f"expand_dims({name}({x}, axis: {axis}, out: {dtype}), axis: {axis})"
    return s.stored(call, dtype, reduced(x, [axis]))
