"""The ONNX reader, judged by ONNX's own node tests and by ONNX Runtime."""

import json
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnxruntime import quantization

from harness.onnx_models import assert_close, expected, found
from harness.shared import REPOSITORY, SHARED

FLOAT = SHARED / "float"

# The variants that the manual lists as not taken, by what the refusal says.
REFUSALS = re.compile(
    "Avior does not (take|compute with)|Avior takes (one|only) |in training mode|holds no elements"
    "|no result that Avior computes|its exponent|samples at positions|uses opset"
    "|`i8` has no scale|elements, found `(bool|f32|i64|u32|u64)`"
)


def documented_operators():
    """Those that take computed tensors, and those that take only constants."""
    table = (REPOSITORY / "docs/onnx.md").read_text().split("## Operators")[1].split("##")[0]
    cells = [row.split("|")[1] for row in table.splitlines() if row.startswith("| ")]
    names = [set(re.findall(r"`(\w+)`", cell)) for cell in cells]
    return set().union(*names[:-1]), names[-1] | {"Range"}


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value)


def with_one_input(case, is_computed):
    """The case's model with all inputs but the first as constants, and that first input."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    inputs = list(zip(case.model.graph.input, map(as_array, case.data_sets[0][0]), strict=True))
    del model.graph.input[:]
    # Every case of this one also asks for the statistics, which only training needs.
    if model.graph.node[0].op_type == "LayerNormalization":
        del model.graph.output[1:], model.graph.node[0].output[1:]
    if is_computed and inputs and inputs[0][1].dtype.kind == "f" and inputs[0][1].size:
        declared, sample = inputs.pop(0)
    else:
        declared, sample = helper.make_tensor_value_info("unused", 1, [1]), np.zeros(1)
    model.graph.input.append(declared)
    model.graph.initializer.extend(numpy_helper.from_array(x, own.name) for own, x in inputs)
    return model, sample.astype(np.float32)


def test_the_node_tests_pass_or_are_refused_for_a_documented_reason(avior):
    computed, constant = documented_operators()
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    passed, faults = [], []
    for case in cases:
        graph = case.model.graph
        operator = graph.node[0].op_type
        has_tensors = all(own.type.HasField("tensor_type") for own in [*graph.input, *graph.output])
        is_taken = len(graph.node) == 1 and operator in computed | constant and has_tensors
        # This one tells apart doubles that are one `f32`.
        if not is_taken or "tied_maxima" in case.name:
            continue
        model, sample = with_one_input(case, operator not in constant)
        onnx.save(model, avior.folder / "case.onnx")
        try:
            results = found(avior, avior.folder / "case.onnx", [sample])
        except AssertionError as error:
            faults += [] if REFUSALS.search(str(error)) else [f"{case.name}: {error}"]
            continue
        wanted = case.data_sets[0][1][: len(model.graph.output)]
        for ours, theirs in zip(results, map(as_array, wanted), strict=True):
            tolerance = 1e-4 if theirs.dtype.itemsize > 2 or theirs.dtype.kind in "iub" else 1e-2
            pair = (ours.astype(float), theirs.astype(float))
            if ours.shape != theirs.shape or not np.allclose(*pair, tolerance, tolerance, True):
                faults.append(f"{case.name} differs")
        passed.append(operator)
    print(f"{len(passed)} cases pass")
    assert faults == []
    # ONNX tests `Not` only at opset 1, and `QLinear` stands for ONNX Runtime's operators.
    assert (computed | constant) - set(passed) <= {"Not", "QLinear"}


def samples(name, count=1):
    def load(suffix=""):
        return np.load(FLOAT / f"{name}.test{suffix}.npy")[5 : 5 + count].astype(np.float32)

    match name:
        case "dtln":
            return [load(), load(".state")]
        case "espcn":
            return [load() / 255]
        case "mobilenet_v3":
            return [load().repeat(2, 2).repeat(2, 3) / 128 - 1]
    return [load()]


def layers(avior, path, *options):
    return json.loads(avior("check", path, "--format", "json", *options).stdout)["operators"]


@pytest.mark.parametrize("name", ["dtln", "espcn", "mobilenet_v3", "yunet"])
def test_a_float_model_equals_onnx_runtime_with_no_transposition_inside(avior, name):
    path, inputs = FLOAT / f"{name}.onnx", samples(name)
    options = ["--input-shape", "1,3,64,64"] if name == "yunet" else []
    assert_close(found(avior, path, inputs, *options), expected(path, inputs))
    assert "transpose" not in [layer["op"] for layer in layers(avior, path, *options)[1:]]


def test_outputs_end_a_model_early_and_open_extents_are_asked_for(avior):
    path, inputs = FLOAT / "yunet.onnx", samples("yunet")
    assert "--input-shape" in avior("check", path, status=1).stderr
    avior("import", path, "-o", "cut.avior", "--input-shape", "1,3,64,64", "--outputs", "bbox_8")
    ours = avior.run(avior.folder / "cut.avior", inputs, engine="reference", outputs=1)
    assert_close(ours, expected(path, inputs, ["bbox_8"]))


def test_compare_ends_a_model_where_quantize_did(avior):
    path, cut = FLOAT / "espcn.onnx", onnx.load(FLOAT / "espcn.onnx").graph.node[0].output[0]
    np.save(avior.folder / "samples.npy", samples("espcn", 3)[0])
    avior("quantize", path, "--calibration", "samples.npy", "-o", "cut.tflite", "--outputs", cut)
    command = ["compare", path, "cut.tflite", "-i", "samples.npy", "--format", "json"]
    avior(*command, status=1)
    assert json.loads(avior(*command, "--outputs", cut).stdout)["outputs"][0]["sqnr_db"] > 25


def sqnr(ours, theirs):
    return 10 * np.log10(np.sum(theirs**2) / np.sum((ours - theirs) ** 2))


def assert_as_good_as_onnx_runtime(avior, quantized, original, stack, output):
    """Rounding differs and then spreads, so each is measured against the float model."""
    count = len(onnx.load(quantized).graph.output)
    ours = avior.run(quantized, [stack], outputs=count)[output]
    theirs, exact = (
        np.stack([expected(path, [sample[None]])[output] for sample in stack])
        for path in (quantized, original)
    )
    assert sqnr(ours, exact) > sqnr(theirs, exact) - 1 > 15


def test_a_qdq_model_runs_on_the_npu_as_well_as_in_onnx_runtime(avior):
    path = FLOAT / "yunet.qdq.onnx"
    assert_as_good_as_onnx_runtime(avior, path, FLOAT / "yunet.onnx", samples("yunet", 8)[0], 6)
    on_cpu = {layer["op"] for layer in layers(avior, path) if layer["placement"] != "npu"}
    assert on_cpu == {"quantize", "dequantize"}


def test_a_layer_that_a_qdq_model_leaves_in_floats_stays_so(avior):
    path = FLOAT / "espcn.qdq.onnx"
    assert_as_good_as_onnx_runtime(avior, path, FLOAT / "espcn.onnx", samples("espcn", 2)[0], 0)
    places = [layer["placement"] for layer in layers(avior, path) if layer["op"] == "conv2d"]
    assert places == ["npu", "npu", "npu", "cpu"]


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("weights", ["QInt8", "QUInt8"])
def test_what_onnx_runtime_quantizes_to_uint8_is_all_on_the_npu(avior, form, weights):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[1, 3, 6, 6] x) => (float[1, 5] y) {
            a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
            b = Relu(a)
            c = Conv <pads = [1, 1, 1, 1], group = 4> (b, w2)
            d = Add(b, c)
            e = Sigmoid(d)
            f = Concat <axis = 1> (d, e)
            g = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (f)
            h = Flatten(g)
            y = Gemm <transB = 1> (h, w3, b3)
        }""")
    shapes = {"w1": (4, 3, 3, 3), "b1": (4,), "w2": (4, 1, 3, 3), "w3": (5, 72), "b3": (5,)}
    for name, shape in shapes.items():
        values = random.normal(0.05, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    original, quantized = avior.folder / "float.onnx", avior.folder / "quantized.onnx"
    onnx.save(model, original)
    stack = random.normal(size=(30, 3, 6, 6)).astype(np.float32)

    class Reader(quantization.CalibrationDataReader):
        feeds = ({"x": sample[None]} for sample in stack)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(
        original,
        quantized,
        Reader(),
        quantization.QuantFormat[form],
        per_channel=weights == "QInt8",
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType[weights],
    )
    assert_as_good_as_onnx_runtime(avior, quantized, original, stack, 0)
    on_cpu = [layer["op"] for layer in layers(avior, quantized) if layer["placement"] != "npu"]
    assert on_cpu == ["quantize", "dequantize"]
