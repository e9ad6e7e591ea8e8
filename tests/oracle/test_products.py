"""Transposed convolutions and products of matrices equal the oracle, and run on the NPU."""

import json

import numpy as np
import pytest

import products
from harness import oracle, shared, tflite, vela
from harness.builder import Builder

FAMILIES = {
    products.transpose_conv: ("int8", "uint8", "int16", "float32"),
    products.matmul: ("int8", "int16", "float32"),
    products.dense_with_runtime_weights: ("int8", "uint8"),
}
CASES = [
    pytest.param(family, dtype, id=f"{family.__name__}-{dtype}")
    for family, dtypes in FAMILIES.items()
    for dtype in dtypes
]
MODELS = [path for path in shared.cases() if "transpose_conv" in path.stem or "matmul" in path.stem]
MODELS += [
    path for path in shared.models("reports") if path.stem.startswith(("tconv", "attention"))
]


def placements(avior, model):
    report = json.loads(avior("check", avior.file(model), "--format", "json").stdout)
    return {operator["placement"] for operator in report["operators"]}


@pytest.mark.parametrize(("family", "dtype"), CASES)
def test_random_layers(avior, family, dtype):
    for seed in range(12):
        print("seed", seed)
        model, target = family(np.random.default_rng(seed), dtype), shared.TARGETS[seed % 6]
        inputs = tflite.seeded_inputs(model)
        wanted = oracle.expected(model, inputs)
        oracle.assert_identical(avior.run(model, inputs, engine="reference"), wanted)
        oracle.assert_identical(avior.run(model, inputs, "--target", target), wanted)
        oracle.assert_identical(oracle.expected(avior.export(model), inputs), wanted)
        assert placements(avior, model) == {"cpu" if dtype == "float32" else "npu"}


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_shared_models(avior, path):
    inputs = tflite.seeded_inputs(path)
    oracle.assert_identical(avior.run(path, inputs), oracle.expected(path, inputs))
    assert placements(avior, path) == {"npu"}


def test_velas_product_with_a_transposed_side(avior):
    """Its first DMA copies that side onto itself."""
    builder, random = Builder(), np.random.default_rng(0)
    inputs = [products.source(builder, random, "int8", [1, rows, 64]) for rows in (24, 8)]
    y = products.feature(builder, random, "int8", [1, 24, 8], 8)
    builder.operator("BATCH_MATMUL", inputs, [y], "BatchMatMul", adjY=True)
    model = builder.finish([y])
    compiled = vela.compile_with_vela(model, "ethos-u55-128", "--optimise", "Size")
    avior("inspect", compiled)
    samples = tflite.seeded_inputs(model)
    oracle.assert_identical(avior.run(compiled, samples), oracle.expected(model, samples))


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
def test_signed_weights_with_a_zero_point(avior, name, dtype):
    """TFLM's convolutions ignore it, and its dense layers do not."""
    builder, random = Builder(), np.random.default_rng(0)
    is_dense = name == "FULLY_CONNECTED"
    shape = [8, 8] if is_dense else [8, 1, 1, 8]
    x = products.source(builder, random, dtype, shape)
    filters = builder.constant(random.integers(-127, 128, shape, "int8"), 0.01, 30)
    inputs = [x, filters, products.bias(builder, random, dtype, x, filters)]
    y = products.feature(builder, random, dtype, shape, 3)
    table, options = (
        ("FullyConnected", {}) if is_dense else ("Conv2D", {"strideW": 1, "strideH": 1})
    )
    builder.operator(name, inputs, [y], table, **options)
    model = builder.finish([y])
    samples = tflite.seeded_inputs(model)
    for engine in ("reference", "npu"):
        found = avior.run(model, samples, engine=engine)
        oracle.assert_identical(found, oracle.expected(model, samples))
