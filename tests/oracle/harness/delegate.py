"""A stand-in for LiteRT with NXP's i.MX93 delegate, which has the same rules for copying.

The delegate keeps an arena of its own. Before a run it copies in each input of the operator, at
the offset that the arena plan gives, and afterwards it copies out only the outputs
(nxp-imx/tflite-ethosu-delegate-imx, `Eval`). The simulator is the NPU.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness import tflite
from harness.board import Kernel
from harness.program import Avior
from harness.tflite import Array

SCRATCH, FIRST_INPUT = 2, 4


def run(avior: Avior, compiled: Path, inputs: Sequence[Array]) -> list[Array]:
    """Stacks in, stacks out, for a model of `ethos-u` operators and 8-bit variables."""
    runtime = _Runtime(avior, compiled)
    frames = [runtime.invoke(sample) for sample in zip(*inputs, strict=True)]
    return [np.stack(values) for values in zip(*frames, strict=True)]


class _Runtime:
    def __init__(self, avior: Avior, compiled: Path) -> None:
        self.avior, self.model = avior, tflite.unpack(compiled)
        self.offsets, self.graph = tflite.arena_offsets(self.model), self.model.subgraphs[0]
        self.variables: dict[bytes, Array] = {}
        self.arena: Array = np.zeros(0, np.uint8)
        # LiteRT gives each tensor memory of its own, and starts a variable one at its zero point.
        self.values = {
            index: np.full(tensor.shape, tensor.quantization.zeroPoint[0], np.int8)
            for index, tensor in enumerate(self.graph.tensors)
            if tensor.isVariable
        }
        for setup in self.model.subgraphs[1:]:
            self._run(setup, {})

    def invoke(self, sample: Sequence[Array]) -> list[Array]:
        self.values.update(zip(self.graph.inputs, sample, strict=True))
        self._run(self.graph, self.values)
        return [self.values[index] for index in self.graph.outputs]

    def _run(self, graph: schema.SubGraphT, values: dict[int, Array]) -> None:
        handles = {}
        for operator in graph.operators:
            name = tflite.operator_name(self.model, operator)
            if name == "VAR_HANDLE":
                handles[operator.outputs[0]] = operator.builtinOptions.sharedName
            elif name == "READ_VARIABLE":
                values[operator.outputs[0]] = self.variables[handles[operator.inputs[0]]]
            elif name == "ASSIGN_VARIABLE":
                handle, value = operator.inputs
                data = self.model.buffers[graph.tensors[value].buffer].data
                self.variables[handles[handle]] = values[value] if data is None else data
            elif name == "ethos-u":
                self._delegate(operator)
            else:
                assert name == "CALL_ONCE", name

    def _delegate(self, operator: schema.OperatorT) -> None:
        size = self.graph.tensors[operator.inputs[SCRATCH]].shape[0]
        arena = np.resize(self.arena, size)
        for index in operator.inputs[FIRST_INPUT:]:
            data = np.frombuffer(self.values[index].tobytes(), np.uint8)
            arena[self.offsets[index] :][: len(data)] = data
        call = Kernel(self.avior, self.model).on_arena(list(operator.inputs[:FIRST_INPUT]))
        self.arena = self.avior.run(call, [arena[None]])[0][0]
        for index in operator.outputs:
            shape = self.graph.tensors[index].shape
            data = self.arena[self.offsets[index] :][: int(np.prod(shape))]
            self.values[index] = data.view(
                tflite.TYPE_NAMES[self.graph.tensors[index].type]
            ).reshape(shape)
