"""Looks into TFLite models and rewires them, through LiteRT's own schema classes."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Model: TypeAlias = Path | bytes

OPERATOR_NAMES = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}
TYPE_NAMES = {
    code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()
}


def contents(model: Model) -> bytes:
    return model.read_bytes() if isinstance(model, Path) else model


def unpack(model: Model) -> schema.ModelT:
    return schema.ModelT.InitFromPackedBuf(contents(model), 0)


def pack(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def indices(vector: Sequence[int] | None) -> list[int]:
    """A vector of tensor indices or extents, without the -1 of an absent operand."""
    return [] if vector is None else [int(index) for index in vector if index >= 0]


def operator_name(model: schema.ModelT, operator: schema.OperatorT) -> str:
    """Such as `CONV_2D`, or a custom code."""
    code = model.operatorCodes[operator.opcodeIndex]
    name = OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)]
    return code.customCode.decode() if name == "CUSTOM" else name


def operator_names(model: Model) -> list[str]:
    unpacked = unpack(model)
    return [operator_name(unpacked, operator) for operator in unpacked.subgraphs[0].operators]


def with_graph(
    model: schema.ModelT,
    operators: Sequence[schema.OperatorT],
    inputs: Sequence[int],
    outputs: Sequence[int],
) -> bytes:
    """`model` with these in place of its main graph's own, and only the constants they use."""
    graph = copy.copy(model.subgraphs[0])
    graph.operators, graph.inputs, graph.outputs = list(operators), list(inputs), list(outputs)
    used = {*inputs, *outputs}
    for operator in operators:
        used.update(*map(indices, (operator.inputs, operator.outputs, operator.intermediates)))
    graph.tensors = [t if i in used else _unused() for i, t in enumerate(graph.tensors)]
    result = copy.copy(model)
    result.subgraphs = [graph, *model.subgraphs[1:]]
    result.signatureDefs = result.metadata = result.metadataBuffer = None
    kept = {tensor.buffer for each in result.subgraphs for tensor in each.tensors}
    result.buffers = [b if i in kept else schema.BufferT() for i, b in enumerate(model.buffers)]
    return pack(result)


def expose_hidden(model: Model) -> bytes:
    """`model` with every operator's results as further outputs, after its own."""
    unpacked = unpack(model)
    graph = unpacked.subgraphs[0]
    outputs = indices(graph.outputs)
    for operator in graph.operators:
        results = [index for index in indices(operator.outputs) if index not in outputs]
        outputs += [i for i in results if graph.tensors[i].type != schema.TensorType.RESOURCE]
    return with_graph(unpacked, graph.operators, indices(graph.inputs), outputs)


def seeded_inputs(model: Model, samples: int = 2, seed: int = 0) -> list[Array]:
    """For each input, a stack of uniformly random samples along a new first axis."""
    graph = unpack(model).subgraphs[0]
    random = np.random.default_rng(seed)
    return [_uniform(random, graph.tensors[index], samples) for index in indices(graph.inputs)]


def _uniform(random: np.random.Generator, tensor: schema.TensorT, samples: int) -> Array:
    dtype, shape = np.dtype(TYPE_NAMES[tensor.type]), (samples, *indices(tensor.shape))
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    if dtype.kind == "b":
        return random.integers(0, 2, shape).astype(dtype)
    # Wide integers stay small enough that their products do not overflow.
    limits = np.iinfo(dtype if dtype.itemsize <= 2 else np.int16)
    return random.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def _unused() -> schema.TensorT:
    tensor = schema.TensorT()
    tensor.shape, tensor.name = [1], b""
    return tensor


def arena_offsets(model: schema.ModelT) -> Array:
    """By tensor: its place in the arena plan, or -1."""
    [plan] = [entry for entry in model.metadata if entry.name == b"OfflineMemoryAllocation"]
    return np.frombuffer(bytes(model.buffers[plan.buffer].data), "<i4")[3:]
