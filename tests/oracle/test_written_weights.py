"""Products of two run-time matrices, for which the NPU writes one as a weight stream.

Arm's decoder reads the bytes that the simulator leaves in memory, and Arm's encoder gives their
order. The results are those of TensorFlow Lite Micro.
"""

import json

import numpy as np
import pytest
from ethosu import mlw_codec

from harness import oracle, register_uses, shared, tflite, vela
from harness.builder import Builder

USE = "conv: written weights"
STOP, NO_OPERATION = 0xFFFF << 16, 0x12 | 2 << 16
ROWS = 24


def product(columns, depth, zero_points, dtype="int8"):
    builder = Builder()
    a = builder.input([ROWS, depth], dtype, 0.05, zero_points[0])
    b = builder.input([columns, depth], dtype, 0.04, zero_points[1])
    middle = 0 if dtype == "int8" else 128
    y = builder.tensor([ROWS, columns], dtype, depth * (1 if any(zero_points) else 0.1), middle)
    builder.operator("FULLY_CONNECTED", [a, b, -1], [y], "FullyConnected")
    return builder.finish([y])


def streams_written(avior, compiled, inputs, cores):
    """Each core's stream for the first product, as the output of a run that stops there."""
    [payload] = register_uses.payloads(compiled)
    at, registers = next(
        (at, registers) for at, uses, registers in register_uses.states(payload) if USE in uses
    )
    words = np.frombuffer(payload, "<u4").copy()
    words[at:-1] = NO_OPERATION
    assert words[-1] == STOP
    for name in ["WEIGHT", "WEIGHT1"][:cores]:
        model = tflite.unpack(tflite.contents(compiled).replace(payload, words.tobytes()))
        graph, offsets = model.subgraphs[0], tflite.arena_offsets(model).copy()
        [output] = graph.outputs
        graph.tensors[output].shape = [registers[f"{name}_LENGTH"]]
        graph.tensors[output].shapeSignature = None
        offsets[output] = offsets[graph.operators[0].inputs[2]] + registers[f"{name}_BASE"]
        [plan] = [entry for entry in model.metadata if entry.name == b"OfflineMemoryAllocation"]
        head = bytes(model.buffers[plan.buffer].data[:12])
        model.buffers[plan.buffer].data = np.frombuffer(head + offsets.tobytes(), np.uint8)
        yield avior.run(tflite.pack(model), inputs)[0].tobytes(), registers


@pytest.mark.parametrize("target", shared.TARGETS)
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -128), ("int8", 127), ("uint8", 3)])
def test_arms_decoder_reads_what_the_npu_wrote(avior, target, dtype, zero_point):
    columns, depth, cores = 21, 45, 2 if target.endswith("512") else 1
    model = product(columns, depth, (5, zero_point), dtype)
    compiled = avior.build(model, "--target", target, "--memory-mode", "Shared_Sram")
    inputs = tflite.seeded_inputs(model, 1)
    least = np.iinfo(dtype).min
    inputs[1].flat[:256] = np.arange(least, least + 256)
    # The zero point is the weight of the channels that hold each row's sum.
    stored = np.pad(inputs[1][0].astype(np.int16), [(0, 0), (3, 0)], constant_values=zero_point)
    weights = (stored - least - 127)[:, None, None, :]
    for core, (stream, registers) in enumerate(streams_written(avior, compiled, inputs, cores)):
        own, block_depth = weights[core::cores].copy(), (registers["OFM_BLK_DEPTH_M1"] + 1) // cores
        micro_depth = 4 if target.endswith("-32") else 8
        arms, _ = mlw_codec.reorder_encode(8, micro_depth, own, block_depth, False, False, 16, 8, 8)
        assert mlw_codec.decode(bytearray(stream)) == mlw_codec.decode(bytearray(arms))


@pytest.mark.parametrize("target", shared.TARGETS)
def test_extreme_values_and_zero_points(avior, target):
    modes = ["Sram_Only", "Shared_Sram"] + ["Dedicated_Sram"] * ("u65" in target)
    for index, zero_points in enumerate([(0, 0), (-128, 127), (127, -128), (127, 127), (3, -1)]):
        model = product(70, 130, zero_points)
        inputs = tflite.seeded_inputs(model)
        for matrix in inputs:
            matrix[0, :2] = [[-128], [127]]
        compiled = avior.build(
            model, "--target", target, "--memory-mode", modes[index % len(modes)]
        )
        assert USE in register_uses.of_model(compiled)
        oracle.assert_identical(avior.run(compiled, inputs), oracle.expected(model, inputs))


@pytest.mark.parametrize("target", shared.TARGETS)
def test_extreme_16_bit_values(avior, target):
    builder, depth = Builder(), 250
    a, b = (builder.input([1, rows, depth], "int16", 1 / 32768) for rows in (ROWS, 30))
    y = builder.tensor([1, ROWS, 30], "int16", depth / 32000)
    builder.operator("BATCH_MATMUL", [a, b], [y], "BatchMatMul", adjY=True)
    model = builder.finish([y])
    inputs = tflite.seeded_inputs(model)
    for matrix in inputs:
        matrix[0, 0, :6] = [[-32768], [32767], [32512], [-129], [-1], [255]]
    compiled = avior.build(model, "--target", target)
    assert USE in register_uses.of_model(compiled)
    oracle.assert_identical(avior.run(compiled, inputs), oracle.expected(model, inputs))


def test_a_conservative_build_has_none(avior):
    assert USE not in register_uses.of_model(avior.build(product(70, 36, (1, 2)), "--conservative"))


@pytest.mark.parametrize(("columns", "depth"), [(8, 64), (24, 16), (70, 36), (200, 130)])
def test_no_more_memory_than_vela(avior, columns, depth):
    model, options = product(columns, depth, (1, 2)), ("--optimise", "Size")
    files = avior.build(model, *options), vela.compile_with_vela(model, "ethos-u55-128", *options)
    ours, velas = (json.loads(avior("inspect", file, "--format", "json").stdout) for file in files)
    for figure in ("arena_bytes", "flash_bytes", "cycles"):
        assert ours[figure] <= velas[figure], figure
