"""Builds models of several layers and subgraphs, with seeded weights."""

import json
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike

from harness.builder import Builder
from harness.program import Avior
from harness.tflite import TYPE_NAMES, Array, Model

# A type, a scale and a zero point.
Element: TypeAlias = tuple[str, float | None, int]


class Network(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.random = np.random.default_rng(0)

    def subgraph(self) -> tuple["Network", int]:
        """A further subgraph of the same model, and its index."""
        inner = Network()
        inner.model, inner.random = self.model, self.random
        self.model.subgraphs.append(inner.graph)
        return inner, len(self.model.subgraphs) - 1

    def finish(self, outputs: Sequence[int]) -> bytes:
        for graph in self.model.subgraphs:
            graph.outputs = graph.outputs or []
        return super().finish(outputs)

    def image(self, shape: Sequence[int]) -> int:
        return self.input(shape, "int8", 0.03, 4)

    def integers(self, values: ArrayLike) -> int:
        return self.constant(np.array(values, "int32"))

    def element(self, index: int) -> Element:
        tensor = self.graph.tensors[index]
        scales, zero_points = tensor.quantization.scale, tensor.quantization.zeroPoint
        return TYPE_NAMES[tensor.type], float(scales[0]), zero_points[0]

    def apply(
        self,
        name: str,
        inputs: Sequence[int],
        shape: Sequence[int],
        element: Element,
        table: str | None = None,
        **options: object,
    ) -> int:
        """An operator with one result."""
        result = self.tensor(shape, *element)
        self.operator(name, inputs, [result], table, **options)
        return result

    def conv(self, x: int, channels: int, size: int = 3, padding: int = 0, **options: int) -> int:
        batch, height, width, depth = self.graph.tensors[x].shape
        shape = [batch, height - padding * (size - 1), width - padding * (size - 1), channels]
        inputs = self._weighted(x, [channels, size, size, depth], per_channel=True)
        options |= {"padding": padding, "strideW": 1, "strideH": 1}
        return self.apply("CONV_2D", inputs, shape, ("int8", 0.04, -3), "Conv2D", **options)

    def dense(self, x: int, units: int, element: Element) -> int:
        inputs = self._weighted(x, [units, self.graph.tensors[x].shape[-1]], per_channel=False)
        return self.apply("FULLY_CONNECTED", inputs, [1, units], element, "FullyConnected")

    def _weighted(self, x: int, shape: Sequence[int], per_channel: bool) -> list[int]:
        count, reads = shape[0] if per_channel else 1, np.prod(shape[1:])
        scales = self.random.uniform(0.5, 1, count) / (64 * np.sqrt(reads))
        weights = self.constant(self.random.integers(-127, 128, shape).astype("int8"), scales)
        bias = self.random.integers(-2000, 2000, shape[0]).astype("int32")
        return [x, weights, self.constant(bias, scales * (self.element(x)[1] or 1))]


def real(tensor: schema.TensorT, values: Array) -> Array:
    result: Array = values.astype(float) - tensor.quantization.zeroPoint[0]
    return result * float(tensor.quantization.scale[0])


def stored(tensor: schema.TensorT, values: Array) -> Array:
    """The nearest stored values, as floats."""
    limits, parameters = np.iinfo(TYPE_NAMES[tensor.type]), tensor.quantization
    steps = np.round(values / float(parameters.scale[0])) + parameters.zeroPoint[0]
    result: Array = np.clip(steps, limits.min, limits.max)
    return result


def diagnose(avior: Avior, model: Model) -> tuple[set[tuple[str, str]], list[str]]:
    """The severity and rule of each diagnostic, and the operators on the CPU."""
    report = json.loads(avior("check", avior.file(model), "--format", "json").stdout)
    found = {(each["severity"], each["rule"]) for each in report["diagnostics"]}
    return found, [each["op"] for each in report["operators"] if each["placement"] == "cpu"]
