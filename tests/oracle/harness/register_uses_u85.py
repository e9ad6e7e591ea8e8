"""What an Ethos-U85 command stream asks of the hardware, in the words of `register_uses`.

Vela's Python package names only Ethos-U55's commands, so the others are named here. It shares
nothing with Avior.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness import register_uses
from harness.register_uses import HAS_PAYLOAD, HEADER_WORDS, when

NAMES = register_uses.NAMES | {
    0x0007: "NPU_OP_RESIZE",
    0x0108: "NPU_SET_IFM_BROADCAST",
    0x012E: "NPU_SET_WEIGHT_FORMAT",
    0x4025: "NPU_SET_IFM_SCALE",
    0x4026: "NPU_SET_IFM2_SCALE",
}
POOLS = ["max", "average", "reduce-sum", "sum", "none", "min", "argmax-x", "argmax-y"]
ELEMENTWISE = dict(enumerate([*register_uses.ELEMENTWISE, "lsr", "div"]))
ELEMENTWISE |= {16: "eq", 17: "ne", 18: "ge", 19: "gt"}
ELEMENTWISE |= {33: "and", 34: "or", 35: "xor", 36: "not", 42: "and-not"}
UNARY = register_uses.UNARY | {"not"}
MEMORY, CHAINED, NOWHERE = 0, 2, 3
INDEXED, INTERNAL, NO_CLIP = 1 << 11, 1 << 8, 1 << 12
# For each code of a transposition, the axes of the result in the order in which they are stored.
ORDERS = {0: (0, 1, 2), 1: (1, 0, 2), 2: (0, 2, 1), 3: (1, 2, 0), 6: (2, 0, 1), 7: (2, 1, 0)}


def commands(payload: bytes) -> Iterator[tuple[int, set[str]]]:
    """Each operation's position, in words from the start of `payload`, with its uses."""
    words, at = np.frombuffer(payload, "<u4").tolist(), HEADER_WORDS
    registers: dict[str, int] = defaultdict(int)
    while at < len(words):
        code, parameter = words[at] & 0xFFFF, words[at] >> 16
        name = NAMES.get(code, "NPU_SET_OTHER")[len("NPU_") :]
        if name.startswith("SET_"):
            registers[name[len("SET_") :]] = words[at + 1] if code & HAS_PAYLOAD else parameter
            registers[f"{name[len('SET_') :]} parameter"] = parameter
        elif name == "OP_DMA_START":
            yield at, _dma_uses(registers)
        elif name in ("OP_DMA_WAIT", "OP_KERNEL_WAIT"):
            yield at, {f"{name[len('OP_') :]} {parameter}"}
        elif name != "OP_STOP":
            yield at, Kernel(_kind(name, parameter), registers).named_uses()
        at += 2 if code & HAS_PAYLOAD else 1


def _kind(name: str, parameter: int) -> str:
    if name == "OP_POOL":
        return POOLS[parameter] + ("" if "-" in POOLS[parameter] else "-pool")
    kinds = {
        "OP_CONV": {0: "conv", 1: "matmul"},
        "OP_DEPTHWISE": {0: "depthwise"},
        "OP_ELEMENTWISE": ELEMENTWISE,
        "OP_RESIZE": {0: "bilinear", 1: "replicate", 2: "nearest"},
    }
    return kinds[name][parameter]


def _dma_uses(registers: dict[str, int]) -> set[str]:
    source, target = registers["DMA0_SRC_REGION"], registers["DMA0_DST_REGION"]
    kind = "gather" if source & INDEXED else "scatter" if target & INDEXED else "DMA"
    ends = "RAM" if source & 7 else "constants", "a table" if target & INTERNAL else "RAM"
    return {f"{kind}: {ends[0]} to {ends[1]}", f"{kind}: rank {(source >> 9 & 3) + 1}"}


@dataclass
class Kernel(register_uses.Kernel):
    def named_uses(self) -> set[str]:
        """All elementwise modes read and write their maps alike, so those uses share one name."""
        r, is_elementwise = self.registers, self.kind in ELEMENTWISE.values()
        shape = [r[f"OFM_{axis}_M1"] + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH")]
        bits = [8 << (r["IFM_PRECISION"] >> 2 & 3), 8 << (r["OFM_PRECISION"] >> 1 & 3)]
        arithmetic = {f"{bits[0]} to {bits[1]} bits"} | self._scaling(bits)
        maps = self._result(shape, bits[1])
        if is_elementwise:
            for name in ["IFM"] if self.kind in UNARY else ["IFM", "IFM2"]:
                maps |= self._operand(name, shape, bits[0] // 8)
                rounds = r[f"{name}_SCALE parameter"] >> 6
                arithmetic |= when(r[f"{name}_SCALE"] != 1, f"operand scaling {rounds}")
        elif self.kind in ("bilinear", "nearest"):
            sides = [r[f"KERNEL_{axis}_M1"] + 1 for axis in ("HEIGHT", "WIDTH")]
            maps |= self._map("IFM", [*sides, shape[2]], bits[0] // 8)
        else:
            extents, window = self._window(shape)
            maps |= window | self._map("IFM", [*extents, r["IFM_DEPTH_M1"] + 1], bits[0] // 8)
            arithmetic |= self._array()
        family = "elementwise" if is_elementwise else self.kind
        uses = {f"{self.kind}: {use}" for use in arithmetic} | {f"{family}: {use}" for use in maps}
        return uses | when("chained OFM" in maps, f"a chain of {bits[1]}-bit values")

    def _scaling(self, bits: list[int]) -> set[str]:
        r = self.registers
        if r["OFM_PRECISION"] >> 14 == NOWHERE:
            return set()
        shift, rounding = r["OFM_SCALE parameter"] & 63, r["OFM_SCALE parameter"] >> 13
        is_global = r["OFM_PRECISION"] >> 8 & 1
        # Rounding does nothing without a shift, and Vela writes a scale of 1 in many ways.
        is_one = is_global and r["OFM_SCALE"] == 1 << shift
        uses = when(not is_one, f"rounding {rounding}")
        uses |= when(is_global and not is_one and r["OFM_SCALE"] != 1, "an output multiplier")
        uses |= when(r["IFM_ZERO_POINT"], "an input zero point")
        return uses | when(r["OFM_ZERO_POINT"] and bits[1] > 8, "a wide output zero point")

    def _result(self, shape: list[int], bits: int) -> set[str]:
        r, precision = self.registers, self.registers["OFM_PRECISION"]
        if precision >> 14 == NOWHERE:
            return {"kept accumulators"}
        function, order = r["ACTIVATION"] & 31, precision >> 11 & 7
        uses = when(function, f"activation {function}")
        uses |= when(r["ACTIVATION"] & NO_CLIP and bits < 32, "an unclipped narrow result")
        uses |= when(order, f"transposition {order}")
        uses |= when(precision >> 9 & 3, f"reversal {precision >> 9 & 3}")
        if precision >> 14 == CHAINED:
            return uses | {"chained OFM"}
        return uses | self._map("OFM", [shape[axis] for axis in ORDERS[order]], bits // 8)

    def _operand(self, name: str, shape: list[int], element_bytes: int) -> set[str]:
        storage, flags = (
            self.registers[f"{name}_PRECISION"] >> 14,
            self.registers[f"{name}_BROADCAST"],
        )
        if storage != MEMORY:
            return {f"{'chained' if storage == CHAINED else 'scalar'} {name}"}
        own = [1 if flags >> axis & 1 else extent for axis, extent in enumerate(shape)]
        return when(own != shape, f"broadcast {name}") | self._map(name, own, element_bytes)

    def _array(self) -> set[str]:
        r = self.registers
        uses = when(r["ACC_FORMAT"] & 1, "48-bit accumulators")
        if self.kind == "conv":
            order = "part-kernel" if r["KERNEL_STRIDE"] >> 2 & 1 else "depth-first"
            uses.add(f"{order} weights of format {r['WEIGHT_FORMAT']}")
        return uses
