"""Inputs for a TOSA file, and what the reference model makes of them."""

from pathlib import Path
from typing import Any

import numpy as np
import tosa_reference_model
from numpy.typing import NDArray
from tosa.TosaGraph import TosaGraph


def input_shapes(graph: Path) -> list[tuple[int, ...]]:
    block = TosaGraph.GetRootAs(graph.read_bytes()).Regions(0).Blocks(0)
    tensors = (block.Tensors(index) for index in range(block.TensorsLength()))
    by_name = {tensor.Name(): tensor for tensor in tensors}
    inputs = (by_name[block.Inputs(index)] for index in range(block.InputsLength()))
    return [tuple(tensor.ShapeAsNumpy().tolist()) for tensor in inputs]


def noise(*shapes: tuple[int, ...]) -> list[NDArray[np.int8]]:
    random = np.random.default_rng(0)
    return [random.integers(-128, 128, shape, dtype=np.int8) for shape in shapes]


def reference(graph: Path, inputs: list[NDArray[np.int8]]) -> list[NDArray[Any]]:
    outputs, status = tosa_reference_model.run(graph.read_bytes(), inputs, verbosity="NONE")
    assert status == tosa_reference_model.GraphStatus.TOSA_VALID
    return list(outputs)
