"""The models that are kept outside the repository, in $AVIOR_SHARED or ../shared."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

REPOSITORY = Path(__file__).resolve().parents[3]
SHARED = Path(os.environ.get("AVIOR_SHARED", REPOSITORY.parent / "shared")).resolve()

TARGETS = [f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)] + ["ethos-u65-256", "ethos-u65-512"]
U85_TARGETS = [f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)]


def models(group: str) -> list[Path]:
    """The models of `core`, `field`, `awkward`, `published` or `reports`."""
    return _listing(SHARED / "models" / group)


def cases() -> list[Path]:
    """Small generated models at and around the hardware's limits."""
    return _listing(SHARED / "cases")


def pytorch_graphs() -> list[Path]:
    """TOSA files that ExecuTorch exported."""
    return _listing(SHARED / "pytorch", "tosa")


def recorded_run(graph: Path) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
    """Inputs of a PyTorch graph and the TOSA reference model's outputs, as stacks of one."""
    inputs, outputs = (
        [np.load(path)[None] for path in sorted(graph.parent.glob(f"{graph.stem}.{side}*.npy"))]
        for side in "xy"
    )
    return inputs, outputs


def stem(path: Path) -> str:
    """A test's id: `@pytest.mark.parametrize("path", models("core"), ids=stem)`."""
    return path.stem


def _listing(folder: Path, extension: str = "tflite") -> list[Path]:
    found = sorted(folder.glob(f"*.{extension}"))
    if not found:
        raise FileNotFoundError(f"there are no models in {folder}; set AVIOR_SHARED")
    return found
