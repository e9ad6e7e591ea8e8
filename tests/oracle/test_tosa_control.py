"""TOSA's branches, loops and custom operators, against Arm's reference model."""

import json

import numpy as np
import pytest

from harness import tflite, tosa
from harness.tosa import Graph
from test_tosa import assert_matches
from tosa_graphs import convolve, narrow

IMAGE = [1, 4, 4, 3]


def total(g, x):
    words = g.op("RESHAPE", [g.rescale(x, "INT32", 1.0), g.shape(48)], shape=[48])
    return g.op("REDUCE_SUM", [words], 0, shape=[1])


def below(g, value, limit):
    return g.op("GREATER", [g.constant(limit, "INT32"), value], dtype="BOOL")


def layer(g, x):
    return narrow(g, convolve(g, x, g.weights([3, 3, 3, 3]), pad=(1, 1, 1, 1)), 0.003, 0)


def branch(g, x):
    """Two results, of which one side hands one straight back."""
    sides = (lambda g, x: [layer(g, x), x], lambda g, x: [g.clamp(x, -9, 50), layer(g, x)])
    blocks = [g.block(side, [x]) for side in sides]
    return g.several("COND_IF", [below(g, total(g, x), 0), x], [x, x], *blocks)


def loop(g, carried, condition, body):
    blocks = g.block(lambda *values: [condition(*values)], carried), g.block(body, carried)
    return g.several("WHILE_LOOP", carried, carried, *blocks)


def counting(g, x, condition, step=layer):
    def body(g, x, i):
        return [step(g, x), g.op("ADD", [i, g.constant(1, "INT32")])]

    return loop(g, [x, g.constant(0, "INT32")], condition, body)


def constant_loop(g, x):
    return counting(g, x, lambda g, x, i: below(g, i, 3))[:1]


def early_exit(g, x):
    def condition(g, x, i):
        return g.op("LOGICAL_AND", [below(g, i, 5), below(g, total(g, x), 100)])

    return counting(g, x, condition)


def settling(g, x):
    table = np.minimum(np.arange(-128, 128) + 20, 127)
    return loop(
        g,
        [x],
        lambda g, x: below(g, total(g, x), 3000),
        lambda g, x: [g.op("TABLE", [x, g.constant(table, "INT8")])],
    )


def nested(g, x):
    def step(g, x):
        return early_exit(g, branch(g, x)[0])[0]

    return counting(g, x, lambda g, x, i: below(g, i, 2), step)


def unbounded(g, x):
    return counting(g, x, lambda g, x, i: below(g, g.op("SUB", [i, total(g, x)]), 3))


def model_of(avior, build):
    g = Graph()
    binary = g.serialize(build(g, g.input(IMAGE)))
    return avior.file(binary, "model.tosa"), binary, g


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
@pytest.mark.parametrize("build", [branch, constant_loop, early_exit, settling, nested])
def test_it_is_one_exact_command_stream(avior, build, target):
    model, binary, g = model_of(avior, build)
    compiled = avior.build(avior.to_text(model), "--target", target)
    assert len(tflite.operator_names(compiled)) == 1
    samples = np.stack([np.clip(g.sample()[0], -128, top) for top in (-50, 30, *[127] * 6)])
    expected = [tosa.run(binary, [x]) for x in samples]
    assert {verdict for _, verdict in expected} == {tosa.VALID}
    found = avior.run(compiled, [samples])
    assert [[y.tobytes() for y in ys] for ys in zip(*found, strict=True)] == [
        outputs for outputs, _ in expected
    ]


def test_a_loop_without_a_bound_runs_on_the_host_and_the_build_says_why(avior):
    model, binary, g = model_of(avior, unbounded)
    for _ in range(3):
        assert_matches(avior, model, binary, g.sample(), engines=["reference"])
    for flags in (["-o", "m.npz", "--output-format", "raw"], ["-o", "m.tflite"]):
        message = avior("build", model, *flags, status=1).stderr
        assert "cannot show that a loop ends within 256 rounds" in message


def test_a_custom_operator_passes_through(avior):
    def build(g, x):
        return [layer(g, g.op("CUSTOM", [layer(g, x)], "twist", "com.example", [1, 2, 254]))]

    model, _, _ = model_of(avior, build)
    report = json.loads(avior("check", model, "--format", "json").stdout)
    assert [each["placement"] for each in report["operators"]] == ["npu", "cpu", "npu"]
    unpacked = tflite.unpack(avior.build(model))
    custom = unpacked.subgraphs[0].operators[1]
    assert unpacked.operatorCodes[custom.opcodeIndex].customCode == b"com.example.twist"
    assert list(custom.customOptions) == [1, 2, 254]


def choose(g, x, then, otherwise, results=1):
    return g.several("COND_IF", [below(g, total(g, x), 0), x], [x] * results, then, otherwise)


def same(g, x):
    return g.block(lambda g, x: [x], [x])


def recursive(g, x):
    name = g.block(lambda inner, x: choose(inner, x, inner.name, inner.name), [x])
    return choose(g, x, name, name)


def tower(g, x, height, width):
    """Each block runs the one below it `2 * width` times."""

    def level(g, x):
        for _ in range(width):
            (x,) = choose(g, x, name, name)
        return [x]

    name = same(g, x)
    for _ in range(height - 1):
        name = g.block(level, [x])
    return level(g, x)


def misordered(g, x):
    """As ExecuTorch writes a loop whose first result is unused."""
    results = counting(g, x, lambda g, x, i: below(g, i, 3))
    g.operators[-1][2].reverse()
    return results


FAULTS = {
    'there is no block "gone"': lambda g, x: choose(g, x, same(g, x), "gone"),
    "runs itself": recursive,
    'the block "main" runs itself': lambda g, x: choose(g, x, "main", "main"),
    "it has 1 result, but the file names 2": lambda g, x: choose(g, x, same(g, x), same(g, x), 2),
    "`then` takes 2 tensors, not 1": lambda g, x: choose(
        g, x, g.block(lambda g, a, b: [a], [x, x]), same(g, x)
    ),
    "the condition is not one `bool`": lambda g, x: loop(g, [x], lambda g, x: x, lambda g, x: [x]),
    "carry the values that are used after the loop before the others": misordered,
    "nested more than 8 deep": lambda g, x: tower(g, x, 9, 1),
    "the loops and branches are too large": lambda g, x: tower(g, x, 8, 6),
    "more than 40000 layers": lambda g, x: counting(g, x, lambda g, x, i: below(g, i, 2**31 - 1)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_is_refused_with_its_cause(avior, cause):
    model, _, _ = model_of(avior, FAULTS[cause])
    assert cause in avior("build", model, "-o", "m.tflite", status=1).stderr
