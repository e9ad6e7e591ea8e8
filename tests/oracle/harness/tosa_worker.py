"""Arm's TOSA serializer and reference model, served to `harness.tosa` over a pipe.

They need an older NumPy than the other suites, so this runs in an environment of its own.
"""

import os
import pickle
import sys
from typing import Any

from tosa_tools import tosa_reference_model as reference
from tosa_tools import tosa_serializer as ts

ENUMS = (ts.DType, ts.RoundingMode, ts.NanPropagationMode, ts.ResizeMode)


def _attribute(value: object) -> object:
    if not isinstance(value, str) or not value.isupper():
        return value
    return next(getattr(enum, value) for enum in ENUMS if hasattr(enum, value))


def serialize(version: tuple[int, int], blocks: list[dict[str, Any]]) -> bytes:
    major, minor = version
    serializer = ts.TosaSerializer("", targetMajor=major, targetMinor=minor, targetDraft=minor > 0)
    for graph in blocks:
        if graph["name"] != "main":
            serializer.startRegion(graph["name"])
            serializer.currRegion.addBasicBlock(graph["name"])
        _fill(serializer, graph)
    return bytes(serializer.serialize())


def _fill(serializer: ts.TosaSerializer, graph: dict[str, Any]) -> None:
    block = serializer.currRegion.currBasicBlock
    for name, shape, dtype, values in graph["tensors"]:
        if values is None:
            block.addTensor(name, shape, getattr(ts.DType, dtype))
        elif name in graph["variables"]:
            block.addTensor(name, shape, getattr(ts.DType, dtype), values, variable=True)
        else:
            serializer.addConst(shape, getattr(ts.DType, dtype), values, name)
    tables = {name.lower(): name for name in dir(ts.TosaSerializerAttribute)}
    for name, inputs, outputs, values in graph["operators"]:
        attributes = ts.TosaSerializerAttribute()
        table = tables[name.replace("_", "").lower() + "attribute"]
        getattr(attributes, table)(*map(_attribute, values))
        serializer.addOperator(getattr(ts.Op, name), inputs, outputs, attributes)
    for name in graph["inputs"]:
        block.addInput(name)
    for name in graph["outputs"]:
        block.addOutput(name)


def run(binary: bytes, inputs: list[Any]) -> tuple[list[bytes], str]:
    outputs, status = reference.run(binary, inputs)
    return [output.tobytes() for output in outputs], status.name


def main() -> None:
    # The reference model prints its complaints.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        command, arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = serialize(*arguments) if command == "serialize" else run(*arguments)
        except (ValueError, RuntimeError, TypeError) as error:
            reply = error  # type: ignore[assignment]
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    main()
