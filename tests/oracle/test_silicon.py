"""Against what real boards computed and how long they took."""

import csv
import json
import re

import numpy as np
import pytest

from harness import shared, silicon, vela
from harness.builder import Builder
from harness.calibration import deviation

KWS = shared.SHARED / "models/core/kws_ref_model.tflite"


def inspect(avior, compiled, *options, status=0):
    return json.loads(
        avior("inspect", compiled, "--format", "json", *options, status=status).stdout
    )


@pytest.mark.parametrize("compiler", ["avior", "avior --conservative", "vela"])
def test_the_simulator_answers_as_an_ra8p1_did(avior, compiler):
    inputs = np.load(silicon.FOLDER / "ra8p1_kws_input.npy").reshape(-1, 1, 49, 10, 1)
    logged = np.load(silicon.FOLDER / "ra8p1_kws_silicon_output.npy").reshape(-1, 1, 12)
    if compiler == "vela":
        compiled = vela.compile_with_vela(KWS, "ethos-u55-256")
    else:
        compiled = avior.build(KWS, "--board", "renesas-ra8p1", *compiler.split()[1:])
    np.testing.assert_array_equal(avior.run(compiled, [inputs])[0], logged)
    assert len(logged) == 29 and len(np.unique(logged)) > 10, "the log is more than saturation"


@pytest.mark.parametrize("stream", silicon.RA8P1_MICROSECONDS, ids=shared.stem)
def test_the_estimate_is_within_its_stated_error_on_an_ra8p1(avior, stream):
    # These streams come without their weights, which is a violation.
    report = inspect(avior, stream, "--board", "renesas-ra8p1", status=1)
    error = report["milliseconds"] * 1e3 / silicon.RA8P1_MICROSECONDS[stream] - 1
    assert abs(error) * 100 <= report["estimate_error_percent"]["worst"] <= 25


def test_cpu_time_is_near_a_cortex_m55s(avior):
    with (silicon.FOLDER / "cortex_m55_layers.tsv").open() as table:
        rows = [
            row for row in csv.DictReader(table, delimiter="\t") if row["model"] == "ds_cnn_kws"
        ]
    text = avior.to_text(KWS, "--flat")
    source = text.read_text()
    # One layer on the CPU at a time. The published model has the layers of this one.
    layers = list(re.finditer(r"(?m)^ +let ", source))
    assert len(layers) >= len(rows) - 1
    for layer, row in zip(layers, rows, strict=False):
        text.write_text(f"{source[: layer.start()]}#[cpu] {source[layer.start() :]}")
        cycles, published = inspect(avior, avior.build(text))["cpu_cycles"], int(row["cycles"])
        assert abs(cycles - published) <= max(0.1 * published, 600), row


def test_vela_prices_its_transposes_below_its_own_rate_for_them(avior):
    """It emits poolings of one channel. Given one as a layer, it agrees with the cycle model."""

    def model(name, shapes):
        builder = Builder()
        x, y = builder.input(shapes[0], "int8", 0.5), builder.tensor(shapes[1], "int8", 0.5)
        if name == "TRANSPOSE":
            builder.operator(name, [x, builder.constant(np.array([0, 1, 3, 2], "int32"))], [y])
        else:
            window = {"filterHeight": 2, "filterWidth": 1, "strideH": 1, "strideW": 1}
            builder.operator(name, [x], [y], "Pool2D", padding=1, **window)
        return avior.file(builder.finish([y]))

    pool = model("AVERAGE_POOL_2D", ([1, 65, 64, 1], [1, 64, 64, 1]))
    assert abs(deviation(avior, pool, "ethos-u55-128")) < 0.1
    assert deviation(avior, model("TRANSPOSE", [[1, 1, 64, 64]] * 2), "ethos-u55-128") > 4


def test_a_race_in_a_vendors_binary_stays_a_violation(avior):
    report = inspect(avior, silicon.FOLDER / "himax_face_detection_vela.tflite", status=1)
    assert [found["rule"] for found in report["violations"]] == ["block-dependency"]


def test_a_padded_copy_is_a_warning(avior):
    model = shared.SHARED / "models/field/rnnoise_int8.tflite"
    compiled = vela.compile_with_vela(model, "ethos-u55-256", "--debug-force-legacy-core")
    report = inspect(avior, compiled)
    assert {found["rule"] for found in report["warnings"]} == {"padded-copy"}
