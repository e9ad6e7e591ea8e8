"""TOSA graphs, imported and exported, compute what Arm's reference model does."""

import json
import re

import numpy as np
import pytest

import tosa_graphs
from harness import oracle, shared, tflite, tosa
from harness.tosa import Graph

REDUCTIONS = {
    "REDUCE_ALL": ["BOOL"],
    "REDUCE_ANY": ["BOOL"],
    "REDUCE_MAX": ["INT8", "INT16", "INT32", "FP16", "FP32"],
    "REDUCE_MIN": ["INT8", "INT16", "INT32", "FP16", "FP32"],
    "REDUCE_PRODUCT": ["FP16", "FP32"],
    "REDUCE_SUM": ["INT32", "FP16", "FP32"],
}


def assert_matches(
    avior,
    model,
    binary,
    inputs,
    engines=("npu", "reference"),
    options=(),
    expected_verdict=tosa.VALID,
):
    """`model` under Avior gives the bytes of `binary` under the reference model."""
    expected, verdict = tosa.run(binary, inputs)
    assert verdict == expected_verdict
    stacks = [x[None] for x in inputs]
    for engine in engines:
        found = avior.run(model, stacks, *options, engine=engine, outputs=len(expected))
        pairs = enumerate(zip(found, expected, strict=True))
        assert [index for index, (a, b) in pairs if a.tobytes() != b] == [], engine


def exported(avior, model):
    avior("export", model, "-o", "exported.tosa")
    return (avior.folder / "exported.tosa").read_bytes()


def placements(avior, model):
    report = json.loads(avior("check", model, "--format", "json").stdout)
    return {operator["placement"] for operator in report["operators"]}


def reduce(g, name, x, axis, nan_mode="PROPAGATE", **result):
    modes = [nan_mode] if name in ("REDUCE_MAX", "REDUCE_MIN") else []
    shape = [1 if at == axis else extent for at, extent in enumerate(x.shape)]
    return g.op(name, [x], axis, *modes, **({"shape": shape} | result))


@pytest.mark.parametrize("build", tosa_graphs.OFFLOADED, ids=lambda build: build.__name__)
def test_a_graph_from_arms_serializer_is_offloaded_and_exact(avior, build):
    g = Graph()
    binary = g.serialize(build(g))
    model = avior.file(binary, "model.tosa")
    assert placements(avior, model) == {"npu"}
    assert_matches(avior, model, binary, g.sample())
    assert_matches(avior, avior.to_text(model), exported(avior, "imported.avior"), g.sample())
    inputs = g.sample()
    assert tosa.run(exported(avior, model), inputs) == tosa.run(binary, inputs)


@pytest.mark.parametrize("build", tosa_graphs.OFFLOADED, ids=lambda build: build.__name__)
def test_a_graph_is_offloaded_and_exact_on_u85(avior, build):
    g = Graph()
    binary = g.serialize(build(g))
    target = shared.U85_TARGETS[tosa_graphs.OFFLOADED.index(build) % len(shared.U85_TARGETS)]
    compiled = avior.build(avior.file(binary, "model.tosa"), "--target", target)
    assert len(tflite.operator_names(compiled)) == 1
    assert_matches(avior, compiled, binary, g.sample(), engines=["npu"])


@pytest.mark.parametrize("target", shared.TARGETS)
def test_the_cnn_is_exact_on_every_target(avior, target):
    g = Graph(seed=shared.TARGETS.index(target), version=(1, 1))
    binary = g.serialize(tosa_graphs.cnn(g))
    compiled = avior.build(avior.file(binary, "cnn.tosa"), "--target", target)
    assert len(tflite.operator_names(compiled)) == 1
    assert_matches(avior, compiled, binary, g.sample(), engines=["npu"])


def test_a_table_may_leap(avior):
    """The reference model calls a lookup within a leap unpredictable, but still interpolates."""
    g = Graph()
    binary, inputs = g.serialize(tosa_graphs.steep_tables(g)), g.sample()
    model = avior.file(binary, "model.tosa")
    assert placements(avior, model) == {"npu"}
    assert_matches(avior, model, binary, inputs, expected_verdict=tosa.UNPREDICTABLE)


def test_a_convolution_with_rescale_and_clamp_is_one_npu_operation(avior):
    g = Graph()
    sums = tosa_graphs.convolve(g, g.input([1, 8, 8, 4]), g.weights([8, 3, 3, 4]))
    binary = g.serialize([g.clamp(tosa_graphs.narrow(g, sums, 0.002, -9), -9, 80)])
    listing = avior("inspect", avior.build(avior.file(binary, "m.tosa")), "--disassemble").stdout
    assert re.findall(r"\d  (CONV|DEPTHWISE|POOL|ELEMENTWISE)\b", listing) == ["CONV"]


def test_what_the_npu_lacks_is_exact_on_the_cpu(avior):
    g = Graph()
    x = g.input([1, 4, 4, 3], "INT16")
    outputs = [
        g.rescale(x, "INT16", 0.9, (32768, 0), unsigned=(True, False)),
        g.rescale(x, "INT16", 1.2, (0, 32768), unsigned=(False, True)),
    ]
    binary = g.serialize(outputs)
    model = avior.file(binary, "model.tosa")
    assert placements(avior, model) == {"cpu"}
    assert_matches(avior, model, binary, g.sample(), engines=["reference"])
    assert "no TFLite builtin" in avior("build", model, "-o", "out.tflite", status=1).stderr


def test_bits_and_computed_indices_are_exact_on_the_cpu(avior):
    g = Graph()
    binary = g.serialize(tosa_graphs.on_the_cpu(g))
    model, inputs = avior.file(binary, "model.tosa"), g.sample()
    inputs[2] = np.array([[6, 0, 3, 2]], np.int32)
    assert_matches(avior, model, binary, inputs, engines=["reference"])
    assert tosa.run(exported(avior, model), inputs) == tosa.run(binary, inputs)


def test_clamp_table_and_multiply_become_builtins(avior):
    g = Graph()
    x = g.input([4, 64])
    product = g.op("MUL", [x, x, g.constant(0, "INT8")], dtype="INT32")
    binary = g.serialize([g.clamp(x, -5, 90), g.op("TABLE", [x, g.weights([256])]), product])
    inputs = g.sample()
    found = oracle.expected(avior.export(avior.file(binary, "m.tosa")), [x[None] for x in inputs])
    assert ([stack.tobytes() for stack in found], tosa.VALID) == tosa.run(binary, inputs)


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name, dtypes in REDUCTIONS.items() for dtype in dtypes]
)
def test_a_reduction_over_each_axis_of_ranks_1_to_6(avior, name, dtype):
    g = Graph()
    inputs = [g.input([3, 2, 4, 2, 3, 5][-rank:], dtype) for rank in range(1, 7)]
    binary = g.serialize([reduce(g, name, x, axis) for x in inputs for axis in range(len(x.shape))])
    model, values = avior.file(binary, "model.tosa"), g.sample()
    if dtype.startswith("FP") and name in ("REDUCE_SUM", "REDUCE_PRODUCT"):
        # TOSA leaves the order and the precision of the steps open. With halves, none rounds.
        values = [np.round(x * 2) / 2 for x in values]
    assert placements(avior, model) == {"cpu" if dtype.startswith("FP") else "npu"}
    assert_matches(avior, model, binary, values)
    assert tosa.run(exported(avior, model), values) == tosa.run(binary, values)


@pytest.mark.parametrize("dtype", ["FP16", "FP32"])
def test_both_nan_modes(avior, dtype):
    g = Graph()
    x, names = g.input([3, 3], dtype), ("REDUCE_MAX", "REDUCE_MIN")
    binary = g.serialize([reduce(g, n, x, 1, m) for n in names for m in ("PROPAGATE", "IGNORE")])
    values = np.array([[1, np.nan, -2], [np.nan] * 3, [np.inf, 0, -np.inf]], tosa.TYPES[dtype])
    found = avior.run(avior.file(binary, "model.tosa"), [values[None]], outputs=4)
    for ours, theirs in zip(found, tosa.run(binary, [values])[0], strict=True):
        np.testing.assert_array_equal(ours.ravel(), np.frombuffer(theirs, values.dtype))


@pytest.mark.parametrize(
    ("name", "dtype", "axis", "result", "complaint"),
    [
        ("REDUCE_SUM", "INT32", 2, {}, "axis 2 does not exist"),
        ("REDUCE_MAX", "INT8", -1, {}, "cannot be -1"),
        ("REDUCE_MIN", "INT8", 1, {"shape": [2]}, "the file says `i8[2]`"),
        ("REDUCE_MIN", "INT8", 1, {"shape": [2, 3]}, "the file says `i8[2, 3]`"),
        ("REDUCE_MAX", "INT8", 1, {"dtype": "INT16"}, "the file says `i16[2, 1]`"),
        ("REDUCE_SUM", "INT8", 1, {}, "found `i8`"),
        ("REDUCE_PRODUCT", "INT32", 1, {}, "found `i32`"),
        ("REDUCE_ALL", "INT8", 1, {}, "found `i8`"),
        ("REDUCE_MAX", "BOOL", 1, {}, "found `bool`"),
    ],
)
def test_an_illegal_reduction_is_refused_by_both(avior, name, dtype, axis, result, complaint):
    g = Graph()
    binary = g.serialize([reduce(g, name, g.input([2, 3], dtype), axis, **result)])
    with pytest.raises(ValueError, match="Invalid TOSA graph"):
        tosa.run(binary, g.sample())
    message = avior("check", avior.file(binary, "model.tosa"), status=1).stderr
    assert name in message and complaint in message


def test_a_sum_overflows_for_both_or_for_neither(avior):
    g = Graph()
    binary = g.serialize([reduce(g, "REDUCE_SUM", g.input([3], "INT32"), 0)])
    model = avior.file(binary, "model.tosa")
    assert_matches(avior, model, binary, [np.array([2**31 - 1, -5, 1], np.int32)])
    too_large = np.array([2**31 - 1, 1, -5], np.int32)
    assert tosa.run(binary, [too_large])[1] == tosa.UNPREDICTABLE
    np.save(avior.folder / "x.npy", too_large)
    files = ("--input", "x.npy", "--output", "y.npy")
    assert "i32" in avior("run", model, "--engine", "reference", *files, status=1).stderr


def test_a_variable_is_not_taken_for_a_constant(avior):
    g = Graph()
    total = g.variable([1, 2], "INT32")
    added = g.op("ADD", [g.input([2], "INT32"), g.op("IDENTITY", [total])])
    message = avior("check", avior.file(g.serialize([added]), "model.tosa"), status=1).stderr
    assert f'"{total.name}" is a variable' in message


def test_every_operator_that_we_lack_is_named(avior):
    g = Graph()
    binary = g.serialize([g.op("EXP", [g.op("FLOOR", [g.input([4], "FP32")])])])
    message = avior("check", avior.file(binary, "model.tosa"), status=1).stderr
    assert "lacks the TOSA operators FLOOR, EXP" in message


@pytest.mark.parametrize("path", shared.models("core"), ids=shared.stem)
def test_an_exported_model_computes_what_tflm_does(avior, path):
    stacks = tflite.seeded_inputs(path, samples=1)
    expected = [stack.tobytes() for stack in oracle.expected(path, stacks)]
    assert tosa.run(exported(avior, path), [stack[0] for stack in stacks]) == (expected, tosa.VALID)


def literal(random, element, shape, limit=127):
    low = 0 if element.startswith("u8") else -limit
    return f"tensor({element}{shape}, {random.integers(low, limit, np.prod(shape)).tolist()})"


@pytest.mark.parametrize(
    ("dtype", "x", "out", "weight", "bias"),
    [
        ("int8", "i8(0.05, -7)", "i8(0.11, 4)", "i8(0.003, 0)", "i32"),
        ("uint8", "u8(0.05, 120)", "u8(0.11, 131)", "u8(0.003, 60)", "i32"),
        ("int16", "i16(0.0002, 0)", "i16(0.00047, 0)", "i8(0.003, 0)", "i64"),
        ("int16", "i16(0.0002, 0)", "i16(0.00047, 0)", "i8(0.003, 0)", "i32"),
    ],
)
def test_our_operators_export_exactly(avior, dtype, x, out, weight, bias):
    random = np.random.default_rng(0)
    shapes = ([6, 3, 2, 4], [1, 3, 3, 8], [6, 4])
    full, depthwise, matrix = (literal(random, weight, shape) for shape in shapes)
    biases = literal(random, bias, [6], 9000)
    calls = [
        f"conv2d(x, {full}, {biases}, stride: [4, 3], activation: relu, out: {out})",
        f"conv2d(x, {full}, padding: same, dilation: 2, out: {out})",
        f"depthwise_conv2d(x, {depthwise}, padding: [0, 2, 1, 0], stride: 2, out: {out})",
        f"transpose_conv2d(x, {full}, stride: [2, 3], out: {out})",
        f"transpose_conv2d(x, {full}, stride: 2, padding: same, out: {out})",
        f"dense(x, {matrix}, {biases}, out: {out})",
        *(f"{name}(x, y, out: {out})" for name in ("add", "subtract", "multiply")),
        *(
            f"{name}(x, size: [2, 3], stride: 2, padding: same)"
            for name in ("avg_pool2d", "max_pool2d")
        ),
        *(f"{name}(x, axes: [1, 2], out: {out})" for name in ("sum", "mean")),
        *("max(x, axes: [1, 3])", "arg_max(x, axis: 2)", "arg_min(x)", f"quantize(x, out: {out})"),
        *(
            "maximum(x, reverse(x, axes: [1, 3]))",
            "pack(x, x, axis: 1)",
            "depth_to_space(x, block: 2)",
        ),
        *(
            f"{name}(x, before: [0, 1, 0, 2], after: [0, 3, 1, 0])"
            for name in ("pad", "mirror_pad")
        ),
        "slice(x, begin: [0, 7, 1, 0], size: [1, 3, 2, 4], step: [1, -2, 3, 1])",
        *("tile(y, repeats: [2, 3])", "resize_nearest(x, size: [16, 12], half_pixel: true)"),
    ]
    if dtype != "int16":
        calls += ["softmax(x)", "softmax(reshape(x, shape: [1, -1]))", "tanh(x)", "relu6(x)"]
        calls.append(f"conv2d(x, {literal(random, weight, [6, 1, 1, 2])}, out: {out})")
    if dtype == "int8":
        calls.append(f"matmul(x, y, transpose_left: true, out: {out})")
    text = f"model m(x: {x}[1, 8, 6, 4], y: {out}[6, 1]) {{ ({', '.join(calls)}) }}"
    model = avior.file(text.encode(), "model.avior")
    inputs = [tosa.noise(random, shape, dtype) for shape in ([1, 8, 6, 4], [6, 1])]
    assert_matches(avior, model, exported(avior, model), inputs, engines=["reference"])


@pytest.mark.parametrize("depth", [1, 10, 4095])
def test_an_exported_softmax_builds_again_for_u55(avior, depth):
    text = f"model m(x: i8(0.05, 3)[1, 3, {depth}]) {{ softmax(x) }}"
    model = avior.file(text.encode(), "model.avior")
    binary, x = exported(avior, model), tosa.noise(np.random.default_rng(0), [1, 3, depth], "int8")
    # The sums of these rows are the greatest and the least that there are.
    x[0, :2], x[0, 1, 0] = -128, 127
    assert_matches(avior, model, binary, [x], engines=["reference"])
    assert placements(avior, "exported.tosa") == {"npu"}
    assert "warning" not in avior("check", "exported.tosa").stderr
    assert_matches(avior, avior.build(avior.folder / "exported.tosa"), binary, [x], ["npu"])


def test_a_layer_with_no_exact_counterpart_is_named(avior):
    text = b"model m(x: i8(0.1, 0)[1, 2, 2, 1]) { let up = resize_bilinear(x, size: 4); up }"
    message = avior("export", avior.file(text, "m.avior"), "-o", "m.tosa", status=1).stderr
    assert '"up"' in message and "`resize_bilinear`" in message
    assert not (avior.folder / "m.tosa").exists()
