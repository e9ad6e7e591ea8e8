"""The trained float models, and what a quantized form of one loses by outside judges.

The float outputs are ONNX Runtime's or LiteRT's, and the quantized ones LiteRT's.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert import interpreter as litert

from harness import onnx_models
from harness.oracle import run_litert
from harness.program import Avior
from harness.shared import SHARED
from harness.tflite import Array

FOLDER = SHARED / "float"


@dataclass(frozen=True)
class Case:
    file: str
    # The best SQNR in dB of ONNX Runtime, TFLite, ai-edge-quantizer and NNCF, by activations.
    best: dict[str, float]
    # The name of the scored output, if it is not the first.
    output: str | None = None

    @property
    def path(self) -> Path:
        return FOLDER / self.file

    @property
    def name(self) -> str:
        return self.path.stem

    def data(self, part: str) -> list[Array]:
        """For each input, the prepared stack of the `calibration` or the `test` samples."""
        first = np.load(FOLDER / f"{self.name}.{part}.npy").astype(np.float32)
        if self.name == "espcn":
            first /= 255
        if self.name == "mobilenet_v3":
            mean = np.array([0.485, 0.456, 0.406], np.float32)
            deviation = np.array([0.229, 0.224, 0.225], np.float32)
            first = first.repeat(2, axis=2).repeat(2, axis=3) / 255
            first = (first - mean[:, None, None]) / deviation[:, None, None]
        states = FOLDER.glob(f"{self.name}.{part}.state.npy")
        return [first, *(np.load(state).astype(np.float32) for state in states)]

    def save(self, part: str, folder: Path) -> list[Path]:
        stacks = self.data(part)
        paths = [folder / f"{self.name}.{part}.{index}.npy" for index in range(len(stacks))]
        for path, stack in zip(paths, stacks, strict=True):
            np.save(path, stack)
        return paths

    def expected(self) -> Array:
        """The float model's scored output for each test sample."""
        stacks = [stack[:, np.newaxis] for stack in self.data("test")]
        if self.path.suffix == ".tflite":
            return run_litert(self.path, stacks)[0]
        wanted = [self.output] if self.output else None
        runs = zip(*stacks, strict=True)
        return np.stack([onnx_models.expected(self.path, each, wanted)[0] for each in runs])

    def found(self, model: Path) -> Array:
        """The real values of the quantized `model`'s scored output for each test sample."""
        sinks = litert.Interpreter(model_path=str(model)).get_output_details()
        index = [sink["name"] for sink in sinks].index(self.output) if self.output else 0
        return real_outputs(model, [stack[:, np.newaxis] for stack in self.data("test")])[index]

    def accuracy(self, scores: Array) -> float:
        labels = np.load(FOLDER / f"{self.name}.labels.npy")
        return float(100 * np.mean(scores.reshape(len(labels), -1).argmax(axis=1) == labels))


CASES = {
    case.name: case
    for case in [
        Case("resnet8.tflite", {"i8": 22.7, "i16": 27.7}),
        Case("kwt1.tflite", {"i8": 18.6, "i16": 39.6}),
        Case("mobilenet_v3.onnx", {"i8": 3.1, "i16": 6.3}),
        Case("espcn.onnx", {"i8": 38.7, "i16": 41.2}),
        Case("yunet.onnx", {"i8": 27.9, "i16": 34.0}, output="bbox_8"),
        Case("dtln.onnx", {"i8": 15.7, "i16": 41.3}),
    ]
}


def real_outputs(model: Path, stacks: Sequence[Array]) -> list[Array]:
    """LiteRT's outputs for stacks of real inputs. One without a scale takes them as they are."""
    interpreter, stored = litert.Interpreter(model_path=str(model)), []
    for source, stack in zip(interpreter.get_input_details(), stacks, strict=True):
        scale, zero = source["quantization"]
        if scale:
            limits = np.iinfo(source["dtype"])
            stack = np.clip(np.round(stack / scale) + zero, limits.min, limits.max)
        stored.append(stack.astype(source["dtype"]))
    elements = [sink["quantization"] for sink in interpreter.get_output_details()]
    outputs = zip(run_litert(model, stored), elements, strict=True)
    return [(output.astype(np.float64) - zero) * scale for output, (scale, zero) in outputs]


def sqnr(expected: Array, found: Array) -> float:
    signal = expected.astype(np.float64)
    return float(10 * np.log10(np.sum(signal**2) / np.sum((signal - found) ** 2)))


def arguments(case: Case, data: Sequence[Path], activations: str, result: Path) -> list[str | Path]:
    options: list[str | Path] = ["--activations", activations, "-o", result]
    return ["quantize", case.path, "--calibration", *data, *options]


def compiled(avior: Avior, model: Path) -> dict[str, int]:
    """Its cycles and sizes. It must run wholly on the NPU."""
    figures = json.loads(avior("inspect", avior.build(model), "--format", "json").stdout)
    assert figures["cpu_operators"] == 0
    return {name: figures[name] for name in ["cycles", "arena_bytes", "flash_bytes"]}
