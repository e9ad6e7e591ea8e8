"""A conservative build for Ethos-U85 uses only what Vela's streams show, and is still exact."""

import numpy as np
import pytest

import witnesses_u85
from harness import shared, tflite
from harness.known_ground import U85
from harness.tosa import Graph
from test_tosa import assert_matches

MODELS = [
    path for path in shared.models("core") + shared.models("field") if path.stat().st_size < 4e5
]
SHARED_SRAM = ("--system-config", "Ethos_U85_SYS_Flash_High", "--memory-mode", "Shared_Sram")


def assert_on_known_ground(avior, model, number, *options):
    """`number` picks the size of the NPU."""
    U85.assert_kept(avior, model, *options, "--target", U85.targets[number % len(U85.targets)])


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_real_models(avior, path):
    assert_on_known_ground(avior, path, MODELS.index(path), "--optimise", "Size", *SHARED_SRAM)


@pytest.mark.parametrize("path", shared.cases()[2::3], ids=shared.stem)
def test_layers_at_the_hardwares_limits(avior, path):
    assert_on_known_ground(avior, path, int(path.stem[:4]))


@pytest.mark.parametrize("name", ["gru_a8", "tcn_a16", "transformer_a8", "unet_t_a8"])
def test_graphs_from_pytorch(avior, name):
    assert_on_known_ground(avior, shared.SHARED / f"pytorch/{name}.tosa", len(name))


@pytest.mark.parametrize("name", ["indexing", "logic_int8", "logic_int16", "logic_int32"])
def test_operators_that_only_ethos_u85_has(avior, name):
    model = avior.file(witnesses_u85.MODELS[name](), "model.tosa")
    assert_on_known_ground(avior, model, len(name))


@pytest.mark.parametrize("is_computed", [False, True])
@pytest.mark.parametrize("bits", [8, 16, 32])
def test_logical_shifts_by_every_amount(avior, bits, is_computed):
    g, dtype, top = Graph(), f"INT{bits}", 1 << bits - 1
    edges = [0, 1, -1, top - 1, -top, top // 2, -top // 2 - 1, top // 3 * 2]
    values = np.concatenate([edges, g.random.integers(-top, top, 24)])
    inputs = [np.array(x, f"int{bits}") for x in (values[:, None], [range(bits)])]
    x = g.input([32, 1], dtype)
    amounts = g.input([1, bits], dtype) if is_computed else g.constant(inputs.pop(), dtype)
    names = ["LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT"]
    binary = g.serialize([g.op(name, [x, amounts], shape=[32, bits]) for name in names])
    model, target = avior.file(binary, "model.tosa"), ("--target", "ethos-u85-256")
    assert len(tflite.operator_names(avior.build(model, *target))) == 1
    assert_matches(avior, model, binary, inputs, options=target)
    assert_on_known_ground(avior, model, bits + is_computed)
