"""Finds and starts the `avior` program."""

import subprocess
from collections.abc import Sequence
from functools import cache
from importlib.metadata import files
from pathlib import Path


class Error(RuntimeError):
    """The program refused its input. The message is what it printed."""


@cache
def program() -> Path:
    """The program that was installed with this package, whether or not it is on the PATH."""
    for file in files("avior") or []:
        if file.name in ("avior", "avior.exe"):
            return Path(str(file.locate())).resolve()
    raise Error("the `avior` program is missing from this installation; install the package again")


def execute(arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Captures the output, since a notebook does not show what a child process prints."""
    return subprocess.run(
        [program(), *arguments], stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
    )


def failure(result: subprocess.CompletedProcess[str]) -> Error:
    return Error(result.stderr.strip() or f"avior ended with status {result.returncode}")
