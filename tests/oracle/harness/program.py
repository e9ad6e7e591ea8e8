"""Drives the `avior` program that $AVIOR names."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness import tflite
from harness.tflite import Array, Model

TIMEOUT_SECONDS = 300


class Avior:
    """Runs in `folder`, where it also keeps the files that it needs."""

    def __init__(self, folder: Path) -> None:
        program = shutil.which(os.environ.get("AVIOR", ""))
        if program is None:
            raise FileNotFoundError("set AVIOR to the path of the `avior` program")
        self.program, self.folder = Path(program).resolve(), folder

    def __call__(self, *arguments: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        """Requires the exit status to be `status`."""
        command = [self.program, *arguments]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
        assert result.returncode == status, f"status {result.returncode}\n{result.stderr}"
        return result

    def file(self, model: Model, name: str = "model.tflite") -> Path:
        """`model` as a file."""
        if isinstance(model, Path):
            return model
        (self.folder / name).write_bytes(model)
        return self.folder / name

    def run(
        self,
        model: Model,
        inputs: Sequence[Array],
        *options: str,
        engine: str = "npu",
        outputs: int | None = None,
    ) -> list[Array]:
        """Stacks of samples in, stacks out. Only a text model needs its number of `outputs`."""
        if outputs is None:
            outputs = len(tflite.unpack(model).subgraphs[0].outputs)
        sources = [self.folder / f"input{index}.npy" for index in range(len(inputs))]
        sinks = [self.folder / f"output{index}.npy" for index in range(outputs)]
        arguments: list[str | Path] = ["run", self.file(model), "--engine", engine, *options]
        for source, stack in zip(sources, inputs, strict=True):
            np.save(source, stack)
            arguments += ["--input", source]
        for sink in sinks:
            sink.unlink(missing_ok=True)
            arguments += ["--output", sink]
        self(*arguments)
        return [np.load(sink) for sink in sinks]

    def build(self, model: Model, *options: str) -> Path:
        return self._convert("build", model, "compiled.tflite", *options)

    def to_text(self, model: Model, *options: str) -> Path:
        return self._convert("import", model, "imported.avior", "--force", *options)

    def export(self, model: Model) -> Path:
        return self._convert("export", model, "exported.tflite")

    def _convert(self, command: str, model: Model, name: str, *options: str) -> Path:
        self(command, self.file(model), "-o", name, *options)
        return self.folder / name
