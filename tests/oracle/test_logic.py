"""TFLite's comparisons, selections and logical operators run on the NPU, and equal the oracle."""

import json

import numpy as np
import pytest

from harness import oracle
from harness.builder import Builder

SHAPE = [1, 4, 5, 6]
COMPARISONS = ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]


def masked(comparison, scales):
    """`a` where it compares so with `b` and is not less than a constant, else `b`."""
    model = Builder()
    a, b = (
        model.input(shape, "int8", scale, -3)
        for shape, scale in zip([SHAPE, [6]], scales, strict=True)
    )
    floor = model.constant(np.array([-1], np.int8), scales[0], -3)
    first, low, high, both = (model.tensor(SHAPE, "bool") for _ in range(4))
    result = model.tensor(SHAPE, "int8", scales[0], -3)
    model.operator(comparison, [a, b], [first])
    model.operator("LESS", [a, floor], [low])
    model.operator("LOGICAL_NOT", [low], [high])
    model.operator("LOGICAL_AND", [first, high], [both])
    model.operator("SELECT_V2", [both, a, b], [result])
    return model.finish([result, first])


def operators(avior, model):
    report = json.loads(avior("check", avior.file(model), "--format", "json").stdout)
    return report["operators"]


@pytest.mark.parametrize("scale", [1 / 256, 1 / 255, 0.3])
@pytest.mark.parametrize("comparison", COMPARISONS)
def test_they_run_on_the_npu_and_equal_the_oracle(avior, comparison, scale):
    model = masked(comparison, [scale, scale])
    random = np.random.default_rng(0)
    inputs = [random.integers(-4, 4, [8, *shape], np.int8) for shape in (SHAPE, [6])]
    wanted = oracle.expected(model, inputs)
    assert {operator["placement"] for operator in operators(avior, model)} == {"npu"}
    for engine in ("reference", "npu"):
        oracle.assert_identical(avior.run(model, inputs, engine=engine), wanted)
    exported = avior.export(model).read_bytes()
    oracle.assert_identical(oracle.expected(exported, inputs), wanted)


@pytest.mark.parametrize("scales", [[0.001, 0.001], [0.1, 0.2]])
def test_a_comparison_that_rounds_or_rescales_is_left_to_the_firmware(avior, scales):
    assert operators(avior, masked("EQUAL", scales))[0]["placement"] == "cpu"


def test_an_integer_division_rounds_towards_zero(avior):
    model = Builder()
    x, quotient = model.input([4], "int32"), model.tensor([4], "int32")
    divisors = model.constant(np.array([2, 2, -2, -2], np.int32))
    model.operator("DIV", [x, divisors], [quotient], "Div")
    data, inputs = model.finish([quotient]), [np.array([[7, -7, 7, -7]], np.int32)]
    assert operators(avior, data)[0]["op"] != "foreign"
    assert avior.run(data, inputs, engine="reference")[0].tolist() == [[3, -3, -3, 3]]
