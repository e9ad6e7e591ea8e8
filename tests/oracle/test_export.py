"""An exported file computes what its source does, in TFLM and LiteRT."""

import numpy as np
import pytest

from harness import oracle, shared, tflite

# Between them: float edges, uint8, int16, LSTM state and intermediates, and SVDF.
PASSED_THROUGH = {
    *("keras_lstm_mnist", "kws_ds_cnn_int16", "micro_speech_quantized", "mobilenet_v1_025_uint8"),
    *("person_detect", "rnnoise_int8", "yolo_lc_192", "keyword_scrambled_8bit", "pretrainedResnet"),
}
MODELS = shared.models("core") + [
    path
    for path in shared.models("field") + shared.models("awkward")
    if path.stem in PASSED_THROUGH
]


def interface(model):
    """The names, types and shapes of the inputs and outputs, and the signature's keys."""
    unpacked = tflite.unpack(model)
    graph = unpacked.subgraphs[0]
    ends = [graph.tensors[index] for index in [*graph.inputs, *graph.outputs]]
    keys = {
        (signature.signatureKey, entry.name, graph.tensors[entry.tensorIndex].name)
        for signature in unpacked.signatureDefs or []
        for entry in signature.inputs + signature.outputs
    }
    return [(end.name, end.type, tflite.indices(end.shape)) for end in ends], keys


def check_same_results(original, exported):
    inputs = tflite.seeded_inputs(original)
    oracle.assert_identical(oracle.expected(exported, inputs), oracle.expected(original, inputs))


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_a_model_survives_text(avior, path):
    exported = avior.export(avior.to_text(path))
    assert tflite.operator_names(exported) == tflite.operator_names(path)
    check_same_results(tflite.expose_hidden(path), tflite.expose_hidden(exported))


@pytest.mark.parametrize("path", MODELS + shared.models("reports"), ids=shared.stem)
def test_a_model_keeps_its_interface(avior, path):
    assert interface(avior.export(path)) == interface(path)


@pytest.mark.parametrize("path", shared.cases(), ids=shared.stem)
def test_a_case_computes_the_same_in_litert(avior, path):
    inputs = tflite.seeded_inputs(path, samples=1)
    oracle.assert_identical(
        oracle.run_litert(avior.export(path), inputs), oracle.run_litert(path, inputs)
    )


@pytest.mark.parametrize("element", ["i8(0.05, -7)", "u8(0.05, 120)", "i16(0.0002, 0)", "f32"])
@pytest.mark.parametrize(
    "call",
    [
        "max_pool2d(x, size: 3, stride: 2, padding: [2, 1, 0, 2])",
        "max_pool2d(x, size: 2, activation: clip(-0.5, 0.75))",
        "max_pool2d(x, size: 2, activation: clip(0.0, 6.0))",
        "avg_pool2d(x, size: 3, stride: 2, padding: [1, 1, 1, 1])",
        "avg_pool2d(x, size: [4, 3], padding: [3, 0, 1, 2], activation: clip(-0.25, 0.5))",
        "avg_pool2d(x, size: [12, 11], padding: [11, 10, 6, 7], activation: relu)",
        "add(x, x, activation: clip(-1.5, 0.5), out: ELEMENT)",
    ],
)
def test_what_tflite_cannot_express_is_decomposed(avior, call, element):
    source = avior.folder / "model.avior"
    body = call.replace("ELEMENT", element)
    source.write_text(f"model m(x: {element}[2, 8, 10, 3]) {{\n    {body}\n}}\n")
    exported = avior.export(source)
    inputs = tflite.seeded_inputs(exported)
    wanted = avior.run(source, inputs, engine="reference", outputs=1)
    assert len(np.unique(wanted[0])) > 5
    oracle.assert_identical(oracle.expected(exported, inputs), wanted)
    oracle.assert_identical(oracle.run_litert(exported, inputs), wanted)


def test_weights_stored_after_the_flatbuffer(avior):
    """Converters do so for large models: a buffer then holds an offset and a size."""
    path = shared.models("core")[1]
    model, start, tail = tflite.unpack(path), 1 << 16, b""
    for buffer in model.buffers:
        if buffer.data is not None:
            buffer.offset, buffer.size = start + len(tail), len(buffer.data)
            tail, buffer.data = tail + buffer.data.tobytes(), None
    check_same_results(path, avior.export(tflite.pack(model).ljust(start, b"\0") + tail))


def test_custom_operators_survive_text_and_a_build(avior):
    """Only the output is compared: SignalEnergy leaves the bins outside its band unwritten."""
    path = shared.SHARED / "models" / "awkward" / "audio_preprocessor_int8.tflite"
    text = avior.to_text(path)
    check_same_results(path, avior.export(text))
    signal = {name for name in tflite.operator_names(path) if name.startswith("Signal")}
    assert signal and signal <= set(tflite.operator_names(avior.build(text)))
