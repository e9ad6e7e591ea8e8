"""The installed `avior` package, as a notebook or a build script uses it."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import avior

DIGITS = Path(__file__).resolve().parents[2] / "examples" / "digits" / "models" / "digits.tflite"
SUM = "model m(a: i32[2], b: i32[2]) {\n    (add(a, b), subtract(a, b))\n}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "modèles à").mkdir()
    monkeypatch.chdir(tmp_path / "modèles à")


def test_the_wheel_brings_the_program_and_types_but_not_vela():
    assert Path(shutil.which("avior")).resolve() == avior.program()
    version = subprocess.check_output(["avior", "--version"], text=True)
    assert version.split() == ["avior", avior.__version__]
    assert Path(avior.__file__).with_name("py.typed").exists()
    assert importlib.util.find_spec("ethosu") is None


def test_arrays_go_in_and_come_out_in_order():
    Path("-sum.avior").write_text(SUM)
    total, difference = avior.run("-sum.avior", [5, 7], np.int32([1, -2]))
    assert (total.tolist(), difference.tolist(), total.dtype) == ([6, 5], [4, 9], np.int32)


def test_a_built_file_runs_like_the_reference_kernels():
    built = avior.build(DIGITS, "out.npz", target="ethos-u55-32", output_format="raw", verify=True)
    assert {layer["placement"] for layer in built["layers"]} == {"npu"}
    assert avior.inspect("out.npz")["accelerator_config"] == "ethos-u55-32"
    images = np.random.default_rng(0).integers(-128, 128, (5, 8, 8, 1), dtype=np.int8)
    (found,), (wanted,) = (
        avior.run("out.npz", images),
        avior.run(DIGITS, images, engine="reference"),
    )
    np.testing.assert_array_equal(found, wanted, strict=True)


def test_check_reports_errors_and_the_others_raise_them():
    Path("bad.avior").write_text(SUM.replace("add", "addd"))
    assert [found["line"] for found in avior.check("bad.avior")["diagnostics"]] == [2]
    with pytest.raises(avior.Error, match="addd"):
        avior.build("bad.avior", "out.tflite")
    with pytest.raises(avior.Error, match="--no-such-flag"):
        avior.check(DIGITS, no_such_flag=True)


def test_main_stands_in_for_velas(capsys):
    assert avior.vela.main([str(DIGITS), "--output-dir", "out"]) == 0
    assert "ethos-u55-256" in capsys.readouterr().out
    assert Path("out/digits_vela.tflite").exists()
    with pytest.raises(RuntimeError, match=r"missing\.tflite"):
        avior.vela.main(["missing.tflite"])
    with pytest.raises(SystemExit, match="2"):
        avior.vela.main([str(DIGITS), "--no-such-flag"])
