"""The program's commands as functions."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from avior._program import execute, failure

File = str | os.PathLike[str]
# True gives the bare flag, False and None leave it out, and a list repeats it.
Option = File | int | float | bool | Sequence[File] | None
Report = dict[str, Any]


def check(model: File, **options: Option) -> Report:
    """The `diagnostics` of a model, and where each of its `operators` runs.

    A model with errors gives a report too.
    """
    return _report(_command("check", model, {**options, "format": "json"}))


def build(model: File, output: File, **options: Option) -> Report:
    """Compiles a model into the file `output`, and gives its sizes, cycles and `layers`."""
    result = _command("build", model, {**options, "output": output, "format": "json"})
    _require_success(result)
    return _report(result)


def inspect(compiled: File, **options: Option) -> Report:
    """The sizes, cycles and `violations` of a compiled `.tflite`, `.npz` or `.pte` file."""
    return _report(_command("inspect", compiled, {**options, "format": "json"}))


def run(model: File, /, *inputs: ArrayLike, **options: Option) -> list[NDArray[Any]]:
    """The outputs of a model or a compiled file, on the simulator unless `engine="reference"`.

    Give an array for each input. One more leading axis makes it a stack of samples.
    """
    with tempfile.TemporaryDirectory() as folder:
        sources = [Path(folder, f"input_{index}.npy") for index in range(len(inputs))]
        for source, values in zip(sources, inputs, strict=True):
            np.save(source, np.asarray(values), allow_pickle=False)
        results = Path(folder, "results")
        _require_success(
            _command("run", model, {**options, "input": sources, "output_dir": results})
        )
        count = len(list(results.iterdir()))
        return [np.load(results / f"output_{index}.npy") for index in range(count)]


def _command(
    name: str, file: File, options: Mapping[str, Option]
) -> subprocess.CompletedProcess[str]:
    return execute([name, *_flags(options), "--", os.fspath(file)])


def _flags(options: Mapping[str, Option]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif value is not False and value is not None:
            for one in value if isinstance(value, list | tuple) else [value]:
                yield f"{flag}={os.fspath(one) if isinstance(one, os.PathLike) else one}"


def _require_success(result: subprocess.CompletedProcess[str]) -> None:
    """Passes warnings on."""
    if result.returncode != 0:
        raise failure(result)
    sys.stderr.write(result.stderr)


def _report(result: subprocess.CompletedProcess[str]) -> Report:
    if not result.stdout:
        raise failure(result)
    report: Report = json.loads(result.stdout)
    return report
