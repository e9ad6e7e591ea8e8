"""Operators that move elements equal the oracle on both engines, and once exported again."""

import json

import numpy as np
import pytest

from harness import oracle, shared, tflite
from movers import MOVERS, Mover

# Neither TFLM nor LiteRT has a kernel for these.
NO_ORACLE = {("blocks", "int16"), ("resize_bilinear", "int32"), ("resize_nearest", "int32")}
CASES = [
    pytest.param(mover, dtype, id=f"{mover.__name__}-{dtype}")
    for mover in MOVERS
    for dtype in ("int8", "uint8", "int16", "int32", "float32")
    if (mover.__name__, dtype) not in NO_ORACLE
]


def report(avior, model):
    return json.loads(avior("check", avior.file(model), "--format", "json").stdout)


@pytest.mark.parametrize(("mover", "dtype"), CASES)
def test_random_attributes(avior, mover, dtype):
    is_intricate = mover.__name__.startswith(("resize", "strided"))
    for seed in range(12 if is_intricate else 3):
        print("seed", seed)
        model = mover(np.random.default_rng(seed), Mover(dtype))
        inputs = tflite.seeded_inputs(model)
        wanted = oracle.expected(model, inputs)
        for engine in ("reference", "npu"):
            oracle.assert_identical(avior.run(model, inputs, engine=engine), wanted)
        oracle.assert_identical(oracle.expected(avior.export(model), inputs), wanted)
        rules = {found["rule"] for found in report(avior, model)["diagnostics"]}
        assert dtype == "float32" or rules <= {"npu-resize-factor"}


def test_a_slice_with_an_ellipsis_and_a_new_axis(avior):
    builder = Mover("int8")
    ranges = [builder.numbers(each) for each in ([1, 0, 0, 4], [2, 0, 0, 0], [1, 1, 1, -2])]
    inputs, masks = [builder.source([2, 3, 4, 5]), *ranges], {"ellipsisMask": 2, "newAxisMask": 4}
    model = builder.last("STRIDED_SLICE", inputs, [[1, 3, 4, 1, 2]], "StridedSlice", **masks)
    [x] = tflite.seeded_inputs(model)
    wanted = [x[:, 1:2, ..., np.newaxis, 4:0:-2]]
    oracle.assert_identical(avior.run(model, [x]), wanted)
    oracle.assert_identical(oracle.expected(avior.export(model), [x]), wanted)


def test_a_size_that_is_computed_from_a_shape(avior):
    """As Keras writes an upsampling layer under a dynamic batch."""
    builder = Mover("int8")
    x, shape = builder.source([1, 3, 5, 2]), builder.tensor([4], "int32")
    sides, size = builder.tensor([2], "int32"), builder.tensor([2], "int32")
    builder.operator("SHAPE", [x], [shape], "Shape", outType=2)
    ranges = [builder.numbers([number]) for number in (1, 3, 1)]
    builder.operator("STRIDED_SLICE", [shape, *ranges], [sides], "StridedSlice")
    builder.operator("MUL", [sides, builder.numbers([2, 3])], [size], "Mul")
    model = builder.last("RESIZE_NEAREST_NEIGHBOR", [x, size], [[1, 6, 15, 2]])
    found = report(avior, model)
    assert [(each["op"], each["placement"]) for each in found["operators"]] == [
        ("resize_nearest", "npu")
    ]
    [image] = tflite.seeded_inputs(model)
    oracle.assert_identical(avior.run(model, [image]), [image.repeat(2, 2).repeat(3, 3)])


def test_a_dynamic_batch_is_folded_with_one_note(avior):
    model = shared.SHARED / "models/reports/keras_dynamic_reshape.tflite"
    found = report(avior, model)
    assert [each["rule"] for each in found["diagnostics"]] == ["folded-shapes"]
    assert {each["placement"] for each in found["operators"]} == {"npu"}
    assert avior("import", model, "-o", "m.avior").stderr.count("folded-shapes") == 1
    inputs = tflite.seeded_inputs(model)
    oracle.assert_identical(avior.run(model, inputs), oracle.expected(model, inputs))
