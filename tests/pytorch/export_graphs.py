"""Writes the TOSA graph that ExecuTorch makes of each of our networks, for the benchmark.

Beside NAME.tosa go an input, NAME.xN.npy, and the reference model's output for it, NAME.yN.npy.
It runs in the environment of `.ci/run pytorch`.

    python tests/pytorch/export_graphs.py FOLDER
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

import avior
from lowering import export
from networks import NETWORKS
from tosa_graph import input_shapes, noise, reference


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    avior.use_in_executorch()
    for name, (make, shape) in NETWORKS.items():
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            _, (graph,) = export(make(), shape, "ethos-u55-128", Path(scratch))
            (folder / f"{name}.tosa").write_bytes(graph.read_bytes())
            inputs = noise(*input_shapes(graph))
            for side, arrays in (("x", inputs), ("y", reference(graph, inputs))):
                for index, array in enumerate(arrays):
                    np.save(folder / f"{name}.{side}{index}.npy", array)


if __name__ == "__main__":
    main()
