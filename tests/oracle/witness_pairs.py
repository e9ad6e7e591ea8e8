"""Witnesses of two layers: an operation on one type, then what Vela puts in its output stage.

Their names are `FORMAT HEAD TYPE TAIL…`, such as `tosa matmul INT8 to_int16 table`.
"""

from collections.abc import Callable

import numpy as np

from harness.network import Element, Network
from harness.tflite import Array, seeded_inputs
from harness.tosa import Graph, Value
from tosa_graphs import average, convolve, resize

SHAPE = [1, 8, 8, 16]
# The heads that need another input.
SHAPES = {
    **{head: [1, 1, 2000, 4] for head in ("long_minimum", "long_arg_max")},
    **{head: [1, 64, 16] for head in ("matmul", "matmul_of_a_constant")},
    "minimum_of_a_constant": [1, 8, 8, 1],
}


def _reduced(axis: int, shape: list[int] = SHAPE) -> list[int]:
    return [*shape[:axis], 1, *shape[axis + 1 :]]


def _other(g: Graph, x: Value) -> Value:
    return g.input(x.shape, x.dtype)


def _scaled(g: Graph, name: str, x: Value) -> Value:
    terms = [(x, 3.0), (_other(g, x), 5.0)]
    return g.op(name, [g.rescale(y, "INT32", by, rounding="DOUBLE_ROUND") for y, by in terms])


def _matmul(g: Graph, x: Value, left: Callable[[list[int], str], Value]) -> Value:
    inputs = [left([1, 8, 64], x.dtype), x, g.constant(0, x.dtype), g.constant(0, x.dtype)]
    return g.op("MATMUL", inputs, shape=[1, 8, 16], dtype="INT32" if x.dtype == "INT8" else "INT48")


def _row_sum(g: Graph, x: Value) -> Value:
    wide = x if x.dtype == "INT32" else g.rescale(x, "INT32", 1.0)
    return g.op("REDUCE_SUM", [wide], 2, shape=_reduced(2))


def _extreme(g: Graph, name: str, x: Value) -> Value:
    return g.op(name, [x], 2, "PROPAGATE", shape=_reduced(2))


def _arg_max(g: Graph, x: Value) -> Value:
    """With the axis put back, without which Vela starts no chain."""
    kept = _reduced(2, x.shape)
    found = g.op("ARGMAX", [x], 2, "PROPAGATE", shape=kept[:2] + kept[3:], dtype="INT32")
    return g.op("RESHAPE", [found, g.shape(*kept)], shape=kept)


def _shift_of_a_constant(g: Graph, x: Value) -> Value:
    amounts = g.rescale(g.clamp(x, 0, 7), "INT32", 1.0)
    return g.op("ARITHMETIC_RIGHT_SHIFT", [g.weights(x.shape, "INT32", 9999), amounts], True)


TOSA_HEADS: dict[str, Callable[[Graph, Value], Value]] = {
    "copy": lambda _, x: x,
    "conv": lambda g, x: convolve(g, x, g.weights([16, 3, 3, 16])),
    "depthwise": lambda g, x: convolve(g, x, g.weights([3, 3, 16, 1]), "DEPTHWISE_CONV2D", [2] * 4),
    "matmul": lambda g, x: _matmul(g, x, g.input),
    "matmul_of_a_constant": lambda g, x: _matmul(g, x, g.weights),
    "average": lambda g, x: average(g, x, 3, 2, (0, 0)),
    "max_pool": lambda g, x: g.op("MAX_POOL2D", [x], [2, 2], [1, 1], [1, 0, 1, 0], "PROPAGATE"),
    "row_minimum": lambda g, x: _extreme(g, "REDUCE_MIN", x),
    "row_maximum": lambda g, x: _extreme(g, "REDUCE_MAX", x),
    "row_sum": _row_sum,
    "arg_max": _arg_max,
    "long_arg_max": _arg_max,
    "bilinear": lambda g, x: resize(g, x, "BILINEAR", (2, 1, 0, 0), (2, 1, 0, 0)),
    "nearest": lambda g, x: resize(g, x, "NEAREST", (2, 1, 0, 0), (2, 1, 0, 0)),
    "reverse": lambda g, x: g.op("REVERSE", [x], 3),
    "add": lambda g, x: _scaled(g, "ADD", x),
    "sub": lambda g, x: _scaled(g, "SUB", x),
    "abs": lambda g, x: g.op("ABS", [x]),
    "minimum": lambda g, x: g.op("MINIMUM", [x, g.weights(x.shape, x.dtype)], "PROPAGATE"),
    "shift_of_a_constant": _shift_of_a_constant,
    "is_not_zero": lambda g, x: g.op("CAST", [x], dtype="BOOL"),
}


def _rescale(g: Graph, x: Value, dtype: str, factor: float = 0.003) -> Value:
    return g.rescale(x, dtype, factor, bits=16 if x.dtype == "INT48" else 32)


def _table(g: Graph, x: Value) -> Value:
    if x.dtype == "INT8":
        return g.op("TABLE", [x, g.weights([256])])
    fine = g.op("TABLE", [x, g.weights([513], "INT16", 9000)], dtype="INT32")
    return g.rescale(fine, "INT16", 2**-7)


TOSA_TAILS: dict[str, Callable[[Graph, Value], Value]] = {
    "to_int8": lambda g, x: _rescale(g, x, "INT8"),
    "to_int16": lambda g, x: _rescale(g, x, "INT16"),
    "to_int32": lambda g, x: _rescale(g, x, "INT32"),
    "quarter_int8": lambda g, x: _rescale(g, x, "INT8", 0.25),
    "one_value": lambda g, x: g.clamp(x, 3, 3),
    "table": _table,
    "maximum": lambda g, x: g.op("MAXIMUM", [x, _other(g, x)], "PROPAGATE"),
}

ELEMENTS: dict[str, Element] = {
    "int8": ("int8", 0.03, 4),
    "uint8": ("uint8", 0.03, 0),
    "int16": ("int16", 0.0002, 0),
    # So coarse that RELU6 leaves one value.
    "coarse_int8": ("int8", 30.0, 4),
    "coarse_int16": ("int16", 30.0, 0),
}


def _like(
    net: Network,
    name: str,
    inputs: list[int],
    shape: list[int],
    table: str | None = None,
    **options: object,
) -> int:
    return net.apply(name, inputs, shape, net.element(inputs[0]), table, **options)


def _filter(net: Network, x: int, name: str, table: str, shape: list[int]) -> int:
    dtype, scale, _ = net.element(x)
    stored = net.random.integers(0, 127, shape).astype("uint8" if dtype == "uint8" else "int8")
    weights = net.constant(stored, 0.002, 60 * (dtype == "uint8"))
    bias = net.constant(
        np.zeros(16, "int64" if dtype == "int16" else "int32"), 0.002 * (scale or 1)
    )
    own = {"depthMultiplier": 1} if shape[0] == 1 else {}
    return _like(net, name, [x, weights, bias], SHAPE, table, strideH=1, strideW=1, **own)


def _pool(net: Network, x: int) -> int:
    options = {"filterHeight": 3, "filterWidth": 3, "strideH": 1, "strideW": 1}
    return _like(net, "AVERAGE_POOL_2D", [x], SHAPE, "Pool2D", **options)


def _reduce(net: Network, name: str, x: int, axis: int) -> int:
    shape = _reduced(axis, net.graph.tensors[x].shape)
    return _like(net, name, [x, net.integers([axis])], shape, "Reducer", keepDims=True)


def _resize(net: Network, name: str, table: str, x: int) -> int:
    return _like(net, name, [x, net.integers([16, 16])], [1, 16, 16, 16], table)


def _minimum_of_a_constant(net: Network, x: int) -> int:
    dtype, scale, zero_point = net.element(x)
    constant = net.constant(net.random.integers(0, 127, SHAPE).astype(dtype), scale, zero_point)
    return _like(net, "MINIMUM", [constant, x], SHAPE)


def _maximum(net: Network, x: int) -> int:
    shape = net.graph.tensors[x].shape
    return _like(net, "MAXIMUM", [x, net.input(shape, *net.element(x))], shape)


def _dense_of_inputs(net: Network, x: int) -> int:
    inputs = [x, net.input([8, 16], *net.element(x)), -1]
    return _like(net, "FULLY_CONNECTED", inputs, [64, 8], "FullyConnected")


TFLITE_HEADS: dict[str, Callable[[Network, int], int]] = {
    "conv": lambda net, x: _filter(net, x, "CONV_2D", "Conv2D", [16, 3, 3, 16]),
    "depthwise": lambda n, x: _filter(n, x, "DEPTHWISE_CONV_2D", "DepthwiseConv2D", [1, 3, 3, 16]),
    "average": _pool,
    "row_minimum": lambda net, x: _reduce(net, "REDUCE_MIN", x, 2),
    "long_minimum": lambda net, x: _reduce(net, "REDUCE_MIN", x, 2),
    "depth_sum": lambda net, x: _reduce(net, "SUM", x, 3),
    "bilinear": lambda net, x: _resize(net, "RESIZE_BILINEAR", "ResizeBilinear", x),
    "nearest": lambda net, x: _resize(net, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", x),
    "abs": lambda net, x: net.apply("ABS", [x], SHAPE, _finer(net.element(x))),
    "leaky_relu": lambda net, x: _like(net, "LEAKY_RELU", [x], SHAPE, "LeakyRelu", alpha=0.25),
    "minimum_of_a_constant": _minimum_of_a_constant,
    "maximum": _maximum,
    "dense_of_inputs": _dense_of_inputs,
}


def _finer(element: Element) -> Element:
    return element[0], (element[1] or 1) * 0.6, element[2]


def _then(net: Network, name: str, x: int, element: Element) -> int:
    return net.apply(name, [x], net.graph.tensors[x].shape, element)


TANH: dict[str, Element] = {
    "int8": ("int8", 2**-7, 0),
    "uint8": ("uint8", 2**-7, 128),
    "int16": ("int16", 2**-15, 0),
}
TFLITE_TAILS: dict[str, Callable[[Network, int], int]] = {
    "tanh": lambda net, x: _then(net, "TANH", x, TANH[net.element(x)[0]]),
    "exp": lambda net, x: _then(net, "EXP", x, net.element(x)),
    "relu6": lambda net, x: _then(net, "RELU6", x, net.element(x)),
    "maximum": _maximum,
}


def build(name: str) -> tuple[bytes, list[Array]]:
    """The model, and stacks of inputs for it."""
    kind, head, dtype, *tails = name.split()
    if kind == "tosa":
        graph = Graph()
        value = TOSA_HEADS[head](graph, graph.input(SHAPES.get(head, SHAPE), dtype))
        for tail in tails:
            value = TOSA_TAILS[tail](graph, value)
        return graph.serialize([value]), [sample[None] for sample in graph.sample()]
    net = Network()
    tensor = TFLITE_HEADS[head](net, net.input(SHAPES.get(head, SHAPE), *ELEMENTS[dtype]))
    for tail in tails:
        tensor = TFLITE_TAILS[tail](net, tensor)
    model = net.finish([tensor])
    return model, seeded_inputs(model)
