"""The cycle model's figure for a stream of Vela's, against Vela's own estimate."""

import csv
import json
from pathlib import Path

from ethosu.vela import vela

from harness.program import Avior
from harness.vela import compile_with_vela

STANDARD_INI = str(Path(vela.__file__).parents[1] / "config_files/Arm/vela.ini")
SYSTEMS = {
    "ethos-u55-128": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "ethos-u55-256": ("Ethos_U55_High_End_Embedded", "Shared_Sram"),
    "ethos-u65-256": ("Ethos_U65_High_End", "Dedicated_Sram"),
    "ethos-u85-256": ("Ethos_U85_SYS_Flash_High", "Shared_Sram"),
}
MEDIAN_GOAL, WORST_GOAL = 0.10, 0.25


def deviation(avior: Avior, model: Path, target: str) -> float:
    """Above zero where the cycle model gives more cycles than Vela."""
    options = ["--system-config", SYSTEMS[target][0], "--memory-mode", SYSTEMS[target][1]]
    compiled = compile_with_vela(model, target, "--config", STANDARD_INI, *options)
    with next(compiled.parent.glob("*.csv")).open() as summary:
        theirs = float(next(csv.DictReader(summary))["cycles_total"])
    report = json.loads(avior("inspect", compiled, "--format", "json", *options).stdout)
    return float(report["cycles"]) / theirs - 1
