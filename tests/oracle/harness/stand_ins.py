"""Where LiteRT's reference kernel stands in for TFLM's, as `docs/tflite.md` lists it."""

import re

from ai_edge_litert import schema_py_generated as schema

from harness.shared import REPOSITORY
from harness.tflite import TYPE_NAMES, indices, operator_name

# TFLM has no uint8 kernels but these.
TAKE_UINT8 = {"DEQUANTIZE", "RESHAPE", "ASSIGN_VARIABLE", "READ_VARIABLE"}

# The output types that TFLM's QUANTIZE gives for each input type.
QUANTIZES_TO = {
    "float32": {"int8", "int16"},
    "int8": {"int8", "uint8", "int16", "int32"},
    "uint8": {"int8"},
    "int16": {"int8", "int16", "int32"},
    "int32": {"int8", "int16"},
}


def _listed() -> dict[str, set[str]]:
    """By operator, the input types in the manual's table."""
    names = {"i8": "int8", "i16": "int16", "i32": "int32", "f32": "float32", "bool": "bool"}
    manual = (REPOSITORY / "docs/tflite.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `([A-Z0-9_]+)` \| (`.*?`) \| it ", manual)
    return {name: {names[word] for word in re.findall(r"\w+", types)} for name, types in rows}


LISTED = _listed()


def litert_stands_in(model: schema.ModelT, operator: schema.OperatorT) -> bool:
    name, tensors = operator_name(model, operator), model.subgraphs[0].tensors
    inputs = [TYPE_NAMES[tensors[index].type] for index in indices(operator.inputs)]
    if name == "QUANTIZE":
        return TYPE_NAMES[tensors[operator.outputs[0]].type] not in QUANTIZES_TO[inputs[0]]
    if name in {"ARG_MAX", "ARG_MIN"} and TYPE_NAMES[tensors[operator.outputs[0]].type] == "int64":
        return True  # TFLM's indices are int32.
    if name == "TRANSPOSE_CONV" and inputs[2:] == ["int16", "int32"]:
        return True
    if "uint8" in inputs:
        return name not in TAKE_UINT8
    return bool(inputs) and inputs[0] in LISTED.get(name, set())
