"""Graphs for Arm's TOSA serializer, and its reference model, from $AVIOR_TOSA_VENV."""

import functools
import os
import pickle
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from harness.tflite import Array

VALID, UNPREDICTABLE = "TOSA_VALID", "TOSA_UNPREDICTABLE"
TYPES = {
    **{"BOOL": "bool", "INT4": "int8", "INT8": "int8", "INT16": "int16", "INT32": "int32"},
    **{"INT48": "int64", "SHAPE": "int64", "FP16": "float16", "FP32": "float32"},
}


@functools.cache
def _worker() -> subprocess.Popen[bytes]:
    python = Path(os.environ.get("AVIOR_TOSA_VENV", "unset")) / "bin" / "python"
    if not python.exists():
        raise FileNotFoundError("set AVIOR_TOSA_VENV to an environment of requirements-tosa.txt")
    command = [str(python), "-I", str(Path(__file__).with_name("tosa_worker.py"))]
    # Where the reference model finds a debugger, it spends seconds on a trace of each refusal.
    environment = os.environ | {"PATH": str(python.parent)}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)


def _ask(command: str, *arguments: object) -> Any:  # noqa: ANN401
    worker = _worker()
    assert worker.stdin and worker.stdout
    pickle.dump((command, arguments), worker.stdin)
    worker.stdin.flush()
    try:
        reply = pickle.load(worker.stdout)
    except EOFError:
        _worker.cache_clear()
        raise
    if isinstance(reply, Exception):
        raise reply
    return reply


def run(binary: bytes, inputs: Sequence[Array]) -> tuple[list[bytes], str]:
    """The bytes of each output, and the reference model's verdict. Raises if illegal."""
    signless = [x.view(np.int8) if x.dtype == np.uint8 else x for x in inputs]
    return _ask("run", binary, signless)


def noise(random: np.random.Generator, shape: Sequence[int], dtype: str) -> Array:
    """Values of the NumPy type `dtype`; 32-bit ones leave room for sums."""
    if dtype == "bool":
        return random.random(shape) < 0.6
    if dtype.startswith("float"):
        return (random.random(shape) * 4 - 2).astype(dtype)
    limits = np.iinfo(dtype)
    low, high = max(limits.min, -(2**20)), min(limits.max, 2**20)
    return random.integers(low, high, shape, endpoint=True).astype(dtype)


@dataclass(frozen=True)
class Value:
    name: str
    shape: list[int]
    dtype: str


def _names(values: Sequence[Value]) -> list[str]:
    return [value.name for value in values]


class Graph:
    """Nothing is validated, so that it can describe illegal graphs too."""

    def __init__(self, seed: int = 0, version: tuple[int, int] = (1, 0)) -> None:
        self.random, self.version = np.random.default_rng(seed), version
        self.tensors: list[tuple[str, list[int], str, Array | None]] = []
        self.operators: list[tuple[str, list[str], list[str], Sequence[Any]]] = []
        self.inputs: list[Value] = []
        self.variables: list[Value] = []
        self.outputs: Sequence[Value] = []
        # All the blocks of one file share this list.
        self.name, self.blocks = "main", [self]

    def _declare(self, shape: Sequence[int], dtype: str, values: Array | None = None) -> Value:
        prefix = "" if self.name == "main" else f"{self.name}_"
        value = Value(f"{prefix}t{len(self.tensors)}", list(shape), dtype)
        self.tensors.append((value.name, value.shape, dtype, values))
        return value

    def input(self, shape: Sequence[int], dtype: str = "INT8") -> Value:
        self.inputs.append(self._declare(shape, dtype))
        return self.inputs[-1]

    def constant(self, values: ArrayLike, dtype: str) -> Value:
        array = np.atleast_1d(values).astype(TYPES[dtype])
        return self._declare(array.shape, dtype, array)

    def variable(self, values: ArrayLike, dtype: str) -> Value:
        array = np.atleast_1d(values).astype(TYPES[dtype])
        self.variables.append(self._declare(array.shape, dtype, array))
        return self.variables[-1]

    def weights(self, shape: Sequence[int], dtype: str = "INT8", limit: int = 127) -> Value:
        return self.constant(self.random.integers(-limit, limit, shape, endpoint=True), dtype)

    def shape(self, *extents: int) -> Value:
        return self.constant(extents, "SHAPE")

    def op(
        self,
        name: str,
        inputs: Sequence[Value],
        *attributes: object,
        shape: Sequence[int] | None = None,
        dtype: str | None = None,
    ) -> Value:
        """The result is like the first input unless it says otherwise."""
        first = inputs[0]
        result = self._declare(first.shape if shape is None else shape, dtype or first.dtype)
        self.operators.append((name, _names(inputs), [result.name], attributes))
        return result

    def several(
        self, name: str, inputs: Sequence[Value], like: Sequence[Value], *attributes: object
    ) -> list[Value]:
        """An operator with a result like each of `like`."""
        results = [self._declare(value.shape, value.dtype) for value in like]
        self.operators.append((name, _names(inputs), _names(results), attributes))
        return results

    def block(self, fill: Callable[..., Sequence[Value]], like: Sequence[Value]) -> str:
        """The name of a new block. `fill` gets it and an input like each of `like`."""
        inner = Graph()
        inner.name, inner.blocks = f"block{len(self.blocks)}", self.blocks
        inner.random = self.random
        self.blocks.append(inner)
        inner.outputs = fill(inner, *(inner.input(value.shape, value.dtype) for value in like))
        return inner.name

    def rescale(
        self,
        x: Value,
        dtype: str,
        factors: ArrayLike,
        zero_points: Sequence[int] = (0, 0),
        rounding: str = "SINGLE_ROUND",
        bits: int = 32,
        unsigned: Sequence[bool] = (False, False),
    ) -> Value:
        fractions, exponents = np.frexp(np.atleast_1d(factors))
        inputs = [
            x,
            self.constant(fractions * 2 ** (bits - 1), f"INT{bits}"),
            self.constant(bits - 1 - exponents, "INT8"),
            self.constant(zero_points[0], x.dtype),
            self.constant(zero_points[1], dtype),
        ]
        attributes = (bits == 32, rounding, len(fractions) > 1, *unsigned)
        return self.op("RESCALE", inputs, *attributes, dtype=dtype)

    def clamp(self, x: Value, low: int, high: int) -> Value:
        bounds = [list(np.array(bound, TYPES[x.dtype]).tobytes()) for bound in (low, high)]
        return self.op("CLAMP", [x], *bounds, "PROPAGATE")

    def sample(self) -> list[Array]:
        return [noise(self.random, value.shape, TYPES[value.dtype]) for value in self.inputs]

    def serialize(self, outputs: Sequence[Value]) -> bytes:
        self.outputs = outputs
        return _ask("serialize", self.version, [block.described() for block in self.blocks])

    def described(self) -> dict[str, Any]:
        edges = {"inputs": self.inputs, "outputs": self.outputs, "variables": self.variables}
        block = {"name": self.name, "tensors": self.tensors, "operators": self.operators}
        return block | {role: _names(values) for role, values in edges.items()}
