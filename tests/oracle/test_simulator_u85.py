"""The Ethos-U85 simulator earns its trust on Vela's streams, and on a binary of Arm's."""

import functools
import itertools
import json
import statistics
import subprocess
from pathlib import Path

import numpy as np
import pytest

from harness import oracle, tflite, u85_counts
from harness.calibration import STANDARD_INI
from harness.shared import SHARED, U85_TARGETS, cases, models, stem
from harness.vela import compile_with_vela


@functools.cache
def reference(path):
    inputs = tflite.seeded_inputs(path, samples=1 if path.stat().st_size > 1 << 18 else 2)
    return inputs, oracle.expected(path, inputs)


def inspect(avior, compiled, *options, status=0):
    return json.loads(
        avior("inspect", compiled, "--format", "json", *options, status=status).stdout
    )


def in_turn(paths):
    """Each model on one of the five sizes."""
    return [
        pytest.param(path, target, id=f"{path.stem}-{target}")
        for path, target in zip(paths, itertools.cycle(U85_TARGETS), strict=False)
    ]


def assert_verifies_and_is_exact(avior, compiled, source):
    report = inspect(avior, compiled)
    assert (report["violations"], report["warnings"]) == ([], [])
    inputs, wanted = reference(source)
    oracle.assert_identical(avior.run(compiled, inputs), wanted)


@pytest.mark.parametrize("target", U85_TARGETS)
@pytest.mark.parametrize("path", models("core"), ids=stem)
def test_velas_core_models_verify_and_equal_tflm(avior, path, target):
    assert_verifies_and_is_exact(avior, compile_with_vela(path, target), path)


# Between them: int16, LSTM, uint8, resizing, transposes, matrix products and long chains.
FIELD = [
    "kws_ds_cnn_int16",
    "keras_lstm_mnist",
    "mobilenet_v1_025_uint8",
    "rnnoise_int8",
    "sscma_yolov5_tiny_face",
    "vit_160_v1",
]


@pytest.mark.parametrize(
    ("path", "target"), in_turn(SHARED / f"models/field/{name}.tflite" for name in FIELD)
)
def test_velas_field_models_verify_and_equal_tflm(avior, path, target):
    assert_verifies_and_is_exact(avior, compile_with_vela(path, target), path)


NOT_EXACT = {
    "0036": "Vela's REDUCE_MIN without keep_dims is wrong",
    "0164": "Vela's REDUCE_MAX without keep_dims is wrong",
    "0274": "Vela's REDUCE_MIN without keep_dims is wrong",
    "0196": "Vela's nearest resize by a fraction is wrong without half-pixel centres",
    "0068": "Vela's int16 MUL is one step off on rare values",
    "0238": "Vela's int16 MUL is one step off on rare values",
    "0104": "LiteRT's PRELU is wrong for int16 slopes",
    "0170": "LiteRT's PRELU is wrong for int16 slopes",
}


def ordinary_cases():
    """One or a few operators each. Vela's SUM does not round as TFLM's does."""
    for path in cases():
        is_exact = path.stem[:4] not in NOT_EXACT and "SUM" not in tflite.operator_names(path)
        if is_exact and (path.stem.count("-") == 2 or "stride_4" in path.stem):
            yield path


@pytest.mark.parametrize(("path", "target"), in_turn(ordinary_cases()))
def test_velas_other_operators_verify_and_equal_tflm(avior, path, target):
    compiled = compile_with_vela(path, target)
    if "ethos-u" in tflite.operator_names(compiled):
        assert_verifies_and_is_exact(avior, compiled, path)


@pytest.mark.parametrize("name", ["cnn_a16", "cnn_softmax_a8", "tcn_a16", "transformer_a8"])
def test_velas_pytorch_graphs_equal_the_tosa_reference(avior, name):
    source = SHARED / "pytorch" / name
    command = [f"{source}.tosa", "--accelerator-config", "ethos-u85-256", "--output-format", "raw"]
    subprocess.run(["vela", *command, "--output-dir", avior.folder], check=True)
    compiled = avior.folder / f"{name}_vela.npz"
    assert inspect(avior, compiled)["violations"] == []
    avior("run", compiled, "--input", f"{source}.x0.npy", "--output", "y.npy")
    assert np.array_equal(np.load(avior.folder / "y.npy").flat, np.load(f"{source}.y0.npy").flat)


def test_arms_published_binary_equals_its_source(avior):
    folder = SHARED / "models/published/u85"
    assert_verifies_and_is_exact(avior, folder / "dnn_s_vela.tflite", folder / "dnn_s.tflite")


def test_the_verifier_finds_a_padding_that_vela_lets_overflow(avior):
    source = SHARED / "cases/0217-max_pool-int8-same_kernel_w_257.tflite"
    report = inspect(avior, compile_with_vela(source, "ethos-u85-512"), status=1)
    assert "uninitialised-read" in {violation["rule"] for violation in report["violations"]}


def test_vela_fills_the_state_in_a_run_of_its_own(avior):
    source = SHARED / "models/field/mww_v2_okay_nabu.tflite"
    # The last layer hides most of what the state does, so the model ends before it.
    model = tflite.unpack(source)
    graph = model.subgraphs[0]
    dense = [op for op in graph.operators if tflite.operator_name(model, op) == "FULLY_CONNECTED"]
    graph.outputs = [dense[-1].inputs[0]]
    model.signatureDefs = None
    data = tflite.pack(model)
    compiled, inputs = compile_with_vela(data, "ethos-u85-256"), tflite.seeded_inputs(data, 8)
    assert tflite.operator_names(compiled) == ["CALL_ONCE", "ethos-u"]
    assert inspect(avior, compiled)["violations"] == []
    oracle.assert_identical(avior.run(compiled, inputs), oracle.run_tflm(data, inputs))


def test_cycles_are_close_to_published_counts(avior):
    """Vela 5.2's streams stand in for those of Vela 5.0, on the sizes where they are alike."""
    errors = []
    for count in (count for count in u85_counts.COUNTS if count.macs <= 512):
        options = count.vela_options(Path(STANDARD_INI))
        compiled = compile_with_vela(count.model, f"ethos-u85-{count.macs}", *options)
        errors.append(abs(count.error(avior, compiled)))
    assert statistics.median(errors) <= u85_counts.MEDIAN_GOAL
    assert max(errors) <= u85_counts.WORST_GOAL
