"""Holds the cycle model to Vela's own estimates of Vela's streams, for the core and field models.

The exit status is 1 if a goal is missed.

    AVIOR=target/release/avior python benches/calibration.py
"""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

from harness import shared
from harness.calibration import MEDIAN_GOAL, SYSTEMS, WORST_GOAL, deviation
from harness.program import Avior


def main() -> int:
    print(f"| NPU | median | worst within {WORST_GOAL:.0%} | beyond |\n| --- | --- | --- | --- |")
    is_missed = False
    with tempfile.TemporaryDirectory() as folder:
        avior, paths = Avior(Path(folder)), shared.models("core") + shared.models("field")
        for target in SYSTEMS:
            found = {path.stem: deviation(avior, path, target) for path in paths}
            median = statistics.median(map(abs, found.values()))
            near = {name: off for name, off in found.items() if abs(off) <= WORST_GOAL}
            beyond = [f"`{name}` {off:+.0%}" for name, off in found.items() if name not in near]
            worst = max(near.values(), key=abs)
            print(f"| {target} | {median:.0%} | {worst:+.0%} | {', '.join(beyond) or 'none'} |")
            is_missed |= bool(beyond) or median > MEDIAN_GOAL
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
