"""Odd scales and zero points, as converters write them, compute what the runtimes do."""

import json

import numpy as np
import pytest

from harness import oracle, tflite
from harness.converted import assert_follows, assert_offloaded
from harness.network import Network, real, stored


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
