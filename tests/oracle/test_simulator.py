"""The simulator earns its trust on streams that Avior did not write: Vela's, and vendors'."""

import functools
import itertools
import json
import math
import statistics

import numpy as np
import pytest

from harness import calibration, oracle, tflite
from harness.shared import SHARED, TARGETS, cases, models, stem
from harness.tflite import indices
from harness.vela import compile_with_vela


def before_softmax(model):
    """Cut, not extended, so that Vela still cascades the layers before it."""
    unpacked = tflite.unpack(model)
    graph = unpacked.subgraphs[0]
    names = tflite.operator_names(model)
    if "SOFTMAX" not in names:
        return tflite.contents(model)
    end = names.index("SOFTMAX")
    logits = indices(graph.operators[end].inputs)
    return tflite.with_graph(unpacked, graph.operators[:end], indices(graph.inputs), logits)


VIEWS = {"whole": tflite.contents, "logits": before_softmax, "hidden": tflite.expose_hidden}


@functools.cache
def reference(path, view):
    model = VIEWS[view](path)
    inputs = tflite.seeded_inputs(model, samples=1 if len(model) > 1 << 20 else 3)
    return model, inputs, oracle.expected(model, inputs)


def inspect(avior, compiled, *options, status=0):
    return json.loads(
        avior("inspect", compiled, "--format", "json", *options, status=status).stdout
    )


@pytest.mark.parametrize("optimise", ["Performance", "Size"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("path", models("core"), ids=stem)
def test_velas_core_models_verify_and_equal_tflm(avior, path, view, target, optimise):
    model, inputs, wanted = reference(path, view)
    compiled = compile_with_vela(model, target, "--optimise", optimise)
    report = inspect(avior, compiled)
    assert (report["violations"], report["cpu_operators"]) == ([], 0)
    oracle.assert_identical(avior.run(compiled, inputs, outputs=len(wanted)), wanted)


def test_velas_dense_layers_are_rarely_one_step_off(avior):
    """Vela works out a per-tensor dense layer's multiplier in float32, and TFLM in double."""
    model = tflite.expose_hidden(SHARED / "models/core/ad01_int8.tflite")
    unpacked = tflite.unpack(model)
    graph = unpacked.subgraphs[0]
    inputs = tflite.seeded_inputs(model, samples=1000)
    outputs = avior.run(compile_with_vela(model, "ethos-u55-128"), inputs)
    values = dict(
        zip(indices(graph.inputs) + indices(graph.outputs), inputs + outputs, strict=True)
    )
    # Each layer is judged on the input that it really had, so that errors cannot add up.
    for operator in graph.operators:
        source, result = operator.inputs[0], operator.outputs[0]
        layer = tflite.with_graph(unpacked, [operator], [source], [result])
        error = values[result].astype(int) - oracle.run_tflm(layer, [values[source]])[0]
        assert np.abs(error).max() <= 1
        assert np.count_nonzero(error) <= error.size // 20_000


# Vela's own stream is wrong for these, whatever executes it.
MISCOMPILED = {
    "0036-reduce_min-int8": "the pool's output has the wrong shape",
    "0164-reduce_max-uint8": "the pool's output has the wrong shape",
    "0274-reduce_min-int8": "the pool's output has the wrong shape",
    "0104-prelu-int16": "the input is overwritten while it is still needed",
    "0170-prelu-int16": "the input is overwritten while it is still needed",
    "0192-network-uint8": "a uint8 transpose runs as int8, clamped to 0..127",
    "0270-network-uint8": "a uint8 transpose runs as int8, clamped to 0..127",
    "0290-network-int8": "BLOCKDEP is too large before a strided convolution",
}


def ordinary_cases():
    """One or a few operators each. The cases with longer names probe limits."""
    for path in cases():
        # Vela's SUM does not round as TFLM's does.
        is_exact = path.stem not in MISCOMPILED and "SUM" not in tflite.operator_names(path)
        if path.stem.count("-") == 2 and is_exact:
            yield path


def is_one_step_off(path):
    """Vela's float32 multipliers, and its int16 softmax, differ from TFLM's on rare values."""
    rounded_otherwise = {"MUL", "LEAKY_RELU", "RELU", "SOFTMAX"}
    return path.stem.endswith("int16") and rounded_otherwise & set(tflite.operator_names(path))


@pytest.mark.parametrize(
    ("path", "target"),
    [
        pytest.param(path, target, id=f"{path.stem}-{target}")
        for path, target in zip(ordinary_cases(), itertools.cycle(TARGETS), strict=False)
    ],
)
def test_velas_other_operators_verify_and_equal_tflm(avior, path, target):
    """These reach modes that the core models do not: int16, tanh, upscaling, tiles, mirroring."""
    compiled = compile_with_vela(path, target)
    report = inspect(avior, compiled)
    assert report["violations"] == []
    if report["cpu_operators"] > 0:
        return
    _, inputs, wanted = reference(path, "whole")
    found = avior.run(compiled, inputs)
    if is_one_step_off(path):
        for ours, theirs in zip(found, wanted, strict=True):
            assert np.abs(ours.astype(int) - theirs).max() <= 1
            assert np.count_nonzero(ours != theirs) <= math.ceil(ours.size / 200)
    else:
        oracle.assert_identical(found, wanted)


@pytest.mark.parametrize(
    ("case", "target", "rule"),
    [
        # A table is loaded past the end of SHRAM.
        ("0140-network-int8", "ethos-u55-64", "shram-layout"),
        # A left padding of 128 does not fit its 7 bits, so the window moves.
        ("0217-max_pool-int8-same_kernel_w_257", "ethos-u55-128", "uninitialised-read"),
        # With stride 2, the second block already reads the last row that the kernel before writes.
        ("0290-network-int8", "ethos-u55-128", "block-dependency"),
    ],
)
def test_the_verifier_finds_real_mistakes_of_velas(avior, case, target, rule):
    compiled = compile_with_vela(SHARED / f"cases/{case}.tflite", target)
    assert inspect(avior, compiled, status=1)["violations"][0]["rule"] == rule


@pytest.mark.parametrize("path", models("published"), ids=stem)
def test_published_binaries_pass_the_verifier(avior, path):
    report = inspect(avior, path)
    assert report["violations"] == []
    assert report["cycles"] >= report["mac_floor_cycles"] > 0


@pytest.mark.parametrize("name", ["person_detect", "yolo_fastest_person"])
def test_published_binaries_equal_tflm_on_their_sources(avior, name):
    _, inputs, wanted = reference(SHARED / f"models/field/{name}.tflite", "whole")
    compiled = SHARED / f"models/published/{name}_vela.tflite"
    oracle.assert_identical(avior.run(compiled, inputs), wanted)


def test_a_weakened_wait_fails_inspection(avior):
    intact = compile_with_vela(SHARED / "models/core/kws_ref_model.tflite", "ethos-u55-128")
    listing = avior("inspect", intact, "--disassemble").stdout.splitlines()
    word = next(int(line.split()[0]) for line in listing if "DMA_WAIT 0" in line)
    data = bytearray(intact.read_bytes())
    header_words = 8
    data[data.index(b"COP1") + 4 * (header_words + word) + 2] = 1
    damaged = avior.file(bytes(data))
    assert inspect(avior, damaged, status=1)["violations"][0]["rule"] == "missing-dma-wait"


@pytest.mark.parametrize("target", calibration.SYSTEMS)
def test_cycles_are_close_to_velas_own_estimates(avior, target):
    errors = [abs(calibration.deviation(avior, path, target)) for path in models("core")]
    assert statistics.median(errors) <= calibration.MEDIAN_GOAL
    assert max(errors) <= calibration.WORST_GOAL
