"""After `avior check --fix`, a real model computes what TFLM computed for the original."""

import json
import re

from harness import oracle, shared, tflite

REPORTS = {path.stem: path for path in shared.models("reports")}


def rules(avior, text, status=0):
    report = json.loads(avior("check", text, "--format", "json", status=status).stdout)
    return [diagnostic["rule"] for diagnostic in report["diagnostics"]]


def test_a_missing_requantization_comes_back(avior):
    path = REPORTS["concat_requant"]
    text = avior.to_text(path)
    source = text.read_text()
    line = re.search(r" *let (\w+) = quantize\((\w+),.*\n", source)
    text.write_text(re.sub(rf"\b{line[1]}\b", line[2], source.replace(line[0], "")))
    assert rules(avior, text, status=1) == ["quantization-mismatch"]
    avior("check", text, "--fix")
    assert rules(avior, text) == []
    inputs = tflite.seeded_inputs(path)
    oracle.assert_identical(avior.run(text, inputs, outputs=1), oracle.expected(path, inputs))


def test_an_nchw_interface_becomes_nhwc(avior):
    path = REPORTS["nchw_conv"]
    text = avior.to_text(path)
    assert rules(avior, text) == ["nchw-interface"] * 2
    avior("check", text, "--fix")
    assert rules(avior, text) == [] and "transpose" not in text.read_text()

    def channels_last(stacks):
        return [stack.transpose(0, 1, 3, 4, 2) for stack in stacks]

    inputs = tflite.seeded_inputs(path)
    found = avior.run(text, channels_last(inputs), outputs=1)
    oracle.assert_identical(found, channels_last(oracle.expected(path, inputs)))
