"""Small models for which Vela emits a use that none of the shared models brings out."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from harness import tosa
from harness.builder import Builder
from harness.tflite import Array
from tosa_graphs import convolve

SHAPE = [1, 8, 8, 16]


def _maximum(dtype: str, shape: list[int], constant_first: bool = False) -> bytes:
    model = Builder()
    x = model.input([*SHAPE[:3], 1 if constant_first else 16], dtype, 0.5)
    values = np.arange(np.prod(shape), dtype=np.int64).reshape(shape) % 100
    constant, y = model.constant(values.astype(dtype), 0.5), model.tensor(SHAPE, dtype, 0.5)
    model.operator("MAXIMUM", [constant, x] if constant_first else [x, constant], [y])
    return model.finish([y])


def maximum_with_a_scalar() -> bytes:
    return _maximum("int8", [])


def maximum_with_a_constant() -> bytes:
    return _maximum("int8", [16])


def maximum_of_a_constant() -> bytes:
    return _maximum("int8", SHAPE, constant_first=True)


def _pool(model: Builder, name: str, x: int, y: int, size: list[int]) -> None:
    options = {"filterHeight": size[0], "filterWidth": size[1], "strideH": 1, "strideW": 1}
    model.operator(name, [x], [y], "Pool2D", padding=1, **options)


def long_average() -> bytes:
    model = Builder()
    x, y = model.input([1, 1, 2000, 4], "int8", 0.5), model.tensor([1, 1, 2, 4], "int8", 0.5)
    _pool(model, "AVERAGE_POOL_2D", x, y, [1, 1999])
    return model.finish([y])


def long_convolution() -> bytes:
    graph = tosa.Graph()
    sums = convolve(graph, graph.input([1, 1, 2002, 2]), graph.weights([3, 1, 2000, 2]))
    return graph.serialize([graph.rescale(sums, "INT8", 1e-4)])


def max_pool_then_tanh() -> bytes:
    model = Builder()
    x, pooled = model.input(SHAPE, "int8", 0.02), model.tensor([1, 7, 7, 16], "int8", 0.02)
    y = model.tensor([1, 7, 7, 16], "int8", 1 / 128)
    _pool(model, "MAX_POOL_2D", x, pooled, [2, 2])
    model.operator("TANH", [pooled], [y])
    return model.finish([y])


def dense_of_a_constant() -> bytes:
    model, random = Builder(), np.random.default_rng(0)
    x = model.input([1, 16], "int8", 0.5)
    constant, weights = (
        model.constant(random.integers(-99, 99, shape, "int8"), 0.01)
        for shape in ([1, 16], [16, 16])
    )
    product, y = model.tensor([1, 16], "int8", 0.5), model.tensor([1, 16], "int8", 0.5)
    model.operator("FULLY_CONNECTED", [constant, weights, -1], [product], "FullyConnected")
    model.operator("ADD", [x, product], [y], "Add")
    return model.finish([y])


def wide_maximum() -> bytes:
    graph = tosa.Graph()
    a, b = graph.input(SHAPE, "INT32"), graph.input(SHAPE, "INT32")
    return graph.serialize([graph.op("MAXIMUM", [a, b], "PROPAGATE")])


def wide_minimum() -> bytes:
    graph = tosa.Graph()
    a, b = graph.input(SHAPE, "INT32"), graph.input(SHAPE, "INT32")
    return graph.serialize([graph.op("MINIMUM", [a, b], "PROPAGATE")])


def equal_bounds() -> bytes:
    graph = tosa.Graph()
    return graph.serialize([graph.clamp(graph.input(SHAPE), 3, 3)])


def depth_sum() -> bytes:
    graph = tosa.Graph()
    wide = graph.rescale(graph.input(SHAPE), "INT32", 1.0)
    return graph.serialize([graph.op("REDUCE_SUM", [wide], 3, shape=[*SHAPE[:3], 1])])


def wide_convolution() -> bytes:
    graph = tosa.Graph()
    sums = convolve(graph, graph.input(SHAPE, "INT16"), graph.weights([4, 1, 1, 16]))
    return graph.serialize([graph.rescale(sums, "INT32", [0.5, 0.6, 0.7, 0.8], bits=16)])


def narrowing_depthwise() -> bytes:
    graph = tosa.Graph()
    x = graph.input(SHAPE, "INT16")
    sums = convolve(graph, x, graph.weights([2, 1, 16, 1]), "DEPTHWISE_CONV2D")
    return graph.serialize([graph.rescale(sums, "INT8", 1e-4, bits=16)])


def _mixed(name: str, source: str, result: str) -> bytes:
    """Types that no converter mixes, but Vela takes."""
    model = Builder()
    a, b = model.input(SHAPE, source, 0.5), model.input(SHAPE, source, 0.25)
    y = model.tensor(SHAPE, result, 0.5)
    model.operator(name.upper(), [a, b], [y], name.title())
    return model.finish([y])


def _then_tanh(name: str) -> bytes:
    model = Builder()
    inputs = [model.input(SHAPE, "int8", 0.02) for _ in range(1 if name == "ABS" else 2)]
    result, y = model.tensor(SHAPE, "int8", 0.02), model.tensor(SHAPE, "int8", 1 / 128)
    model.operator(name, inputs, [result])
    model.operator("TANH", [result], [y])
    return model.finish([y])


def dense(weights: Array, zero_point: int = 0) -> bytes:
    model, dtype = Builder(), weights.dtype.name
    x, y = (model.tensor([1, size], dtype, 0.5) for size in weights.shape[::-1])
    model.graph.inputs.append(x)
    constant = model.constant(weights, 0.01, zero_point)
    model.operator("FULLY_CONNECTED", [x, constant, -1], [y], "FullyConnected")
    return model.finish([y])


def long_transfer() -> bytes:
    model, random = Builder(), np.random.default_rng(0)
    x, y = model.input([1, 32, 32, 2304], "int8", 0.5), model.tensor([1, 32, 32, 32], "int8", 9.0)
    weights = model.constant(random.integers(-127, 127, [32, 3, 3, 2304], "int8"), 0.01)
    bias = model.constant(np.zeros(32, "int32"), 0.005)
    model.operator("CONV_2D", [x, weights, bias], [y], "Conv2D", strideH=1, strideW=1)
    return model.finish([y])


TYPES = ("int8", "int16", "int32")
MODELS: dict[str, Callable[[], bytes]] = {
    function.__name__: function
    for function in (
        *(maximum_with_a_scalar, maximum_with_a_constant, maximum_of_a_constant, long_average),
        *(max_pool_then_tanh, dense_of_a_constant, wide_maximum, wide_minimum, equal_bounds),
        *(depth_sum, wide_convolution, narrowing_depthwise, long_transfer, long_convolution),
    )
}
MODELS |= {
    f"{name}_{source}_to_{result}": functools.partial(_mixed, name, source, result)
    for name, source, result in itertools.product(("add", "sub", "mul"), TYPES, TYPES)
}
MODELS |= {
    f"{name.lower()}_then_tanh": functools.partial(_then_tanh, name)
    for name in ("MAXIMUM", "MINIMUM", "ABS")
}
