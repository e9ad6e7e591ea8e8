"""Holds the cycle model of Ethos-U85 to published counts, on the very streams that were measured.

It takes a folder with Vela 5.0.0. The exit status is 1 if a goal is missed.

    pip install --no-deps --target ../vela-5.0 ethos-u-vela==5.0.0
    AVIOR=target/release/avior python benches/u85_counts.py ../vela-5.0
"""

import csv
import hashlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

from harness.program import Avior
from harness.u85_counts import COUNTS, MEDIAN_GOAL, WORST_GOAL, Count


def compile_as_published(vela: Path, count: Count, folder: Path) -> tuple[Path, float]:
    """The compiled file, and Vela's own estimate of its cycles."""
    command = [sys.executable, "-m", "ethosu.vela", str(count.model), "--output-dir", str(folder)]
    command += ["--accelerator-config", f"ethos-u85-{count.macs}"]
    command += count.vela_options(vela / "ethosu/config_files/Arm/vela.ini")
    environment = os.environ | {"PYTHONPATH": str(vela)}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    compiled = folder / f"{count.model.stem}_vela.tflite"
    digest = hashlib.sha256(compiled.read_bytes()).hexdigest()
    assert digest.startswith(count.digest), f"{count} was measured on another stream"
    with next(folder.glob("*.csv")).open() as summary:
        return compiled, float(next(csv.DictReader(summary))["cycles_total"])


def main() -> int:
    print("| model | on | measured | the model's error | Vela's |\n" + "| --- " * 5 + "|")
    errors = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as name:
            compiled, estimate = compile_as_published(
                Path(sys.argv[1]).resolve(), count, Path(name)
            )
            ours, theirs = count.error(Avior(Path(name)), compiled), estimate / count.cycles - 1
        errors.append((abs(ours), abs(theirs)))
        where = f"{count.platform} {count.macs}"
        print(f"| {count.model.stem} | {where} | {count.cycles:,} | {ours:+.0%} | {theirs:+.0%} |")
    (median, worst), velas = ((statistics.median(s), max(s)) for s in zip(*errors, strict=True))
    print(f"\nmedian {median:.0%}, worst {worst:.0%}; Vela {velas[0]:.0%}, {velas[1]:.0%}")
    return int(median > MEDIAN_GOAL or worst > WORST_GOAL)


if __name__ == "__main__":
    sys.exit(main())
