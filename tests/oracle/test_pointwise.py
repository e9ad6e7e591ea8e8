"""Pointwise operators equal the oracle on both engines, and once exported again."""

import numpy as np
import pytest

from harness import oracle, tflite
from harness.builder import Builder

INTEGERS = ("int8", "uint8", "int16")
UNARY = {
    "ABS": ("int8", "int16"),
    "ELU": ("int8",),
    "EXP": ("int8", "int16"),
    "GELU": INTEGERS,
    "HARD_SWISH": ("int8", "uint8"),
    "LEAKY_RELU": INTEGERS,
    "LOG": ("int8", "int16"),
    "LOGISTIC": INTEGERS,
    "NEG": (),
    "RELU": INTEGERS,
    "RELU6": INTEGERS,
    "RELU_0_TO_1": ("int8", "uint8"),
    "RELU_N1_TO_1": ("int8", "uint8"),
    "RSQRT": ("int8", "int16"),
    "SQRT": ("int8",),
    "TANH": INTEGERS,
}
BINARY = {
    "MAXIMUM": INTEGERS,
    "MINIMUM": INTEGERS,
    "PRELU": INTEGERS,
    "SQUARED_DIFFERENCE": ("int8", "int16"),
}
FIXED_RESULTS = {
    "LOGISTIC": {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)},
    "TANH": {"int8": (2**-7, 0), "uint8": (2**-7, 128), "int16": (2**-15, 0)},
}
# The oracle stops at a negative input.
POSITIVE = {"LOG", "RSQRT", "SQRT"}
LAYERS = 12


def cases(types):
    return [(name, dtype) for name in types for dtype in types[name]]


def quantization(random, dtype, span=8.0):
    """A scale and zero point for real values that are roughly `span` apart."""
    limits = np.iinfo(dtype)
    scale = span * 2 ** random.uniform(-3, 3) / 2**limits.bits
    return scale, 0 if dtype == "int16" else int(random.integers(limits.min, limits.max))


def every_value(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def add_unary(model, random, name, x, y):
    if name == "LEAKY_RELU":
        model.operator(name, [x], [y], "LeakyRelu", alpha=random.uniform(-0.5, 1.5))
    elif name == "GELU":
        model.operator(name, [x], [y], "Gelu", approximate=bool(random.integers(2)))
    else:
        model.operator(name, [x], [y])


def assert_exact(avior, model, inputs):
    wanted = oracle.expected(model, inputs)
    for engine in ("reference", "npu"):
        oracle.assert_identical(avior.run(model, inputs, engine=engine), wanted)
    oracle.assert_identical(oracle.expected(avior.export(avior.to_text(model)), inputs), wanted)
    assert "[npu-" not in avior("check", avior.file(model)).stderr


@pytest.mark.parametrize(("name", "dtype"), cases(UNARY))
def test_every_input_of_a_function(avior, name, dtype):
    random, model, inputs, outputs = np.random.default_rng(1), Builder(), [], []
    for index in range(LAYERS // 3 if dtype == "int16" else 4 * LAYERS):
        scale, zero_point = quantization(random, dtype)
        if name in FIXED_RESULTS and index < 2:
            scale = 2.0 ** (index - (12 if dtype == "int16" else 4))
        result = (scale, zero_point) if index == 0 else quantization(random, dtype)
        values = every_value(dtype)
        inputs.append((np.maximum(values, zero_point) if name in POSITIVE else values)[None])
        x = model.input(values.shape, dtype, scale, zero_point)
        result = FIXED_RESULTS.get(name, {}).get(dtype, result)
        outputs.append(model.tensor(values.shape, dtype, *result))
        add_unary(model, random, name, x, outputs[-1])
    assert_exact(avior, model.finish(outputs), inputs)


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_floats(avior, name):
    random, model = np.random.default_rng(1), Builder()
    values = random.uniform(0 if name in POSITIVE else -20, 20, [1, 500]).astype("float32")
    y = model.tensor([500], "float32")
    add_unary(model, random, name, model.input([500], "float32"), y)
    data = model.finish([y])
    [found], [wanted] = avior.run(data, [values]), oracle.expected(data, [values])
    np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("name", "dtype"), cases(BINARY))
def test_a_function_of_two_tensors(avior, name, dtype):
    random, model, outputs = np.random.default_rng(1), Builder(), []
    other_type = "int8" if (name, dtype) == ("PRELU", "int16") else dtype
    for index in range(LAYERS):
        shape, first = [1, 9, 7, 20], quantization(random, dtype)
        other = [shape, [20], [9, 1, 1], [1]][index % 4]
        second = quantization(random, other_type, 1.0 if name == "PRELU" else 8.0)
        result = quantization(random, dtype, 64.0 if name == "SQUARED_DIFFERENCE" else 8.0)
        if index % 3 == 0:
            second, result = (second, first) if name == "PRELU" else (first, result)
        if index < LAYERS // 2:
            b = model.constant(random.choice(every_value(other_type), other), *second)
        else:
            b = model.input(other, other_type, *second)
        outputs.append(model.tensor(shape, dtype, *result))
        model.operator(name, [model.input(shape, dtype, *first), b], [outputs[-1]])
    data = model.finish(outputs)
    assert_exact(avior, data, tflite.seeded_inputs(data))


def test_softmax_from_int8_to_int16(avior):
    model = Builder()
    x, y = model.input([40, 11], "int8", 0.03, 5), model.tensor([40, 11], "int16", 2**-16, -32768)
    model.operator("SOFTMAX", [x], [y], "Softmax", beta=1.0)
    data = model.finish([y])
    assert_exact(avior, data, tflite.seeded_inputs(data))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_neg_negates_real_values(avior, dtype):
    """No oracle has a kernel that heeds the quantization."""
    model, values, zero_point = Builder(), every_value(dtype), 0 if dtype == "int16" else 9
    x, y = (add(values.shape, dtype, 0.5, zero_point) for add in (model.input, model.tensor))
    model.operator("NEG", [x], [y])
    wanted = np.clip(2 * zero_point - values.astype(int), values[0], values[-1]).astype(dtype)
    for engine in ("reference", "npu"):
        found = avior.run(model.finish([y]), [values[None]], engine=engine)
        oracle.assert_identical(found, [wanted[None]])


def test_prelu_with_int16_slopes_follows_the_real_values(avior):
    """TFLM refuses these slopes, and LiteRT reads their bytes as int8."""
    model, slopes = Builder(), np.array([-20000, 300, 9000, 30000], "int16")
    x, y = model.input([500, 4], "int16", 2**-12, 0), model.tensor([500, 4], "int16", 2**-11, 0)
    model.operator("PRELU", [x, model.constant(slopes, 2**-14)], [y])
    data = model.finish([y])
    [values] = tflite.seeded_inputs(data)
    [found] = avior.run(data, [values])
    assert np.abs(found - np.where(values < 0, values * (slopes / 2**14), values) / 2).max() < 1
    oracle.assert_identical(avior.run(data, [values], engine="reference"), [found])
