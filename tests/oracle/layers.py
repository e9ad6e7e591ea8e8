"""Seeded one-operator models that cover the attributes and types of the first operators."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from harness.builder import Builder

Random = np.random.Generator
DTYPES = ["int8", "uint8", "int16", "float32"]


def quantization(random: Random, dtype: str, reach: float = 4.0) -> tuple[float | None, int]:
    """A scale and zero point for real values of about `reach`."""
    if dtype in ("float32", "int32"):
        return None, 0
    scale = float(np.float32(reach * random.uniform(0.5, 2) / (32768 if dtype == "int16" else 128)))
    offset = int(random.integers(-40, 40))
    return scale, {"int8": offset, "uint8": 128 + offset, "int16": 0}[dtype]


def sizes(random: Random, count: int, largest: int) -> list[int]:
    return [int(size) for size in random.integers(1, largest + 1, count)]


def weighted(
    random: Random,
    dtype: str,
    shapes: Sequence[Sequence[int]],
    axis: int,
    name: str,
    table: str,
    **options: object,
) -> bytes:
    """`shapes` are those of the input, the filter and the output."""
    model, channels = Builder(), shapes[1][axis]
    scale, zero_point = quantization(random, dtype)
    inputs = [model.input(shapes[0], dtype, scale, zero_point)]
    if scale is None:
        values = [random.normal(size=shape).astype(dtype) for shape in (shapes[1], channels)]
        inputs += map(model.constant, values)
    else:
        unsigned = dtype == "uint8"
        per_channel = not unsigned and random.random() < 0.5
        scales = random.uniform(0.5, 1, channels if per_channel else 1).astype(np.float32)
        scales /= 128 * math.sqrt(math.prod(shapes[1]) / channels)
        weights = random.integers(-127, 128, shapes[1]) + 128 * unsigned
        stored = weights.astype("uint8" if unsigned else "int8")
        inputs.append(model.constant(stored, scales, 121 * unsigned, axis))
        narrow = dtype != "int16" or (name != "DEPTHWISE_CONV_2D" and random.random() < 0.3)
        bias = random.integers(-5000, 5000, channels).astype("int32" if narrow else "int64")
        inputs.append(model.constant(bias, scales * scale))
    if name == "FULLY_CONNECTED" and random.random() < 0.3:
        inputs[2] = -1
    output = model.tensor(shapes[2], dtype, *quantization(random, dtype))
    activation = int(random.integers(4))
    model.operator(name, inputs, [output], table, fusedActivationFunction=activation, **options)
    return model.finish([output])


def window(
    random: Random, size: Sequence[int], dilation: Sequence[int]
) -> tuple[list[int], list[int], dict[str, int]]:
    """The input's and the output's batch, height and width, and the options."""
    batch, stride, valid = sizes(random, 1, 2), sizes(random, 2, 4), int(random.integers(2))
    spans = [(size[axis] - 1) * dilation[axis] * valid for axis in (0, 1)]
    origins = sizes(random, 2, 9)
    extents = [origins[axis] + spans[axis] for axis in (0, 1)]
    results = [math.ceil(origins[axis] / stride[axis]) for axis in (0, 1)]
    options = {"padding": valid, "strideH": stride[0], "strideW": stride[1]}
    return batch + extents, batch + results, options


def convolution(random: Random, dtype: str, depthwise: bool = False) -> bytes:
    size, dilation = sizes(random, 2, 4), sizes(random, 2, 3)
    source, result, options = window(random, size, dilation)
    options |= {"dilationHFactor": dilation[0], "dilationWFactor": dilation[1]}
    [factor], (reads, writes) = sizes(random, 1, 3), sizes(random, 2, 20)
    if depthwise:
        shapes = [[*source, reads], [1, *size, reads * factor], [*result, reads * factor]]
        options["depthMultiplier"] = factor
        return weighted(random, dtype, shapes, 3, "DEPTHWISE_CONV_2D", "DepthwiseConv2D", **options)
    channels = writes * factor
    shapes = [[*source, reads * factor], [channels, *size, reads], [*result, channels]]
    return weighted(random, dtype, shapes, 0, "CONV_2D", "Conv2D", **options)


def dense(random: Random, dtype: str) -> bytes:
    rows, (depth, units), keep = sizes(random, 2, 4), sizes(random, 2, 70), random.random() < 0.5
    shapes = [[*rows, depth], [units, depth], [*(rows if keep else [math.prod(rows)]), units]]
    return weighted(random, dtype, shapes, 0, "FULLY_CONNECTED", "FullyConnected", keepNumDims=keep)


def pool(random: Random, dtype: str, name: str) -> bytes:
    model, size, element = Builder(), sizes(random, 2, 5), quantization(random, dtype)
    source, result, options = window(random, size, [1, 1])
    options |= {"filterHeight": size[0], "filterWidth": size[1]}
    options["fusedActivationFunction"] = int(random.integers(4))
    x, y = model.input([*source, 5], dtype, *element), model.tensor([*result, 5], dtype, *element)
    model.operator(name, [x], [y], "Pool2D", **options)
    return model.finish([y])


def arithmetic(random: Random, dtype: str, table: str, shape: Sequence[int] = ()) -> bytes:
    """With no `shape`, both operands broadcast at random."""
    model, shapes = Builder(), [shape, shape]
    if not shape:
        full = sizes(random, int(random.integers(1, 7)), 5)
        shapes = [[size if random.random() < 0.7 else 1 for size in full] for _ in shapes]
        shapes[1] = shapes[1][int(random.integers(len(full))) :]
    inputs = [model.input(each, dtype, *quantization(random, dtype)) for each in shapes]
    output = model.tensor(np.broadcast_shapes(*shapes), dtype, *quantization(random, dtype, 8))
    activation = 0 if dtype == "int32" or shape else int(random.integers(4))
    model.operator(table.upper(), inputs, [output], table, fusedActivationFunction=activation)
    return model.finish([output])


def pad(random: Random, dtype: str) -> bytes:
    model, element = Builder(), quantization(random, dtype)
    shape = sizes(random, int(random.integers(1, 6)), 4)
    amounts = random.integers(0, 3, (len(shape), 2)).astype(np.int32)
    x = model.input(shape, dtype, *element)
    y = model.tensor(list(amounts.sum(axis=1) + shape), dtype, *element)
    model.operator("PAD", [x, model.constant(amounts)], [y])
    return model.finish([y])


def softmax(random: Random, dtype: str) -> bytes:
    model, shape = Builder(), [40, *sizes(random, 1, 60)]
    x = model.input(shape, dtype, *quantization(random, dtype, 2 ** random.uniform(0, 6)))
    fixed = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)}
    y = model.tensor(shape, dtype, *fixed.get(dtype, (None, 0)))
    model.operator("SOFTMAX", [x], [y], "Softmax", beta=random.choice([1.0, 0.37, 2.5]))
    return model.finish([y])


def conversion(random: Random, dtype: str) -> bytes:
    model = Builder()
    x = model.input([500], dtype, *quantization(random, dtype))
    outputs = []
    for target in DTYPES:
        if (dtype, target) not in [("float32", "float32"), ("int16", "uint8"), ("uint8", "int16")]:
            outputs.append(model.tensor([500], target, *quantization(random, target, 2)))
            model.operator("DEQUANTIZE" if target == "float32" else "QUANTIZE", [x], outputs[-1:])
    return model.finish(outputs)


LAYERS: dict[str, Callable[[Random, str], bytes]] = {
    "conv2d": convolution,
    "depthwise_conv2d": lambda random, dtype: convolution(random, dtype, depthwise=True),
    "dense": dense,
    "max_pool2d": lambda random, dtype: pool(random, dtype, "MAX_POOL_2D"),
    "avg_pool2d": lambda random, dtype: pool(random, dtype, "AVERAGE_POOL_2D"),
    "add": lambda random, dtype: arithmetic(random, dtype, "Add"),
    "subtract": lambda random, dtype: arithmetic(random, dtype, "Sub"),
    "multiply": lambda random, dtype: arithmetic(random, dtype, "Mul"),
    "pad": pad,
    "softmax": softmax,
    "quantize": conversion,
}
