"""A conservative build uses only what Vela's streams show, and is still exact."""

import numpy as np
import pytest

import witnesses
from harness import known_ground, register_uses, shared, tflite, vela

MODELS = [
    path for path in shared.models("core") + shared.models("field") if path.stat().st_size < 1e6
]
# All that a default build may add. The board check has a probe for each.
BEYOND = ["overlapping IFM pixels", "transposed", "rolling", "DMA_WAIT 1"]
BEYOND += ["written weights", "conv: 16 to 8 bits"]
# These do not round, so the field needs no probe.
IDLE = {"min: rounding 2", "max: rounding 2", "shl: rounding 2"}


def velas_uses(witness, options):
    model = witnesses.MODELS[witness]() if witness in witnesses.MODELS else shared.SHARED / witness
    if not options:
        return register_uses.of_model(model)
    if tflite.contents(model)[4:8] != b"TOSA":
        return register_uses.of_model(vela.compile_with_vela(model, *options.split()))
    payload = np.load(vela.raw_from_vela(model, options))["cmd_data"].tobytes()
    return {use for _, uses in register_uses.commands(payload) for use in uses}


def test_vela_shows_each_known_use():
    for witness, options in {(row["witness"], row["options"]) for row in known_ground.ROWS}:
        rows = (
            row
            for row in known_ground.ROWS
            if (row["witness"], row["options"]) == (witness, options)
        )
        assert {row["use"] for row in rows} <= velas_uses(witness, options), witness


def first_slice(weights, zero_point=0):
    """The divisors and the palette's size and width that open Vela's stream of these weights."""
    compiled = tflite.unpack(
        vela.compile_with_vela(witnesses.dense(weights, zero_point), "ethos-u55-128")
    )
    graph = compiled.subgraphs[0]
    constants = compiled.buffers[graph.tensors[graph.operators[0].inputs[1]].buffer].data
    # The scales come first: ten bytes for each channel.
    bits, fields = int.from_bytes(bytes(constants[10 * len(weights) :][:8]), "little"), {}
    for name, width in (
        ("zdiv", 3),
        ("count", 15),
        ("wdiv", 3),
        ("", 7),
        ("palsize", 5),
        ("palbits", 3),
    ):
        fields[name], bits = bits % (1 << width), bits >> width
    return fields


def test_vela_has_the_rare_kinds_of_weight_slice():
    random = np.random.default_rng(0)
    nothing = first_slice(np.zeros([16, 64], "int8"))
    assert nothing["zdiv"] < 6 and nothing["count"] == 0, "one weight, and runs of zeros"
    plain = first_slice(random.integers(0, 256, [16, 512], "uint8"), 127)
    assert (plain["wdiv"], plain["palsize"], plain["palbits"] + 2) == (7, 0, 9), "9-bit indices"


def assert_on_known_ground(avior, model, *options):
    default = register_uses.of_model(avior.build(model, *options)) - known_ground.USES - IDLE
    assert {use for use in default if not any(kind in use for kind in BEYOND)} == set()
    compiled = avior.build(model, "--conservative", "--verify", *options)
    assert register_uses.of_model(compiled) - known_ground.USES == set()


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_real_models(avior, path):
    assert_on_known_ground(avior, path, "--target", "ethos-u65-256")
    assert_on_known_ground(avior, path, "--optimise", "Size")


@pytest.mark.parametrize("path", shared.cases()[::3], ids=shared.stem)
def test_layers_at_the_hardwares_limits(avior, path):
    assert_on_known_ground(avior, path)


@pytest.mark.parametrize("name", ["cnn_a8", "gru_a8", "tcn_a16", "transformer_a8", "unet_t_a8"])
def test_graphs_from_pytorch(avior, name):
    assert_on_known_ground(avior, shared.SHARED / f"pytorch/{name}.tosa", "--optimise", "Size")
