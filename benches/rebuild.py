"""Times `avior-build` on one model: a clean build, and rebuilds after two kinds of edit.

The build script is compiled as in a user's crate and then run by itself, so that rustc's time is
left out. Times are medians, on the clock and on the processor: a clean build encodes on all cores,
so its time on the clock depends on how many are free. The exit status is 1 if the rebuild after
changing one layer misses its goal in processor time, or differs from a clean build.

    AVIOR=target/release/avior python benches/rebuild.py mobilenet_v2_224_int8.tflite
"""

import argparse
import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GOAL = 5

MANIFEST = """\
[package]
name = "rebuild"
version = "0.1.0"
edition = "2024"

[package.metadata.avior]
models = ["model.avior"]

[build-dependencies]
avior-build = {{ path = {plugin} }}

[profile.dev.build-override]
opt-level = {opt_level}

[profile.dev.package.xxhash-rust]
opt-level = {hash_opt_level}
"""

# Cargo gives a build script its own path, which is not that of rustup's slower stand-in.
BUILD_SCRIPT = """\
fn main() {
    let record = concat!(env!("CARGO_MANIFEST_DIR"), "/cargo-path");
    std::fs::write(record, env!("CARGO")).unwrap();
    avior_build::build();
}
"""


@dataclass
class Run:
    clock_ms: float
    processor_ms: float
    layers_encoded: int
    files_written: int


def processor_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e3


def make_crate(crate: Path, model: Path, opt_level: int, hash_opt_level: int) -> Path:
    """Returns its build script."""
    plugin = json.dumps(str(ROOT / "build-plugin"))
    manifest = MANIFEST.format(plugin=plugin, opt_level=opt_level, hash_opt_level=hash_opt_level)
    (crate / "Cargo.toml").write_text(manifest)
    (crate / "build.rs").write_text(BUILD_SCRIPT)
    (crate / "src").mkdir()
    (crate / "src/lib.rs").write_text("#![no_std]")
    shutil.copy(ROOT / "Cargo.lock", crate)
    avior = os.environ.get("AVIOR", "avior")
    subprocess.run([avior, "import", model, "-o", crate / "model.avior"], check=True)
    environment = {"CARGO_TARGET_DIR": str(ROOT / "target"), **os.environ}
    command = ["cargo", "build", "--quiet", "--message-format=json-render-diagnostics"]
    messages = subprocess.check_output(command, cwd=crate, env=environment, text=True)
    artifacts = (json.loads(line) for line in messages.splitlines())
    source = str((crate / "build.rs").resolve())
    script = next(a for a in artifacts if a.get("target", {}).get("src_path") == source)
    return Path(script["filenames"][0])


def build(script: Path, crate: Path, out: str) -> Run:
    before = processor_ms()
    folders = {"CARGO_MANIFEST_DIR": str(crate), "OUT_DIR": str(crate / out)}
    environment = {**os.environ, **folders, "CARGO": (crate / "cargo-path").read_text()}
    result = subprocess.run([script], env=environment, capture_output=True, text=True, check=True)
    found = re.search(r"encoded (\d+) layers and wrote (\d+) files in ([\d.]+) ms", result.stderr)
    if found is None or "cargo::error" in result.stdout:
        sys.exit(result.stdout + result.stderr)
    return Run(float(found[3]), processor_ms() - before, int(found[1]), int(found[2]))


def retrain_typical_layer(path: Path) -> None:
    """Changes every weight of the filter of median size, by moving each one place along."""
    data = bytearray(path.read_bytes())
    header_end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:header_end])
    filters = [entry["data_offsets"] for key, entry in header.items() if key.endswith(".filter")]
    filters.sort(key=lambda span: span[1] - span[0])
    start, end = (header_end + offset for offset in filters[len(filters) // 2])
    data[start:end] = data[start + 1 : end] + data[start : start + 1]
    path.write_bytes(data)


def generated(out: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (out / "avior").iterdir()}


def measure(script: Path, crate: Path, runs: int) -> dict[str, list[Run]]:
    results = defaultdict(list)
    build(script, crate, "kept")
    for _ in range(runs):
        retrain_typical_layer(crate / "model.safetensors")
        results["one layer"].append(build(script, crate, "kept"))
        shutil.rmtree(crate / "clean", ignore_errors=True)
        results["clean"].append(build(script, crate, "clean"))
        if generated(crate / "kept") != generated(crate / "clean"):
            sys.exit("the rebuild differs from a clean build")
        with (crate / "model.avior").open("a") as text:
            text.write("// A comment.\n")
        results["a comment"].append(build(script, crate, "kept"))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--opt-level", type=int, default=0, help="of build scripts; Cargo's is 0")
    parser.add_argument("--optimise-hash", action="store_true", help="the `xxhash-rust` crate")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        crate = Path(scratch)
        hash_opt_level = 2 if arguments.optimise_hash else arguments.opt_level
        script = make_crate(crate, arguments.model, arguments.opt_level, hash_opt_level)
        results = measure(script, crate, arguments.runs)
    clock = {name: statistics.median(r.clock_ms for r in runs) for name, runs in results.items()}
    work = {name: statistics.median(r.processor_ms for r in runs) for name, runs in results.items()}
    for name, runs in results.items():
        taken = f"{clock[name]:6.0f} ms, {work[name]:6.0f} ms of processor"
        done = f"{runs[-1].layers_encoded:3} layers encoded, {runs[-1].files_written} files written"
        print(f"{name:10} {taken}, {done}")
    ratio, work_ratio = (times["clean"] / times["one layer"] for times in (clock, work))
    print(f"one layer: {ratio:.1f} times faster, {work_ratio:.1f} times less work; goal {GOAL}")
    sys.exit(work_ratio < GOAL)


if __name__ == "__main__":
    main()
