"""What converters write and runtimes run, however odd, is compiled and computes the same."""

import json

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from harness import oracle, tflite
from harness.network import Network, diagnose, real, stored

U8 = ("uint8", 0.03, 120)


def assert_offloaded(avior, data, reference=oracle.run_litert, rules=()):
    found, on_cpu = diagnose(avior, data)
    assert (on_cpu, found) == ([], set(rules))
    inputs = tflite.seeded_inputs(data, 3)
    wanted = reference(data, inputs)
    for engine in ("npu", "reference"):
        oracle.assert_identical(avior.run(data, inputs, engine=engine), wanted)
    oracle.assert_identical(avior.run(avior.to_text(data), inputs, outputs=len(wanted)), wanted)


def assert_follows(avior, data, function, rule, steps=1):
    """The only output is `function` of the real inputs, and there is a warning."""
    found, on_cpu = diagnose(avior, data)
    assert on_cpu == [] and ("warning", rule) in found
    graph, inputs = tflite.unpack(data).subgraphs[0], tflite.seeded_inputs(data, 3)
    reals = [real(graph.tensors[at], x) for at, x in zip(graph.inputs, inputs, strict=True)]
    wanted = stored(graph.tensors[graph.outputs[0]], function(*reals))
    assert len(np.unique(wanted)) > 1
    # What is exported must run on either runtime.
    for result in (avior.run(data, inputs), oracle.run_litert(avior.export(data), inputs)):
        assert np.abs(result[0] - wanted).max() <= steps


def test_layers_of_other_scales_share_a_bias(avior):
    net = Network()
    first = net.conv(net.image([1, 6, 6, 4]), 4)
    second = net.conv(first, 4, size=1)
    net.graph.operators[1].inputs[2] = net.graph.operators[0].inputs[2]
    assert_offloaded(avior, net.finish([second]), oracle.run_tflm, [("warning", "bias-scale")])


def test_a_pruned_channel_has_the_scale_zero(avior):
    net = Network()
    result = net.conv(net.image([1, 5, 5, 3]), 4)
    for index in net.graph.operators[0].inputs[1:]:
        net.graph.tensors[index].quantization.scale[2] = 0
    assert_offloaded(avior, net.finish([result]), oracle.run_tflm, [("warning", "invalid-scale")])


@pytest.mark.parametrize("scales", [[np.nan, 1, 1, 1], [-1, 0, 1, 1], [0, np.inf, 1, 1]])
def test_a_scale_with_no_meaning_is_an_error_also_beside_a_zero(avior, scales):
    net = Network()
    result = net.conv(net.image([1, 5, 5, 3]), 4)
    net.graph.tensors[net.graph.operators[0].inputs[1]].quantization.scale = scales
    message = avior("build", avior.file(net.finish([result])), status=1).stderr
    assert "error[invalid-scale]" in message and "internal-error" not in message


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("scale", [1e-12, 1e-35])
def test_a_product_with_a_zero_state_has_nearly_no_scale(avior, dtype, scale):
    net = Network()
    x = net.input([1, 9], dtype, 0.01, 0)
    zero = net.constant(np.zeros((1, 9), dtype), 1.0)
    product = net.apply("MUL", [x, zero], [1, 9], (dtype, scale, 0))
    result = net.apply("ADD", [x, product], [1, 9], (dtype, 0.02, 0), "Add", potScaleInt16=False)
    assert_offloaded(avior, net.finish([result]), rules=[("warning", "multiplier-range")])


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "ADD", "QUANTIZE", "MUL"])
def test_a_far_too_fine_result_saturates(avior, dtype, name):
    net, out = Network(), (dtype, 1e-15, 0)
    x = net.input([1, 16], dtype, 0.01, 0)
    identity = net.constant(np.eye(16, dtype="int8"), 1.0)
    inputs = {"FULLY_CONNECTED": [x, identity, -1], "QUANTIZE": [x]}.get(name, [x, x])
    factor = net.constant(np.full((1,), 100, dtype), 0.5)
    result = net.apply(name, [x, factor] if name == "MUL" else inputs, [1, 16], out)
    assert_follows(avior, net.finish([result]), lambda x: x, "multiplier-range", steps=0)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", ["MUL", "QUANTIZE", "MEAN", "RELU", "LEAKY_RELU", "CONV_2D"])
def test_a_result_of_scale_zero_is_its_zero_point(avior, dtype, name):
    net, shape = Network(), [1, 3, 3, 4]
    x, out = net.input(shape, dtype, 0.03, 0), (dtype, 0.0, 7 if dtype == "int8" else 0)
    if name == "CONV_2D":
        weights = net.constant(net.random.integers(-99, 99, (4, 1, 1, 4)).astype("int8"), 0.01)
        bias = net.constant(np.arange(4, dtype="int32" if dtype == "int8" else "int64"), 0.0003)
        result = net.apply(name, [x, weights, bias], shape, out, "Conv2D", strideW=1, strideH=1)
    elif name == "MEAN":
        result = net.apply(name, [x, net.integers([1, 2])], [1, 4], out, "Reducer")
    elif name == "LEAKY_RELU":
        result = net.apply(name, [x], shape, out, "LeakyRelu", alpha=0.1)
    else:
        result = net.apply(name, [x, x] if name == "MUL" else [x], shape, out)
    rules = [("warning", "invalid-scale"), ("note", "reinterpreted-values")]
    assert_offloaded(avior, net.finish([result]), oracle.run_tflm, rules)


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"])
def test_zero_points_that_both_runtimes_skip_are_skipped(avior, name):
    net, shape, strides = Network(), [1, 1, 1, 4], {"strideW": 1, "strideH": 1}
    x, out = net.image(shape), ("int8", 0.03, 0)
    size = {"FULLY_CONNECTED": (4, 4), "DEPTHWISE_CONV_2D": shape}.get(name, (4, 1, 1, 4))
    values = net.random.integers(-99, 99, size).astype("int8")
    weights = net.constant(values, [0.002, 0.004, 0.001, 0.003], axis=3 * (size == shape))
    net.graph.tensors[weights].quantization.zeroPoint = [60, 0, -90, 50]
    bias = net.constant(np.zeros(4, "int32"))
    if name == "FULLY_CONNECTED":
        result = net.apply(name, [x, weights, -1], [1, 4], out, "FullyConnected")
    elif name == "TRANSPOSE_CONV":
        inputs = [net.integers(shape), weights, x]
        result = net.apply(name, inputs, shape, out, "TransposeConv", **strides)
    else:
        options = {"depthMultiplier": 1, **strides}
        result = net.apply(name, [x, weights, bias], shape, out, "DepthwiseConv2D", **options)
    for reference in (oracle.run_tflm, oracle.run_litert):
        assert_offloaded(avior, net.finish([result]), reference, [("warning", "zero-point-range")])


def set_filter_zero_points(path, zero_points):
    file = path.read_bytes()
    end = 8 + int.from_bytes(file[:8], "little")
    header, data = json.loads(file[8:end]), file[end:]
    [key] = [key for key in header if key.endswith("filter.zero_point")]
    added = np.array(zero_points, "<i4").tobytes()
    span = [len(data), len(data) + len(added)]
    header["old"] = header[key]
    header[key] = {"dtype": "I32", "shape": [len(zero_points)], "data_offsets": span}
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data + added)


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("zero_points", [[-128, 0, 127, 5], [1, 0, -2, 0]])
def test_each_channel_has_its_own_zero_point(avior, depthwise, zero_points):
    net, scales = Network(), np.array([0.002, 0.004, 0.001, 0.003], "float32")
    x = net.image([1, 3, 3, 4])
    reach = 128 if 127 in zero_points else 100
    weights = net.random.integers(1 - reach, reach, (4, 3, 3, 4)).astype("int8")
    weights[0, 0, 0, 0] = reach - 1
    weights, axis = (weights[:1], 3) if depthwise else (weights, 0)
    inputs = [x, net.constant(weights, scales, axis=axis), net.constant(np.zeros(4, "int32"))]
    net.graph.tensors[inputs[1]].quantization.zeroPoint = zero_points
    name, table = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if depthwise else ("CONV_2D", "Conv2D")
    options = {"padding": 1, "strideW": 1, "strideH": 1}
    result = net.apply(name, inputs, [1, 1, 1, 4], ("int8", 0.05, 0), table, **options)
    reals = (np.moveaxis(weights, axis, -1) - np.array(zero_points)) * scales
    formula = "snhwc,mhwc->snc" if depthwise else "snhwc,hwco->sno"

    def convolve(x):
        return np.einsum(formula, x, reals)[:, :, None, None]

    data = net.finish([result])
    if not depthwise:
        return assert_follows(avior, data, convolve, "zero-point-range")
    # The importer drops these zero points, but a weights file may still hold them.
    text = avior.to_text(data)
    set_filter_zero_points(text.with_suffix(".safetensors"), zero_points)
    [samples] = tflite.seeded_inputs(data, 3)
    wanted = stored(net.graph.tensors[result], convolve(real(net.graph.tensors[x], samples)))
    assert np.abs(avior.run(text, [samples], outputs=1)[0] - wanted).max() <= 1


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize(
    ("name", "function"), [("TANH", np.tanh), ("LOGISTIC", lambda x: 1 / (1 + np.exp(-x)))]
)
def test_a_sigmoid_has_a_calibrated_scale(avior, dtype, name, function):
    net, step = Network(), 1 / np.iinfo(dtype).max
    result = net.apply(name, [net.input([64], dtype, 4 * step, 0)], [64], (dtype, 1.5 * step, 0))
    steps = 1 if dtype == "int8" else 3
    assert_follows(avior, net.finish([result]), function, "quantization-mismatch", steps)


@pytest.mark.parametrize(
    ("name", "function", "scale"),
    [("MAX", np.max, 0.02), ("MAX", np.max, 0.07), ("AVERAGE", np.mean, 0.004)],
)
def test_a_pool_changes_the_scale(avior, name, function, scale):
    net, window = Network(), {"filterWidth": 3, "filterHeight": 3, "strideW": 3, "strideH": 3}
    x, out = net.image([1, 3, 3, 40]), ("int8", scale, -60)
    result = net.apply(f"{name}_POOL_2D", [x], [1, 1, 1, 40], out, "Pool2D", padding=1, **window)

    def pool(x):
        return function(x, axis=(2, 3), keepdims=True)

    assert_follows(avior, net.finish([result]), pool, "quantization-mismatch")


@pytest.mark.parametrize("name", ["CONCATENATION", "PACK"])
def test_tensors_of_other_scales_are_joined(avior, name):
    net = Network()
    inputs = [net.input([1, 8], "int8", scale, 3) for scale in (0.01, 0.04)]
    shape, options = ([2, 1, 8], {"valuesCount": 2}) if name == "PACK" else ([2, 8], {})
    result = net.apply(name, inputs, shape, ("int8", 0.03, -9), name.title(), **options)

    def join(a, b):
        return np.stack([a, b], 1).reshape(-1, *shape)

    assert_follows(avior, net.finish([result]), join, "quantization-mismatch")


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
