"""Holds `avior quantize` to other quantizers on six trained float models.

The exit status is 1 if a bound is missed. Names of models as arguments leave the others out.

    AVIOR=target/release/avior python benches/quantizer.py
"""

import logging
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

import onnxruntime
from onnxruntime import quantization

from harness import floats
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
        quantization.quantize_static(case.path, folder / "peer.onnx", feed, calibrate_method=chosen)
        slowest = max(slowest, time.process_time() - start)
    return slowest


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(avior: Avior, case: Case, expected: Array, activations: str, *options: str) -> Result:
    model, data = avior.folder / "quantized.tflite", case.save("calibration", avior.folder)
    start = children_seconds()
    avior(*floats.arguments(case, data, activations, model), *options)
    seconds = children_seconds() - start
    scores, costs = case.found(model), floats.compiled(avior, model)
    sqnr = floats.sqnr(expected, scores)
    return Result(sqnr, scores, seconds, costs["cycles"], costs["flash_bytes"])


def main() -> int:
    logging.disable(logging.WARNING)
    cases = [CASES[name] for name in sys.argv[1:] or CASES]
    gains: dict[str, list[float]] = {"i8": [], "i16": []}
    rows, misses, smaller = [], [], 0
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
            cells.append(f"{small.sqnr:.1f}, {small.cycles / narrow.cycles:.2f}")
            times = ", ".join(f"{result.seconds:.0f}" for result in results.values())
            rows.append([*cells, times, f"{peer:.0f}" if peer else ""])
            if mixed.cycles > MIXED_CYCLES * narrow.cycles:
                misses.append(f"{case.name} is too slow in mixed")
            if case.name in MIXED_ACCURACY:
                right, whole = case.accuracy(mixed.scores), case.accuracy(expected)
                print(f"{case.name} in mixed: {right:.1f}% right, and {whole:.1f}% in float")
                misses += [f"{case.name} is inaccurate"] * (right < MIXED_ACCURACY[case.name])
    headings = [
        "model",
        "`i8`",
        "`i16`",
        "`mixed`",
        f"{FLASH_SHARE:.0%} of the flash",
        "seconds",
        "peer",
    ]
    for row in [headings, ["---"] * len(headings), *rows]:
        print(f"| {' | '.join(row)} |")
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
