"""Fits each board's stalls to the times that its vendor publishes for streams that it ships.

Each stream is then predicted from a fit without it. The exit status is 1 if those predictions miss
a goal, or if a preset is not the fit. It takes a checkout of OpenNuvoton/ML_M55M1_SampleCode.

    AVIOR=target/release/avior python benches/silicon.py ../ML_M55M1_SampleCode
"""

import json
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

from harness import shared, silicon, vela
from harness.calibration import STANDARD_INI
from harness.program import Avior
from harness.tflite import Array

MEDIAN_GOAL, WORST_GOAL = 0.10, 0.25
# The estimate is nearly linear in both settings, so it is measured here and interpolated between.
MEASURED = (np.linspace(0, 0.6, 3), np.linspace(0, 1200, 3))
TRIED = (np.linspace(0, 0.6, 61), np.linspace(0, 1200, 121))
# Each sample's file, and the inferences a second that its README gives.
NUVOTON = {
    "AudioDenoise/Model/rnnoise_INT8_vela_H256.tflite.cpp": 1946.9,
    "FaceDetection/Model/NN_Model_INT8.tflite.cpp": 131.1,
    "FaceLandmark/Model/face_landmark_int8_vela_H256.tflite.cpp": 38.6,
    "FaceLandmark_PoseCheck/Model/face_landmark_cls_int8_vela_H256.tflite.cpp": 12573,
    "FaceRecognition/Model/face_mobilenet.tflite": 43.4,
    "HandLandmark/Model/hand_landmark.tflite": 39.5,
    "HandPoseRecognition/Model/point_history_classifier_lstm_int8_vela_H256.tflite.cpp": 2139,
    "ObjectDetection_YOLOv8n/Model/YOLOv8n-od.tflite": 34.0,
    "PoseLandmark_YOLOv8n/Model/YOLOv8n-pose.tflite": 32.7,
    "SafetyRecognition/Model/anti-spoof-mn3_full_integer_quant_per_tensor_vela.tflite": 55.6,
    "SafetyRecognition/Model/AntiSpoofing_80_cnnhead_vela.tflite": 41.36,
}
# Renesas's MLPerf Tiny v1.4 results in microseconds. Their streams are not public, so no fit has
# them, and Vela's stand in.
MLPERF = {
    "kws_ref_model": 109,
    "ad01_int8": 132,
    "pretrainedResnet_quant": 340,
    "vww_96_int8": 362,
    "pretrainedResnet_large_int8": 1134,
}


@dataclass
class Board:
    name: str
    system_config: str
    # Each stream's published microseconds.
    times: dict[Path, float]


def nuvoton(checkout: Path, folder: Path) -> Board:
    samples, times = max(checkout.glob("M55M1BSP-*/SampleCode/NuEdgeWise")), {}
    for name, rate in NUVOTON.items():
        path = samples / name
        if path.suffix == ".cpp":
            array = re.findall(r"nn_model\[\][^{]*\{([^}]*)", path.read_text("latin-1"))[0]
            path = folder / path.stem
            path.write_bytes(bytes(int(byte, 16) for byte in re.findall(r"0x(\w+)", array)))
        times[path] = 1e6 / rate
    return Board("nuvoton-m55m1", "M55M1", times)


def microseconds(avior: Avior, stream: Path, board: Board, *settings: float) -> float:
    """With the preset, or with these values of `stall_share` and `dma_start_cycles`."""
    options = ["--board", board.name]
    if settings:
        (avior.folder / "fit.ini").write_text(
            f"[System_Config.Fit]\ninherit=System_Config.{board.system_config}\n"
            f"stall_share={settings[0]}\ndma_start_cycles={settings[1]:.0f}\n"
        )
        options += ["--config", "fit.ini", "--system-config", "Fit"]
    # Renesas's streams come without their weights, which is a violation.
    status = int(stream in silicon.RA8P1_MICROSECONDS)
    report = avior("inspect", stream, "--format", "json", *options, status=status)
    return float(json.loads(report.stdout)["milliseconds"]) * 1e3


def log_errors(avior: Avior, stream: Path, board: Board) -> Array:
    """For each pair of tried settings, the logarithm of the estimate over the published time."""
    grid = [[microseconds(avior, stream, board, a, b) for b in MEASURED[1]] for a in MEASURED[0]]
    rows = np.array([np.interp(TRIED[1], MEASURED[1], row) for row in grid])
    fine = np.array([np.interp(TRIED[0], MEASURED[0], column) for column in rows.T]).T
    return np.asarray(np.log(fine / board.times[stream]))


def fit(errors: list[Array]) -> tuple[int, ...]:
    """The least squares, as indices into the tried settings."""
    squares = np.sum(np.square(errors), axis=0)
    return tuple(map(int, np.unravel_index(squares.argmin(), squares.shape)))


def report(avior: Avior, board: Board) -> tuple[list[float], bool]:
    """Each stream's error when left out, and whether the preset is the fit."""
    errors = {stream: log_errors(avior, stream, board) for stream in board.times}
    best, left_out, is_preset = fit([*errors.values()]), [], True
    print(f"\n{board.name}: stall_share={TRIED[0][best[0]]:.2f}", end=" ")
    print(f"dma_start_cycles={TRIED[1][best[1]]:.0f}\n")
    print("| stream | published, µs | no stalls | preset | left out |\n" + "| --- " * 5 + "|")
    for stream, published in board.times.items():
        others = fit([each for other, each in errors.items() if other != stream])
        preset = microseconds(avior, stream, board) / published - 1
        plain, fitted, alone = (np.expm1(errors[stream][at]) for at in ((0, 0), best, others))
        is_preset &= abs(preset - fitted) < 0.02
        left_out.append(abs(float(alone)))
        print(
            f"| `{stream.stem}` | {published:.0f} | {plain:+.0%} | {preset:+.0%} | {alone:+.0%} |"
        )
    print(f"\nleft out: median {statistics.median(left_out):.1%}, worst {max(left_out):.1%}")
    return left_out, is_preset


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        avior = Avior(Path(name))
        renesas = Board("renesas-ra8p1", "RA8P1", silicon.RA8P1_MICROSECONDS)
        boards = (nuvoton(Path(sys.argv[1]).resolve(), avior.folder), renesas)
        results = [report(avior, board) for board in boards]
        print("\n| MLPerf Tiny on RA8P1 | published, µs | preset |\n| --- | --- | --- |")
        options = ["--config", STANDARD_INI, "--system-config", "Ethos_U55_High_End_Embedded"]
        options += ["--memory-mode", "Sram_Only"]
        for model, published in MLPERF.items():
            source = shared.SHARED / f"models/core/{model}.tflite"
            stream = vela.compile_with_vela(source, "ethos-u55-256", *options)
            error = microseconds(avior, stream, renesas) / published - 1
            print(f"| `{model}` | {published} | {error:+.0%} |")
    errors = [error for left_out, _ in results for error in left_out]
    median, worst = statistics.median(errors), max(errors)
    print(f"\nall {len(errors)} streams, left out: median {median:.1%}, worst {worst:.1%}")
    are_presets = all(is_preset for _, is_preset in results)
    return int(median > MEDIAN_GOAL or worst > WORST_GOAL or not are_presets)


if __name__ == "__main__":
    sys.exit(main())
