"""Both forms of the board check pass on a sound NPU, and each probe finds the fault that it is for.

A fault is an NPU that skips every command with some use.
"""

import functools
import re
import subprocess

import numpy as np
import pytest

from harness import board, c_firmware, known_ground, register_uses, shared, tflite

# For each probe, a use that it must hold the hardware to.
FAULTS = {
    "convolution": "conv: stride 2",
    "depthwise_convolution": "depthwise: padding",
    "dense_layer": "conv: 8 to 8 bits",
    "max_pool": "max-pool: padding",
    "average_pool": "average-pool: padding",
    "addition": "sub: broadcasting",
    "multiplication": "mul: 8 to 8 bits",
    "selection": "min: 8 to 8 bits",
    "tables": "DMA: constants to a table",
    "wide_arithmetic": "clz: 32 to 32 bits",
    "wide_convolution": "conv: 16 to 16 bits",
    "upscaling": "average-pool: upscaling 1",
    "movement": "average-pool: transposed OFM",
    "cascade": "depthwise: rolling NHCWB16 IFM",
    "overlapping_pixels": "conv: overlapping IFM pixels",
    "transposed_input": "conv: transposed IFM",
    "transposed_output": "depthwise: transposed OFM",
    "rolling_bricks": "add: rolling NHCWB16 IFM2",
    "rolling_pixels": "depthwise: rolling NHWC IFM",
    "two_transfers": "DMA_WAIT 1",
    "written_weights": "conv: written weights",
}
# KERNEL_WAIT 2, which waits for nothing.
NO_OPERATION = 0x12 | 2 << 16
DMA_START = 0x10

FIRMWARE = """
#include <stdio.h>
#include <string.h>
static char text[8192];
#define BOARD_CHECK_PRINTF(...) \\
    snprintf(text + strlen(text), sizeof text - strlen(text), __VA_ARGS__)
#include "output/board_check.h"
static uint32_t ticks(void) {
    static uint32_t now = 0xffffff00u;
    return now += 77;
}
extern "C" const char* run() {
    alignas(32) static uint8_t arena[BOARD_CHECK_ARENA_BYTES];
    text[0] = 0;
    const int failures = board_check_run(arena, sizeof arena, ticks);
    BOARD_CHECK_PRINTF("returned %d", failures);
    return text;
}
"""
MANIFEST = f"""[package]
name = "board"
edition = "2024"
[workspace]
[dependencies]
avior-rt.path = "{shared.REPOSITORY / "runtime"}"
avior-sim.path = "{shared.REPOSITORY / "simulator"}"
[[bin]]
name = "board"
path = "main.rs"
"""
MAIN = """
#![deny(warnings)]
use avior_rt::driver::{Accelerator, Driver, Error, Job};
use avior_rt::model::support::Aligned;
use avior_sim::Device;

#[path = "output/board_check.rs"]
mod board_check;

/// Runs the payload in the file `N.bin`, if there is one, in place of its Nth job's.
struct Faulty(Driver<Device, Device>, usize);

impl Accelerator for Faulty {
    fn run(&mut self, job: Job<'_>) -> Result<(), Error> {
        let payload = std::fs::read(format!("{}.bin", self.1)).unwrap_or(job.payload.to_vec());
        let mut aligned = Aligned([0; 1 << 16]);
        aligned.0[..payload.len()].copy_from_slice(&payload);
        self.1 += 1;
        self.0.run(Job { payload: &aligned.0[..payload.len()], ..job })
    }
}

fn main() {
    let mut npu = Faulty(avior_sim::driver(avior_rt::npu::Npu::U65_256), 0);
    let (mut arena, mut fast) = (board_check::Arena::new(), board_check::FastMemory::new());
    let mut text = String::new();
    let failures =
        board_check::run(&mut npu, &mut arena, &mut fast, |npu| npu.0.cycles(), &mut text);
    print!("{text}returned {}", failures.unwrap());
}
"""


def write_pack(avior, *options):
    avior("board-check", *options)
    models = c_firmware.models_in(avior.folder / "output/board_check.h")
    return {name.removeprefix("board_check_"): model for name, model in models.items()}


def broken(payload, use):
    """`payload` as an NPU runs it that skips `use`. One that ignores a wait reads stale weights."""
    words = np.frombuffer(payload, "<u4").copy()
    for at, uses in register_uses.commands(payload):
        if use in uses:
            transfers = np.flatnonzero(words[:at] == DMA_START)
            words[transfers[-2] if use.startswith("DMA_WAIT") else at] = NO_OPERATION
    return words.tobytes()


def assert_each_fault_is_found(models, run):
    """`run` takes a use to fail at, and gives what the board check printed."""
    assert run(None).endswith(f"{len(models)} of {len(models)} passed\nreturned 0")
    assert list(models) == list(FAULTS)
    for probe, use in FAULTS.items():
        printed = run(use)
        failures = dict(re.findall(r"FAIL (\w+): (.*)", printed))
        assert probe in failures and printed.endswith(f"returned {len(failures)}"), printed
        if use not in known_ground.USES:
            assert all("--conservative" in advice for advice in failures.values()), printed


def test_the_c_header(avior):
    models = write_pack(avior, "--target", "ethos-u65-256")
    firmware, results = c_firmware.Firmware(avior.folder, FIRMWARE), {}

    def npu(use, model, inputs):
        [payload] = register_uses.payloads(model)
        model = model.replace(payload, broken(payload, use))
        if model not in results:
            try:
                results[model] = avior.run(model, inputs)
            except AssertionError:
                results[model] = None
        return results[model]

    def run(use):
        return firmware.run([*models.values()], functools.partial(npu, use))

    assert re.match(r"pass convolution: 77 cycles, estimated \d+\n", run(None))
    assert_each_fault_is_found(models, run)


@pytest.mark.parametrize("target", shared.U85_TARGETS[::2])
def test_ethos_u85_passes_the_c_header(avior, target):
    models = write_pack(avior, "--target", target)
    printed = c_firmware.Firmware(avior.folder, FIRMWARE).run([*models.values()], avior.run)
    assert printed.endswith(f"{len(models)} of {len(models)} passed\nreturned 0"), printed


def test_the_rust_module(avior):
    models = write_pack(avior, "--target", "ethos-u65-256")
    (avior.folder / "Cargo.toml").write_text(MANIFEST)
    (avior.folder / "main.rs").write_text(MAIN)
    target = shared.REPOSITORY / "target/board-check"
    subprocess.run(
        ["cargo", "build", "-q", "--offline", "--target-dir", target], cwd=avior.folder, check=True
    )

    def run(use):
        for index, model in enumerate(models.values()):
            [payload] = register_uses.payloads(model)
            (avior.folder / f"{index}.bin").unlink(missing_ok=True)
            if use is not None:
                (avior.folder / f"{index}.bin").write_bytes(broken(payload, use))
        return subprocess.check_output(target / "debug/board", cwd=avior.folder, text=True)

    cycles = re.findall(r"(\d+) cycles, estimated (\d+)", run(None))
    assert len(cycles) == len(models) and all(found == wanted for found, wanted in cycles)
    assert_each_fault_is_found(models, run)


@pytest.mark.parametrize(
    "options",
    [("--target", target) for target in shared.TARGETS] + [("--board", "renesas-ra8p1")],
    ids=lambda options: options[1],
)
def test_every_target_has_a_small_pack_of_the_right_uses(avior, options):
    models = write_pack(avior, *options)
    assert set(FAULTS) - set(models) == (set() if "u65" in options[1] else {"two_transfers"})
    assert sum(map(len, models.values())) < 80 << 10
    for name, model in models.items():
        beyond = register_uses.of_model(model) - known_ground.USES
        assert FAULTS[name] in beyond if FAULTS[name] not in known_ground.USES else not beyond, name


def test_tflm_runs_the_probes_in_the_headers_arena(avior):
    models = write_pack(avior, "--board", "himax-we2")
    header = (avior.folder / "output/board_check.h").read_text()
    arena = int(re.search(r"BOARD_CHECK_ARENA_BYTES (\d+)", header)[1])
    for model in models.values():
        inputs = tflite.seeded_inputs(model, 1)
        found = board.run(avior, avior.file(model, "probe.tflite"), inputs, arena)
        for values, wanted in zip(found, avior.run(model, inputs), strict=True):
            np.testing.assert_array_equal(values, wanted)
            # A result that saturates would hide a fault.
            assert len(np.unique(values)) > min(values.size / 4, 12)
