"""Masks, spectra and whole-number inputs: read as ONNX Runtime reads them, and then quantized.

The quantized results are LiteRT's. A step of 1/127 in a layer's weights leaves about 45 dB.
"""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import floats
from harness.onnx_models import assert_close, expected, found

COUNT = 40
HEADER = '<ir_version: 9, opset_import: ["": 20, "com.microsoft": 1]>'


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def save(avior, text, constants):
    model = onnx.parser.parse_model(f"{HEADER} net {text}")
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, avior.folder / "net.onnx")
    return avior.folder / "net.onnx"


def quantized(avior, text, constants, stacks, activations="i16", target="ethos-u55-128"):
    """The SQNR on the second half of `stacks`, and the operators, which must all be on the NPU."""
    path, result = save(avior, text, constants), avior.folder / "quantized.tflite"
    first = [stack[0] for stack in stacks]
    assert_close(found(avior, path, first), expected(path, first))
    data = [avior.folder / f"{index}.npy" for index in range(len(stacks))]
    for file, stack in zip(data, stacks, strict=True):
        np.save(file, stack[:COUNT])
    options = ["--activations", activations, "--target", target, "-o", result]
    avior("quantize", path, "--calibration", *data, *options)
    avior.build(result, "--verify", "--target", target)
    layers = json.loads(avior("check", result, "--target", target, "--format", "json").stdout)
    assert {layer["placement"] for layer in layers["operators"]} == {"npu"}
    test = [stack[COUNT:] for stack in stacks]
    theirs = np.stack([expected(path, sample)[0] for sample in zip(*test, strict=True)])
    sqnr = floats.sqnr(theirs, floats.real_outputs(result, test)[0])
    print(f"{sqnr:.1f} dB")
    return sqnr, [layer["op"] for layer in layers["operators"]]


CAUSAL = np.tril(np.ones((8, 8), bool))
SCORES = 2 * normal(2 * COUNT, 1, 8, 8)
LENGTHS = np.arange(8) <= np.arange(2 * COUNT).reshape(-1, 1, 1, 1) % 8


@pytest.mark.parametrize(
    "body",
    [
        "a = Add(x, both) y = Softmax(a)",
        "a = Add(x, mask) b = Add(a, bias) y = Softmax(b)",
        "a = Add(x, mask) b = Mul(a, half) y = Softmax(b)",
        "a = Add(x, mask) p = Softmax(a) lost = IsNaN(p) y = Where(lost, zero, p)",
    ],
)
@pytest.mark.parametrize(("activations", "least"), [("i8", 25), ("i16", 50)])
def test_a_constant_mask_leaves_the_scores_their_range(avior, body, activations, least):
    mask, bias = np.where(CAUSAL, 0, -1e9), normal(8, 8)
    constants = {"mask": mask, "bias": bias, "both": mask + bias, "half": 0.5, "zero": 0.0}
    text = f"(float[1, 8, 8] x) => (float[1, 8, 8] y) {{ {body} }}"
    sqnr, operators = quantized(avior, text, constants, [SCORES], activations)
    assert sqnr > least and "select" not in operators


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("bool", "a = Where(seen, x, least)"),
        ("float", "hidden = Sub(one, seen) m = Mul(hidden, least) a = Add(x, m)"),
        ("int32", "f = Cast <to = 1> (seen) h = Sub(one, f) m = Mul(h, least) a = Add(x, m)"),
    ],
)
def test_a_mask_may_be_an_input(avior, kind, body):
    inputs = f"float[1, 8, 8] x, {kind}[1, 1, 8] seen"
    text = f"({inputs}) => (float[1, 8, 8] y) {{ {body} y = Softmax(a) }}"
    seen = LENGTHS.astype("float32" if kind == "float" else kind)
    constants = {"one": 1.0, "least": np.finfo(np.float32).min}
    assert quantized(avior, text, constants, [SCORES, seen])[0] > 50


def test_a_comparison_chooses_between_computed_values(avior):
    body = "a = MatMul(x, w) more = Greater(a, x) y = Where(more, a, x)"
    text = f"(float[1, 8, 8] x) => (float[1, 8, 8] y) {{ {body} }}"
    assert quantized(avior, text, {"w": normal(8, 8) / 3}, [SCORES], "i8")[0] > 30


def test_an_activation_that_is_spelled_with_a_choice_is_recognised(avior):
    body = "above = Greater(x, zero) low = Mul(x, slope) y = Where(above, x, low)"
    text = f"(float[1, 8, 8] x) => (float[1, 8, 8] y) {{ {body} }}"
    assert quantized(avior, text, {"zero": 0.0, "slope": 0.1}, [SCORES])[1] == ["leaky_relu"]


def test_an_embedding_is_looked_up_on_the_u85(avior):
    text = "(int32[1, 6] ids) => (float[1, 6, 8] y) { e = Gather(table, ids) y = MatMul(e, w) }"
    ids = np.random.default_rng(0).integers(0, 50, (2 * COUNT, 1, 6), np.int32)
    constants = {"table": normal(50, 16), "w": normal(16, 8)}
    assert quantized(avior, text, constants, [ids], target="ethos-u85-256")[0] > 40


@pytest.mark.parametrize("first", ["t = Identity(x)", "t = Transpose <perm = [0, 2, 1]> (x)"])
def test_bytes_that_the_model_converts_are_an_input(avior, first):
    body = f"{first} f = Cast <to = 1> (t) y = MatMul(f, w)"
    pixels = np.random.default_rng(0).integers(0, 256, (2 * COUNT, 1, 8, 8), np.uint8)
    text = f"(uint8[1, 8, 8] x) => (float[1, 8, 8] y) {{ {body} }}"
    assert quantized(avior, text, {"w": normal(8, 8) / 255}, [pixels])[0] > 40


SPECTRUM = (
    "z = STFT(x, step, window) squares = Mul(z, z) power = ReduceSum <keepdims = 0> (squares, last)"
)


@pytest.mark.parametrize(
    ("body", "least"),
    [
        ("m = MatMul(power, bank) p = Add(m, guard) y = Log(p)", 30),
        ("p = Max(power, guard) y = Log(p)", 30),
        ("r = Sqrt(power) s = Mul(r, r) p = Max(s, guard) y = Log(p)", 30),
        ("y = Sqrt(power)", 40),
    ],
)
def test_a_spectrum_keeps_its_quiet_parts(avior, body, least):
    # Clips whose powers span 50 dB, where one 16-bit table for `log` has about 20.
    loudness = 10 ** np.random.default_rng(0).uniform(-2.5, 0, (2 * COUNT, 1, 1, 1))
    clips = (loudness * normal(2 * COUNT, 1, 64, 1)).astype(np.float32)
    bank = np.maximum(0, 1 - abs(np.arange(17)[:, None] - 2 * np.arange(1, 8)) / 2)
    constants = {"step": 8, "window": np.hanning(32), "last": [-1], "bank": bank, "guard": 1e-7}
    text = f"(float[1, 64, 1] x) => (float[1, 5, N] y) {{ {SPECTRUM} {body} }}"
    assert quantized(avior, text, constants, [clips])[0] > least


def test_a_norm_serves_rows_of_very_different_variance(avior):
    rows = SCORES * np.geomspace(0.03, 1, 8, dtype=np.float32)[:, None]
    text = "(float[1, 8, 8] x) => (float[1, 8, 8] y) { y = LayerNormalization(x, gain) }"
    assert quantized(avior, text, {"gain": np.ones(8)}, [rows])[0] > 30


@pytest.mark.parametrize(
    "body",
    [
        'y = com.microsoft.FusedConv <activation = "Relu"> (x, w, b)',
        'y = com.microsoft.FusedConv <activation = "LeakyRelu", activation_params = [0.2]> (x, w)',
        "y = com.microsoft.BiasGelu(x, b)",
        "y = com.microsoft.FastGelu(x, b)",
        "y = com.microsoft.QuickGelu(x)",
        'f = Flatten <axis = 3> (x) y = com.microsoft.FusedGemm <activation = "Tanh"> (f, m, b)',
        "r = Relu(x) s = Sqrt(r) p = Mul(s, s) floored = Max(p, tiny) y = Log(floored)",
        "top = ReduceMax <keepdims = 0> (x) low = Sub(top, two) y = Clip(x, low)",
    ],
)
def test_other_nodes_equal_onnx_runtime(avior, body):
    constants = {"w": normal(4, 4, 1, 1), "b": normal(4), "m": normal(4, 4), "two": 2.0}
    constants["tiny"] = 1e-12
    path = save(avior, f"(float[1, 4, 4, 4] x) => (float[] y) {{ {body} }}", constants)
    assert_close(found(avior, path, [normal(1, 4, 4, 4)]), expected(path, [normal(1, 4, 4, 4)]))


def test_whole_numbers_of_24_bits_become_the_same_floats(avior):
    path = save(avior, "(int64[6] x) => (float[6] y) { y = Cast <to = 1> (x) }", {})
    values = np.array([0, -1, 255, -256, 2**23 - 1, -(2**23)])
    assert_close(found(avior, path, [values]), expected(path, [values]), 0)


def test_an_input_that_chooses_a_branch_can_be_fixed(avior):
    branches = "then_branch = a () => (r) { r = Relu(x) }, else_branch = b () => (n) { n = Neg(x) }"
    body = f"wide = Equal(rate, usual) y = If <{branches}> (wide)"
    text = f"(float[1, 4] x, int64 rate) => (float[1, 4] y) {{ {body} }}"
    path, x = save(avior, text, {"usual": 16000}), normal(1, 4)
    assert "`--input-shape rate=VALUE`" in avior("check", path, status=1).stderr
    for rate in [8000, 16000]:
        ours = found(avior, path, [x], "--input-shape", f"rate={rate}")
        assert_close(ours, expected(path, [x, np.array(rate)]))
