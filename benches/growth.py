"""Shows how compile time and memory grow with ten times the layers, and ten times the weights.

The exit status is 1 if either grows by more than `MOST_GROWTH`.

    AVIOR=target/release/avior python benches/growth.py
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "oracle"))

import numpy as np
from cold_run import Cost, run_cold

from harness.builder import Builder
from harness.program import Avior

MOST_GROWTH = 13
RUNS = 3
# Residual blocks and channels of the base model, then of each larger one.
BASE = (40, 48)
LARGER = {"layers": (400, 48), "weights": (40, 152)}


def residual_network(blocks: int, channels: int) -> bytes:
    random, model = np.random.default_rng(0), Builder()
    shape = [1, 24, 24, channels]

    def convolve(x: int, size: int) -> int:
        values = random.normal(0, 30, (channels, size, size, channels)).clip(-127, 127)
        weights = model.constant(values.astype(np.int8), 0.001)
        bias = model.constant(random.integers(-99, 99, channels, np.int32), 0.001 * 0.05)
        y = model.tensor(shape, "int8", 0.05)
        model.operator("CONV_2D", [x, weights, bias], [y], "Conv2D", strideH=1, strideW=1)
        return y

    x = model.input(shape, "int8", 0.05)
    for _ in range(blocks):
        branch, total = convolve(convolve(x, 3), 1), model.tensor(shape, "int8", 0.05)
        model.operator("ADD", [x, branch], [total], "Add")
        x = total
    return model.finish([x])


def cost(avior: Avior, size: tuple[int, int], goal: str) -> Cost:
    path = avior.file(residual_network(*size))
    return min(run_cold([avior.program, "build", path, "--optimise", goal]) for _ in range(RUNS))


def main() -> int:
    print("| goal | ten times the | compile ms | peak MiB |\n| --- | --- | --- | --- |")
    growths = []
    with tempfile.TemporaryDirectory() as folder:
        avior = Avior(Path(folder))
        for goal in ("Performance", "Size"):
            base = cost(avior, BASE, goal)
            for name, size in LARGER.items():
                pairs = list(zip(cost(avior, size, goal), base, strict=True))
                cells = (f"{new:,.0f} / {old:,.0f} = {new / old:.1f}" for new, old in pairs)
                print(f"| {goal} | {name} | {' | '.join(cells)} |", flush=True)
                growths += [new / old for new, old in pairs]
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
