"""A conservative build for Ethos-U85 uses only what Vela's streams show, and is still exact."""

import itertools

import pytest

import witnesses_u85
from harness import c_firmware, known_ground, register_uses_u85, shared, vela

USES = {row["use"] for row in known_ground.U85_ROWS}
MODELS = [
    path for path in shared.models("core") + shared.models("field") if path.stat().st_size < 4e5
]
# All that a default build may add. The board check has a probe for each.
BEYOND = ("overlapping IFM pixels", "transposed", "rolling", "DMA_WAIT 2", "DMA_WAIT 3")
SHARED_SRAM = ("--system-config", "Ethos_U85_SYS_Flash_High", "--memory-mode", "Shared_Sram")
# For each of the board check's probes for Ethos-U85, a use that it must hold the hardware to.
PROBES = {
    "upscaling": "nearest: 8 to 8 bits",
    "movement": "sum-pool: transposition 1",
    "cascade": "depthwise: rolling NHCWB16 IFM",
    "overlapping_pixels": "conv: overlapping IFM pixels",
    "transposed_input": "conv: transposed IFM",
    "transposed_output": "depthwise: transposed OFM",
    "rolling_bricks": "elementwise: rolling NHCWB16 IFM2",
    "rolling_pixels": "depthwise: rolling NHWC IFM",
    "matrix_product": "matmul: 8 to 8 bits",
    "blending": "bilinear: 8 to 8 bits",
    "reordering": "sum-pool: reversal 2",
    "searches": "argmax-x: 8 to 32 bits",
    "logic": "gt: 32 to 8 bits",
    "indexing": "gather: RAM to RAM",
    "sparse_weights": "conv: part-kernel weights of format 16",
    "fast_weights": "conv: depth-first weights of format 1",
    "chain": "conv: chained OFM",
    "queued_transfers": "DMA_WAIT 3",
}


def test_vela_shows_each_known_use():
    rows = sorted(known_ground.U85_ROWS, key=lambda row: (row["witness"], row["options"]))
    for (name, options), own in itertools.groupby(rows, lambda r: (r["witness"], r["options"])):
        is_built = name in witnesses_u85.MODELS
        model = witnesses_u85.MODELS[name]() if is_built else shared.SHARED / name
        shown = register_uses_u85.of_model(vela.compile_with_vela(model, *options.split()))
        assert {row["use"] for row in own} <= shown, name


def assert_on_known_ground(avior, model, number, *options):
    """`number` picks the size of the NPU."""
    options += ("--target", shared.U85_TARGETS[number % len(shared.U85_TARGETS)])
    default = register_uses_u85.of_model(avior.build(model, *options)) - USES
    assert {use for use in default if not any(kind in use for kind in BEYOND)} == set()
    compiled = avior.build(model, "--conservative", "--verify", *options)
    assert register_uses_u85.of_model(compiled) - USES == set()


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


@pytest.mark.parametrize(
    "options",
    [
        ("--target", "ethos-u85-128"),
        ("--board", "alif-ensemble-u85"),
        ("--target", "ethos-u85-512"),
    ],
    ids=lambda options: options[1],
)
def test_each_probe_of_the_board_check_has_its_use(avior, options):
    avior("board-check", *options)
    header = avior.folder / "output/board_check.h"
    models = c_firmware.models_in(header)
    uses = {name: register_uses_u85.of_model(models[f"board_check_{name}"]) for name in PROBES}
    assert [name for name, use in PROBES.items() if use not in uses[name]] == []
    assert sum(map(len, models.values())) < 128 << 10
