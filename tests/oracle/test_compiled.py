"""Compiled models pass the verifier and compute what TensorFlow Lite Micro computes."""

import functools
import json
import re

import numpy as np
import pytest

from harness import oracle, shared, tflite
from harness.builder import Builder

CORE = shared.models("core")
VERDICTS = json.loads((shared.SHARED / "cases" / "verdicts.json").read_text())["models"]
# TFLM refuses int16 slopes and LiteRT reads them as int8; test_pointwise.py has their formula.
CASES = [path for path in shared.cases() if not path.stem.endswith("-prelu-int16")]
REAL = shared.models("field") + shared.models("reports")
# Vela offloads these, but their biases wrap round in the hardware's signed 40-bit field.
MISCOMPILED_BY_VELA = ("bias_1099511627775", "bias_549755813888", "bias_minus1099511627777")
STATE_HANDLING = ("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")


@functools.cache
def reference(model):
    inputs = tflite.seeded_inputs(model)
    return inputs, oracle.expected(model, inputs)


@functools.cache
def exposed(path):
    return tflite.expose_hidden(path)


def build_and_compare(avior, model, *options, inputs=None):
    """Returns the compiled model's operators."""
    inputs, wanted = (
        reference(model) if inputs is None else (inputs, oracle.expected(model, inputs))
    )
    compiled = avior.build(model, *options)
    assert json.loads(avior("inspect", compiled, "--format", "json").stdout)["violations"] == []
    oracle.assert_identical(avior.run(compiled, inputs), wanted)
    return tflite.operator_names(compiled)


@pytest.mark.parametrize("target", shared.TARGETS + shared.U85_TARGETS)
@pytest.mark.parametrize("path", CORE, ids=shared.stem)
def test_core_model(avior, path, target):
    assert build_and_compare(avior, path, "--target", target) == ["ethos-u"]


@pytest.mark.parametrize("target", [*shared.TARGETS, "ethos-u85-256"])
@pytest.mark.parametrize("path", CORE, ids=shared.stem)
def test_hidden_tensors(avior, path, target):
    assert build_and_compare(avior, exposed(path), "--target", target) == ["ethos-u"]


def without_softmax(path):
    """The scores hide less than their softmax, and the layers before them keep their schedule."""
    model = tflite.unpack(path)
    graph = model.subgraphs[0]
    if tflite.operator_name(model, graph.operators[-1]) != "SOFTMAX":
        return path
    *layers, softmax = graph.operators
    return tflite.with_graph(model, layers, graph.inputs, tflite.indices(softmax.inputs))


@pytest.mark.parametrize("optimise", ["Performance", "Size"])
@pytest.mark.parametrize(
    ("target", "system", "mode"),
    [
        ("ethos-u55-64", "Ethos_U55_Deep_Embedded", "Sram_Only"),
        ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram"),
        ("ethos-u65-256", "Ethos_U65_Embedded", "Shared_Sram"),
        ("ethos-u65-512", "Ethos_U65_High_End", "Dedicated_Sram"),
        ("ethos-u85-256", "Ethos_U85_SYS_Flash_High", "Shared_Sram"),
        ("ethos-u85-1024", "Ethos_U85_SYS_DRAM_High", "Dedicated_Sram"),
    ],
)
@pytest.mark.parametrize("path", CORE, ids=shared.stem)
def test_scores_in_each_memory_mode(avior, path, target, system, mode, optimise):
    options = ["--target", target, "--system-config", system, "--memory-mode", mode]
    operators = build_and_compare(avior, without_softmax(path), *options, "--optimise", optimise)
    assert operators == ["ethos-u"]


@pytest.mark.parametrize("path", CASES, ids=shared.stem)
def test_case_is_exact_and_offloaded_as_far_as_by_vela(avior, path):
    target = shared.TARGETS[CASES.index(path) % len(shared.TARGETS)]
    on_cpu = [op for op in build_and_compare(avior, path, "--target", target) if op != "ethos-u"]
    vela = VERDICTS[path.name]["targets"]["ethos-u55-128"]
    if path.stem.endswith(MISCOMPILED_BY_VELA):
        assert on_cpu == ["CONV_2D"]
    elif vela["status"] == "ok":
        assert len(on_cpu) <= len(vela.get("cpu_ops") or [])


@pytest.mark.parametrize("path", CASES, ids=shared.stem)
def test_case_is_exact_on_u85(avior, path):
    target = shared.U85_TARGETS[CASES.index(path) % len(shared.U85_TARGETS)]
    build_and_compare(avior, path, "--target", target)


def test_most_cases_that_vela_leaves_are_offloaded_whole(avior):
    def is_left_by_vela(path):
        vela = VERDICTS[path.name]["targets"]["ethos-u55-128"]
        return vela["status"] != "ok" or vela["cpu_ops"]

    left = [path for path in shared.cases() if is_left_by_vela(path)]
    whole = [path for path in left if tflite.operator_names(avior.build(path)) == ["ethos-u"]]
    print(f"{len(whole)} of {len(left)}; not:", *(path.stem for path in left if path not in whole))
    assert 2 * len(whole) >= len(left) > 0


@pytest.mark.parametrize("path", REAL, ids=shared.stem)
def test_real_model_on_every_npu(avior, path):
    text = avior.to_text(path)
    # TFLM cannot run the operators on shapes that importing folds away.
    is_folded = "SHAPE" in tflite.operator_names(path)
    source = avior.export(text).read_bytes() if is_folded else path
    inputs = tflite.seeded_inputs(source)
    wanted = oracle.expected(source, inputs)
    u85 = shared.U85_TARGETS[REAL.index(path) % len(shared.U85_TARGETS)]
    for target in [*shared.TARGETS, u85]:
        compiled = avior.build(text, "--target", target)
        avior("inspect", compiled)
        oracle.assert_identical(avior.run(compiled, inputs), wanted)
        model = tflite.unpack(compiled)
        graph = model.subgraphs[0]
        for operator in graph.operators:
            name = tflite.operator_name(model, operator)
            is_at_edge = {
                "QUANTIZE": any(i in graph.inputs for i in tflite.indices(operator.inputs)),
                "DEQUANTIZE": any(i in graph.outputs for i in tflite.indices(operator.outputs)),
            }
            assert name == "ethos-u" or name in STATE_HANDLING or is_at_edge.get(name), name


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_arithmetic_rounds_as_tflm_on_every_pair(avior, name, dtype):
    random = np.random.default_rng(1)
    limits = np.iinfo(dtype)
    model = Builder()
    outputs = []
    for _ in range(8):
        a, b, out = random.uniform(0.01, 0.1, 3)
        zero = random.integers(-20, 20, 3) if dtype == "int8" else [0, 0, 0]
        out = a * b * limits.max * (1 + out) if name == "MUL" else out + max(a, b)
        operands = [model.input([256, 1], dtype, a, zero[0]), model.input([256], dtype, b, zero[1])]
        outputs.append(model.tensor([256, 256], dtype, out, zero[2]))
        model.operator(name, operands, outputs[-1:], name.title())
    values = np.linspace(limits.min, limits.max, 256).astype(dtype)
    if dtype == "int16":
        values = values // 2 + random.integers(0, 256, 256, dtype)
    inputs = [values.reshape(1, 256, 1), values.reshape(1, 256)] * len(outputs)
    assert build_and_compare(avior, model.finish(outputs), inputs=inputs) == ["ethos-u"]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_dense_rounds_as_tflm_with_one_weight_scale(avior, dtype):
    random = np.random.default_rng(2)
    model = Builder()
    x = model.input([2000, 16], dtype, 0.0123)
    outputs = []
    for scale in random.uniform(0.001, 0.01, 8):
        weights = model.constant(random.integers(-127, 128, (64, 16), "int8"), scale)
        outputs.append(model.tensor([2000, 64], dtype, 0.0123 * scale * random.uniform(300, 600)))
        model.operator("FULLY_CONNECTED", [x, weights, -1], outputs[-1:], "FullyConnected")
    assert build_and_compare(avior, model.finish(outputs)) == ["ethos-u"]


@pytest.mark.parametrize("depth", [1, 2, 10, 300])
@pytest.mark.parametrize("span", [0.5, 8.0, 60.0])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_softmax_from_flat_to_peaked(avior, dtype, span, depth):
    limits = np.iinfo(dtype)
    out = (2.0**-15, 0) if dtype == "int16" else (2.0**-8, limits.min)
    model = Builder()
    x = model.input([500, depth], dtype, span / (limits.max - limits.min))
    y = model.tensor([500, depth], dtype, *out)
    model.operator("SOFTMAX", [x], [y], "Softmax", beta=1.0)
    operators = build_and_compare(avior, model.finish([y]))
    assert operators == ["ethos-u"]


def with_float_detours():
    """Two branches that each leave the NPU and come back, and a tensor that waits for both."""
    model = Builder()
    shape = [1, 6, 5, 20]

    def step(name, operands, dtype, *quantization):
        result = model.tensor(shape, dtype, *quantization)
        model.operator(name, operands, [result], name.title() if len(operands) == 2 else None)
        return result

    source = model.input(shape, "float32")
    x = step("QUANTIZE", [source], "int8", 1 / 128, 3)
    waiting = step("ADD", [x, x], "int8", 0.02, -5)
    branches = []
    for scale in (0.011, 0.017):
        real = step("DEQUANTIZE", [step("MUL", [x, waiting], "int8", scale, 0)], "float32")
        # With two operands, the detour cannot become a table.
        real = step("ADD", [real, source], "float32")
        branches.append(step("QUANTIZE", [real], "int8", 0.03, 1))
    total = step("ADD", [step("ADD", branches, "int8", 0.06, 0), waiting], "int8", 0.08, -7)
    return model.finish([step("DEQUANTIZE", [total], "float32"), waiting])


@pytest.mark.parametrize("target", shared.TARGETS)
def test_cpu_operators_sit_between_as_few_runs_as_possible(avior, target):
    operators = build_and_compare(avior, with_float_detours(), "--target", target)
    assert operators == [
        "QUANTIZE", "ethos-u", *["DEQUANTIZE", "ADD", "QUANTIZE"] * 2, "ethos-u", "DEQUANTIZE"
    ]  # fmt: skip


@pytest.mark.parametrize("name", ["kws_ref_model", "pretrainedResnet_quant"])
def test_tflm_runs_on_our_arena_plan(avior, name):
    """TFLM has no NPU here, so every layer is forced onto the CPU. It keeps our offsets."""
    path = without_softmax(next(path for path in CORE if path.stem == name))
    text = avior.to_text(path)
    text.write_text(text.read_text().replace("\nmodel ", "\n#[cpu]\nmodel "))
    compiled = avior.build(text)
    assert b"OfflineMemoryAllocation" in [entry.name for entry in tflite.unpack(compiled).metadata]
    inputs, wanted = reference(path)
    oracle.assert_identical(oracle.run_tflm(compiled, inputs), wanted)


def test_a_model_that_cannot_fit_its_limit_is_refused_with_the_size_that_would_do(avior):
    path = shared.SHARED / "models/reports/conv_640_too_big.tflite"
    refusal = avior("build", path, "--arena-cache-size", str(2**20), "-o", "out.tflite", status=1)
    assert "over-budget" in refusal.stderr and "alive at the peak" in refusal.stderr
    assert not (avior.folder / "out.tflite").exists()
    needed = re.search(r"needs an arena of (\d+) bytes", refusal.stderr)[1]
    compiled = avior.build(path, "--arena-cache-size", needed)
    report = json.loads(avior("inspect", compiled, "--format", "json").stdout)
    assert 2**20 < report["arena_bytes"] <= int(needed)


@pytest.mark.parametrize("target", shared.TARGETS)
def test_a_dense_layer_costs_what_the_same_convolution_does(avior, target):
    def cost(name):
        compiled = avior.build(shared.SHARED / f"models/reports/{name}.tflite", "--target", target)
        report = json.loads(avior("inspect", compiled, "--format", "json").stdout)
        return report["cycles"], report["arena_bytes"], report["flash_bytes"]

    assert cost("fc_640x128") == cost("conv1x1_640x128")
