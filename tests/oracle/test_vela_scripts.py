"""`avior vela` against Vela's own parser and files, and on the command lines of vendors."""

import argparse
import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from ethosu.vela import architecture_features, vela

from harness import oracle, shared, tflite
from harness.vela import compile_with_vela, raw_from_vela

KWS = shared.SHARED / "models" / "core" / "kws_ref_model.tflite"
PYTORCH = shared.SHARED / "pytorch"
LINES = dict(
    line.split("|") for line in (PYTORCH / "vela-command-lines.txt").read_text().splitlines()
)
ARMS = Path(architecture_features.CONFIG_FILES_PATH, "Arm", "vela.ini")
HIMAX, ALIF = (
    shared.SHARED / "models" / "configs" / f"{name}_vela.ini" for name in ("himax", "alif_ensemble")
)
# What each script calls its file, and a file with the sections that it names.
CONFIGS = {
    "himax_vela.ini": HIMAX,
    "seeed.ini": HIMAX,
    "vela.ini": ALIF,
    "ensemble_vela.ini": ALIF,
    "nuvoton.ini": ARMS,
    "default_vela.ini": ARMS,
}


def velas_parser(monkeypatch):
    class Found(Exception):
        pass

    def stop(parser, _):
        raise Found(parser)

    with monkeypatch.context() as patch, pytest.raises(Found) as found:
        patch.setattr(argparse.ArgumentParser, "parse_args", stop)
        vela.main([])
    return found.value.args[0]


def rows(folder, pattern):
    (path,) = folder.glob(pattern)
    with path.open(newline="") as table:
        return list(csv.DictReader(table))


@pytest.mark.parametrize("script", LINES)
def test_a_vendors_command_line_works_verbatim(avior, monkeypatch, script):
    for name, source in {**CONFIGS, "m.tflite": KWS}.items():
        shutil.copy(source, avior.folder / name)
    arguments = LINES[script].split()
    npu = velas_parser(monkeypatch).parse_args(arguments).accelerator_config
    assert npu in avior("vela", *arguments).stdout
    compiled = avior.folder / "OUT" / "m_vela.tflite"
    found = json.loads(avior("inspect", compiled, "--format", "json").stdout)
    assert (found["accelerator_config"], found["cpu_operators"]) == (npu, 0)
    (summary,) = rows(avior.folder / "OUT", "m_summary_*.csv")
    assert float(summary["inference_time"]) > 0
    inputs = tflite.seeded_inputs(KWS, 1)
    oracle.assert_identical(avior.run(compiled, inputs), oracle.expected(KWS, inputs))


def test_every_flag_of_velas_is_taken_or_refused_by_name(avior, monkeypatch):
    digits = shared.REPOSITORY / "examples" / "digits" / "models" / "digits.tflite"
    values = {"--config": "Arm/vela.ini", "--list-configs": "Arm/vela.ini"}
    values |= {"--ignore-ops": "LOG", "--arena-cache-size": "65536"}
    actions = [action for action in velas_parser(monkeypatch)._actions if action.option_strings]
    assert len(actions) > 50
    for action in actions:
        flag = action.option_strings[-1]
        value = [] if action.nargs == 0 else [values.get(flag, str(action.default))]
        if flag == "--separate-io-regions":
            assert f"cannot honour `{flag}`" in avior("vela", digits, flag, status=2).stderr
        else:
            avior("vela", digits, flag, *value)
    assert avior("vela", "--version").stdout.strip() == vela.__version__


@pytest.mark.parametrize("options", [[], ["--memory-mode", "Sram_Only"]], ids=" ".join)
def test_the_bandwidths_of_u85_are_velas(avior, options):
    theirs = compile_with_vela(KWS, "ethos-u85-256", *options).parent
    avior("vela", KWS, "--accelerator-config", "ethos-u85-256", *options)
    (found,), (wanted,) = rows(avior.folder / "output", "*summary*"), rows(theirs, "*summary*")
    for memory in ("sram", "dram", "on_chip_flash", "off_chip_flash"):
        column = f"{memory}_bandwidth"
        assert float(found[column]) == pytest.approx(float(wanted[column])), column


@pytest.mark.parametrize(
    "options",
    [
        ["ethos-u55-256"],
        ["ethos-u55-128", "--memory-mode", "Sram_Only"],
        ["ethos-u65-512", "--system-config", "Ethos_U65_High_End"],
    ],
    ids=" ".join,
)
def test_the_tables_have_velas_names_columns_and_units(avior, options):
    theirs = compile_with_vela(KWS, *options, "--verbose-performance").parent
    shutil.copy(KWS, avior.folder / "model.tflite")
    avior("vela", "model.tflite", "--accelerator-config", *options, "--verbose-performance")
    ours = avior.folder / "output"
    assert {p.name for p in ours.iterdir()} == {p.name for p in theirs.iterdir()} - {"log.txt"}
    assert list(rows(ours, "*layer.csv")[0]) == list(rows(theirs, "*layer.csv")[0])
    (found,), (wanted,) = rows(ours, "*summary*"), rows(theirs, "*summary*")
    assert list(found) == list(wanted)
    # The columns up to the storage areas describe the target; the others are a compiler's own.
    columns = list(wanted)
    for column in columns[: columns.index("inferences_per_second")]:
        if wanted[column][0].isdigit():
            assert float(found[column]) == pytest.approx(float(wanted[column])), column
        else:
            assert found[column] == wanted[column], column
    for column in columns:
        if column.endswith(("_used", "_weights", "_time", "_second", "_macs", "_tops", "s_total")):
            assert float(found[column]) == pytest.approx(float(wanted[column]), rel=0.5), column


def test_resource_variables_stay_with_the_runtime_as_in_velas_output(avior):
    model = shared.SHARED / "models" / "field" / "mww_v2_okay_nabu.tflite"
    avior("vela", model)
    ours = avior.folder / "output" / "mww_v2_okay_nabu_vela.tflite"
    for compiled in (ours, compile_with_vela(model, "ethos-u55-256")):
        assert {"READ_VARIABLE", "ASSIGN_VARIABLE"} <= set(tflite.operator_names(compiled))


def test_cpu_tensors_take_the_alignment_asked_for(avior):
    model = shared.SHARED / "models" / "field" / "rnnoise_int8.tflite"
    avior("vela", model, "--cpu-tensor-alignment", "128", "--ignore-ops", "TANH")
    compiled = avior.folder / "output" / "rnnoise_int8_vela.tflite"
    file = tflite.unpack(compiled)
    (plan,) = (entry for entry in file.metadata if entry.name == b"OfflineMemoryAllocation")
    offsets = np.frombuffer(bytes(file.buffers[plan.buffer].data), np.int32)[3:]
    assert (offsets > 0).sum() > 4
    assert not (offsets[offsets > 0] % 128).any()
    inputs = tflite.seeded_inputs(model, 2)
    oracle.assert_identical(avior.run(compiled, inputs), oracle.expected(model, inputs))


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-256"])
def test_velas_raw_file_equals_tflm(avior, target):
    inputs = tflite.seeded_inputs(KWS, 2)
    raw = raw_from_vela(KWS, target)
    oracle.assert_identical(avior.run(raw, inputs, outputs=1), oracle.expected(KWS, inputs))
    found, container = (
        json.loads(avior("inspect", file, "--format", "json").stdout)
        for file in (raw, compile_with_vela(KWS, target))
    )
    for field in ("cycles", "arena_bytes", "fast_scratch_bytes", "violations"):
        assert found[field] == container[field], field


def test_executorchs_own_program_equals_the_reference_model(avior):
    program = PYTORCH / "cnn_a8_vela.pte"
    found = avior.run(program, [np.load(PYTORCH / "cnn_a8.x0.npy")], outputs=1)
    oracle.assert_identical(found, [np.load(PYTORCH / "cnn_a8.y0.npy")])
    report = json.loads(avior("inspect", program, "--format", "json").stdout)
    assert (report["npu_operators"], report["cpu_operators"], report["violations"]) == (1, 2, [])
    whole = program.read_bytes()
    for length in range(8, len(whole), 997):
        short = avior.file(whole[:length], "short.pte")
        assert "short.pte" in avior("inspect", short, status=1).stderr
