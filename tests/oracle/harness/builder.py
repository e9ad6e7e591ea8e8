"""Builds small TFLite models.

model = Builder()
x = model.input([1, 8], "int8", 0.5, -1)
y = model.tensor([1, 8], "int8", 1.0, 0)
model.operator("ADD", [x, x], [y], "Add", fusedActivationFunction=1)
data = model.finish([y])
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness.tflite import Array, pack

Scale: TypeAlias = float | Sequence[float] | Array | None


class Builder:
    """Tensors are known by their index. One without a scale is not quantized."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.operatorCodes, self.model.buffers = [], [schema.BufferT()]

    def tensor(
        self,
        shape: Sequence[int],
        dtype: str,
        scale: Scale = None,
        zero_point: int = 0,
        axis: int = 0,
    ) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, dtype.upper())
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(scale).astype(np.float32)
            tensor.quantization.zeroPoint = [zero_point] * len(tensor.quantization.scale)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(
        self, shape: Sequence[int], dtype: str, scale: Scale = None, zero_point: int = 0
    ) -> int:
        index = self.tensor(shape, dtype, scale, zero_point)
        self.graph.inputs.append(index)
        return index

    def constant(
        self, values: Array, scale: Scale = None, zero_point: int = 0, axis: int = 0
    ) -> int:
        index = self.tensor(values.shape, values.dtype.name, scale, zero_point, axis)
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(values.tobytes(), np.uint8)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def operator(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        table: str | None = None,
        **options: object,
    ) -> None:
        """`table` and `options` are spelled as in the schema: `Pool2D`, `strideW`."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = list(inputs), list(outputs)
        if table is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{table}Options")
            operator.builtinOptions = getattr(schema, f"{table}OptionsT")(**options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)

    def finish(self, outputs: Sequence[int]) -> bytes:
        self.graph.outputs = list(outputs)
        return pack(self.model)
