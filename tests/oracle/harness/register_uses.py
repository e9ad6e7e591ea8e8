"""What an Ethos-U55 or U65 command stream asks of the hardware, in words that can be compared.

It decodes with Arm's own names for the commands, and shares nothing with Avior.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from ethosu.vela.ethos_u55_regs.ethos_u55_regs import cmd0, cmd1

from harness import tflite

HEADER_WORDS, HAS_PAYLOAD = 8, 1 << 14
NAMES = {code.value: code.name for code in cmd0} | {c.value | HAS_PAYLOAD: c.name for c in cmd1}
POOLS = ["max-pool", "average-pool", "reduce-sum"]
ELEMENTWISE = ["mul", "add", "sub", "min", "max", "lrelu", "abs", "clz", "shr", "shl"]
UNARY = {"lrelu", "abs", "clz"}
SCALAR, SHRAM, TABLES = 1 << 7, 1 << 8, 16


def payloads(model: tflite.Model) -> list[bytes]:
    """The driver payload of each `ethos-u` operator."""
    unpacked = tflite.unpack(model)
    graph = unpacked.subgraphs[0]
    runs = [op for op in graph.operators if tflite.operator_name(unpacked, op) == "ethos-u"]
    return [bytes(unpacked.buffers[graph.tensors[op.inputs[0]].buffer].data) for op in runs]


def of_model(model: tflite.Model) -> set[str]:
    return {use for payload in payloads(model) for _, uses in commands(payload) for use in uses}


def commands(payload: bytes) -> Iterator[tuple[int, set[str]]]:
    """Each operation's position, in words from the start of `payload`, with its uses."""
    return ((at, uses) for at, uses, _ in states(payload))


def states(payload: bytes) -> Iterator[tuple[int, set[str], dict[str, int]]]:
    """As `commands`, with the registers as they are until the next step."""
    words, at = np.frombuffer(payload, "<u4").tolist(), HEADER_WORDS
    registers: dict[str, int] = defaultdict(int)
    previous_output = None
    # The region and address of each kernel's output that no DMA has overwritten.
    outputs: set[tuple[int, int]] = set()
    while at < len(words):
        code, parameter = words[at] & 0xFFFF, words[at] >> 16
        name = NAMES[code][len("NPU_") :]
        if name.startswith("SET_"):
            registers[name[len("SET_") :]] = words[at + 1] if code & HAS_PAYLOAD else parameter
        elif name == "OP_DMA_START":
            yield at, _dma_uses(registers), registers
            region, start, length = (registers[f"DMA0_{n}"] for n in ("DST_REGION", "DST", "LEN"))
            outputs = {o for o in outputs if not (region, start) <= o < (region, start + length)}
        elif name in ("OP_DMA_WAIT", "OP_KERNEL_WAIT"):
            yield at, {f"{name[len('OP_') :]} {parameter}"}, registers
        elif name != "OP_STOP":
            kernel = Kernel(_kind(name, parameter), registers)
            weights = (registers["WEIGHT_REGION"], registers["WEIGHT_BASE"])
            uses = kernel.uses(previous_output)
            uses |= when(name == "OP_CONV" and weights in outputs, "written weights")
            yield at, {f"{kernel.kind}: {use}" for use in uses}, registers
            previous_output = (registers["OFM_REGION"], registers["OFM_BASE0"])
            outputs.add(previous_output)
        at += 2 if code & HAS_PAYLOAD else 1


def _kind(name: str, parameter: int) -> str:
    modes = {"OP_POOL": POOLS, "OP_ELEMENTWISE": ELEMENTWISE}.get(name)
    return modes[parameter] if modes else name[len("OP_") :].lower()


def _dma_uses(registers: dict[str, int]) -> set[str]:
    source = "constants" if registers["DMA0_SRC_REGION"] == 0 else "RAM"
    target = "a table" if registers["DMA0_DST_REGION"] & SHRAM else "RAM"
    return {f"DMA: {source} to {target}"} | when(registers["DMA0_LEN"] > 1 << 18, "DMA: long")


def when(condition: object, use: str) -> set[str]:
    return {use} if condition else set()


def _signed(word: int) -> int:
    return word - (word >> 31 << 32)


@dataclass
class Kernel:
    kind: str
    registers: dict[str, int]

    def uses(self, previous_output: tuple[int, int] | None) -> set[str]:
        r = self.registers
        shape = [r[f"OFM_{axis}_M1"] + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH")]
        bits = [8 << (r["IFM_PRECISION"] >> 2 & 3), 8 << (r["OFM_PRECISION"] >> 1 & 3)]
        uses = {f"{bits[0]} to {bits[1]} bits"} | self._output_stage(bits[1])
        uses |= self._map("OFM", shape, bits[1] // 8)
        if self.kind in ELEMENTWISE:
            uses |= self._map("IFM", shape, bits[0] // 8)
            return uses | self._operands(shape, bits[0] // 8, previous_output)
        extents, window = self._window(shape)
        return uses | window | self._map("IFM", [*extents, r["IFM_DEPTH_M1"] + 1], bits[0] // 8)

    def _output_stage(self, bits: int) -> set[str]:
        r = self.registers
        function = r["ACTIVATION"] & 31
        uses = when(function, "a table" if function >= TABLES else f"activation {function}")
        uses |= when(bits < 32 and r["ACTIVATION_MIN"] == r["ACTIVATION_MAX"], "equal clamp bounds")
        return uses | when(r["OFM_PRECISION"] >> 14, f"rounding {r['OFM_PRECISION'] >> 14}")

    def _map(self, name: str, shape: list[int], element_bytes: int) -> set[str]:
        r, (height, width, depth) = self.registers, shape
        is_bricks = r[f"{name}_PRECISION"] >> 6 & 1
        layout = "NHCWB16" if is_bricks else "NHWC"
        uses = when(r[f"{name}_REGION"] == 0, f"constant {name}")
        uses |= when(height > r[f"{name}_HEIGHT0_M1"] + 1, f"rolling {layout} {name}")
        uses |= when(width > r[f"{name}_WIDTH0_M1"] + 1, f"{name} tiled across")
        if is_bricks:
            return uses
        uses |= when(r[f"{name}_STRIDE_C"] == 0, f"{name} with a STRIDE_C of 0")
        down, across = (_signed(r[f"{name}_STRIDE_{axis}"]) for axis in "YX")
        steps = [step for step, count in ((down, height), (across, width)) if count > 1]
        uses |= when(any(step < 0 for step in steps), f"backward {name}")
        uses |= when(len(steps) == 2 and abs(down) < abs(across), f"transposed {name}")
        overlaps = any(abs(step) < depth * element_bytes for step in steps)
        return uses | when(overlaps, f"overlapping {name} pixels")

    def _window(self, shape: list[int]) -> tuple[list[int], set[str]]:
        """The input's height and width, and the uses."""
        r, extents = self.registers, []
        uses = when(r["IFM_UPSCALE"], f"upscaling {r['IFM_UPSCALE']}")
        axes = (("HEIGHT", 1, 9, 4, "TOP", "BOTTOM"), ("WIDTH", 0, 6, 3, "LEFT", "RIGHT"))
        for outputs, (axis, low, high, dilated, *sides) in zip(shape, axes, strict=False):
            size, packed = r[f"KERNEL_{axis}_M1"] + 1, r["KERNEL_STRIDE"]
            stride = 1 + (packed >> low & 1) + 2 * (packed >> high & 1)
            padding = [r[f"IFM_PAD_{side}"] for side in sides]
            extent = (outputs - 1) * stride + size - sum(padding)
            extents.append((extent + 1) // 2 if r["IFM_UPSCALE"] else extent)
            uses |= when(stride > 1, f"stride {stride}") | when(packed >> dilated & 1, "dilation")
            uses |= when(any(padding), "padding") | when(size > 1024, "a window over 1024")
            uses |= when(max(padding) > size // 2, "padding over half the window")
        return extents, uses

    def _operands(
        self, shape: list[int], element_bytes: int, previous_output: tuple[int, int] | None
    ) -> set[str]:
        r = self.registers
        if self.kind in UNARY:
            return set()
        uses, flags = set(), r["IFM2_BROADCAST"]
        if self.kind in ("add", "sub"):
            mode = r["IFM_PRECISION"] >> 8 & 3
            uses |= when(mode, f"operand scaling {mode}")
            is_zero = r["OPA_SCALE"] == 0 or (mode == 0 and r["OPB_SCALE"] == 0)
            uses |= when(is_zero, "an operand scale of 0")
        if flags & SCALAR:
            return uses | {"a scalar"}
        own = [1 if flags >> axis & 1 else extent for axis, extent in enumerate(shape)]
        is_fresh = previous_output == (r["IFM2_REGION"], r["IFM2_BASE0"])
        uses |= when(own != shape, "broadcasting")
        uses |= when(own != shape and is_fresh and r["BLOCKDEP"], "BLOCKDEP on a broadcast")
        return uses | self._map("IFM2", own, element_bytes)
