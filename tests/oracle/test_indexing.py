"""Gathers, scatters and casts with values that are known only at run time."""

import numpy as np
import pytest

from harness import oracle, tflite, tosa
from harness.network import Network, diagnose
from harness.shared import U85_TARGETS
from harness.vela import compile_with_vela

U85 = ("--target", "ethos-u85-256")
I8, I16 = ("int8", 0.1, 7), ("int16", 0.001, 0)


def on_npu(avior, model, inputs, *options):
    compiled = avior.build(model, *options)
    assert tflite.operator_names(compiled) == ["ethos-u"]
    return avior.run(compiled, inputs)


def gather(element, shape, listed, axis, batch_dims=0, index_type="int32"):
    net = Network()
    inputs = [net.input(shape, *element), net.input(listed, index_type)]
    picked = [*shape[:axis], *listed[batch_dims:], *shape[axis + 1 :]]
    options = {"axis": axis, "batchDims": batch_dims}
    return net.finish([net.apply("GATHER", inputs, picked, element, "Gather", **options)])


GATHERS = [
    (I8, [50, 24], [1, 9], 0),
    (I8, [7], [1], 0),
    (I16, [3, 11, 2, 8], [5], 1),
    (I8, [6, 5, 13], [2, 4], 2),
    (("int32", None, 0), [4, 9, 3], [4, 6], 1, 1),
    (("bool", None, 0), [2, 3, 9, 2], [2, 6], 2, 1, "int64"),
    (("uint8", 0.1, 3), [70_000, 2], [66_000], 0),
]


@pytest.mark.parametrize("number", range(len(GATHERS)))
def test_a_gather_equals_litert(avior, number):
    _, shape, _, axis, *_ = GATHERS[number]
    model = gather(*GATHERS[number])
    values, indices = tflite.seeded_inputs(model)
    inputs = [values, (indices * 3 % shape[axis]).astype(indices.dtype)]
    wanted = oracle.run_litert(model, inputs)
    target = U85_TARGETS[number % len(U85_TARGETS)]
    oracle.assert_identical(on_npu(avior, model, inputs, "--target", target), wanted)
    # Ethos-U55 leaves it to the builtin.
    oracle.assert_identical(avior.run(avior.build(model), inputs), wanted)
    oracle.assert_identical(oracle.run_litert(avior.export(model), inputs), wanted)


def test_velas_gather_equals_litert_on_the_simulator(avior):
    model = gather(*GATHERS[0])
    values, indices = tflite.seeded_inputs(model)
    compiled, inputs = compile_with_vela(model, "ethos-u85-256"), [values, indices % 50]
    assert tflite.operator_names(compiled) == ["ethos-u"]
    oracle.assert_identical(avior.run(compiled, inputs), oracle.run_litert(model, inputs))


@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_an_index_outside_means_the_nearest_inside(avior, index_type):
    limits = np.iinfo(index_type)
    large = [2**31 - 1, 2**31, 2**32 - 2, 2**32 + 1, 2**40 + 3, limits.max]
    listed = [*range(-7, 8), limits.min]
    listed += [sign * index for index in large for sign in (1, -1) if index <= limits.max]
    positions = [min(max(index + 5 * (index < 0), 0), 4) for index in listed]
    model = gather(I8, [5, 3], [len(listed)], 0, 0, index_type)
    values = tflite.seeded_inputs(model, 1)[0]
    inputs = [values, np.array([listed], index_type)]
    for found in (on_npu(avior, model, inputs, *U85), avior.run(model, inputs, engine="reference")):
        oracle.assert_identical(found, [values[:, positions]])


def test_ethos_u55_names_the_npu_that_would_gather(avior):
    printed = avior("check", avior.file(gather(*GATHERS[0])))
    assert "Ethos-U85 would run this layer" in printed.stdout + printed.stderr


@pytest.mark.parametrize("mode", ["Shared_Sram", "Dedicated_Sram"])
def test_an_embedding_feeds_a_layer(avior, mode):
    net = Network()
    table = net.constant(net.random.integers(-128, 128, [300, 32]).astype("int8"), *I8[1:])
    tokens = net.apply("CAST", [net.input([1, 4, 5], "int16")], [1, 4, 5], ("int32", None, 0))
    rows = net.apply("GATHER", [table, tokens], [1, 4, 5, 32], I8, "Gather")
    bent = net.apply("TANH", [rows], [1, 4, 5, 32], ("int8", 1 / 128, 0))
    model = net.finish([net.conv(bent, 16)])
    inputs = [tflite.seeded_inputs(model)[0] % 300]
    found = on_npu(avior, model, inputs, *U85, "--memory-mode", mode)
    oracle.assert_identical(found, oracle.run_tflm(model, inputs))


def test_tosa_gathers_and_scatters(avior):
    g = tosa.Graph()
    values, indices = g.input([2, 9, 5]), g.input([2, 4], "INT32")
    binary = g.serialize(
        [
            g.op("GATHER", [g.weights([2, 9, 3]), indices], shape=[2, 4, 3]),
            g.op("SCATTER", [values, indices, g.input([2, 4, 5])]),
        ]
    )
    inputs = g.sample()
    inputs[1] = np.array([[8, 0, 3, 2], [1, 8, 7, 4]], np.int32)
    expected, verdict = tosa.run(binary, inputs)
    found = on_npu(avior, avior.file(binary, "model.tosa"), [x[None] for x in inputs], *U85)
    assert verdict == tosa.VALID and [stack.tobytes() for stack in found] == expected


@pytest.mark.parametrize("options", [(), U85], ids=["u55", "u85"])
def test_casts_between_integers_equal_litert(avior, options):
    net, types = Network(), ["bool", "uint8", "int8", "int16", "int32", "int64"]
    sources = [net.input([3, 6], dtype) for dtype in types]
    results = [net.apply("CAST", [x], [3, 6], (to, None, 0)) for x in sources for to in types]
    model = net.finish(results)
    edges = [0, 1, -1, 127, 128, -129, 256, 2**15, -(2**15), 2**16, 2**31 - 1, 2**31, -(2**31)]
    edges += [2**32, -(2**32), 2**40 + 5, 2**63 - 1, -(2**63)]
    inputs = [np.array(edges).reshape(1, 3, 6).astype(dtype) for dtype in types]
    found = on_npu(avior, model, inputs, *options)
    oracle.assert_identical(found, oracle.run_litert(model, inputs))


def scatter_nd(positions):
    net = Network()
    inputs = [net.integers(positions), net.input([len(positions), 3], *I8), net.integers([4, 5, 3])]
    return net.finish([net.apply("SCATTER_ND", inputs, [4, 5, 3], I8, "ScatterNd")])


@pytest.mark.parametrize("options", [(), U85], ids=["u55", "u85"])
def test_a_scatter_at_constant_positions_equals_litert(avior, options):
    model = scatter_nd([[3, 4], [0, 1], [2, 2], [0, 0], [1, 4]])
    inputs = tflite.seeded_inputs(model)
    found = on_npu(avior, model, inputs, *options)
    oracle.assert_identical(found, oracle.run_litert(model, inputs))
    assert diagnose(avior, scatter_nd([[1, 1], [1, 1]]))[1] == ["foreign"]
