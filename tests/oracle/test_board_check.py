"""Both forms of the board check pass on a sound NPU, and each probe finds the fault that it is for.

A fault is an NPU that skips every command with some use.
"""

import functools
import re
import subprocess

import numpy as np
import pytest

from harness import board, c_firmware, known_ground, register_uses, shared, tflite

NOT_ON_U85 = ("two_transfers", "written_weights")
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
U85_FAULTS = {
    **{probe: use for probe, use in FAULTS.items() if probe not in NOT_ON_U85},
    "addition": "elementwise: broadcast IFM2",
    "upscaling": "nearest: 8 to 8 bits",
    "movement": "sum-pool: transposition 1",
    "rolling_bricks": "elementwise: rolling NHCWB16 IFM2",
    "matrix_product": "matmul: 8 to 8 bits",
    "blending": "bilinear: 8 to 8 bits",
    "reordering": "sum-pool: reversal 2",
    "searches": "argmax-x: 8 to 32 bits",
    "logic": "gt: 32 to 8 bits",
    "indexing": "gather: RAM to RAM",
    "sparse_weights": "conv: part-kernel weights of format 16",
    "fast_weights": "conv: depth-first weights of format 1",
    "chain": "conv: chained OFM",
    "queued_transfers": "DMA_WAIT 3",
}
# KERNEL_WAIT 2, which waits for nothing.
NO_OPERATION = 0x12 | 2 << 16
TRANSFERS = ("DMA:", "gather:")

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
name = "@BINARY@"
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
    let mut npu = Faulty(avior_sim::driver(avior_rt::npu::AnyNpu::@NPU@), 0);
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


def faults_of(target):
    if "u85" in target:
        return U85_FAULTS
    return {name: use for name, use in FAULTS.items() if "u65" in target or name != "two_transfers"}


def is_beyond(target, use):
    """Whether `--conservative` turns `use` off."""
    return use not in known_ground.of(target).uses or "chained" in use


def broken(target, payload, use):
    """`payload` as an NPU runs it that skips `use`. One that ignores a wait reads stale weights."""
    words, transfers = np.frombuffer(payload, "<u4").copy(), []
    for at, uses in known_ground.of(target).commands(payload):
        transfers += [at] * any(each.startswith(TRANSFERS) for each in uses)
        if use in uses:
            is_wait = use.startswith("DMA_WAIT")
            words[transfers[-1 - int(use[-1])] if is_wait else at] = NO_OPERATION
    return words.tobytes()


def assert_each_fault_is_found(target, models, run):
    """`run` takes a use to fail at, and gives what the board check printed."""
    assert run(None).endswith(f"{len(models)} of {len(models)} passed\nreturned 0")
    assert list(models) == list(faults_of(target))
    further = [("queued_transfers", "DMA_WAIT 2")] if "u85" in target else []
    for probe, use in [*faults_of(target).items(), *further]:
        printed = run(use)
        failures = dict(re.findall(r"FAIL (\w+): (.*)", printed))
        assert probe in failures and printed.endswith(f"returned {len(failures)}"), printed
        if is_beyond(target, use):
            assert all("--conservative" in advice for advice in failures.values()), printed


@pytest.mark.parametrize("target", ["ethos-u65-256", *shared.U85_TARGETS[::2]])
def test_the_c_header(avior, target):
    models = write_pack(avior, "--target", target)
    firmware, results = c_firmware.Firmware(avior.folder, FIRMWARE), {}

    def npu(use, model, inputs):
        [payload] = register_uses.payloads(model)
        model = model.replace(payload, broken(target, payload, use))
        if model not in results:
            try:
                results[model] = avior.run(model, inputs)
            except AssertionError:
                results[model] = None
        return results[model]

    def run(use):
        return firmware.run([*models.values()], functools.partial(npu, use))

    assert re.match(r"pass convolution: 77 cycles, estimated \d+\n", run(None))
    assert_each_fault_is_found(target, models, run)


@pytest.mark.parametrize("target", ["ethos-u65-256", "ethos-u85-256"])
def test_the_rust_module(avior, target):
    models = write_pack(avior, "--target", target)
    npu = target.removeprefix("ethos-").replace("-", "_").upper()
    (avior.folder / "Cargo.toml").write_text(MANIFEST.replace("@BINARY@", target))
    (avior.folder / "main.rs").write_text(MAIN.replace("@NPU@", npu))
    built = shared.REPOSITORY / "target/board-check"
    subprocess.run(
        ["cargo", "build", "-q", "--offline", "--target-dir", built], cwd=avior.folder, check=True
    )

    def run(use):
        for index, model in enumerate(models.values()):
            [payload] = register_uses.payloads(model)
            (avior.folder / f"{index}.bin").unlink(missing_ok=True)
            if use is not None:
                (avior.folder / f"{index}.bin").write_bytes(broken(target, payload, use))
        return subprocess.check_output(built / "debug" / target, cwd=avior.folder, text=True)

    cycles = re.findall(r"(\d+) cycles, estimated (\d+)", run(None))
    assert len(cycles) == len(models) and all(found == wanted for found, wanted in cycles)
    assert_each_fault_is_found(target, models, run)


@pytest.mark.parametrize(
    ("flag", "target"),
    [("--target", target) for target in shared.TARGETS + shared.U85_TARGETS]
    + [("--board", "renesas-ra8p1"), ("--board", "alif-ensemble-u85")],
)
def test_every_target_has_a_small_pack_of_the_right_uses(avior, flag, target):
    models, faults = write_pack(avior, flag, target), faults_of(target)
    assert list(models) == list(faults)
    assert sum(map(len, models.values())) < (128 if "u85" in target else 80) << 10
    for name, model in models.items():
        uses = known_ground.of(target).uses_of(model)
        assert faults[name] in uses, name
        assert is_beyond(target, faults[name]) == any(is_beyond(target, use) for use in uses), name


@pytest.mark.parametrize("target", ["ethos-u65-256", "ethos-u85-256"])
def test_each_kind_of_use_beyond_known_ground_has_a_probe(avior, target):
    ground = known_ground.of(target)
    probed = set().union(*map(ground.uses_of, write_pack(avior, "--target", target).values()))
    unprobed = {
        kind for kind in ground.beyond if all(kind not in use for use in probed - ground.uses)
    }
    assert unprobed <= set(known_ground.IDLE)


@pytest.mark.parametrize("name", ["himax-we2", "alif-ensemble-u85"])
def test_tflm_runs_the_probes_in_the_headers_arena(avior, name):
    models = write_pack(avior, "--board", name)
    header = (avior.folder / "output/board_check.h").read_text()
    arena = int(re.search(r"BOARD_CHECK_ARENA_BYTES (\d+)", header)[1])
    for model in models.values():
        inputs = tflite.seeded_inputs(model, 1)
        found = board.run(avior, avior.file(model, "probe.tflite"), inputs, arena)
        for values, wanted in zip(found, avior.run(model, inputs), strict=True):
            np.testing.assert_array_equal(values, wanted)
            # A result that saturates would hide a fault.
            assert len(np.unique(values)) > min(values.size / 4, 12)
