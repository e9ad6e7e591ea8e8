"""Compiles the graphs that ExecuTorch exported with Avior and with Vela, and bounds the ratios.

The method is that of versus_vela.py, with the TOSA reference model as the oracle. The exit status
is 1 if a bound is exceeded.

    AVIOR=target/release/avior python benches/pytorch_graphs.py [--target NPU] [GRAPH.tosa...]

A folder stands for the graphs in it, such as those that tests/pytorch/export_graphs.py writes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

from versus_vela import Goal, Report, Result, figures_table, table, verdict

from harness import shared, tflite, tosa
from harness.program import Avior
from harness.vela import compile_with_vela

GOALS = {
    "arena, Size": Goal(None, 1.0),
    "cycles at Vela's SRAM": Goal(0.7, 1.02),
    "flash at Vela's SRAM": Goal(None, 1.02),
}
# On Ethos-U85 these replace the goals of the same name.
ON_U85 = {"arena, Size": Goal(None, 1.02), "cycles at Vela's SRAM": Goal(0.88, 1.02)}


def measure(avior: Avior, path: Path, target: str) -> Result:
    def inspect(compiled: Path) -> Report:
        """Some of Vela's streams have violations, and are measured all the same."""
        command: list[str | Path] = [avior.program, "inspect", compiled, "--format", "json"]
        report: Report = json.loads(subprocess.run(command, capture_output=True).stdout)
        return report

    def ours(*options: str) -> Report:
        compiled = avior.build(path, "--target", target, *options)
        inputs = tflite.seeded_inputs(compiled, samples=1)
        expected, _ = tosa.run(path.read_bytes(), [stack[0] for stack in inputs])
        found = avior.run(compiled, inputs, outputs=len(expected))
        assert [stack.tobytes() for stack in found] == expected, f"{path} {options}"
        return inspect(compiled)

    quick, small = (
        inspect(compile_with_vela(path, target, "--optimise", goal))
        for goal in ("Performance", "Size")
    )
    smallest = ours("--optimise", "Size")
    sram = quick["fast_scratch_bytes"] or max(quick["arena_bytes"], smallest["arena_bytes"])
    quickest = ours("--arena-cache-size", str(sram))
    pairs = [
        (smallest["arena_bytes"], small["arena_bytes"]),
        *((quickest[key], quick[key]) for key in ("cycles", "flash_bytes")),
    ]
    return Result(path, dict(zip(GOALS, pairs, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("graphs", nargs="*", type=Path, help="default: the shared PyTorch graphs")
    parser.add_argument("--target", default="ethos-u55-128")
    arguments = parser.parse_args()

    results = []
    given = [sorted(path.glob("*.tosa")) if path.is_dir() else [path] for path in arguments.graphs]
    if not all(given):
        parser.error("a folder holds no .tosa file")
    for path in chain(*given) if given else shared.pytorch_graphs():
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Avior(Path(folder)), path.resolve(), arguments.target))
    figures_table(results, list(GOALS))
    goals = GOALS | (ON_U85 if "u85" in arguments.target else {})
    rows = [verdict(name, goal, results) for name, goal in goals.items()]
    table(["Avior / Vela", "geometric mean", "bound", "worst", "bound", "holds"], rows)
    return int(any(row[-1] == "no" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
