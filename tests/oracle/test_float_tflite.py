"""Half-float and weight-only TFLite models, and TensorFlow's spellings, for the quantizer."""

import json

import numpy as np
import pytest

from harness import oracle
from harness.builder import Builder


def network(storage):
    """A dense layer with weights in this `storage`, GELU by way of POW and DIV, and a square."""
    random, model = np.random.default_rng(0), Builder()
    stored = random.integers(-127, 128, (8, 16)).astype(np.int8)

    def apply(name, *operands, table=None):
        inputs = [
            model.constant(np.array(x, "f4")) if isinstance(x, float) else x for x in operands
        ]
        result = model.tensor([1, 8], "float32")
        model.operator(name, inputs, [result], table)
        return result

    x = model.input([1, 16], "float32")
    if storage == "float32":
        weights = model.constant(stored.astype(np.float32) / 256)
    elif storage == "hybrid":
        weights = model.constant(stored, 1 / 256)
    else:
        half = storage == "float16"
        narrow = (
            model.constant(stored.astype("f2") / 256) if half else model.constant(stored, 2**-8)
        )
        weights = model.tensor([8, 16], "float32")
        model.operator("DEQUANTIZE", [narrow], [weights])
    x = apply("FULLY_CONNECTED", x, weights, -1, table="FullyConnected")
    inner = apply("ADD", x, apply("MUL", apply("POW", x, 3.0), 0.044715))
    gate = apply("ADD", apply("TANH", apply("MUL", inner, 0.7978846)), 1.0)
    gelu = apply("DIV", apply("MUL", x, gate), 2.0, table="Div")
    return model.finish([apply("SQUARE", gelu)])


@pytest.mark.parametrize("storage", ["float32", "float16", "dequantized", "hybrid"])
def test_the_quantized_model_follows_litert(avior, storage):
    inputs = np.random.default_rng(1).normal(size=(60, 1, 16)).astype(np.float32)
    np.save(avior.folder / "samples.npy", inputs)
    options = ["--calibration", "samples.npy", "--activations", "i16", "-o", "quantized.avior"]
    avior("quantize", avior.file(network(storage)), *options)

    layers = json.loads(avior("check", "quantized.avior", "--format", "json").stdout)["operators"]
    assert [layer["op"] for layer in layers] == ["dense", "gelu", "multiply"]
    ours = avior.run(avior.folder / "quantized.avior", [inputs], outputs=1)[0]
    theirs = oracle.run_litert(network("float32"), [inputs])[0]
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("storage", ["float16", "hybrid"])
def test_narrow_weights_run_as_floats(avior, storage):
    inputs = np.random.default_rng(1).normal(size=(5, 1, 16)).astype(np.float32)
    theirs = oracle.run_litert(network("float32"), [inputs])[0]
    for model, engine in [
        (network(storage), "npu"),
        (avior.to_text(network(storage)), "reference"),
    ]:
        ours = avior.run(model, [inputs], engine=engine, outputs=1)[0]
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)
