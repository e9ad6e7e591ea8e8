"""Writes two noisy views of one synthetic scene, in which it has moved 3 down and 2 to the left."""

from pathlib import Path

import numpy as np

DOWN, RIGHT = 3, -2
SIDE, MARGIN = 32, 4


def main() -> None:
    random = np.random.default_rng(0)
    tiles = random.integers(0, 256, (20, 20, 3))
    scene = tiles.repeat(2, axis=0).repeat(2, axis=1)
    for name, top, left in [("before", MARGIN, MARGIN), ("after", MARGIN - DOWN, MARGIN - RIGHT)]:
        view = scene[top : top + SIDE, left : left + SIDE] + random.normal(0, 8, (SIDE, SIDE, 3))
        image = view.clip(0, 255).astype(np.uint8)[np.newaxis]
        np.save(Path(__file__).with_name(f"{name}.npy"), image)


if __name__ == "__main__":
    main()
