"""Runs ONNX models in Avior and in ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from harness.program import Avior
from harness.tflite import Array


def expected(model: Path, inputs: Sequence[Array], outputs: list[str] | None = None) -> list[Array]:
    """ONNX Runtime's outputs for one sample, with every node computed as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    names = [each.name for each in session.get_inputs()]
    return list(session.run(outputs, dict(zip(names, inputs, strict=True))))


def found(avior: Avior, model: Path, inputs: Sequence[Array], *options: str) -> list[Array]:
    """The outputs of Avior's reference engine for one sample."""
    count = len(onnx.load(model, load_external_data=False).graph.output)
    return avior.run(model, inputs, *options, engine="reference", outputs=count)


def assert_close(ours: Sequence[Array], theirs: Sequence[Array], tolerance: float = 1e-4) -> None:
    """Equal shapes, and values that differ by at most `tolerance` of the largest."""
    for own, other in zip(ours, theirs, strict=True):
        assert own.shape == other.shape
        other = other.astype(np.float64)
        largest = np.abs(other[np.isfinite(other)]).max(initial=1e-3)
        np.testing.assert_allclose(own.astype(np.float64), other, rtol=0, atol=tolerance * largest)
