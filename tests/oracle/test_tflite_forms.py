"""The other forms in which converters have written a model give the same binary."""

from pathlib import Path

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
