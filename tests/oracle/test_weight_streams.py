"""Arm's decoder reads the weight streams in our compiled files back to the model's weights.

The expected order comes from Arm's own reordering, so nothing here rests on Avior's simulator.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from ethosu import mlw_codec

from harness import tflite
from harness.shared import models, stem
from harness.tflite import Array

CONV, DEPTHWISE, DMA_START = 0x02, 0x03, 0x10
OFM_DEPTH, BLOCK_DEPTH, KERNEL_STRIDE, WEIGHT_REGION = 0x113, 0x117, 0x122, 0x128
DMA_TARGET_REGION, DMA_SOURCE, DMA_TARGET, DMA_LENGTH = 0x131, 0x4030, 0x4031, 0x4032
WEIGHT_BASE_AND_LENGTH = [(0x4020, 0x4021), (0x4090, 0x4091)]
HEADER_BYTES, HAS_PAYLOAD, PART_KERNEL = 32, 0x4000, 0x4


@dataclass
class Pass:
    depthwise: bool
    channels: int
    block_depth: int
    part_kernel: bool
    streams: list[bytes]


def commands(payload: bytes) -> Iterator[tuple[int, int]]:
    """Each code with its payload word, or else its parameter."""
    words = (word for (word,) in struct.iter_unpack("<I", payload[HEADER_BYTES:]))
    for word in words:
        yield word & 0xFFFF, next(words) if word & HAS_PAYLOAD else word >> 16


def passes(compiled: Path, cores: int) -> Iterator[Pass]:
    """The convolutions of a fully offloaded model, with weights followed through DMA."""
    model = tflite.unpack(compiled)
    graph = model.subgraphs[0]
    (operator,) = graph.operators
    payload, constants = (
        bytes(model.buffers[graph.tensors[i].buffer].data) for i in operator.inputs[:2]
    )
    regions = [bytearray(constants)]
    regions += [bytearray(int(graph.tensors[i].shape[0])) for i in operator.inputs[2:4]]
    registers: dict[int, int] = {}
    for code, value in commands(payload):
        registers[code] = value
        if code == DMA_START and registers[DMA_TARGET_REGION] < len(regions):
            source, target, length = (
                registers[key] for key in (DMA_SOURCE, DMA_TARGET, DMA_LENGTH)
            )
            regions[registers[DMA_TARGET_REGION]][target : target + length] = constants[
                source : source + length
            ]
        elif code in (CONV, DEPTHWISE):
            memory = regions[registers[WEIGHT_REGION]]
            extents = [
                (registers[base], registers[size]) for base, size in WEIGHT_BASE_AND_LENGTH[:cores]
            ]
            yield Pass(
                depthwise=code == DEPTHWISE,
                channels=registers[OFM_DEPTH] + 1,
                block_depth=registers[BLOCK_DEPTH] + 1,
                part_kernel=bool(registers[KERNEL_STRIDE] & PART_KERNEL),
                streams=[bytes(memory[base : base + size]) for base, size in extents],
            )


def filters(source: Path) -> Iterator[Array]:
    """The weights of each layer, as [output, height, width, input]."""
    model = tflite.unpack(source)
    graph = model.subgraphs[0]
    for operator in graph.operators:
        name = tflite.operator_name(model, operator)
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            tensor = graph.tensors[operator.inputs[1]]
            weights = model.buffers[tensor.buffer].data.view(np.int8).reshape(tensor.shape)
            if name == "FULLY_CONNECTED":
                yield weights[:, None, None, :]
            else:
                yield weights.transpose(3, 1, 2, 0) if name == "DEPTHWISE_CONV_2D" else weights


def decode(stream: bytes) -> Array:
    return np.array(mlw_codec.decode(bytearray(stream)), np.int16)


def in_stream_order(weights: Array, work: Pass, micro_depth: int) -> Array:
    block_depth = work.block_depth // len(work.streams)
    values = np.ascontiguousarray(weights, np.int16)
    arguments = (block_depth, work.depthwise, work.part_kernel, 8, 8, 8)
    stream, _ = mlw_codec.reorder_encode(8, micro_depth, values, *arguments)
    return decode(stream)


def begins(weights: Array, work: Pass, found: list[Array], micro_depth: int) -> bool:
    """Whether the cores' decoded streams are exactly the first channels of `weights`."""
    shares = [weights[core : work.channels : len(found)] for core in range(len(found))]
    pairs = list(zip(shares, found, strict=True))
    return (
        len(weights) >= work.channels
        and all(np.count_nonzero(own) == np.count_nonzero(values) for own, values in pairs)
        and all(np.array_equal(in_stream_order(own, work, micro_depth), v) for own, v in pairs)
    )


@pytest.mark.parametrize(
    ("target", "cores", "micro_depth"),
    [("ethos-u55-32", 1, 4), ("ethos-u55-128", 1, 8), ("ethos-u65-512", 2, 8)],
)
@pytest.mark.parametrize("source", models("core"), ids=stem)
def test_streams_hold_the_models_weights(avior, source, target, cores, micro_depth):
    # With every tensor an output, no channel can be folded away. Layers may still change places.
    compiled = avior.build(tflite.expose_hidden(source), "--target", target)
    unseen = list(filters(source))
    first, rearranged = unseen[0], set()
    for work in passes(compiled, cores):
        found = [decode(stream) for stream in work.streams]
        layers = (at for at, rest in enumerate(unseen) if begins(rest, work, found, micro_depth))
        if (at := next(layers, None)) is None:
            rearranged |= set(np.concatenate(found))
        else:
            unseen[at] = unseen[at][work.channels :]
    # A thin first layer may be spread over a wider, deeper kernel.
    if first.shape[3] < 8 and rearranged:
        assert rearranged | {0} == set(first.flat) | {0}
        unseen, rearranged = unseen[1:], set()
    assert [at for at, rest in enumerate(unseen) if len(rest)] == [] and not rearranged
