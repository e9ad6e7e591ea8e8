"""The reference engine equals the oracle bit for bit, and so does an exported model."""

import numpy as np
import pytest

import layers
from harness import oracle, shared, tflite
from harness.builder import Builder

# The operators that the reference engine has kernels for.
KERNELS = {
    *("ADD", "AVERAGE_POOL_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "DEQUANTIZE", "FULLY_CONNECTED"),
    *("MAX_POOL_2D", "MUL", "PAD", "QUANTIZE", "RESHAPE", "SOFTMAX", "SUB"),
}
MODELS = shared.models("core") + [
    path
    for path in shared.models("field") + shared.models("reports") + shared.cases()
    if set(tflite.operator_names(path)) <= KERNELS
]


def check_engine(avior, model, samples=2):
    inputs = tflite.seeded_inputs(model, samples)
    found = avior.run(model, inputs, engine="reference")
    oracle.assert_identical(found, oracle.expected(model, inputs))


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_every_tensor_of_a_model(avior, path):
    check_engine(avior, tflite.expose_hidden(path))


@pytest.mark.parametrize("dtype", layers.DTYPES)
@pytest.mark.parametrize("name", layers.LAYERS)
def test_random_attributes(avior, name, dtype):
    for seed in range(8):
        print("seed", seed)
        model = layers.LAYERS[name](np.random.default_rng(seed), dtype)
        inputs = tflite.seeded_inputs(model)
        wanted = oracle.expected(model, inputs)
        oracle.assert_identical(avior.run(model, inputs, engine="reference"), wanted)
        oracle.assert_identical(oracle.expected(avior.export(model), inputs), wanted)


@pytest.mark.parametrize("table", ["Add", "Sub", "Mul"])
def test_plain_integers(avior, table):
    for seed in range(4):
        check_engine(avior, layers.arithmetic(np.random.default_rng(seed), "int32", table))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("kind", ["Add", "Sub", "Mul", "FullyConnected", "Conv2D"])
def test_the_last_bits_of_multipliers(avior, kind, dtype):
    """A multiplier derived in f32 in place of f64 changes only a few results in a million."""
    shapes = {
        "FullyConnected": ("FULLY_CONNECTED", [[4000, 4], [64, 4], [4000, 64]], {}),
        "Conv2D": (
            "CONV_2D",
            [[1, 40, 100, 4], [64, 1, 1, 4], [1, 40, 100, 64]],
            {"strideH": 1, "strideW": 1},
        ),
    }
    for seed in range(6):
        random = np.random.default_rng(seed)
        if kind in shapes:
            name, extents, options = shapes[kind]
            model = layers.weighted(random, dtype, extents, 0, name, kind, **options)
        else:
            model = layers.arithmetic(random, dtype, kind, [100_000])
        check_engine(avior, model)


@pytest.mark.parametrize("engine", ["reference", "npu"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_ties_in_a_dense_layer(avior, dtype, engine):
    """TFLM rounds an int8 sum twice; LiteRT rounds a uint8 one once, away from zero."""
    model, middle = Builder(), 128 if dtype == "uint8" else 0
    x, y = model.input([256, 1], dtype, 0.5, middle), model.tensor([256, 3], dtype, 4.0, middle)
    weights = model.constant((np.array([[1], [-3], [5]]) + middle).astype(dtype), 1.0, middle)
    model.operator("FULLY_CONNECTED", [x, weights, -1], [y], "FullyConnected")
    data, inputs = model.finish([y]), [np.arange(256).astype(dtype).reshape(1, 256, 1)]
    oracle.assert_identical(avior.run(data, inputs, engine=engine), oracle.expected(data, inputs))
