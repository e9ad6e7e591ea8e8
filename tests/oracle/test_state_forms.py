"""State under runtimes that do not keep the arena."""

import re

import numpy as np
import pytest

from harness import board, delegate, oracle, shared, tflite

WAKE_WORD = shared.SHARED / "models/field/mww_v2_okay_nabu.tflite"
FRAMES = 12
# Two NPU runs read the state, the second changes it, and it starts at other values than zero.
TWO_RUNS = """model m(x: i8(1.0, 0)[1, 4]) {
    let total = state(i8(1.0, 0)[1, 4], [1, 2, 3, 4]);
    let sum = add(total, x, out: i8(1.0, 0));
    #[cpu]
    let halved = quantize(sum, out: i8(2.0, 0));
    let next = subtract(halved, total, out: i8(1.0, 0));
    let _ = assign(total, next);
    next
}"""


def telling_wake_word():
    """With the input of the last dense layer as an output, since the score saturates."""
    model = tflite.unpack(WAKE_WORD)
    graph = model.subgraphs[0]
    [dense] = [op for op in graph.operators if tflite.operator_name(model, op) == "FULLY_CONNECTED"]
    graph.outputs, model.signatureDefs = [*graph.outputs, dense.inputs[0]], None
    return tflite.pack(model)


def test_nxps_delegate_keeps_the_state_of_its_board_and_loses_one_in_place(avior):
    model = telling_wake_word()
    inputs = tflite.seeded_inputs(model, FRAMES)
    wanted = oracle.run_tflm(model, inputs)
    found = delegate.run(avior, avior.build(model, "--board", "nxp-imx93"), inputs)
    oracle.assert_identical(found, wanted)
    in_place = avior.build(model, "--board", "nxp-imx93", "--state-form", "in-place")
    lost = delegate.run(avior, in_place, [inputs[0][:3]])[1]
    assert [np.array_equal(*pair) for pair in zip(lost, wanted[1], strict=False)] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("name", ["wake_word", "two_runs", "lstm"])
def test_variables_under_tflm_leave_nothing_in_the_arena(avior, name):
    source = {
        "wake_word": lambda: avior.file(telling_wake_word(), "source.tflite"),
        "two_runs": lambda: avior.file(TWO_RUNS.encode(), "source.avior"),
        "lstm": lambda: shared.SHARED / "models/field/keras_lstm_mnist.tflite",
    }[name]()
    plain = avior.export(source) if source.suffix == ".avior" else source
    inputs = tflite.seeded_inputs(plain, 4)
    wanted = oracle.run_tflm(plain, inputs)
    avior("build", source, "--board", "himax-we2", "--output-format", "c", "-o", "m.h")
    header = dict(re.findall(r"#define M_(\w+) (\d+)", (avior.folder / "m.h").read_text()))
    compiled = avior.build(source, "--board", "himax-we2", "--verify")
    oracle.assert_identical(avior.run(compiled, inputs), wanted)
    oracle.assert_identical(board.run(avior, compiled, inputs, int(header["ARENA_BYTES"])), wanted)
    # Before February 2023, TFLM ignores the arena plan for variable tensors.
    assert not any(tensor.isVariable for tensor in tflite.unpack(compiled).subgraphs[0].tensors)
    assert (
        int(header["RESOURCE_VARIABLES"]) == tflite.operator_names(compiled).count("VAR_HANDLE") > 0
    )


@pytest.mark.parametrize("options", [(), ("--board", "nxp-imx93")], ids=["plain", "nxp"])
def test_raw_output_with_state_is_a_warning_and_under_vela_an_error(avior, options):
    raw, advice = (WAKE_WORD, "--output-format", "raw", *options), "add `--state-form in-place`"
    assert advice in avior("vela", *raw, status=1).stderr
    assert not (avior.folder / "output").exists()
    assert advice in avior("build", *raw, "-o", "m.npz").stderr
    assert len(np.load(avior.folder / "m.npz")["variable_offset"]) == 6
    for command in ("build", "vela"):
        assert advice not in avior(command, *raw, "--state-form", "in-place").stderr


def test_the_container_has_a_description(avior):
    assert b"Avior" in tflite.unpack(avior.build(WAKE_WORD)).description
