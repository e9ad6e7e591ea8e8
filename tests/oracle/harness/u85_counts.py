"""Cycle counts of Ethos-U85 that Kwon-GiHwan/mps4_prototyping_board publishes.

They are for Vela 5.0.0's streams with a dedicated SRAM of 384 KiB, from Arm's Fixed Virtual
Platform (FVP) and from an FPGA, in Arm's ML Embedded Evaluation Kit.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from harness.program import Avior
from harness.shared import SHARED

MEDIAN_GOAL, WORST_GOAL = 0.12, 0.25
# By MACs, the system that a stream was compiled for.
SYSTEMS = {128: "Low", 256: "Low", 512: "Mid", 1024: "Mid", 2048: "High"}
# The kit's timing adapters delay DRAM half as long as Vela's `DRAM_Low` says, and an NPU of
# 1024 MACs has two external ports.
TIMINGS = {
    128: "Dram_read_latency=250\nDram_write_latency=125",
    256: "Dram_read_latency=250\nDram_write_latency=125",
    1024: "Dram_ports_used=2",
}


@dataclass(frozen=True)
class Count:
    model: Path
    macs: int
    cycles: int
    # How the SHA-256 of the compiled file starts, where that is published.
    digest: str = ""
    platform: str = "FVP"

    def vela_options(self, ini: Path) -> list[str]:
        system = f"Ethos_U85_SYS_DRAM_{SYSTEMS[self.macs]}"
        memory = ["--memory-mode", "Dedicated_Sram", "--arena-cache-size", str(384 << 10)]
        return ["--config", str(ini), "--system-config", system, *memory]

    def error(self, avior: Avior, compiled: Path) -> float:
        """Above zero where the cycle model gives more cycles than were measured."""
        (avior.folder / "kit.ini").write_text(
            f"[System_Config.Kit]\ninherit=System_Config.Ethos_U85_SYS_DRAM_{SYSTEMS[self.macs]}\n"
            f"{TIMINGS.get(self.macs, '')}\n"
        )
        options = ["--config", "kit.ini", "--system-config", "Kit", "--format", "json"]
        cycles: int = json.loads(avior("inspect", compiled, *options).stdout)["cycles"]
        return cycles / self.cycles - 1


_MOBILENET = SHARED / "models/core/mobilenet_v2_224_int8.tflite"
_RNNOISE = SHARED / "models/field/rnnoise_int8.tflite"
_DNN = SHARED / "models/published/u85/dnn_s.tflite"
COUNTS = [
    Count(_MOBILENET, 128, 5_079_000),
    Count(_MOBILENET, 256, 2_874_000, "0c703827"),
    Count(_MOBILENET, 512, 1_914_000, "38823b6d"),
    Count(_MOBILENET, 1024, 1_406_000),
    Count(_MOBILENET, 2048, 1_067_000),
    Count(_MOBILENET, 1024, 1_454_000, platform="FPGA"),
    Count(_RNNOISE, 128, 36_000),
    Count(_RNNOISE, 256, 36_000, "8f342f54"),
    Count(_RNNOISE, 512, 55_000, "12087f72"),
    Count(_RNNOISE, 1024, 49_000),
    Count(_RNNOISE, 2048, 54_000),
    Count(_RNNOISE, 1024, 55_000, platform="FPGA"),
    Count(_DNN, 256, 22_000, "421edf54"),
    Count(_DNN, 512, 29_000, "dbd1b15d"),
]
