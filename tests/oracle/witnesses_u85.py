"""Small models for which Vela emits a use of Ethos-U85 that no shared model brings out."""

import functools
from collections.abc import Callable

import witnesses
from harness import tosa
from harness.network import Network

SHAPE = [1, 8, 8, 16]
I8, U8 = ("int8", 0.03, 4), ("uint8", 0.03, 130)


def transposed_sum() -> bytes:
    net = Network()
    total = net.apply("ADD", [net.image(SHAPE), net.image(SHAPE)], SHAPE, I8, "Add")
    order = net.integers([0, 1, 3, 2])
    return net.finish([net.apply("TRANSPOSE", [total, order], [1, 8, 16, 8], I8)])


def _pool(net: Network, name: str, x: int, size: list[int], stride: int) -> int:
    _, height, width, depth = net.graph.tensors[x].shape
    shape = [1, (height - size[0]) // stride + 1, (width - size[1]) // stride + 1, depth]
    options = {"filterHeight": size[0], "filterWidth": size[1], "padding": 1}
    options |= {"strideH": stride, "strideW": stride}
    return net.apply(name, [x], shape, net.element(x), "Pool2D", **options)


def wide_averages() -> bytes:
    net = Network()
    x, line = net.image([1, 16, 16, 8]), net.image([1, 1, 2000, 4])
    strided = [_pool(net, "AVERAGE_POOL_2D", x, [10, 10], stride) for stride in (2, 3)]
    return net.finish([*strided, _pool(net, "AVERAGE_POOL_2D", line, [1, 1999], 1)])


def what_follows_a_max_pool() -> bytes:
    net, wide, shape = Network(), ("int16", 0.001, 0), [1, 7, 7, 16]
    narrow, other = (
        _pool(net, "MAX_POOL_2D", net.input(SHAPE, *element), [2, 2], 1) for element in (U8, wide)
    )
    bent = net.apply("TANH", [narrow], shape, ("uint8", 1 / 128, 128))
    return net.finish(
        [bent, net.apply("ADD", [other, net.input(shape, *wide)], shape, wide, "Add")]
    )


def product_then_tanh() -> bytes:
    net = Network()
    inputs = [net.image([1, 8, 8]), net.image([1, 8, 8])]
    product = net.apply("BATCH_MATMUL", inputs, [1, 8, 8], I8, "BatchMatMul")
    return net.finish([net.apply("TANH", [product], [1, 8, 8], ("int8", 1 / 128, 0))])


def depth_sum_rounded_twice() -> bytes:
    graph = tosa.Graph()
    total = graph.op("REDUCE_SUM", [graph.input(SHAPE, "INT32")], 3, shape=[*SHAPE[:3], 1])
    return graph.serialize([graph.rescale(total, "INT16", 0.013, rounding="DOUBLE_ROUND")])


def _logic(dtype: str) -> bytes:
    graph = tosa.Graph()
    a, b = graph.input(SHAPE, dtype), graph.input(SHAPE, dtype)
    outputs = [graph.op(name, [a, b]) for name in ("BITWISE_AND", "BITWISE_OR")]
    outputs.append(graph.op("SELECT", [graph.input(SHAPE, "BOOL"), a, b], dtype=dtype))
    if dtype == "INT32":
        outputs += [graph.op(name, [a, b], dtype="BOOL") for name in ("EQUAL", "GREATER")]
        outputs += [graph.op("GREATER_EQUAL", [a, b], dtype="BOOL"), graph.op("INTDIV", [a, b])]
    return graph.serialize(outputs)


def indexing() -> bytes:
    graph = tosa.Graph()
    values, outputs = graph.input([1, 7, 3]), []
    for count in (1, 4):
        indices = graph.input([1, count], "INT32")
        sources = [values, graph.weights([1, 7, 3])]
        outputs += [graph.op("GATHER", [x, indices], shape=[1, count, 3]) for x in sources]
        updates = [graph.input([1, count, 3]), graph.weights([1, count, 3])]
        outputs += [graph.op("SCATTER", [values, indices, x]) for x in updates]
    return graph.serialize(outputs)


MODELS: dict[str, Callable[[], bytes]] = witnesses.MODELS | {
    function.__name__: function
    for function in (
        *(transposed_sum, wide_averages, what_follows_a_max_pool, indexing),
        *(product_then_tanh, depth_sum_rounded_twice),
    )
}
MODELS |= {f"logic_{t.lower()}": functools.partial(_logic, t) for t in ("INT8", "INT16", "INT32")}
