"""What a model must compute: TensorFlow Lite Micro's result, operator by operator.

Inputs and outputs are stacks of samples along a first axis. The samples run in order on one
interpreter, so a model's state carries over.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from tflite_micro.python.tflite_micro import runtime as tflm

from harness import tflite
from harness.stand_ins import litert_stands_in
from harness.tflite import Array, Model, indices


def expected(model: Model, inputs: Sequence[Array]) -> list[Array]:
    """TFLM's outputs, with LiteRT's reference kernels for the operators in `stand_ins`."""
    unpacked = tflite.unpack(model)
    graph = unpacked.subgraphs[0]
    stand_ins = [litert_stands_in(unpacked, operator) for operator in graph.operators]
    if len(set(stand_ins)) <= 1:
        return (run_litert if any(stand_ins) else run_tflm)(model, inputs)
    values = dict(zip(indices(graph.inputs), inputs, strict=True))
    pairs = zip(stand_ins, graph.operators, strict=True)
    for stands_in, group in itertools.groupby(pairs, key=lambda pair: pair[0]):
        operators = [operator for _, operator in group]
        reads = sorted({i for each in operators for i in indices(each.inputs)} & values.keys())
        writes = [index for each in operators for index in indices(each.outputs)]
        # A run of operators on constants alone still has to know the number of samples.
        reads = reads or indices(graph.inputs)[:1]
        part = tflite.with_graph(unpacked, operators, reads, writes)
        results = (run_litert if stands_in else run_tflm)(part, [values[i] for i in reads])
        values.update(zip(writes, results, strict=True))
    return [values[index] for index in indices(graph.outputs)]


def run_tflm(model: Model, inputs: Sequence[Array]) -> list[Array]:
    graph = tflite.unpack(model).subgraphs[0]
    interpreter = tflm.Interpreter.from_bytes(tflite.contents(model), arena_size=_arena(graph))
    return run_interpreter(interpreter, inputs, len(graph.outputs))


def run_interpreter(
    interpreter: tflm.Interpreter, inputs: Sequence[Array], outputs: int
) -> list[Array]:
    runs = []
    for sample in zip(*inputs, strict=True):
        for index, value in enumerate(sample):
            interpreter.set_input(np.array(value), index)
        interpreter.invoke()
        runs.append([interpreter.get_output(index).copy() for index in range(outputs)])
    return [np.stack(output) for output in zip(*runs, strict=True)]


def run_litert(model: Model, inputs: Sequence[Array]) -> list[Array]:
    """With the reference kernels: the default ones round differently."""
    interpreter = litert.Interpreter(
        model_content=tflite.contents(model),
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    sources, sinks = interpreter.get_input_details(), interpreter.get_output_details()
    runs = []
    for sample in zip(*inputs, strict=True):
        for source, value in zip(sources, sample, strict=True):
            interpreter.set_tensor(source["index"], np.array(value))
        interpreter.invoke()
        runs.append([interpreter.get_tensor(sink["index"]) for sink in sinks])
    return [np.stack(output) for output in zip(*runs, strict=True)]


def assert_identical(found: Sequence[Array], wanted: Sequence[Array]) -> None:
    """Every output has the same type, shape and values."""
    assert len(found) == len(wanted), f"{len(found)} outputs, expected {len(wanted)}"
    for index, (ours, theirs) in enumerate(zip(found, wanted, strict=True)):
        np.testing.assert_array_equal(ours, theirs, err_msg=f"output {index}", strict=True)


def _arena(graph: schema.SubGraphT) -> int:
    """Room for every tensor at once, with its bookkeeping and the kernels' scratch."""
    return (1 << 20) + sum(1024 + 8 * math.prod(indices(t.shape)) for t in graph.tensors)
