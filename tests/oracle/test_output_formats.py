"""`--output-format c` against C compilers and TFLM, `raw` against Vela, boards against vendors."""

import json
import re
import subprocess

import numpy as np
import pytest
from tflite_micro.python.tflite_micro import runtime as tflm

from harness import register_uses, shared, tflite
from harness.builder import Builder
from harness.vela import raw_from_vela

MODELS = shared.SHARED / "models"
KWS = MODELS / "core" / "kws_ref_model.tflite"
# These follow from a compiler's own schedule and memory plan.
OWN_CHOICES = ("_data", "_offset", "scratch_size", "scratch_shape", "fast_size", "fast_shape")

PROGRAM = """
#include <stdio.h>
#include "my model.h"
#include "my model.h"
#ifdef __cplusplus
#define KERNEL(name) int Add##name() { return fputs(#name " ", stderr) < 0; }
struct Resolver { KERNEL(Dequantize) KERNEL(EthosU) } resolver;
#endif
int main(void) {
#ifdef __cplusplus
    if (!my_model_add_kernels(resolver) || MY_MODEL_KERNEL_COUNT != 2) return 1;
#endif
    fwrite(my_model_model, 1, sizeof my_model_model, stdout);
    return __alignof__(my_model_model) != 16;
}
"""


def mixed_model():
    """An addition for the NPU, then a conversion for the CPU, with names that are awkward in C."""
    model = Builder()
    x, total = model.input([1, 4, 4, 8], "int8", 0.5), model.tensor([1, 4, 4, 8], "int8", 1.0)
    real = model.tensor([1, 4, 4, 8], "float32")
    model.operator("ADD", [x, x], [total], "Add")
    model.operator("DEQUANTIZE", [total], [real])
    model.graph.tensors[x].name = "größe */\n#error name\r\\"
    model.graph.tensors[real].name = "\u202e??/"
    return model.finish([real])


def two_by_two():
    model = Builder()
    a, b = model.input([1, 3, 5, 8], "int16", 0.5), model.input([8], "int16", 0.25)
    outputs = [model.tensor([1, 3, 5, 8], "int16", scale) for scale in (1.0, 2.0)]
    model.operator("ADD", [a, b], outputs[:1], "Add")
    model.operator("MUL", [a, b], outputs[1:], "Mul")
    return model.finish(outputs)


@pytest.mark.parametrize("compiler", ["gcc -xc -std=c99", "g++ -xc++ -std=c++11"])
def test_the_c_array_is_the_compiled_file(avior, compiler):
    avior("build", avior.file(mixed_model()), "--output-format", "c", "-o", "my model.h")
    (avior.folder / "main.c").write_text(PROGRAM)
    command = [*compiler.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", "main.c"]
    subprocess.run(command, cwd=avior.folder, check=True)
    result = subprocess.run([avior.folder / "a.out"], capture_output=True, check=True)
    assert result.stdout == avior.build(mixed_model()).read_bytes()
    assert result.stderr == (b"Dequantize EthosU " if "++" in compiler else b"")


@pytest.mark.parametrize("name", ["kws_ref_model", "vww_96_int8"])
def test_tflm_fits_in_the_headers_arena(avior, name):
    # TFLM has no NPU on a host, so the whole model is kept on the CPU.
    text = avior.to_text(MODELS / "core" / f"{name}.tflite")
    text.write_text(re.sub(r"(?m)^model ", "#[cpu]\nmodel ", text.read_text()))
    avior("build", text, "--output-format", "c", "-o", "m.h")
    arena = re.search(r"M_ARENA_BYTES (\d+)", (avior.folder / "m.h").read_text())
    tflm.Interpreter.from_bytes(avior.build(text).read_bytes(), arena_size=int(arena[1])).invoke()


@pytest.mark.parametrize(
    ("model", "target"),
    [
        *((KWS, target) for target in ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256")),
        (two_by_two(), "ethos-u55-64"),
    ],
    ids=["u55", "u65", "u85", "two_by_two"],
)
def test_raw_has_velas_keys_types_and_values(avior, model, target):
    avior("build", avior.file(model), "--target", target, "--output-format", "raw", "-o", "m.npz")
    ours = np.load(avior.folder / "m.npz", allow_pickle=True)
    velas = np.load(raw_from_vela(model, target), allow_pickle=True)
    assert set(ours) == set(velas)
    for key in velas:
        assert (ours[key].dtype.kind, ours[key].shape) == (velas[key].dtype.kind, velas[key].shape)
        if not key.endswith(OWN_CHOICES):
            assert repr(ours[key]) == repr(velas[key]), key

    compiled = tflite.unpack(avior.build(model, "--target", target))
    graph = compiled.subgraphs[0]
    payload, weights, scratch, _ = (graph.tensors[i] for i in graph.operators[0].inputs[:4])
    assert ours["cmd_data"].tobytes() == bytes(compiled.buffers[payload.buffer].data)
    if model is KWS:
        assert ours["weight_data"].tobytes() == bytes(compiled.buffers[weights.buffer].data)
    assert ours["scratch_size"] == scratch.shape[0]
    offsets = np.frombuffer(bytes(compiled.buffers[compiled.metadata[0].buffer].data), "<i4")[3:]
    assert list(ours["input_offset"]) == list(offsets[graph.inputs])
    assert list(ours["output_offset"]) == list(offsets[graph.outputs])


@pytest.mark.parametrize(
    ("mode", "external"),
    [
        ("Sram_Only", ""),
        ("Shared_Sram", "QCONFIG REGIONCFG_0"),
        ("Dedicated_Sram", "QCONFIG REGIONCFG_0 REGIONCFG_1"),
    ],
)
def test_a_header_for_ethos_u85_gives_the_routes_of_its_memory_mode(avior, mode, external):
    options = ["--target", "ethos-u85-256", "--memory-mode", mode, "--output-format", "c"]
    avior("build", avior.file(two_by_two()), *options, "-o", "m.h")
    routes = re.findall(r"-DNPU_(\w+)=(\d)", (avior.folder / "m.h").read_text())
    # In Arm's driver, the memory attributes from 2 on choose the external port.
    assert len(routes) == 4 and [name for name, at in routes if int(at) >= 2] == external.split()


def test_raw_refuses_cpu_operators(avior):
    result = avior("build", avior.file(mixed_model()), "--output-format", "raw", status=1)
    assert "these operators run on the CPU: dequantize" in result.stderr
    assert not (avior.folder / "output").exists()


@pytest.mark.parametrize(
    ("board", "target", "system"),
    [
        ("alif-ensemble-hp", "ethos-u55-256", "RTSS_HP_SRAM_MRAM"),
        ("alif-ensemble-he", "ethos-u55-128", "RTSS_HE_SRAM_MRAM"),
        ("alif-ensemble-u85", "ethos-u85-256", "Ethos_U85_SRAM_MRAM"),
        ("openmv-ae3-hp", "ethos-u55-256", "RTSS_HP_SRAM_OSPI"),
        ("himax-we2", "ethos-u55-64", "My_Sys_Cfg"),
    ],
)
def test_a_board_is_its_vendors_file(avior, board, target, system):
    files = [path for path in (MODELS / "configs").glob("*.ini") if system in path.read_text()]
    by_file = ["--target", target, "--config", files[0], "--system-config", system]
    by_file += ["--memory-mode", "Shared_Sram"]
    results = []
    for options in (["--board", board], by_file):
        compiled = avior.build(KWS, *options)
        report = json.loads(avior("inspect", compiled, "--format", "json", *options).stdout)
        results.append((register_uses.payloads(compiled), report["cycles"]))
    assert results[0] == results[1]
