"""Runs generated C++ on the host, with Python behind the interpreter of `include/`."""

import ctypes
import re
import subprocess
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from harness import tflite
from harness.tflite import TYPE_NAMES, Array

INCLUDE = Path(__file__).with_name("include")

# Takes a model and the stacks of all its inputs so far. Gives its outputs' stacks, or None to fail.
Npu = Callable[[bytes, list[Array]], list[Array] | None]


class Tensor(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("bytes", c_size_t))


class Tensors(ctypes.Structure):
    _fields_ = (("counts", c_size_t * 2), ("inputs", Tensor * 8), ("outputs", Tensor * 8))


def models_in(header: Path) -> dict[str, bytes]:
    """The arrays that hold a model, by name."""
    arrays = re.findall(r"uint8_t (\w+)\[\w*\] \w+_ATTRIBUTES = \{([^}]*)\}", header.read_text())
    return {name: bytes.fromhex(re.sub("0x|,", "", values)) for name, values in arrays}


class Firmware:
    """`source` defines `extern "C" const char* run()`, which returns what it has to say."""

    def __init__(self, folder: Path, source: str) -> None:
        (folder / "firmware.cc").write_text(source)
        flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{INCLUDE}"]
        command = ["g++", *flags, "-shared", "-fPIC", "firmware.cc", "-o", "firmware.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "firmware.so"))
        self.library.run.restype = ctypes.c_char_p

    def run(self, models: Sequence[bytes], npu: Npu) -> str:
        """`models` are those that the firmware gives to its interpreters, in order."""
        interpreter = _Interpreter(models, npu)
        hooks = {
            "allocate_tensors": CFUNCTYPE(c_int, c_void_p, POINTER(Tensors))(interpreter.allocate),
            "invoke": CFUNCTYPE(c_int, POINTER(Tensors))(interpreter.invoke),
        }
        for name, hook in hooks.items():
            c_void_p.in_dll(self.library, name).value = ctypes.cast(hook, c_void_p).value
        return str(self.library.run().decode())


class _Interpreter:
    """Inputs and outputs lie where the arena plan puts them, so they overlap as on a board."""

    def __init__(self, models: Sequence[bytes], npu: Npu) -> None:
        self.models, self.npu = iter(models), npu

    def allocate(self, arena: int, tensors: Any) -> int:  # noqa: ANN401
        self.model = next(self.models)
        unpacked = tflite.unpack(self.model)
        graph, offsets = unpacked.subgraphs[0], tflite.arena_offsets(unpacked)
        self.inputs = [graph.tensors[index] for index in graph.inputs]
        self.history: list[list[Array]] = []
        sides = ((graph.inputs, tensors[0].inputs), (graph.outputs, tensors[0].outputs))
        for side, (indices, slots) in enumerate(sides):
            tensors[0].counts[side] = len(indices)
            for slot, index in zip(slots, indices, strict=False):
                tensor = graph.tensors[index]
                slot.data = arena + int(offsets[index])
                slot.bytes = int(np.prod(tensor.shape)) * np.dtype(TYPE_NAMES[tensor.type]).itemsize
        return 0

    def invoke(self, tensors: Any) -> int:  # noqa: ANN401
        values = [
            np.frombuffer(ctypes.string_at(slot.data, slot.bytes), TYPE_NAMES[tensor.type])
            for slot, tensor in zip(tensors[0].inputs, self.inputs, strict=False)
        ]
        self.history.append([v.reshape(t.shape) for v, t in zip(values, self.inputs, strict=True)])
        outputs = self.npu(self.model, [np.stack(each) for each in zip(*self.history, strict=True)])
        for slot, stack in zip(tensors[0].outputs, outputs or [], strict=False):
            ctypes.memmove(slot.data, stack[-1].tobytes(), slot.bytes)
        return int(outputs is None)
