"""What vendors have published from real boards."""

from harness.shared import SHARED

FOLDER = SHARED / "silicon"
# From renesas/ruhmi-model-zoo: an EK-RA8P1, with the weights in internal flash.
RA8P1_MICROSECONDS = {
    FOLDER / f"renesas_{name}_stream_zero_weights.tflite": time
    for name, time in (("kws", 108.0), ("ad01", 132.0), ("resnet8", 640.0), ("vww", 364.0))
}
