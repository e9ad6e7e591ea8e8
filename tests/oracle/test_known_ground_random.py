"""Random models keep to known ground: every operator on every type, alone and among others.

Set AVIOR_SEEDS to a number of rounds to try more than one.
"""

import os
import random
import re
from pathlib import Path

import pytest

import random_models
from harness import shared
from harness.known_ground import U55, U85

ROUNDS = range(int(os.environ.get("AVIOR_SEEDS", "1")))
ON_THE_CPU = {"branch", "dequantize", "foreign", "product", "reduce_product", "repeat"}
# The random layers use these views between them.
VIEWS = {"expand_dims", "reinterpret", "squeeze"}
CORNERS = Path(random_models.__file__).with_name("corners.avior")
MEMORIES = [[], ["--memory-mode", "Shared_Sram"], ["--memory-mode", "Sram_Only"]]


def assert_on_known_ground(avior, source):
    """On one NPU of each generation. Returns on how many the model could be built."""
    model, choice = avior.file(source.encode(), "model.avior"), random.Random(source).choice
    built = 0
    for ground in (U55, U85):
        options = ["--target", choice(ground.targets), *choice(MEMORIES)]
        options += ["--optimise", choice(["Size", "Performance"])]
        print(model, *options)
        try:
            ground.assert_kept(avior, model, *options)
            built += 1
        except AssertionError as error:
            # The NPU lacks some layer, and so does TensorFlow Lite.
            if "no TFLite builtin computes" not in str(error):
                raise
    return built


def test_the_random_models_have_every_operator():
    manual = (shared.REPOSITORY / "docs/operators.md").read_text()
    assert set(re.findall(r"^## (\w+)$", manual, re.M)) == {
        *random_models.LAYERS,
        *ON_THE_CPU,
        *VIEWS,
    }


@pytest.mark.parametrize("name", random_models.LAYERS)
def test_an_operator_on_each_type(avior, name):
    dtypes = random_models.LAYERS[name][1]
    sources = [random_models.single(name, dtype, seed) for dtype in dtypes for seed in ROUNDS]
    assert sum(assert_on_known_ground(avior, source) for source in sources) > 0


@pytest.mark.parametrize("model", [random_models.pair, random_models.network])
@pytest.mark.parametrize("batch", range(4 * len(ROUNDS)))
def test_several_layers(avior, model, batch):
    seeds = range(20 * batch, 20 * (batch + 1))
    assert sum(assert_on_known_ground(avior, model(seed)) for seed in seeds) > len(seeds)


@pytest.mark.parametrize("name", re.findall(r"^model (\w+)", CORNERS.read_text(), re.M))
def test_a_corner(avior, name):
    for ground, target in ((U55, "ethos-u55-128"), (U85, "ethos-u85-256")):
        ground.assert_kept(avior, CORNERS, "--model", name, "--target", target)
