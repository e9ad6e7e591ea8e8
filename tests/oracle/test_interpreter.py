"""Compiled models run in TFLM's own interpreter, in the arena that the C header asks for."""

import itertools
import re

import numpy as np
import pytest
from flatbuffers import flexbuffers

from harness import board, oracle, shared, tflite
from harness.builder import Builder

MODELS = shared.SHARED / "models"
DEDICATED = ("--target", "ethos-u65-256")
SMALL = ("--target", "ethos-u55-64", "--optimise", "Size")


def mixed(avior, model, period):
    """`model` as text, with one layer in each `period` kept on the CPU."""
    text, count = avior.to_text(model, "--flat"), itertools.count(1)

    def mark(match):
        return match[0] if next(count) % period else f"#[cpu] {match[0]}"

    text.write_text(re.sub(r"(?m)^ +let ", mark, text.read_text()))
    return text


def arena_bytes(avior, model, *options):
    avior("build", model, "--output-format", "c", "-o", "m.h", *options)
    return int(re.search(r"M_ARENA_BYTES (\d+)", (avior.folder / "m.h").read_text())[1])


def assert_runs(avior, path, source, options, samples):
    inputs = tflite.seeded_inputs(path, samples)
    compiled = avior.build(source, *options)
    found = board.run(avior, compiled, inputs, arena_bytes(avior, source, *options))
    oracle.assert_identical(found, oracle.expected(path, inputs))
    return tflite.operator_names(compiled)


def scores(name):
    """With the last hidden tensors as outputs too, since a softmax saturates."""
    model = tflite.unpack(MODELS / f"{name}.tflite")
    graph = model.subgraphs[0]
    hidden = [op.outputs[0] for op in graph.operators[-4:-1] if len(op.outputs)]
    graph.outputs, model.signatureDefs = sorted({*graph.outputs, *hidden}), None
    return tflite.pack(model)


@pytest.mark.parametrize("options", [(), SMALL, DEDICATED], ids=["quick", "small", "dedicated"])
@pytest.mark.parametrize(
    ("name", "period", "samples"),
    [
        ("core/kws_ref_model", 3, 2),
        ("core/pretrainedResnet_quant", 4, 2),
        ("field/kws_ds_cnn_int16", 4, 2),
        ("field/keras_lstm_mnist", 2, 4),
        ("field/mww_v2_okay_nabu", 19, 6),
        ("awkward/dtln_noise_suppression", 2, 4),
    ],
)
def test_cpu_and_npu_take_turns(avior, name, period, samples, options):
    model = scores(name)
    operators = assert_runs(avior, model, mixed(avior, model, period), options, samples)
    assert "ethos-u" in operators and set(operators) != {"ethos-u"}


@pytest.mark.parametrize("mode", ["Shared_Sram", "Dedicated_Sram_256KB"])
def test_cpu_and_ethos_u85_take_turns(avior, mode):
    model, options = scores("core/kws_ref_model"), ["--target", "ethos-u85-256", "--memory-mode"]
    assert "ethos-u" in assert_runs(avior, model, mixed(avior, model, 3), [*options, mode], 2)


@pytest.mark.parametrize("name", ["core/vww_96_int8", "field/mww_v2_okay_nabu"])
def test_a_model_that_is_offloaded_whole(avior, name):
    model = scores(name)
    assert assert_runs(avior, model, avior.file(model), (), 4) == ["ethos-u"]


def detection():
    model, boxes, most = Builder(), 300, 10
    found = [model.input([1, boxes, size], "float32") for size in (4, 21)]
    anchors = model.constant(np.full([boxes, 4], 0.5, np.float32))
    outputs = [
        model.tensor(shape, "float32") for shape in ([1, most, 4], [1, most], [1, most], [1])
    ]
    model.operator("CUSTOM", [*found, anchors], outputs)
    model.model.operatorCodes[0].customCode = "TFLite_Detection_PostProcess"
    options = {"max_detections": most, "max_classes_per_detection": 1, "num_classes": 20}
    options |= {f"{axis}_scale": 5.0 for axis in "yxhw"}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.9}
    model.graph.operators[0].customOptions = list(flexbuffers.Dumps(options))
    return model.finish(outputs)


@pytest.mark.parametrize(
    "model",
    [
        MODELS / "reports/tconv_stride4.tflite",
        MODELS / "reports/attention_qk.tflite",
        shared.SHARED / "cases/0026-transpose_conv-int16.tflite",
        detection(),
    ],
    ids=["transposed", "matmul", "transposed_int16", "detection"],
)
def test_the_arena_has_room_for_what_kernels_borrow(avior, model):
    text = avior.to_text(model)
    text.write_text(re.sub(r"(?m)^model ", "#[cpu] model ", text.read_text()))
    assert "ethos-u" not in assert_runs(avior, model, text, (), 1)


@pytest.mark.parametrize(
    "body",
    [
        "sum(x, axes: [3], out: i16(0.1, 0))",
        "softmax(softmax(softmax(softmax(softmax(softmax(x))))))",
        "max_pool2d(x, size: 3, padding: [2, 2, 2, 2])",
    ],
    ids=["sums", "tables", "written_as_two"],
)
def test_the_arena_has_room_for_layers_from_text(avior, body):
    text = avior.folder / "m.avior"
    text.write_text(f"#[cpu] model m(x: i16(0.001, 0)[1, 64, 64, 2]) {{ {body} }}")
    assert_runs(avior, avior.export(text), text, (), 1)


def test_a_wrong_plan_shows(avior):
    """The interpreter, and not the simulator, decides where a tensor lies."""
    model = scores("core/kws_ref_model")
    source, inputs = mixed(avior, model, 3), tflite.seeded_inputs(model)
    data = avior.build(source).read_bytes()
    compiled = tflite.unpack(data)
    plan = bytes(compiled.buffers[compiled.metadata[0].buffer].data)
    words = np.frombuffer(plan, "<i4").copy()
    words[3 + compiled.subgraphs[0].inputs[0]] += 16
    found = board.run(avior, avior.file(data.replace(plan, words.tobytes())), inputs, 1 << 20)
    with pytest.raises(AssertionError, match="Mismatched elements"):
        oracle.assert_identical(found, oracle.expected(model, inputs))
