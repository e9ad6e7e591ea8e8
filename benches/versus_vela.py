"""Compiles the core and field models with Avior and with Vela, and holds the ratios to goals.

`avior inspect` reads arena, cycles and flash from both compilers' files alike. Every binary of
Avior's must pass the verifier and equal TensorFlow Lite Micro (TFLM). The exit status is 1 if a
goal is missed. docs/benchmarks.md has the method.

    AVIOR=target/release/avior python benches/versus_vela.py
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

from cold_run import Cost, run_cold

from harness import oracle, shared, tflite
from harness.calibration import STANDARD_INI
from harness.program import Avior
from harness.vela import compile_with_vela

Report = dict[str, Any]
# Avior's figure, then Vela's.
Pair = tuple[float, float]


@dataclass(frozen=True)
class Goal:
    """The largest ratios of Avior's figure to Vela's."""

    mean: float | None
    each: float | None
    core_only: bool = False


SIZES = {
    "arena, Size": Goal(0.60, 1.0),
    "cycles at Vela's SRAM": Goal(0.70, 1.0),
    "flash at Vela's SRAM": Goal(0.85, 1.0),
    "cycles, Size": Goal(None, None),
    "flash, Size": Goal(None, None),
    "arena, no limit": Goal(None, 1.10, core_only=True),
    "flash, no limit": Goal(None, 1.05, core_only=True),
}
COSTS = {
    "compile ms": Goal(1 / 30, 1 / 12),
    "compile ms, less Vela's start-up": Goal(None, None),
    "peak MiB": Goal(None, 1.0),
}
# On Ethos-U85 these replace the goals of the same name.
ON_U85 = {
    "arena, Size": Goal(0.65, 1.02),
    "cycles at Vela's SRAM": Goal(0.88, 1.02),
    "flash at Vela's SRAM": Goal(0.95, 1.02),
    "arena, no limit": Goal(None, None, core_only=True),
    "compile ms": Goal(1 / 20, 1 / 8),
}
FLOORS = ["cycles / MACs", "cycles / flash reads", "arena / input plus output"]
SIMULATED = {"simulator against TFLM, ms": Goal(None, 1.0)}
SIMULATED_MODEL = "mobilenet_v2_224_int8"
# Avior's names for the operators that TFLite calls otherwise.
OPERATOR_NAMES = {"CONCATENATION": "concat", "FULLY_CONNECTED": "dense", "STRIDED_SLICE": "slice"}


@dataclass
class Result:
    path: Path
    figures: dict[str, Pair] = field(default_factory=dict)
    # If not, the figures "at Vela's SRAM" are for the arena that Avior takes under `Size`.
    fits_velas_sram: bool = True
    # Where Avior offloads more than Vela: its report at its own placement, and Vela's.
    own_placement: tuple[Report, Report] | None = None
    # Each of Avior's figures over the least that it could be, in the order of `FLOORS`.
    above_floors: tuple[float | None, ...] = ()


class Comparison:
    def __init__(self, avior: Avior, path: Path, target: str, system: list[str]) -> None:
        """`system` has the options that name a system configuration and a memory mode."""
        self.avior, self.path, self.target, self.system = avior, path.resolve(), target, system
        self.velas_system = ["--config", STANDARD_INI, *system] if system else []
        # TFLM cannot run the operators on shapes that importing folds away.
        source = avior.export(self.path) if "SHAPE" in tflite.operator_names(path) else path
        self.inputs = tflite.seeded_inputs(source, samples=1)
        self.wanted = oracle.expected(source, self.inputs)

    def inspect(self, compiled: Path) -> Report:
        command = [str(self.avior.program), "inspect", str(compiled), *self.system, "--format=json"]
        # The status is not checked, since the verifier faults some of Vela's streams.
        report: Report = json.loads(subprocess.run(command, capture_output=True).stdout)
        return report

    def ours(self, model: Path, *options: str) -> Report:
        compiled = self.avior.build(model, "--target", self.target, *self.system, *options)
        oracle.assert_identical(self.avior.run(compiled, self.inputs), self.wanted)
        report = self.inspect(compiled)
        assert report["violations"] == []
        return report

    def at_placement_of(self, compiled: Path) -> Path:
        """The model with `#[cpu]` on each layer that only Avior would offload."""
        theirs = tflite.unpack(compiled)
        graph = theirs.subgraphs[0]
        on_cpu = set()
        for operator in graph.operators:
            name = tflite.operator_name(theirs, operator)
            for output in tflite.indices(operator.outputs)[:1]:
                shape = tuple(tflite.indices(graph.tensors[output].shape))
                on_cpu.add((OPERATOR_NAMES.get(name, name.lower()), shape))
        text = self.avior.to_text(self.path)
        check = self.avior("check", text, "--target", self.target, "--format", "json")
        source = marked = text.read_text()
        for layer in json.loads(check.stdout)["operators"]:
            kind = (layer["op"], tuple(layer["shape"] or ()))
            if layer["placement"] == "npu" and kind in on_cpu:
                binding = rf"^ *let \(?{re.escape(layer['name'])}\b"
                marked = re.sub(binding, r"#[cpu] \g<0>", marked, count=1, flags=re.MULTILINE)
        text.write_text(marked)
        return self.path if marked == source else text

    def sizes(self, result: Result) -> None:
        files = [
            compile_with_vela(self.path, self.target, *self.velas_system, "--optimise", goal)
            for goal in ("Performance", "Size")
        ]
        quick, small = map(self.inspect, files)
        model = self.at_placement_of(files[0])
        ours_small = self.ours(model, "--optimise", "Size")
        sram = quick["fast_scratch_bytes"] or quick["arena_bytes"]
        if ours_small["arena_bytes"] > quick["arena_bytes"]:
            result.fits_velas_sram = False
            sram = max(sram, ours_small["arena_bytes"])
        reports = {
            "at Vela's SRAM": (self.ours(model, "--arena-cache-size", str(sram)), quick),
            "Size": (ours_small, small),
            "no limit": (self.ours(model), quick),
        }
        for name in SIZES:
            quantity, setting = re.split(",? ", name, maxsplit=1)
            key = quantity if quantity == "cycles" else f"{quantity}_bytes"
            result.figures[name] = (reports[setting][0][key], reports[setting][1][key])
        if model != self.path:
            result.own_placement = (self.ours(self.path), quick)
        result.above_floors = self.above_floors(reports["at Vela's SRAM"][0], ours_small)

    def above_floors(self, quick: Report, small: Report) -> tuple[float | None, ...]:
        constant_bytes = quick["flash_bytes"] - quick["command_bytes"]
        ends = sum(stack[0].nbytes for stack in [*self.inputs, *self.wanted])
        pairs = [
            (quick["cycles"], quick["mac_floor_cycles"]),
            (quick["cycles"], constant_bytes / quick["ports"][1]["bytes_per_cycle"]),
            (small["arena_bytes"], ends),
        ]
        return tuple(figure / floor if floor else None for figure, floor in pairs)

    def costs(self, result: Result, runs: int) -> None:
        """The compilers take turns, so that both meet the same load."""
        vela = shutil.which("vela") or Path(sys.executable).with_name("vela")
        options = [self.path, "--accelerator-config", self.target]
        commands: list[list[Any]] = [
            [self.avior.program, "build", *options, *self.system],
            [vela, *options, *self.velas_system],
            [vela, "--version"],
        ]
        rounds = [[run_cold(command) for command in commands] for _ in range(runs)]
        ours, theirs, start_up = map(typical, zip(*rounds, strict=True))
        working = max(theirs.milliseconds - start_up.milliseconds, 1)
        pairs = [
            (ours.milliseconds, theirs.milliseconds),
            (ours.milliseconds, working),
            (ours.memory_mib, theirs.memory_mib),
        ]
        result.figures.update(zip(COSTS, pairs, strict=True))

    def simulation(self, result: Result, runs: int) -> None:
        """Each loads its file and runs four samples."""
        inputs = tflite.seeded_inputs(self.path, samples=4)
        compiled = self.avior.build(self.path, "--target", self.target)
        ours = median_milliseconds(lambda: self.avior.run(compiled, inputs), runs)
        theirs = median_milliseconds(lambda: oracle.run_tflm(self.path, inputs), runs)
        result.figures.update(dict.fromkeys(SIMULATED, (ours, theirs)))


def typical(costs: Iterable[Cost]) -> Cost:
    times, memories = zip(*costs, strict=True)
    return Cost(statistics.median(times), max(memories))


def median_milliseconds(work: Callable[[], object], runs: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1e3

    return statistics.median(once() for _ in range(runs))


def table(header: list[str], rows: Iterable[list[str]]) -> None:
    for cells in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def figures_table(results: list[Result], names: list[str]) -> None:
    def cells(result: Result) -> list[str]:
        return ["{:,.0f} / {:,.0f}".format(*result.figures[name]) for name in names]

    table(["model", *names], ([result.path.stem, *cells(result)] for result in results))


def placement_table(results: list[Result]) -> None:
    keys = ["cpu_operators", "arena_bytes", "cycles", "flash_bytes"]
    rows = [
        [each.path.stem, *("{:,} / {:,}".format(*(side[key] for side in pair)) for key in keys)]
        for each in results
        if (pair := each.own_placement)
    ]
    table(["at Avior's own placement", *(key.replace("_", " ") for key in keys)], rows)


def floors_table(results: list[Result]) -> None:
    def cells(result: Result) -> list[str]:
        return ["" if times is None else f"{times:.1f}" for times in result.above_floors]

    table(["times its floor", *FLOORS], ([result.path.stem, *cells(result)] for result in results))


def verdict(name: str, goal: Goal, results: list[Result]) -> list[str]:
    """A row of the last table. It ends in `no` if the goal is missed."""
    counted = [each for each in results if not goal.core_only or each.path.parent.name == "core"]
    ratios = {
        each.path.stem: pair[0] / pair[1] for each in counted if (pair := each.figures.get(name))
    }
    if not ratios:
        return []
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    checks = [(mean, goal.mean), (ratios[worst], goal.each)]
    held = [ratio <= most for ratio, most in checks if most is not None]
    mean_goal, each_goal = ("" if most is None else f"{most:.3g}" for _, most in checks)
    holds = "" if not held else "yes" if all(held) else "no"
    title = f"{name} (core models)" if goal.core_only else name
    return [title, f"{mean:.3f}", mean_goal, f"{ratios[worst]:.3f} ({worst})", each_goal, holds]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", nargs="*", type=Path, help="default: the core and field models")
    parser.add_argument("--target", default="ethos-u55-128")
    parser.add_argument("--system", nargs=2, metavar=("SYSTEM_CONFIG", "MEMORY_MODE"))
    parser.add_argument("--runs", default=5, type=int, help="of each timing; 0 times nothing")
    arguments = parser.parse_args()

    system = []
    if arguments.system:
        system = ["--system-config", arguments.system[0], "--memory-mode", arguments.system[1]]
    paths = arguments.models or shared.models("core") + shared.models("field")
    results = [Result(path) for path in paths]
    for result in results:
        print(result.path.stem, file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            comparison = Comparison(Avior(Path(folder)), result.path, arguments.target, system)
            comparison.sizes(result)
            if arguments.runs > 0:
                comparison.costs(result, arguments.runs)
            if arguments.runs > 0 and result.path.stem == SIMULATED_MODEL:
                comparison.simulation(result, arguments.runs)

    figures_table(results, list(SIZES)[:3] + (list(COSTS)[::2] if arguments.runs > 0 else []))
    placement_table(results)
    floors_table(results)
    goals = SIZES | COSTS | SIMULATED | (ON_U85 if "u85" in arguments.target else {})
    rows = [row for name, goal in goals.items() if (row := verdict(name, goal, results))]
    table(["Avior / Vela", "geometric mean", "goal", "worst", "goal", "holds"], rows)
    too_large = [each.path.stem for each in results if not each.fits_velas_sram]
    for name in too_large:
        print(f"{name} needs more SRAM than Vela used, and was given that.")
    return int(bool(too_large) or any(row[-1] == "no" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
