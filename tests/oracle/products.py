"""Random transposed convolutions, products of matrices and dense layers with run-time weights."""

import math

import numpy as np

from harness.builder import Builder

SAME, VALID = 0, 1


def quantization(random: np.random.Generator, dtype: str, spread: float) -> tuple[float, int]:
    """A scale and a zero point for real values of up to about `spread`."""
    zero_point = {"int8": int(random.integers(-40, 40)), "uint8": int(random.integers(90, 160))}
    return spread * random.uniform(1, 2) / 2 ** (8 * np.dtype(dtype).itemsize - 1), zero_point.get(
        dtype, 0
    )


def feature(
    builder: Builder, random: np.random.Generator, dtype: str, shape: list[int], spread: float
) -> int:
    if dtype == "float32":
        return builder.tensor(shape, dtype)
    return builder.tensor(shape, dtype, *quantization(random, dtype, spread))


def source(builder: Builder, random: np.random.Generator, dtype: str, shape: list[int]) -> int:
    builder.graph.inputs.append(feature(builder, random, dtype, shape, 1))
    return int(builder.graph.inputs[-1])


def scale_of(builder: Builder, tensor: int) -> np.ndarray:
    return np.asarray(builder.graph.tensors[tensor].quantization.scale)


def weights(
    builder: Builder, random: np.random.Generator, dtype: str, shape: list[int], per_channel: bool
) -> int:
    """Real values of up to about 1, for input of `dtype`."""
    if dtype == "float32":
        return builder.constant(random.uniform(-1, 1, shape).astype(dtype))
    if dtype == "uint8":
        return builder.constant(
            random.integers(0, 256, shape, dtype), *quantization(random, dtype, 1)
        )
    scales = random.uniform(0.004, 0.012, shape[0] if per_channel else 1)
    return builder.constant(random.integers(-127, 128, shape, "int8"), scales)


def bias(builder: Builder, random: np.random.Generator, dtype: str, x: int, filters: int) -> int:
    values = random.uniform(-1, 1, builder.graph.tensors[filters].shape[0])
    if dtype == "float32":
        return builder.constant(values.astype(dtype))
    scales = scale_of(builder, x) * scale_of(builder, filters)
    return builder.constant(
        (values / scales).astype("int64" if dtype == "int16" else "int32"), scales
    )


def transpose_conv(random: np.random.Generator, dtype: str) -> bytes:
    builder, padding = Builder(), int(random.choice([SAME, VALID]))
    sides, size, stride = (random.integers(1, most, 2) for most in (12, 7, 6))
    batch, depth, channels = (int(random.integers(1, most)) for most in (3, 20, 20))
    # Any size that a convolution would turn into the input's.
    result = (sides - 1) * stride + (1 if padding == SAME else size) + random.integers(0, stride)
    shape = [batch, *result.tolist(), channels]
    x = source(builder, random, dtype, [batch, *sides.tolist(), depth])
    filters = weights(builder, random, dtype, [channels, *size.tolist(), depth], True)
    inputs = [builder.constant(np.array(shape, "int32")), filters, x]
    if random.integers(4):
        inputs.append(bias(builder, random, dtype, x, filters))
    y = feature(builder, random, dtype, shape, math.sqrt(depth) * 2)
    # TFLM's float kernel reads its activation from the wrong field.
    relu = int(dtype != "float32" and random.integers(2))
    strides = {"strideH": int(stride[0]), "strideW": int(stride[1])}
    options = {"padding": padding, "fusedActivationFunction": relu, **strides}
    builder.operator("TRANSPOSE_CONV", inputs, [y], "TransposeConv", **options)
    return builder.finish([y])


def matmul(random: np.random.Generator, dtype: str) -> bytes:
    builder, (adj_x, adj_y) = Builder(), random.integers(0, 2, 2).astype(bool).tolist()
    rows, columns = random.integers(1, 40, 2).tolist()
    inner = int(random.integers(1, random.choice([4, 40, 700])))
    stack = random.integers(1, 4, random.integers(4)).tolist()
    left, right = ([n if random.integers(3) else 1 for n in stack] for _ in range(2))
    shape = [*np.broadcast_shapes(left, right), rows, columns]
    right = right[random.integers(2) :] if right[:1] == [1] else right
    a = source(builder, random, dtype, left + ([inner, rows] if adj_x else [rows, inner]))
    right += [columns, inner] if adj_y else [inner, columns]
    if dtype == "int8" and random.integers(2):
        b = builder.constant(
            random.integers(-128, 128, right, dtype), *quantization(random, dtype, 1)
        )
    else:
        b = source(builder, random, dtype, right)
    y = feature(builder, random, dtype, shape, math.sqrt(inner) * random.choice([0.1, 2, 2]))
    builder.operator("BATCH_MATMUL", [a, b], [y], "BatchMatMul", adjX=adj_x, adjY=adj_y)
    return builder.finish([y])


def dense_with_runtime_weights(random: np.random.Generator, dtype: str) -> bytes:
    builder, (rows, units, features) = Builder(), random.integers(1, 40, 3).tolist()
    x = source(builder, random, dtype, [rows, features])
    filters = weights(builder, random, dtype, [units, features], bool(random.integers(2)))
    builder.graph.tensors[filters].buffer = 0
    builder.graph.inputs.append(filters)
    offsets = bias(builder, random, dtype, x, filters) if random.integers(3) else -1
    y = feature(builder, random, dtype, [rows, units], math.sqrt(features))
    options = {"fusedActivationFunction": int(random.integers(2))}
    builder.operator("FULLY_CONNECTED", [x, filters, offsets], [y], "FullyConnected", **options)
    return builder.finish([y])
