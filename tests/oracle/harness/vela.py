"""Compiles with Vela, keeping the results in $AVIOR_VELA_CACHE or target/vela."""

import hashlib
import multiprocessing
import os
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from ethosu.vela import vela

from harness import tflite
from harness.shared import REPOSITORY

CACHE = Path(os.environ.get("AVIOR_VELA_CACHE", REPOSITORY / "target" / "vela"))


class VelaError(Exception):
    """Vela gave up or crashed; the message is its log."""


def compile_with_vela(model: tflite.Model, target: str, *options: str) -> Path:
    """The compiled file. Its folder also holds `log.txt` and Vela's summary as a `.csv` file."""
    return _output("model_vela.tflite", model, target, *options)


def raw_from_vela(model: tflite.Model, target: str) -> Path:
    """The file that `--output-format raw` writes."""
    return _output("model_vela.npz", model, target, "--output-format", "raw")


def _output(name: str, model: tflite.Model, target: str, *options: str) -> Path:
    data = tflite.contents(model)
    arguments = ["--accelerator-config", target, *options]
    settings = [Path(option).read_bytes() for option in options if option.endswith(".ini")]
    key = repr([version("ethos-u-vela"), arguments, settings]).encode() + data
    folder = CACHE / hashlib.sha256(key).hexdigest()[:24]
    if not folder.exists():
        _fill(folder, data, arguments)
    compiled = folder / name
    if not compiled.exists():
        raise VelaError((folder / "log.txt").read_text())
    return compiled


def _fill(folder: Path, data: bytes, arguments: list[str]) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        staged = Path(scratch, "result")
        staged.mkdir()
        source = Path(scratch, "model.tosa" if data[4:8] == b"TOSA" else "model.tflite")
        source.write_bytes(data)
        command = [str(source), "--output-dir", str(staged), *arguments]
        # A fork skips Python's start-up, and keeps a crash away from the tests.
        child = multiprocessing.get_context("fork").Process(target=_main, args=(command, staged))
        child.start()
        child.join()
        if child.exitcode not in (0, 1):
            raise VelaError(f"Vela ended with status {child.exitcode}")
        if not folder.exists():
            staged.rename(folder)


def _main(command: list[str], folder: Path) -> None:
    with (folder / "log.txt").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        sys.stdout = sys.stderr = log
        status = vela.main(command)
    os._exit(1 if status else 0)
