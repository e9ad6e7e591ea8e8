"""The one list of operators for which LiteRT's reference kernel stands in for TFLM's."""

from ai_edge_litert import schema_py_generated as schema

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

# By operator: the other input types that TFLM has no kernel for.
NO_KERNEL = {
    "DEPTH_TO_SPACE": {"int32"},
    "EXP": {"int8", "int16"},
    "EXPAND_DIMS": {"int32"},
    "GELU": {"int8", "int16", "float32"},
    "LOG": {"int8", "int16"},
    "MIRROR_PAD": {"int16", "int32"},
    "PRELU": {"int16"},
    "REDUCE_ANY": {"bool"},
    "REDUCE_MAX": {"int16", "int32"},
    "REDUCE_MIN": {"int16", "int32"},
    "REDUCE_PROD": {"float32"},
    "RELU_0_TO_1": {"int8", "float32"},
    "RELU_N1_TO_1": {"int8", "float32"},
    "RESIZE_BILINEAR": {"int16"},
    "SPACE_TO_DEPTH": {"int32"},
    "SQRT": {"int8", "int16"},
    "SUM": {"int32"},
    "TILE": {"int8", "int16", "int32", "float32"},
    "TRANSPOSE": {"int32"},
}

# By operator: the input types for which TFLM skips part of the meaning.
INCOMPLETE = {
    "RELU6": {"int8", "int16"},  # It does not rescale.
}


def litert_stands_in(model: schema.ModelT, operator: schema.OperatorT) -> bool:
    name, tensors = operator_name(model, operator), model.subgraphs[0].tensors
    inputs = [TYPE_NAMES[tensors[index].type] for index in indices(operator.inputs)]
    if name == "QUANTIZE":
        return TYPE_NAMES[tensors[operator.outputs[0]].type] not in QUANTIZES_TO[inputs[0]]
    if name in {"ARG_MAX", "ARG_MIN"} and TYPE_NAMES[tensors[operator.outputs[0]].type] == "int64":
        return True  # TFLM's indices are int32.
    if "uint8" in inputs:
        return name not in TAKE_UINT8
    return bool(inputs) and inputs[0] in NO_KERNEL.get(name, set()) | INCOMPLETE.get(name, set())
