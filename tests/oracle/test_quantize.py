"""Quantized trained models, as LiteRT runs them, against the float ones and other quantizers."""

import json

import pytest

from harness import floats
from harness.floats import CASES


@pytest.mark.parametrize(
    ("name", "activations"),
    [
        ("resnet8", "i8"),
        ("resnet8", "i16"),
        ("yunet", "i8"),
        ("yunet", "i16"),
        ("dtln", "i8"),
        ("dtln", "i16"),
    ],
)
def test_loses_no_more_than_the_best_other_tool(avior, name, activations):
    case, model = CASES[name], avior.folder / "quantized.tflite"
    avior(*floats.arguments(case, case.save("calibration", avior.folder), activations, model))
    floats.compiled(avior, model)
    measured = floats.sqnr(case.expected(), case.found(model))
    assert measured >= case.best[activations] - 0.5

    test = case.save("test", avior.folder)
    compared = json.loads(
        avior("compare", case.path, model, "-i", *test, "--format", "json").stdout
    )
    scored = next(each for each in compared["outputs"] if case.output in (None, each["name"]))
    # LiteRT's reference kernels round a little differently from TensorFlow Lite Micro's.
    assert scored["sqnr_db"] == pytest.approx(measured, abs=1)
