"""TOSA graphs as exporters write them. Each function fills a graph and gives its outputs."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.tosa import Graph, Value


def convolve(
    g: Graph,
    x: Value,
    weights: Value,
    name: str = "CONV2D",
    pad: Sequence[int] = (0, 0, 0, 0),
    stride: int = 1,
    dilation: int = 1,
    zero_points: Sequence[int] = (0, 0),
) -> Value:
    taps = weights.shape
    size, channels = (taps[1:3], taps[0]) if name == "CONV2D" else (taps[:2], taps[2] * taps[3])
    room = [x.shape[i + 1] + sum(pad[2 * i :][:2]) - (size[i] - 1) * dilation - 1 for i in (0, 1)]
    sums = "INT48" if x.dtype == "INT16" else "INT32"
    zeros = [g.constant(zero_points[0], x.dtype), g.constant(zero_points[1], weights.dtype)]
    inputs = [x, weights, g.weights([channels], sums, 3000), *zeros]
    shape = [x.shape[0], *(each // stride + 1 for each in room), channels]
    attributes = (pad, [stride] * 2, [dilation] * 2, False, sums)
    return g.op(name, inputs, *attributes, shape=shape, dtype=sums)


def narrow(
    g: Graph, sums: Value, factor: float, zero: int, rounding: str = "SINGLE_ROUND"
) -> Value:
    factors = factor * g.random.uniform(0.4, 1.6, sums.shape[-1])
    return g.rescale(sums, "INT8", factors, (0, zero), rounding)


def average(g: Graph, x: Value, size: int, pad: int, zero_points: Sequence[int]) -> Value:
    batch, height, width, depth = x.shape
    shape = [batch, height + 2 * pad - size + 1, width + 2 * pad - size + 1, depth]
    inputs = [x, *(g.constant(zero, x.dtype) for zero in zero_points)]
    return g.op("AVG_POOL2D", inputs, [size] * 2, [1, 1], [pad] * 4, "INT32", shape=shape)


def cnn(g: Graph) -> list[Value]:
    """As from PyTorch: NCHW at the edge, a residual sum, a gate and a classifier."""
    x = g.op("TRANSPOSE", [g.input([1, 3, 16, 16])], [0, 2, 3, 1], shape=[1, 16, 16, 3])
    filters = g.op("TRANSPOSE", [g.weights([8, 3, 3, 3])], [0, 2, 3, 1])
    sums = convolve(g, x, filters, pad=(1, 0, 1, 0), stride=2, zero_points=(-3, 0))
    stem = g.clamp(narrow(g, sums, 0.002, -20), -20, 100)
    filters = g.weights([3, 3, 8, 1])
    sums = convolve(g, stem, filters, "DEPTHWISE_CONV2D", (1, 1, 1, 1), zero_points=(-20, 0))
    branch = narrow(g, sums, 0.006, 5, "DOUBLE_ROUND")
    terms = [g.rescale(stem, "INT32", 2**19, (-20, 0)), g.rescale(branch, "INT32", 391e3, (5, 0))]
    total = g.rescale(g.op("ADD", terms), "INT8", 1.3e-6, (0, -7))
    sigmoid = g.constant(255 / (1 + np.exp(np.arange(128, -128, -1) / 24)) - 128, "INT8")
    gate = g.rescale(g.op("TABLE", [total, sigmoid]), "INT32", 1.0, (-128, 0))
    product = g.op("MUL", [g.rescale(total, "INT32", 1.0, (-7, 0)), gate, g.constant(0, "INT8")])
    gated = g.rescale(product, "INT8", 0.0051, (0, -100))
    pooled = g.op("MAX_POOL2D", [gated], [2, 2], [2, 2], [0] * 4, "PROPAGATE", shape=[1, 4, 4, 8])
    features = average(g, pooled, 4, 0, (-100, -100))
    sums = convolve(g, features, g.weights([10, 1, 1, 8]), zero_points=(-100, 0))
    scores = g.op("RESHAPE", [narrow(g, sums, 0.004, 2), g.shape(1, 10)], shape=[1, 10])
    return [scores, gated, g.op("ARGMAX", [scores], 1, "PROPAGATE", shape=[1], dtype="INT32")]


def convolutions(g: Graph) -> list[Value]:
    x, wide = g.input([2, 9, 7, 4]), g.input([1, 6, 6, 3], "INT16")
    uneven = convolve(
        g, x, g.weights([5, 3, 2, 4]), pad=(2, 0, 1, 3), dilation=2, zero_points=(9, -4)
    )
    doubled = convolve(g, x, g.weights([3, 3, 4, 2]), "DEPTHWISE_CONV2D", zero_points=(-128, 127))
    nibbles = convolve(g, x, g.weights([3, 1, 3, 4], "INT4", 7))
    long_sums = convolve(g, wide, g.weights([4, 3, 3, 3]), pad=(1, 1, 1, 1))
    padding = [x, g.shape(0, 0, 1, 1, 2, 0, 0, 0), g.constant(7, "INT8")]
    padded = g.op("PAD", padding, shape=[2, 11, 9, 4])
    filters, bias = g.weights([3, 3, 2, 4]), g.weights([1], "INT32", 999)
    inputs = [x, filters, bias, g.constant(5, "INT8"), g.constant(0, "INT8")]
    attributes = ([-1, 1, 0, -1], [2, 3], False, "INT32")
    larger = g.op("TRANSPOSE_CONV2D", inputs, *attributes, shape=[2, 19, 19, 3], dtype="INT32")
    return [
        uneven,
        narrow(g, uneven, 0.002, 3, "DOUBLE_ROUND"),
        narrow(g, doubled, 0.0004, 60),
        g.rescale(nibbles, "INT16", 3.7),
        g.clamp(g.rescale(long_sums, "INT16", [0.002, 0.003, 0.0001, 0.01], bits=16), -999, 20000),
        *(narrow(g, convolve(g, padded, filters, zero_points=(z, 0)), 0.002, 0) for z in (7, 0)),
        narrow(g, larger, 0.003, -1),
    ]


def matrices(g: Graph) -> list[Value]:
    zeros = [g.constant(3, "INT8"), g.constant(-5, "INT8")]
    linear = [g.input([1, 4, 9]), g.weights([1, 9, 5]), *zeros]
    general = [g.input([2, 3, 7]), g.input([2, 7, 4]), *zeros]
    return [
        narrow(g, g.op("MATMUL", linear, shape=[1, 4, 5], dtype="INT32"), 0.003, 4),
        g.op("MATMUL", general, shape=[2, 3, 4], dtype="INT32"),
    ]


def rescales(g: Graph) -> list[Value]:
    outputs = []
    widths = {"INT8": 8, "INT16": 16, "INT32": 21}
    for source, has in widths.items():
        x = g.input([3, 40, 5], source)
        for target, wants in widths.items():
            zeros = (-11 if source == "INT8" else 0, 23 if target == "INT8" else 0)
            factor = 2.0 ** (min(wants, has + 3) - has)
            for factors in (factor / 4, factor * 1.37, factor * g.random.uniform(0.1, 2, 5)):
                outputs += [
                    g.rescale(x, target, factors, zeros, r)
                    for r in ("SINGLE_ROUND", "DOUBLE_ROUND")
                ]
                outputs.append(g.rescale(x, target, factors, zeros, bits=16))
    x = g.inputs[0]
    return [
        *outputs,
        g.rescale(x, "INT8", 0.9, (200, -3), unsigned=(True, False)),
        g.rescale(x, "INT16", [9, 3, 70, 1, 2], (128, 0), unsigned=(True, False)),
        g.rescale(x, "INT8", 1.1, (4, 130), unsigned=(False, True)),
    ]


def elementwise(g: Graph) -> list[Value]:
    byte, short = g.input([4, 64]), g.input([4, 64], "INT16")
    a, b = g.input([4, 64], "INT32"), g.input([1, 64], "INT32")
    no_shift, zeros = g.constant(0, "INT8"), [g.constant(-9, "INT8"), g.constant(30, "INT8")]
    return [
        *(g.op(name, [a, b]) for name in ("ADD", "SUB")),
        *(g.op(name, [a, b], "PROPAGATE") for name in ("MAXIMUM", "MINIMUM")),
        *(g.op("MUL", [a, b, g.constant(shift, "INT8")]) for shift in (11, 33)),
        *(g.op("MUL", [x, x, no_shift], dtype="INT32") for x in (byte, short)),
        g.op("ABS", [a]),
        g.op("NEGATE", [byte, *zeros]),
        g.op("CAST", [byte], dtype="INT16"),
        g.op("CAST", [short], dtype="INT32"),
        g.clamp(byte, -5, 90),
        g.clamp(short, -3000, 7),
        g.op("TABLE", [byte, g.weights([256])]),
        g.op("TABLE", [short, g.weights([513], "INT16", 16000)], dtype="INT32"),
    ]


def pools(g: Graph) -> list[Value]:
    x, wide = g.input([1, 9, 8, 6]), g.input([1, 6, 6, 3], "INT16")
    zero_points = [(0, 0), (-128, -128), (17, -30)]
    windows = [(2, 0), (6, 0), (3, 1), (4, 2)]
    return [
        *(average(g, x, size, pad, zeros) for size, pad in windows for zeros in zero_points),
        *(average(g, wide, size, pad, (0, 0)) for size, pad in windows),
        g.op("MAX_POOL2D", [x], [3, 2], [2, 1], [2, 0, 0, 1], "PROPAGATE", shape=[1, 5, 8, 6]),
    ]


def movement(g: Graph) -> list[Value]:
    x = g.input([1, 3, 4, 5])
    doubling = [x, g.shape(4, 2, 4, 2), g.shape(-1, -1), g.shape(1, 1)]
    return [
        g.op("CONCAT", [x, x], 2, shape=[1, 3, 8, 5]),
        g.op("REVERSE", [x], 1),
        g.op("SLICE", [x, g.shape(0, 1, 0, 2), g.shape(1, 2, 4, 2)], shape=[1, 2, 4, 2]),
        g.op("TILE", [x, g.shape(1, 2, 1, 3)], shape=[1, 6, 4, 15]),
        g.op("RESIZE", doubling, "NEAREST", shape=[1, 6, 8, 5]),
        g.op("IDENTITY", [g.op("TRANSPOSE", [x], [3, 1, 0, 2], shape=[5, 3, 1, 4])]),
    ]


def steep_tables(g: Graph) -> list[Value]:
    """Entries that are further apart than the hardware's slopes reach, as in a reciprocal."""
    x = g.input([16, 256], "INT16")
    extremes = g.constant(g.random.choice([-32768, 32767], 513), "INT16")
    tables = [g.weights([513], "INT16", 32767), extremes, g.weights([513], "INT16", 9000)]
    fine = [g.op("TABLE", [x, table], dtype="INT32") for table in tables * 2]
    return [*fine[:3], *(g.rescale(each, "INT16", 2**-7) for each in fine[3:])]


def resize(g: Graph, x: Value, mode: str, rows: Sequence[int], columns: Sequence[int]) -> Value:
    """`rows` and `columns` are TOSA's numerator, denominator, offset and border."""
    height, width = (
        ((extent - 1) * n - offset + border) // d + 1
        for extent, (n, d, offset, border) in zip(x.shape[1:3], (rows, columns), strict=True)
    )
    shapes = [g.shape(*rows[:2], *columns[:2]), *(g.shape(rows[i], columns[i]) for i in (2, 3))]
    sums = "INT32" if x.dtype == "INT8" else "INT48"
    shape, dtype = [x.shape[0], height, width, x.shape[3]], sums if mode == "BILINEAR" else x.dtype
    return g.op("RESIZE", [x, *shapes], mode, shape=shape, dtype=dtype)


def resizes(g: Graph) -> list[Value]:
    x, wide = g.input([2, 5, 7, 3]), g.input([1, 5, 7, 4], "INT16")
    doubled, corners, fine = (4, 2, -1, 1), (18, 8, 0, 0), (600, 400, 0, 0)
    outputs = [resize(g, x, "BILINEAR", doubled, (3, 2, 0, 0))]
    for rows, columns in [(doubled, doubled), (corners, (2, 3, 0, 0)), ((8, 2, -3, 3), fine)]:
        factor = 1 / (rows[0] * columns[0])
        outputs += [
            g.rescale(resize(g, x, "BILINEAR", rows, columns), "INT8", factor, (0, 3), rounding)
            for rounding in ("SINGLE_ROUND", "DOUBLE_ROUND")
        ]
        blended = resize(g, wide, "BILINEAR", rows, columns)
        outputs.append(g.rescale(blended, "INT16", factor, bits=16))
    return [*outputs, resize(g, x, "NEAREST", (7, 3, -2, 3), (5, 2, 1, 1))]


def attention(g: Graph) -> list[Value]:
    outputs = []
    for dtype, sums, factor, bits in [("INT8", "INT32", 1e-3, 32), ("INT16", "INT48", 4e-6, 16)]:
        zeros = [g.constant(zero * (dtype == "INT8"), dtype) for zero in (-128, 7)]
        a = g.input([2, 20, 9], dtype)
        for b in (g.input([2, 9, 24], dtype), g.weights([2, 9, 24], dtype)):
            products = g.op("MATMUL", [a, b, *zeros], shape=[2, 20, 24], dtype=sums)
            outputs.append(g.clamp(g.rescale(products, dtype, factor, bits=bits), -100, 127))
    return outputs


def long_sums(g: Graph) -> list[Value]:
    """48-bit sums that are rescaled to 32 bits, as before an addition of 16-bit values."""
    x, a, b = (g.input(shape, "INT16") for shape in ([1, 6, 6, 8], [2, 20, 9], [2, 9, 24]))
    sums = convolve(g, x, g.weights([8, 3, 3, 8]), pad=(1, 1, 1, 1))
    branch = g.rescale(sums, "INT32", g.random.uniform(0.2, 3, 8), bits=16)
    total = g.op("ADD", [branch, g.rescale(x, "INT32", 1700.0)])
    outputs = [g.rescale(total, "INT16", 2e-4), g.rescale(sums, "INT16", 1e-3, bits=16)]
    sums = convolve(g, x, g.weights([3, 3, 8, 1]), "DEPTHWISE_CONV2D")
    outputs.append(g.rescale(sums, "INT32", 41.3, bits=16))
    blended = resize(g, x, "BILINEAR", (4, 2, -1, 1), (4, 2, -1, 1))
    outputs.append(g.rescale(blended, "INT32", 300.7, bits=16))
    zeros = [g.constant(0, "INT16")] * 2
    small = g.clamp(b, -90, 90)
    for right, factors in [(b, (1e-6, 3e-5, 0.01, 0.3)), (small, (0.6, 1.0, 77.7))]:
        products = g.op("MATMUL", [a, right, *zeros], shape=[2, 20, 24], dtype="INT48")
        outputs += [g.rescale(products, "INT32", factor, bits=16) for factor in factors]
    return [*outputs, g.rescale(products, "INT16", 0.7, bits=16)]


def rescaled_arithmetic(g: Graph) -> list[Value]:
    """Every pair of 8-bit values meets, under factors like those of PyTorch's exporter."""
    outputs = []
    for dtype, unit in [("INT8", 2**19), ("INT16", 2**11)]:
        a = g.input([1, 2048], dtype)
        b = g.constant(np.arange(-128, 128)[:, None] * (1 if dtype == "INT8" else 251), dtype)
        for case in range(12):
            zeros = g.random.integers(-128, 128, 3) * (dtype == "INT8")
            name = ["ADD", "SUB", "MUL"][case % 3]
            rounding = "DOUBLE_ROUND" if case >= 9 else "SINGLE_ROUND"
            factors = g.random.permutation([unit, unit * g.random.uniform(0.01, 1) ** (case > 1)])
            result = g.random.uniform(0.3, 1) / unit
            if name == "MUL":
                factors = np.array([1, 0.7 if case == 8 else 1])
                result = g.random.uniform(1, 2) / (256 if dtype == "INT8" else 32768)
            wide = [
                g.rescale(x, "INT32", factor, (zero, 0), rounding)
                for x, factor, zero in zip((a, b), factors, zeros, strict=False)
            ]
            shift = [g.constant(0, "INT8")] if name == "MUL" else []
            combined = g.op(name, [*wide, *shift], shape=[256, 2048])
            outputs.append(g.rescale(combined, dtype, result, (0, zeros[2]), rounding))
    return outputs


def means(g: Graph) -> list[Value]:
    outputs = []
    for dtype, zero in [("INT8", -9), ("INT8", 0), ("INT16", 0)]:
        x = g.input([2, 5, 6, 20], dtype)
        for axes in ([3], [1, 2], [3, 2], [0], [1, 3]):
            total = g.rescale(x, "INT32", 1.0, (zero, 0))
            for axis in axes:
                shape = [1 if at == axis else extent for at, extent in enumerate(total.shape)]
                total = g.op("REDUCE_SUM", [total], axis, shape=shape)
            outputs.append(g.rescale(total, dtype, 0.13, (0, zero)))
    return outputs


def logic(g: Graph) -> list[Value]:
    limits = [-(2**31), 2**31 - 1, 0, -1, 1, 2**31 - 2, 77, 1 - 2**31]
    a, edges = g.input([8, 1], "INT32"), g.constant([limits], "INT32")
    a = g.op("CONCAT", [a, g.constant(np.array(limits)[:, None], "INT32")], 0, shape=[16, 1])
    names = ("EQUAL", "GREATER", "GREATER_EQUAL")
    masks = [g.op(name, [a, edges], shape=[16, 8], dtype="BOOL") for name in names]
    flags = g.input([1, 8], "BOOL")
    outputs = [*masks, g.op("LOGICAL_NOT", [flags]), g.op("CLZ", [a]), g.op("CLZ", [edges])]
    outputs += [g.op(f"LOGICAL_{name}", [masks[1], flags]) for name in ("AND", "OR", "XOR")]
    for dtype, bits in [("INT8", 8), ("INT16", 16), ("INT32", 32)]:
        x, y = g.input([16, 8], dtype), g.input([1, 8], dtype)
        if dtype == "INT32":
            x = g.op("TILE", [a, g.shape(1, 8)], shape=[16, 8])
        shifts = g.constant([[0, 1, 2, 3, 5, bits // 2, bits - 2, bits - 1]], dtype)
        others = [other for other in ("BOOL", "INT8", "INT16", "INT32") if other != dtype]
        outputs += [
            g.op("SELECT", [masks[2], x, y], dtype=dtype),
            g.op("BITWISE_NOT", [x]),
            g.op("CAST", [flags], dtype=dtype),
            *(g.op("CAST", [x], dtype=other) for other in others),
            *(g.op("ARITHMETIC_RIGHT_SHIFT", [x, shifts], rounds) for rounds in (False, True)),
        ]
        if dtype != "INT32":
            computed = g.clamp(y, 0, bits - 1)
            outputs.append(g.op("LOGICAL_LEFT_SHIFT", [x, shifts]))
            outputs.append(g.op("ARITHMETIC_RIGHT_SHIFT", [x, computed], False))
        if dtype == "INT8":
            outputs.append(g.op("LOGICAL_RIGHT_SHIFT", [x, shifts]))
    return outputs


def constant_indices(g: Graph) -> list[Value]:
    x, updates = g.input([2, 9, 5]), g.input([2, 4, 5])
    picked = g.constant([[0, 2, 4, 6, 6, 1], [8, 7, 3, 4, 5, 0]], "INT32")
    places = g.constant([[1, 2, 3, 0], [8, 0, 4, 6]], "INT32")
    return [g.op("GATHER", [x, picked], shape=[2, 6, 5]), g.op("SCATTER", [x, places, updates])]


def volumes(g: Graph) -> list[Value]:
    x, zeros = g.input([2, 6, 5, 4, 3]), [g.constant(-7, "INT8"), g.constant(0, "INT8")]
    inputs = [x, g.weights([4, 2, 3, 2, 3]), g.weights([4], "INT32", 999), *zeros]
    attributes = ([1, 0, 1, 1, 0, 0], [2, 1, 2], [2, 1, 1], False, "INT32")
    sums = g.op("CONV3D", inputs, *attributes, shape=[2, 3, 5, 2, 4], dtype="INT32")
    return [narrow(g, sums, 0.002, 3)]


def activations(g: Graph) -> list[Value]:
    """PyTorch's `maximum`, `abs` and `where` between rescalings."""
    x, y = g.input([4, 64]), g.input([4, 64])
    a, b = g.rescale(x, "INT32", 2**19, (-3, 0)), g.rescale(y, "INT32", 3e5, (20, 0))
    wide = [*(g.op(name, [a, b], "PROPAGATE") for name in ("MAXIMUM", "MINIMUM")), g.op("ABS", [a])]
    positive = g.op("GREATER", [a, g.constant([[0]], "INT32")], dtype="BOOL")
    leaky = g.op("SELECT", [positive, x, g.rescale(x, "INT8", 0.2, (-3, -3))], dtype="INT8")
    return [leaky, *(g.rescale(each, "INT8", 1.7e-6, (0, 5)) for each in wide)]


def on_the_cpu(g: Graph) -> list[Value]:
    a, b = g.input([4, 8], "INT32"), g.input([1, 8], "INT32")
    shifts = g.constant([[0, 1, 2, 3, 5, 16, 30, 31]], "INT32")
    indices = g.input([1, 4], "INT32")
    values = g.weights([1, 7, 3])
    return [
        *(g.op(name, [a, b]) for name in ("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR", "INTDIV")),
        *(g.op(f"LOGICAL_{side}_SHIFT", [a, shifts]) for side in ("LEFT", "RIGHT")),
        g.op("GATHER", [values, indices], shape=[1, 4, 3]),
        g.op("SCATTER", [values, indices, g.weights([1, 4, 3])]),
    ]


OFFLOADED: list[Callable[[Graph], list[Value]]] = [
    *(cnn, convolutions, matrices, rescales, elementwise, pools, movement),
    *(resizes, attention, long_sums, rescaled_arithmetic, means),
    *(logic, constant_indices, volumes, activations),
]
