"""A conservative build uses only what Vela's streams show, and is still exact."""

import numpy as np
import pytest

import witness_pairs
import witnesses
import witnesses_u85
from harness import known_ground, oracle, shared, tflite, tosa, vela
from harness.known_ground import U55, U85

MODELS = [
    path for path in shared.models("core") + shared.models("field") if path.stat().st_size < 1e6
]
WITNESSES = sorted({(row["witness"], row["options"]) for row in U55.rows + U85.rows})


def velas_binary(model, options):
    """Vela writes a TOSA graph for Ethos-U55 only as raw output."""
    if "u55" in options and tflite.contents(model)[4:8] == b"TOSA":
        return vela.raw_from_vela(model, options)
    return vela.compile_with_vela(model, *options.split())


def witness(name):
    if name in witnesses_u85.MODELS:
        return witnesses_u85.MODELS[name]()
    return witness_pairs.build(name)[0] if " " in name else shared.SHARED / name


def test_vela_shows_each_known_use():
    for name, options in WITNESSES:
        ground = known_ground.of(options)
        binary = velas_binary(witness(name), options) if options else witness(name)
        if binary.suffix == ".npz":
            payload = np.load(binary)["cmd_data"].tobytes()
            shown = {use for _, uses in ground.commands(payload) for use in uses}
        else:
            shown = ground.uses_of(binary)
        rows = (row for row in ground.rows if (row["witness"], row["options"]) == (name, options))
        assert {row["use"] for row in rows} <= shown, name


@pytest.mark.parametrize(("name", "options"), [each for each in WITNESSES if " " in each[0]])
def test_the_simulator_reads_a_rare_use_as_vela_means_it(avior, name, options):
    model, inputs = witness_pairs.build(name)
    [found] = avior.run(velas_binary(model, options), inputs, outputs=1)
    if name.startswith("tosa"):
        assert tosa.run(model, [stack[0] for stack in inputs]) == ([found.tobytes()], tosa.VALID)
    else:
        oracle.assert_identical([found], oracle.expected(model, inputs))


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


@pytest.mark.parametrize("path", MODELS, ids=shared.stem)
def test_real_models(avior, path):
    U55.assert_kept(avior, path, "--target", "ethos-u65-256")
    U55.assert_kept(avior, path, "--optimise", "Size")


@pytest.mark.parametrize("path", shared.cases()[::3], ids=shared.stem)
def test_layers_at_the_hardwares_limits(avior, path):
    U55.assert_kept(avior, path)


@pytest.mark.parametrize("name", ["cnn_a8", "gru_a8", "tcn_a16", "transformer_a8", "unet_t_a8"])
def test_graphs_from_pytorch(avior, name):
    U55.assert_kept(avior, shared.SHARED / f"pytorch/{name}.tosa", "--optimise", "Size")
