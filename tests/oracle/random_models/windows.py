"""Convolutions, pools, products of matrices and resizes, quantized and of stored integers."""

import math

from random_models.sketch import QUANTIZED, SIGNED, Element, Sketch, Value, writes


def window(s: Sketch, x: Value, is_pool: bool) -> tuple[list[int], str, list[int]]:
    """The size, the attributes, and the result's batch, height and width."""
    size, stride, dilation, sides, shape = [], [], [], [0] * 4, x.shape[:1]
    is_padded = s.one_in(2)
    for axis, extent in enumerate(x.shape[1:3]):
        taps = s.randint(1, extent if extent > 100 else s.choice([1, 3, 3, 5, 11]))
        stride.append(s.choice([1, 1, 1, 1, 2, 2, 3, 5]))
        dilation.append(1 if is_pool else s.choice([1, 1, 1, 2, 3]))
        room = extent + 2 * (taps - 1) * is_padded
        size.append(min(taps, (extent - 1) // dilation[-1] + 1) if room < 5 * taps else taps)
        sides[axis::2] = [s.randrange(size[-1]) * is_padded for _ in range(2)]
        span = (size[-1] - 1) * dilation[-1] + 1
        shape.append((extent + sum(sides[axis::2]) - span) // stride[-1] + 1)
    own = f"size: {size}" if is_pool else f"dilation: {dilation}"
    return size, f"{own}, stride: {stride}, padding: {sides}", shape


def zero_point(s: Sketch, name: str, dtype: str) -> str:
    return f"{name}_zero_point: {s.choice([0, -128, 9]) if dtype == 'i8' else 0}"


def rescaling(s: Sketch, sums: str, outs: list[str], count: int = 1) -> tuple[str, str]:
    """The arguments that rescale values of the type `sums` to one of `outs`, and that type."""
    out, bits = s.choice(outs), 16 if sums == "i64" or s.one_in(4) else 32
    shape, half = [s.choice([1, count])], 2 ** (bits - 2)
    multiplier = s.constant(Element(f"i{bits}"), shape, half, s.choice([half, 2 * half - 1]))
    # TOSA leaves a result beyond `i32` undefined.
    extra = s.choice([8, 14] if (sums, out) == ("i64", "i32") else [-2, -1, 2, 8, 14])
    shift = s.constant(Element("i8"), shape, bits + extra, bits + extra)
    return f"{multiplier}, {shift}, {ending(s, out, bits)}", out


def ending(s: Sketch, out: str, bits: int = 32) -> str:
    rounding = "double" if bits == 32 and s.one_in(2) else "single"
    clamp = "low: {}, high: {}, ".format(*s.bounds(out)) if out != "i32" and s.one_in(3) else ""
    return f"{zero_point(s, 'output', out)}, rounding: {rounding}, {clamp}out: {out}"


def sums_or_rescaled(s: Sketch, x: Value, channels: int = 1) -> tuple[str, str]:
    """The last arguments of an integer layer, each after a comma, and the result's type."""
    if x.dtype == "i8" and s.one_in(4):
        return "", "i32"
    sums, outs = ("i32", [*SIGNED]) if x.dtype == "i8" else ("i64", [*SIGNED, "i32"])
    arguments, out = rescaling(s, sums, outs, channels)
    return f", {arguments}", out


def weighted(s: Sketch, name: str, x: Value, taps: list[int], rest: str, shape: list[int]) -> Value:
    channels, is_unsigned = shape[-1], x.dtype == "u8"
    element = Element("u8", 0.01, 121) if is_unsigned else Element("i8", 0.01)
    # Weights of few values take other formats.
    most = s.choice([127, 127, 1])
    weights = s.constant(
        element, taps, element.zero_point - min(most, 121), most + element.zero_point
    )
    is_integer = name.startswith("integer")
    is_wide = x.dtype == "i16" and (is_integer or name == "transpose_conv2d" or s.one_in(2))
    bias = s.constant(Element("i64" if is_wide else "i32"), [channels])
    if is_integer:
        arguments, dtype = sums_or_rescaled(s, x, channels)
        rest += f", {zero_point(s, 'input', x.dtype)}"
        return s.stored(f"{name}({x}, {weights}, {bias}{arguments}, {rest})", dtype, shape)
    out = s.element(x.dtype, 3 * math.sqrt(math.prod(taps) / channels))
    call = f"{name}({x}, {weights}, {bias}, {rest}, {s.activation(x.dtype)}, out: {out})"
    return s.layer(call, out, shape)


@writes("integer_conv2d", SIGNED)
@writes("conv2d", QUANTIZED)
def convolution(s: Sketch, name: str, x: Value) -> Value:
    size, attributes, shape = window(s, x, False)
    channels = s.randint(1, min(40, 1 + 3000 // (math.prod(size) * x.shape[3])))
    return weighted(s, name, x, [channels, *size, x.shape[3]], attributes, [*shape, channels])


@writes("integer_depthwise_conv2d", SIGNED)
@writes("depthwise_conv2d", QUANTIZED)
def depthwise(s: Sketch, name: str, x: Value) -> Value:
    size, attributes, shape = window(s, x, False)
    channels = x.shape[3] * s.choice([1, 1, 1, 2])
    return weighted(s, name, x, [1, *size, channels], attributes, [*shape, channels])


@writes("integer_transpose_conv2d", SIGNED)
@writes("transpose_conv2d", QUANTIZED)
def transposed(s: Sketch, name: str, x: Value) -> Value:
    stride, channels = [s.randint(1, 3), s.randint(1, 3)], s.randint(1, 9)
    size = [step + s.randrange(3) for step in stride]
    sides = [(x.shape[1 + axis] - 1) * stride[axis] + size[axis] for axis in (0, 1)]
    shape = [x.shape[0], *sides, channels]
    return weighted(s, name, x, [channels, *size, x.shape[3]], f"stride: {stride}", shape)


@writes("dense", QUANTIZED)
def dense(s: Sketch, name: str, x: Value) -> Value:
    units = s.randint(1, 40)
    taps, shape = [units, x.shape[3]], [*x.shape[:3], units]
    if x.dtype == "i16" or not s.one_in(3):
        return weighted(s, name, x, taps, "keep_dims: true", shape)
    weights, out = s.input(s.element(x.dtype, 1), taps), s.element(x.dtype, 20)
    bias = s.choice(["", f", {s.operand(Element('i32'), [units])}"])
    rest = f"keep_dims: true, {s.activation(x.dtype)}, out: {out}"
    return s.layer(f"dense({x}, {weights}{bias}, {rest})", out, shape)


@writes("integer_avg_pool2d", SIGNED)
@writes("avg_pool2d max_pool2d", QUANTIZED)
def pool(s: Sketch, name: str, x: Value) -> Value:
    _, attributes, shape = window(s, x, True)
    if name.startswith("integer"):
        attributes += "".join(f", {zero_point(s, side, x.dtype)}" for side in ("input", "output"))
        return s.stored(f"{name}({x}, {attributes})", x.dtype, [*shape, x.shape[3]])
    return s.like(x, f"{name}({x}, {attributes}, {s.activation(x.dtype)})", [*shape, x.shape[3]])


@writes("matmul integer_matmul", SIGNED)
def matmul(s: Sketch, name: str, x: Value) -> Value:
    shape = [*x.shape[:3], s.randint(1, 24)]
    left = s.reshaped(x, [x.shape[0], x.shape[1] * x.shape[2], x.shape[3]])
    right = s.operand(s.element(x.dtype, 1), [x.shape[0], x.shape[3], shape[3]])
    if s.one_in(5):
        turned = f"transpose({left}, order: [0, 2, 1])"
        right = Value(turned, x.element, [left.shape[axis] for axis in (0, 2, 1)])
        left = s.operand(s.element(x.dtype, 1), [x.shape[0], shape[3], x.shape[3]])
        shape = [x.shape[0], shape[3], *x.shape[1:3]]
    if name == "matmul":
        out = s.element(x.dtype, 20)
        return s.layer(f"reshape(matmul({left}, {right}, out: {out}), shape: {shape})", out, shape)
    arguments, dtype = sums_or_rescaled(s, x)
    arguments += "".join(f", {zero_point(s, side, x.dtype)}" for side in "ab")
    return s.stored(f"reshape({name}({left}, {right}{arguments}), shape: {shape})", dtype, shape)


@writes("correlation", ("i8", "u8"))
def correlation(s: Sketch, name: str, x: Value) -> Value:
    operands = "{}, {}".format(*s.sample([x, s.operand(s.element(x.dtype), x.shape)], 2))
    out = s.element(x.dtype)
    attributes = f"kernel_size: {s.choice([1, 3])}, mode: {s.choice(['multiply', 'subtract'])}"
    call = f"{name}({operands}, {attributes}, padding: same, out: {out})"
    return s.layer(call, out, [*x.shape[:3], 9])


@writes("resize_bilinear resize_nearest", QUANTIZED)
def resize(s: Sketch, name: str, x: Value) -> Value:
    flag, corner = s.choice([("", 0), (", half_pixel: true", 0), (", align_corners: true", 1)])
    size = [(extent - corner) * s.choice([1, 2, 2, 4]) + corner for extent in x.shape[1:3]]
    if (name == "resize_nearest" or x.dtype == "i8") and s.one_in(3):
        size = [s.randint(1, min(2 * extent, 30)) for extent in x.shape[1:3]]
    return s.like(x, f"{name}({x}, size: {size}{flag})", [x.shape[0], *size, x.shape[3]])


@writes("integer_resize", SIGNED)
def integer_resize(s: Sketch, name: str, x: Value) -> Value:
    unit, mode = s.choice([2, 2, 3, 4]), s.choice(["bilinear", "bilinear", "nearest"])
    size = [(extent - 1) * unit + 1 for extent in x.shape[1:3]]
    arguments, dtype = sums_or_rescaled(s, x) if mode == "bilinear" else ("", x.dtype)
    call = f"{name}({x}{arguments}, size: {size}, unit: {unit}, mode: {mode})"
    return s.stored(call, dtype, [x.shape[0], *size, x.shape[3]])


@writes("lstm", SIGNED)
def lstm(s: Sketch, name: str, x: Value) -> Value:
    batch, steps, units = x.shape[0], min(x.shape[1], 3), s.randint(1, 20)
    size = [batch, steps, 1, x.shape[3]]
    sequence = f"squeeze(slice({x}, begin: [0, 0, 0, 0], size: {size}), axes: [2])"
    reads, hidden = [x.shape[3]] * 4 + [units] * 4, s.element(x.dtype, 1)
    operands = [s.constant(Element("i8", 0.006), [units, count], -127, 127) for count in reads]
    operands += [s.constant(Element("i32" if x.dtype == "i8" else "i64"), [units]) for _ in "ifco"]
    for element in (hidden, Element("i16", 2**-11)):
        s.lines.append(f"let s{len(s.lines)} = state({element}{[batch, units]});")
        operands.append(Value(f"s{len(s.lines) - 1}", element, [batch, units]))
    call = f"{name}({sequence}, {', '.join(map(str, operands))}, cell_clip: {s.choice([0.0, 3.0])})"
    return s.layer(f"expand_dims({call}, axis: 2)", hidden, [batch, steps, 1, units])
