"""Compiles models with Avior and with Vela, side by side, and prints Avior's figures as ratios.

Each compilation is a fresh process with an empty home and cache folder. Time is the median of
several; memory is the peak resident size. Flash, arena and cycles come from `avior inspect`, which
reads both compilers' files alike. The exit status is 1 if a ratio misses its goal.

    AVIOR=target/release/avior python benches/versus_vela.py ../shared/models/core/*.tflite
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass, fields
from pathlib import Path


@dataclass
class Figures:
    milliseconds: float
    memory_mib: float
    flash_bytes: float
    arena_bytes: float
    cycles: float


# The largest ratio of Avior's figure to Vela's that any model may have.
GOALS = {"milliseconds": 1 / 5, "memory_mib": 1.0, "flash_bytes": 1.05, "arena_bytes": 1.10}


def find(program: str) -> str:
    found = shutil.which(program) or shutil.which(program, path=Path(sys.executable).parent)
    if found is None:
        sys.exit(f"cannot find `{program}`")
    return str(Path(found).absolute())


def run_cold(command: list[str], folder: Path) -> tuple[float, float]:
    """The wall time in milliseconds and the peak memory in MiB."""
    with tempfile.TemporaryDirectory() as home, (folder / "log.txt").open("w+") as log:
        environment = {**os.environ, "HOME": home, "XDG_CACHE_HOME": home}
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read()}")
    return elapsed * 1e3, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def summarise(runs: list[tuple[float, float]], inspect: list[str]) -> Figures:
    result = subprocess.run(inspect, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(inspect)} failed:\n{result.stdout}{result.stderr}")
    report = json.loads(result.stdout)
    times, memories = zip(*runs, strict=True)
    sizes = (report[key] for key in ("flash_bytes", "arena_bytes", "cycles"))
    return Figures(statistics.median(times), max(memories), *sizes)


def compare(model: Path, arguments: argparse.Namespace) -> tuple[Figures, Figures]:
    """Avior's figures, then Vela's. The two take turns, so that both meet the same load."""
    avior, vela = find(os.environ.get("AVIOR", "avior")), find("vela")
    target = ["--accelerator-config", arguments.target]
    options = [str(model.resolve()), *target, "--optimise", arguments.optimise]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        outputs = [folder / "avior.tflite", folder / f"{model.stem}_vela.tflite"]
        commands = [
            [avior, "build", *options, "-o", str(outputs[0])],
            [vela, *options, "--output-dir", scratch],
        ]
        rounds = [
            [run_cold(command, folder) for command in commands] for _ in range(arguments.runs)
        ]
        ours, theirs = (
            summarise(list(runs), [avior, "inspect", str(output), "--format", "json"])
            for runs, output in zip(zip(*rounds, strict=True), outputs, strict=True)
        )
    return ours, theirs


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--target", default="ethos-u55-128")
    parser.add_argument("--optimise", default="Performance", choices=["Performance", "Size"])
    parser.add_argument("--runs", default=5, type=int, help="compilations of each model by each")
    arguments = parser.parse_args()

    names = [field.name for field in fields(Figures)]
    row("model", *(name.replace("_", " ") for name in names))
    row(*["---"] * (len(names) + 1))
    all_ratios, misses = [], []
    for model in arguments.models:
        pairs = list(zip(*map(astuple, compare(model, arguments)), strict=True))
        row(
            model.stem,
            *(f"{ours:,.0f} / {theirs:,.0f} = {ours / theirs:.3f}" for ours, theirs in pairs),
        )
        ratios = [ours / theirs for ours, theirs in pairs]
        all_ratios.append(ratios)
        for name, ratio in zip(names, ratios, strict=True):
            if name in GOALS and ratio > GOALS[name]:
                misses.append(
                    f"{model.stem}: {name} is {ratio:.3f} of Vela's, above {GOALS[name]:.2f}"
                )
    means = (statistics.geometric_mean(column) for column in zip(*all_ratios, strict=True))
    row("geometric mean", *(f"{mean:.3f}" for mean in means))
    for miss in misses:
        print(miss, file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
