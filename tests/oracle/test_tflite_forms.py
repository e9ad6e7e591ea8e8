"""The other forms in which converters have written a model give the same binary, or an error."""

from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

from harness import tflite

DIGITS = Path(__file__).parents[2] / "examples/digits/models/digits.tflite"


def assert_builds_as_digits(avior, variant):
    expected = avior.build(avior.file(DIGITS.read_bytes())).read_bytes()
    assert avior.build(variant).read_bytes() == expected


def test_operator_codes_in_the_old_one_byte_field(avior):
    model = tflite.unpack(DIGITS)
    for code in model.operatorCodes:
        code.deprecatedBuiltinCode = max(code.builtinCode, code.deprecatedBuiltinCode)
        code.builtinCode = 0
    assert_builds_as_digits(avior, tflite.pack(model))


def test_buffers_after_the_flatbuffer(avior):
    model, start, tail = tflite.unpack(DIGITS), 2 * DIGITS.stat().st_size, b""
    for buffer in model.buffers:
        if buffer.data is not None:
            buffer.offset, buffer.size = start + len(tail), len(buffer.data)
            tail, buffer.data = tail + bytes(buffer.data), None
    assert tail
    assert_builds_as_digits(avior, tflite.pack(model).ljust(start, b"\0") + tail)


def test_a_signature_of_another_subgraph_is_not_the_models(avior):
    model = tflite.unpack(DIGITS)
    graph = model.subgraphs[0]
    ends = [[schema.TensorMapT("key", ends[0])] for ends in (graph.inputs, graph.outputs)]
    model.signatureDefs = [
        schema.SignatureDefT(*ends, name, subgraph)
        for name, subgraph in (("set_up", 1), ("run", 0))
    ]
    [signature] = tflite.unpack(avior.build(tflite.pack(model))).signatureDefs
    assert signature.signatureKey == b"run"


def test_weights_compressed_for_tflm_are_named(avior):
    model = tflite.unpack(DIGITS)
    weights = max((b for b in model.buffers if b.data is not None), key=lambda b: len(b.data))
    weights.data = weights.data[: len(weights.data) // 2]
    model.metadata = [schema.MetadataT("COMPRESSION_METADATA", 0)]
    message = avior("check", avior.file(tflite.pack(model)), status=1).stderr
    assert "compressed for TensorFlow Lite Micro" in message
