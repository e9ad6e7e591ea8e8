"""Holds `avior quantize` to other quantizers on six trained float models.

The exit status is 1 if a bound is missed. Names of models as arguments leave the others out.

    AVIOR=target/release/avior python benches/quantizer.py
"""

import contextlib
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

import numpy as np
import onnxruntime
from onnxruntime import quantization

from harness import floats, vela
from harness.floats import CASES, Case
from harness.program import Avior
from harness.tflite import Array

# In dB over the best other tool.
MEAN_GAIN = {"i8": 2.0, "i16": 6.0}
WORST_GAIN = -0.5
# Processor time may be this many times ONNX Runtime's slowest calibrator's, or so many seconds.
TIME_RATIO, TIME_FLOOR = 3, 30
MIXED_CYCLES, MIXED_ACCURACY = 1.25, {"mobilenet_v3": 62.0}
# This many models must fit this share of their `i8` flash, at the best other tool's SQNR.
FLASH_SHARE, FLASH_MODELS = 0.8, 3
# This model's peak memory may grow by this factor from the first number of samples to the second.
GROWN, SAMPLES, GROWTH = "resnet8", (200, 2000), 1.25
TARGET = "ethos-u55-128"
# A child inherits its parent's peak memory, so this small program stands between the two.
USAGE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Result(NamedTuple):
    sqnr: float
    scores: Array
    seconds: float
    cycles: int
    flash: int


class Feed:
    """ONNX Runtime's calibration data reader."""

    def __init__(self, case: Case) -> None:
        names = [each.name for each in onnxruntime.InferenceSession(case.path).get_inputs()]
        rows = zip(*(stack[:, None] for stack in case.data("calibration")), strict=True)
        self.samples: Iterator[dict[str, Array]] = (
            dict(zip(names, row, strict=True)) for row in rows
        )

    def get_next(self) -> dict[str, Array] | None:
        return next(self.samples, None)


def peer_seconds(case: Case, folder: Path) -> float:
    """Of ONNX Runtime's slowest calibrator; 0 for a model that it cannot read."""
    slowest = 0.0
    for method in ["MinMax", "Percentile", "Entropy"] if case.path.suffix == ".onnx" else []:
        feed, start = Feed(case), time.process_time()
        chosen = quantization.CalibrationMethod[method]
        with contextlib.redirect_stdout(None):
            result = folder / "peer.onnx"
            quantization.quantize_static(case.path, result, feed, calibrate_method=chosen)
        slowest = max(slowest, time.process_time() - start)
    return slowest


def quantize(avior: Avior, arguments: list[str | Path], threads: int = 0) -> tuple[float, float]:
    """Processor seconds and peak MiB. With 0 `threads`, it takes all cores."""
    command = [sys.executable, "-S", "-c", USAGE, avior.program, *arguments]
    environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(result.stderr)
    seconds, kibibytes = map(float, result.stdout.split()[-2:])
    return seconds, kibibytes / 1024


def measure(avior: Avior, case: Case, expected: Array, activations: str, *options: str) -> Result:
    """LiteRT runs the result, Vela compiles it, and Avior puts all of it on the NPU."""
    model, data = avior.folder / "quantized.tflite", case.save("calibration", avior.folder)
    seconds, _ = quantize(avior, [*floats.arguments(case, data, activations, model), *options])
    scores, costs = case.found(model), floats.compiled(avior, model)
    if not options:
        vela.compile_with_vela(model, TARGET)
    sqnr = floats.sqnr(expected, scores)
    return Result(sqnr, scores, seconds, costs["cycles"], costs["flash_bytes"])


def growth(avior: Avior, case: Case) -> list[str]:
    """Prints the peak memory for few samples and for many, and gives the misses."""
    model, data = avior.folder / "grown.tflite", avior.folder / "grown.npy"
    stack, peaks, results = case.data("calibration")[0], [], []
    for count, threads in [(SAMPLES[0], 1), (SAMPLES[0], 3), (SAMPLES[1], 3)]:
        np.save(data, np.resize(stack, (count, *stack.shape[1:])))
        peaks.append(quantize(avior, floats.arguments(case, [data], "i8", model), threads)[1])
        results.append(model.read_bytes())
    print(f"{case.name} takes {peaks[1]:.0f} MiB with {SAMPLES[0]} samples,", end=" ")
    print(f"and {peaks[2]:.0f} with {SAMPLES[1]}")
    misses = ["memory grows with the samples"] * (peaks[2] > GROWTH * peaks[1])
    return misses + ["threads change the result"] * (results[0] != results[1])


def print_table(rows: list[list[str]]) -> None:
    for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]:
        print(f"| {' | '.join(row)} |")
    print()


def main() -> int:
    logging.disable(logging.WARNING)
    cases = [CASES[name] for name in sys.argv[1:] or CASES]
    gains: dict[str, list[float]] = {"i8": [], "i16": []}
    rows = [
        [
            "model",
            "`i8`",
            "`i16`",
            "`mixed`, and its cycles over `i8`'s",
            "`i8` under a flash budget",
        ]
    ]
    times = [["processor seconds", "`i8`", "`i16`", "`mixed`", "ONNX Runtime's slowest"]]
    misses, smaller = [], 0
    with tempfile.TemporaryDirectory() as folder:
        avior = Avior(Path(folder))
        for case in cases:
            expected, peer = case.expected(), peer_seconds(case, avior.folder)
            results = {width: measure(avior, case, expected, width) for width in [*gains, "mixed"]}
            narrow, mixed = results["i8"], results["mixed"]
            budget = str(int(FLASH_SHARE * narrow.flash))
            small = measure(avior, case, expected, "i8", "--flash-budget", budget)
            smaller += small.sqnr >= case.best["i8"]
            cells = [f"`{case.name}`"]
            for width, own in gains.items():
                own.append(results[width].sqnr - case.best[width])
                cells.append(f"{results[width].sqnr:.1f} ({case.best[width]})")
                if results[width].seconds > max(TIME_FLOOR, TIME_RATIO * peer):
                    misses.append(f"{case.name} takes {results[width].seconds:.0f} s in {width}")
            cells.append(f"{mixed.sqnr:.1f}, {mixed.cycles / narrow.cycles:.2f}")
            rows.append([*cells, f"{small.sqnr:.1f} in {1 - small.flash / narrow.flash:.0%} less"])
            seconds = [f"{result.seconds:.1f}" for result in results.values()]
            times.append([cells[0], *seconds, f"{peer:.1f}" if peer else "cannot read it"])
            if mixed.cycles > MIXED_CYCLES * narrow.cycles:
                misses.append(f"{case.name} is too slow in mixed")
            if case.name in MIXED_ACCURACY:
                right, whole = case.accuracy(mixed.scores), case.accuracy(expected)
                print(f"{case.name} in mixed: {right:.1f}% right, and {whole:.1f}% in float")
                misses += [f"{case.name} is inaccurate"] * (right < MIXED_ACCURACY[case.name])
            if case.name == GROWN:
                misses += growth(avior, case)
    print_table(rows)
    print_table(times)
    for width, own in gains.items():
        mean, worst = statistics.mean(own), min(own)
        print(f"{width}: {mean:+.1f} dB as a mean (bound {MEAN_GAIN[width]:+}),", end=" ")
        print(f"{worst:+.1f} at worst (bound {WORST_GAIN:+})")
        misses += [f"{width} gains too little"] * (mean < MEAN_GAIN[width] or worst < WORST_GAIN)
    misses += ["too few models shrink"] * (smaller < min(FLASH_MODELS, len(cases)))
    print("\n".join(f"missed: {miss}" for miss in misses))
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
