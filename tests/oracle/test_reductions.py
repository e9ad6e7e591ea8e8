"""Reductions equal TFLM on both engines, and decompositions equal the kernels."""

import numpy as np
import pytest

from harness import oracle, shared, tflite
from harness.builder import Builder

FAMILIES = {"add", "arg_max", "max_pool", "mean", "mul", "reduce_max", "reduce_min", "sub", "sum"}
CASES = [path for path in shared.cases() if path.stem.split("-")[1] in FAMILIES]
SHAPE = [2, 5, 7, 19]
AXES = [[0], [1], [2], [-1], [1, 2], [0, 3], [3, 1, 1], [0, 1, 2, 3], []]
ZERO_POINTS = {"int8": (-9, 4), "uint8": (120, 131), "int16": (0, 0)}


def assert_exact(avior, model, inputs, *options):
    """Returns the compiled model's operators."""
    wanted = oracle.expected(model, inputs)
    compiled = avior.build(model, *options)
    oracle.assert_identical(avior.run(compiled, inputs), wanted)
    oracle.assert_identical(avior.run(model, inputs, engine="reference"), wanted)
    return tflite.operator_names(compiled)


def sparse(stack):
    """Mostly the type's least value, so that the maxima of large windows differ."""
    keep = np.random.default_rng(0).random(stack.shape) < 8 / stack[0].size
    return np.where(keep, stack, np.iinfo(stack.dtype).min).astype(stack.dtype)


@pytest.mark.parametrize("path", CASES, ids=shared.stem)
def test_case_is_exact_and_wholly_offloaded(avior, path):
    inputs = tflite.seeded_inputs(path)
    if "max_pool" in path.stem:
        inputs = [np.concatenate([inputs[0], sparse(inputs[0])])]
    target = shared.TARGETS[CASES.index(path) % len(shared.TARGETS)]
    operators = assert_exact(avior, path, inputs, "--target", target)
    assert operators == (["ADD"] if "float32" in path.stem else ["ethos-u"])


def reductions(name, dtype):
    """One model that reduces its input over each of `AXES`."""
    model = Builder()
    zero_in, zero_out = ZERO_POINTS.get(dtype, (0, 0))
    scale = 0.0123 if dtype in ZERO_POINTS else None
    x = model.input(SHAPE, dtype, scale, zero_in)
    outputs = []
    for index, axes in enumerate(AXES):
        keep_dims = index % 2 == 1
        shape = np.zeros(SHAPE).sum(tuple({axis % 4 for axis in axes}), keepdims=keep_dims).shape
        count = np.prod(SHAPE) / np.prod(shape)
        growth = {"SUM": 1.3 * count**0.6, "MEAN": 1.3 * count**-0.4}.get(name)
        quantization = (scale * growth, zero_out) if scale and growth else (scale, zero_in)
        outputs.append(model.tensor(shape, dtype, *quantization))
        operands = [x, model.constant(np.array(axes, np.int32))]
        model.operator(name, operands, outputs[-1:], "Reducer", keepDims=keep_dims)
    return model.finish(outputs)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[(n, d) for n in ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"] for d in ZERO_POINTS],
        *[(name, "int32") for name in ["SUM", "REDUCE_MAX", "REDUCE_MIN"]],
        *[(name, "float32") for name in ["SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"]],
        *[(name, "bool") for name in ["REDUCE_ALL", "REDUCE_ANY"]],
    ],
)
def test_reduction_over_any_axes(avior, name, dtype):
    model = reductions(name, dtype)
    inputs = tflite.seeded_inputs(model, samples=8)
    operators = assert_exact(avior, model, inputs)
    assert operators == ([name] * len(AXES) if dtype == "float32" else ["ethos-u"])
    oracle.assert_identical(
        oracle.expected(avior.export(avior.to_text(model)), inputs), oracle.expected(model, inputs)
    )


@pytest.mark.parametrize("index_type", ["int32", "int64"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
def test_position_along_any_axis(avior, name, dtype, index_type):
    model, shape = Builder(), [2, 128, 3, 1001]
    x = model.input(shape, dtype, 0.1, ZERO_POINTS[dtype][0])
    outputs = []
    for axis in [0, 1, 2, -1]:
        outputs.append(model.tensor(np.delete(shape, axis), index_type))
        operands = [x, model.constant(np.array([axis], np.int32))]
        code = {"int32": 2, "int64": 4}[index_type]
        model.operator(name, operands, outputs[-1:], name.title().replace("_", ""), outputType=code)
    model = model.finish(outputs)
    assert assert_exact(avior, model, tflite.seeded_inputs(model, samples=1)) == ["ethos-u"]


def source(avior, parameters, body):
    path = avior.folder / "model.avior"
    path.write_text(f"model m({parameters}) {{\n    {body}\n}}\n")
    return path


PER_AXIS = "a: i8([0.1, 0.23, 0.05], [3, -4, 0], axis: 1)[2, 3, 1], b: i8({}, 5, axis: {})[3, 12]"
TWELVE_SCALES = [round(0.03 * (index + 1), 2) for index in range(12)]
FLOAT_PAIR = "a: f32[2, 9, 8, 5], b: f32[2, 9, 8, 5]"


@pytest.mark.parametrize(
    ("parameters", "body"),
    [
        (
            "x: i8(0.1, -3)[3, 9, 4]",
            "sum(x, axes: [1], activation: clip(-70, 50), out: i8(0.4, 2))",
        ),
        ("x: i8(0.1, -3)[3, 9, 4]", "sum(x, axes: [1], out: i16(0.003, 0))"),
        ("x: u8(0.1, 131)[3, 9, 4]", "mean(x, axes: [0, 2], exclude: true, out: i8(0.04, 2))"),
        ("x: i16(0.1, 0)[3, 9, 4]", "sum(x, axes: [1], out: u8(99.0, 120))"),
        ("x: i32(0.1, 0)[3, 9, 4]", "sum(x, axes: [1], out: i8(99.0, -5))"),
        ("x: i8[3, 9, 4]", "reduce_min(x, axis: 1)"),
        ("x: i8(0.1, -3)[2, 3, 5, 20]", "to_nhcwb16(x)"),
        ("x: i16(0.1, 0)[2, 3, 2, 5, 16]", "to_nhwc(x, channels: 17)"),
        (PER_AXIS.format([0.2, 0.1, 0.07], 0), "add(a, b, activation: relu, out: i8(0.3, 1))"),
        (PER_AXIS.format(TWELVE_SCALES, 1), "subtract(a, b, out: i8(0.3, 1))"),
        (PER_AXIS.format(TWELVE_SCALES, 1), "multiply(a, b, out: i8(2.5, 1))"),
        (FLOAT_PAIR, "correlation(a, b, max_displacement: 2, padding: same)"),
        (FLOAT_PAIR, "correlation(a, b, max_displacement: 0)"),
        (
            FLOAT_PAIR,
            "correlation(a, b, kernel_size: 3, max_displacement: 3, stride1: 2, stride2: 2, "
            "padding: [2, 3, 1, 2], mode: subtract)",
        ),
    ],
)
def test_what_tflite_lacks_is_decomposed_exactly(avior, parameters, body):
    text = source(avior, parameters, body)
    exported = avior.export(text)
    inputs = tflite.seeded_inputs(exported, samples=4)
    wanted = oracle.expected(exported, inputs)
    assert len(np.unique(wanted[0])) > 5
    oracle.assert_identical(avior.run(text, inputs, outputs=1), wanted)


@pytest.mark.parametrize(("name", "formula"), [("reduce_max", np.max), ("reduce_min", np.min)])
def test_a_nan_propagates_through_the_export(avior, name, formula):
    exported = avior.export(source(avior, "x: f32[6, 4]", f"{name}(x, axis: 1)"))
    [stack] = tflite.seeded_inputs(exported)
    stack[:, range(4), range(4)] = np.nan
    oracle.assert_identical(oracle.run_tflm(exported, [stack]), [formula(stack, 2, keepdims=True)])


@pytest.mark.parametrize(
    ("parameters", "body", "named"),
    [
        ("x: f16[4]", "reduce_sum(x, axis: 0)", "`f16`"),
        ("x: i8(0.1, 0)[4]", "sum(x, out: i32(0.1, 0))", "`sum`"),
        ("x: i32(0.1, 0)[4]", "add(x, x, out: i32(0.2, 0))", "`i32`"),
        ("x: i8(0.1, 0)[1, 3, 3, 1]", "correlation(x, x, out: i8(0.1, 0))", "`correlation`"),
    ],
)
def test_what_cannot_be_decomposed_is_named(avior, parameters, body, named):
    result = avior("export", source(avior, parameters, body), "-o", "m.tflite", status=1)
    assert named in result.stderr
    assert not (avior.folder / "m.tflite").exists()


@pytest.mark.parametrize(
    ("name", "dtype", "out"), [("max", "uint8", "i64"), ("min", "int8", "i32")]
)
def test_the_extreme_class_of_each_of_many_pixels(avior, name, dtype, out):
    element = f"{dtype[0]}8(0.5, 3)"
    text = f"model m(x: {element}[1, 67, 65, 21]) {{ arg_{name}(x, axis: 3, out: {out}) }}"
    x = np.random.default_rng(0).integers(0, 256, [1, 1, 67, 65, 21]).astype(dtype)
    [found] = avior.run(avior.file(text.encode(), "m.avior"), [x], outputs=1)
    np.testing.assert_array_equal(found.ravel(), getattr(np, f"arg{name}")(x, axis=-1).ravel())
