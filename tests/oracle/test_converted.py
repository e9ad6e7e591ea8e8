"""What converters write and runtimes run, however odd, is compiled and computes the same."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from harness import oracle, tflite
from harness.converted import assert_follows, assert_offloaded
from harness.network import Network, diagnose

U8 = ("uint8", 0.03, 120)


def test_a_dense_layer_has_a_fused_tanh(avior):
    net = Network()
    inputs = [net.image([1, 16]), net.constant(np.eye(16, dtype="int8"), 0.5), -1]
    out, options = ("int8", 1 / 128, 0), {"fusedActivationFunction": 4}
    result = net.apply("FULLY_CONNECTED", inputs, [1, 16], out, "FullyConnected", **options)
    assert_follows(avior, net.finish([result]), lambda x: np.tanh(x / 2), "fused-activation", 2)


def test_a_convolution_skips_a_fused_tanh_as_both_runtimes_do(avior):
    net = Network()
    result = net.conv(net.image([1, 4, 4, 2]), 3, fusedActivationFunction=4)
    assert_offloaded(avior, net.finish([result]), rules=[("warning", "fused-activation")])


@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESHAPE", "TRANSPOSE", "PAD"])
def test_values_move_between_unequal_scales(avior, name):
    net = Network()
    parameter, shape = {
        "RESIZE_BILINEAR": ([8, 8], [1, 8, 8, 2]),
        "RESHAPE": ([2, 16], [2, 16]),
        "TRANSPOSE": ([0, 3, 1, 2], [1, 2, 4, 4]),
        "PAD": ([[0, 0], [1, 0], [0, 2], [0, 0]], [1, 5, 6, 2]),
    }[name]
    inputs = [net.input([1, 4, 4, 2], *U8), net.integers(parameter)]
    result = net.apply(name, inputs, shape, ("uint8", 0.05, 90))
    assert_offloaded(avior, net.finish([result]), rules=[("note", "reinterpreted-values")])


def test_weights_have_four_bits(avior):
    net = Network()
    result = net.conv(net.image([1, 5, 5, 3]), 3)
    weights = net.graph.tensors[net.graph.operators[0].inputs[1]]
    weights.type, buffer = schema.TensorType.INT4, net.model.buffers[weights.buffer]
    buffer.data = buffer.data[:41]
    assert_offloaded(avior, net.finish([result]))


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights_equal_dense_ones(avior, block):
    net = Network()
    blocks = net.random.integers(-127, 128, (6, 12 // block, block)).astype("int8")
    is_kept = net.random.random(blocks.shape[:2]) < 0.4
    weights = net.constant((blocks * is_kept[..., None]).reshape(6, 12), 0.002)
    inputs = [net.image([1, 12]), weights, -1]
    result = net.apply("FULLY_CONNECTED", inputs, [1, 6], ("int8", 0.02, 0))
    dense = net.finish([result])
    rows = schema.Int32VectorT([0, *np.cumsum(is_kept.sum(1))])
    columns = schema.Uint16VectorT(np.nonzero(is_kept)[1].astype("uint16"))
    levels = [schema.DimensionMetadataT(0, 6), schema.DimensionMetadataT(1, 0, 1, rows, 2, columns)]
    layout = schema.SparsityParametersT([0, 1], [], levels)
    if block > 1:
        layout = schema.SparsityParametersT(
            [0, 1, 2], [1], [*levels, schema.DimensionMetadataT(0, block)]
        )
    net.graph.tensors[weights].sparsity = layout
    net.model.buffers[net.graph.tensors[weights].buffer].data = blocks[is_kept].view("u1").ravel()
    assert_offloaded(avior, net.finish([result]), lambda _, x: oracle.run_tflm(dense, x))


def test_a_stale_plan_goes_and_other_metadata_stays(avior):
    net = Network()
    result = net.conv(net.image([1, 4, 4, 2]), 2)
    entries = {"OfflineMemoryAllocation": bytes(200), "labels.scale": b"cat\0dog", '"é\n': b"1"}
    net.model.metadata = [
        schema.MetadataT(name, net.graph.tensors[net.constant(np.frombuffer(data, "u1"))].buffer)
        for name, data in entries.items()
    ]
    data = net.finish([result])
    for source in (data, avior.to_text(data)):
        built = tflite.unpack(avior.build(source))
        found = {m.name.decode(): bytes(built.buffers[m.buffer].data) for m in built.metadata}
        plan, _timing = found.pop("OfflineMemoryAllocation"), found.pop("AviorTiming")
        assert len(plan) == 12 + 4 * len(built.subgraphs[0].tensors)
        assert found == {name: entries[name] for name in list(entries)[1:]}
    net.model.metadata.pop()
    avior("import", avior.file(net.finish([result])), "-o", "imported.avior", "--update")


def test_an_empty_operand_is_joined(avior):
    net = Network()
    x, empty = net.image([1, 3, 4]), net.tensor([1, 3, 0], "int8", 0.5, 0)
    element = net.element(x)
    net.graph.tensors[empty].quantization = net.graph.tensors[x].quantization
    result = net.apply("CONCATENATION", [empty, x, x], [1, 3, 8], element, "Concatenation", axis=2)
    assert_offloaded(avior, net.finish([result]))


def test_a_wide_transposed_convolution_has_a_narrow_bias(avior):
    net = Network()
    weights = net.constant(net.random.integers(-127, 128, (3, 3, 3, 4)).astype("int8"), 0.002)
    bias = net.constant(net.random.integers(-(10**6), 10**6, 3).astype("int32"), 2e-7)
    inputs = [net.integers([1, 6, 6, 3]), weights, net.input([1, 3, 3, 4], "int16", 1e-4), bias]
    options = {"strideW": 2, "strideH": 2, "quantizedBiasType": schema.TensorType.INT32}
    out = ("int16", 2e-4, 0)
    result = net.apply("TRANSPOSE_CONV", inputs, [1, 6, 6, 3], out, "TransposeConv", **options)
    assert_offloaded(avior, net.finish([result]), oracle.expected)


@pytest.mark.parametrize(
    ("blocks", "padding", "crops", "layers"),
    [
        ([2, 3], [[2, 3], [3, 5]], [[0, 1], [0, 2]], 1),
        ([3, 3], [[6, 2], [0, 2]], [[0, 2], [0, 0]], 1),
        ([2, 2], [[0, 1], [0, 1]], [[1, 0], [0, 0]], None),  # It crops more than it pads.
    ],
)
def test_a_dilation_is_written_with_batches(avior, blocks, padding, crops, layers):
    net, copies = Network(), 2 * blocks[0] * blocks[1]
    x, both = net.image([2, 7, 7, 3]), net.integers(blocks)
    small = [(7 + sum(sides)) // block for sides, block in zip(padding, blocks, strict=True)]
    inputs = [x, both, net.integers(padding)]
    batches = net.apply("SPACE_TO_BATCH_ND", inputs, [copies, *small, 3], net.element(x))
    inner = net.conv(batches, 4, padding=1)
    large = [(n - 2) * block - sum(c) for n, block, c in zip(small, blocks, crops, strict=True)]
    inputs = [inner, both, net.integers(crops)]
    data = net.finish([net.apply("BATCH_TO_SPACE_ND", inputs, [2, *large, 4], net.element(inner))])
    assert_offloaded(avior, data, oracle.expected)
    assert layers in (None, avior.to_text(data, "--flat").read_text().count("let "))


@pytest.mark.parametrize("element", [("int8", 0.1, 7), U8, ("int16", 0.001, 0)])
@pytest.mark.parametrize(
    ("axis", "positions"),
    [(2, [1, 3, 5, 7]), (-1, [7, 0, 0, 3, 1, 6, 2, 2, 5]), (1, [[2, 0], [1, 1]]), (0, 1)],
)
def test_a_gather_has_constant_positions(avior, element, axis, positions):
    net = Network()
    inputs = [net.input([2, 3, 8], *element), net.integers(positions)]
    shape = np.take(np.zeros((2, 3, 8)), positions, axis).shape
    assert_offloaded(
        avior, net.finish([net.apply("GATHER", inputs, shape, element, "Gather", axis=axis)])
    )


@pytest.mark.parametrize("out", [("int8", 0.011, -20), U8])
def test_a_float_island_is_one_table(avior, out):
    net, floats = Network(), ("float32", None, 0)

    def function(name, *inputs, element=floats):
        return net.apply(name, inputs, [2, 128], element)

    x = function("DEQUANTIZE", net.image([2, 128]))
    half, zero = (net.constant(np.array(value, "float32")) for value in (0.5, 0))
    softplus = function("LOG", function("ADD", function("EXP", x), half))
    is_positive = function("GREATER", x, zero, element=("bool", None, 0))
    wave = function("DIV", function("SIN", x), function("ADD", function("SQUARE", x), half))
    chosen = function("SELECT_V2", is_positive, softplus, wave)
    turned = net.apply("TRANSPOSE", [chosen, net.integers([1, 0])], [128, 2], floats)
    data = net.finish([net.apply("QUANTIZE", [turned], [128, 2], out)])
    assert_offloaded(avior, data)
    assert avior.to_text(data, "--flat").read_text().count("let ") == 2


def test_a_bias_can_overflow_the_sum(avior):
    net = Network()
    inputs = [net.image([1, 4]), net.constant(np.full((2, 4), 100, "int8"), 1.0)]
    for bias, rules in ((2**31 - 60_000, set()), (2**31 - 40_000, {("warning", "sum-overflow")})):
        operands = [*inputs, net.constant(np.array([0, bias], "int32"))]
        net.graph.operators = []
        result = net.apply("FULLY_CONNECTED", operands, [1, 2], ("int8", 1e6, 0))
        assert diagnose(avior, net.finish([result]))[0] == rules


@pytest.mark.parametrize(
    ("name", "words"),
    [("PAD", "its input 1 is computed at run time"), ("L2_NORMALIZATION", "does not know")],
)
def test_the_reason_for_the_cpu_is_the_true_one(avior, name, words):
    net = Network()
    x = net.image([1, 4])
    inputs = [x, net.input([2, 2], "int32")] if name == "PAD" else [x]
    path = avior.file(net.finish([net.apply(name, inputs, [1, 4], net.element(x))]))
    message = avior("check", path).stderr
    assert words in message and ("does not know" in message) == (name != "PAD")


def segmenter():
    """Its height and width are open, and it scales its input up by what SHAPE says."""
    net, index = Network(), ("int32", None, 0)
    x = net.image([1, 1, 1, 3])
    bounds = map(net.integers, ([1], [3], [1]))
    size = net.apply("SHAPE", [x], [4], index, "Shape", outType=schema.TensorType.INT32)
    size = net.apply("STRIDED_SLICE", [size, *bounds], [2], index, "StridedSlice")
    size = net.apply("MUL", [size, net.integers([2, 3])], [2], index, "Mul")
    large = net.apply("RESIZE_NEAREST_NEIGHBOR", [x, size], [1, 1, 1, 3], net.element(x))
    scores = net.conv(large, 2)
    rows = net.apply("RESHAPE", [scores, net.integers([-1, 2])], [1, 2], net.element(scores))
    for tensor in (net.graph.tensors[at] for at in (x, large, scores)):
        tensor.shapeSignature = [-1, -1, -1, tensor.shape[3]]
    return net, rows


def test_open_axes_are_named_and_can_be_sized(avior):
    net, result = segmenter()
    path = avior.file(net.finish([result]), "open.tflite")
    [warning] = [line for line in avior("check", path).stderr.splitlines() if "warning" in line]
    assert "dynamic-shape" in warning and "axis 1 (height) and axis 2 (width)" in warning
    net.graph.tensors[0].shape = [2, 4, 5, 3]
    fixed = net.finish([result])
    inputs = tflite.seeded_inputs(fixed)
    wanted = oracle.run_litert(fixed, inputs)
    oracle.assert_identical(avior.run(path, inputs, "--input-shape", "2,4,5,3"), wanted)
    avior("import", path, "--input-shape", "t0=2x4x5x3")
    oracle.assert_identical(avior.run(path.with_suffix(".avior"), inputs, outputs=1), wanted)
    avior("check", "open.avior", "--input-shape", "2,4,5,3", status=2)
    for setting in ("[2, 4, 5, 3]", "{ t0 = [2, 4, 5, 3] }", '"2,4,5,3"', "[[2, 4, 5, 3]]"):
        (avior.folder / "avior.toml").write_text(f"input-shape = {setting}")
        oracle.assert_identical(avior.run(path, inputs), wanted)
        assert diagnose(avior, path) == ({("note", "folded-shapes")}, [])


def test_a_wrong_recorded_shape_is_not_copied(avior):
    net = Network()
    result = net.conv(net.image([1, 6, 6, 2]), 3)
    net.graph.tensors[result].shape = [1, 4, 4, 3]
    assert_offloaded(avior, net.finish([result]), rules=[("warning", "recorded-shape")])


def test_an_input_that_is_also_a_variable_is_refused(avior):
    net = Network()
    x = net.image([1, 4])
    net.graph.tensors[x].isVariable = True
    data = net.finish([net.dense(x, 3, net.element(x))])
    assert "is also a variable" in avior("check", avior.file(data), status=1).stderr


def test_check_refuses_what_build_would(avior):
    text = "model m(x: i8(0.5, 0)[1, 4096, 4096, 16]) { max_pool2d(x, size: 2) }"
    path = avior.file(text.encode(), "m.avior")
    assert "limit-exceeded" in avior("build", path, "-o", "m.tflite", status=1).stderr
    assert "limit-exceeded" in avior("check", path, status=1).stderr
    report = json.loads(avior("check", path, "--format", "sarif", status=1).stdout)
    assert report["runs"][0]["results"][0]["ruleId"] == "limit-exceeded"


def test_a_vendors_operator_keeps_scales_that_fit_no_axis(avior):
    net, scales = Network(), np.linspace(0.1, 0.6, 6, dtype="float32")
    inputs = [net.image([1, 4]), net.constant(np.ones((2, 3, 4), "int8"), scales)]
    result = net.apply("CUSTOM", inputs, [1, 6], ("int8", 0.5, 0))
    net.model.operatorCodes[0].customCode = "blocked_dense"
    graph = tflite.unpack(avior.build(net.finish([result]))).subgraphs[0]
    assert list(graph.tensors[graph.operators[0].inputs[1]].quantization.scale) == list(scales)
