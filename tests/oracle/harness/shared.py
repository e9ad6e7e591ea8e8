"""The models that are kept outside the repository, in $AVIOR_SHARED or ../shared."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]
SHARED = Path(os.environ.get("AVIOR_SHARED", REPOSITORY.parent / "shared")).resolve()

TARGETS = [f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)] + ["ethos-u65-256", "ethos-u65-512"]


def models(group: str) -> list[Path]:
    """The models of `core`, `field`, `awkward`, `published` or `reports`."""
    return _listing(SHARED / "models" / group)


def cases() -> list[Path]:
    """Small generated models at and around the hardware's limits."""
    return _listing(SHARED / "cases")


def stem(path: Path) -> str:
    """A test's id: `@pytest.mark.parametrize("path", models("core"), ids=stem)`."""
    return path.stem


def _listing(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*.tflite"))
    if not found:
        raise FileNotFoundError(f"there are no models in {folder}; set AVIOR_SHARED")
    return found
