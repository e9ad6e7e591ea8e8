"""A side or a round that is not taken computes nothing that TOSA calls unpredictable.

Each graph is valid for all its samples only because its condition guards an operator.
"""

import numpy as np
import pytest

from harness import board, oracle, tosa
from harness.tosa import Graph
from test_tosa import exported
from test_tosa_control import below, loop

LEAST, GREATEST = -(2**31), 2**31 - 1
ROWS = np.arange(8, dtype=np.int8).reshape(1, 4, 2)
ROW = [1, 1, 2]


def word(g, value):
    return g.constant(value, "INT32")


def words(*samples):
    """Each sample has a number, or a list, for each input."""
    return [[np.array(x, np.int32, ndmin=1) for x in sample] for sample in samples]


def either(g, flag, values, then, otherwise=lambda g, x, *_: x):
    """One result, like the first of `values`."""
    blocks = [g.block(lambda *x, side=side: [side(*x)], values) for side in (then, otherwise)]
    return g.several("COND_IF", [flag, *values], values[:1], *blocks)[0]


def counted(g, values, rounds, condition, step, start=0):
    """A loop on the first of `values`. Both functions get them all, and then the count."""

    def goes_on(g, *x):
        return g.op("LOGICAL_AND", [below(g, x[-1], start + rounds), condition(g, *x)])

    def body(g, *x):
        return [step(g, *x), *x[1:-1], g.op("ADD", [x[-1], word(g, 1)])]

    return loop(g, [*values, word(g, start)], goes_on, body)[0]


def above(g, value, limit):
    return g.op("GREATER", [value, word(g, limit)], dtype="BOOL")


def numbers(g, count):
    return [g.input([1], "INT32") for _ in range(count)]


def divide(g, x, d):
    return g.op("INTDIV", [x, d])


def row(g, rows, index):
    return g.op("GATHER", [rows, g.op("RESHAPE", [index, g.shape(1, 1)], shape=[1, 1])], shape=ROW)


def division(g):
    x, d = numbers(g, 2)
    y = either(g, g.op("EQUAL", [d, word(g, 0)], dtype="BOOL"), [x, d], lambda g, x, d: x, divide)
    return y, words((100, 7), (100, 0), (100, -3))


def nested_division(g):
    """Only the outer condition keeps 0 from the divisor, and only the inner one -1."""

    def inner(g, x, d):
        return either(g, above(g, x, LEAST), [x, d], divide)

    x, d = numbers(g, 2)
    return either(g, below(g, d, 0), [x, d], inner), words((9, -2), (9, 0), (LEAST, -1))


def division_by_the_count(g):
    y = counted(g, numbers(g, 1), 5, lambda g, x, i: above(g, x, -1), divide, start=-2)
    return y, words((-5,), (30,))


def division_in_the_condition(g):
    """The loop ends before its divisor is 0."""

    def condition(g, x, d, i):
        return below(g, divide(g, word(g, 12), g.op("SUB", [d, i])), 12)

    y = counted(g, numbers(g, 2), 4, condition, lambda g, x, d, i: i)
    return y, words((7, 1), (7, 3), (7, 9))


def gather(g):
    y, rows, n = g.input(ROW), g.input([1, 4, 2]), g.input([1], "INT32")
    y = either(g, below(g, n, 4), [y, rows, n], lambda g, y, rows, n: row(g, rows, n))
    return y, [[-ROWS[:, :1], ROWS, *n] for n in words((0,), (3,), (4,), (400,))]


def gather_by_the_count(g):
    def condition(g, y, rows, n, i):
        return g.op("GREATER", [n, i], dtype="BOOL")

    values = [g.input(ROW), g.input([1, 4, 2]), g.input([1], "INT32")]
    y = counted(g, values, 6, condition, lambda g, y, rows, n, i: row(g, rows, i))
    return y, [[-ROWS[:, :1], ROWS, *n] for n in words((0,), (2,), (4,))]


def growing(step):
    def build(g):
        y = counted(g, numbers(g, 1), 32, lambda g, x, i: below(g, x, 1000), step)
        return y, words((1,), (3,), (999,), (GREATEST,))

    return build


def loop_in_a_side(g):
    """The loop's own condition would let it overflow."""

    def inner(g, x):
        return counted(g, [x], 3, lambda g, x, i: above(g, x, 0), doubled)

    (x,) = numbers(g, 1)
    return either(g, below(g, x, 1000), [x], inner), words((-4,), (5,), (GREATEST,))


def doubled(g, x, *_):
    return g.op("ADD", [x, x])


def small(then):
    """`then` on a number from -999 to 999."""

    def build(g):
        (x,) = numbers(g, 1)
        is_small = g.op("LOGICAL_AND", [below(g, x, 1000), above(g, x, -1000)])
        return either(g, is_small, [x], then), words((-999,), (7,), (LEAST,), (GREATEST,))

    return build


def total(g, x):
    return g.op("REDUCE_SUM", [g.op("TILE", [x, g.shape(3)], shape=[3])], 0, shape=[1])


def biased(g, x):
    """The bias and the product together can overflow."""
    pixel = g.op("RESHAPE", [g.op("CAST", [x], dtype="INT8"), g.shape(1, 1, 1, 1)], shape=[1] * 4)
    operands = [pixel, g.constant([[[[1]]]], "INT8"), word(g, GREATEST - 10)]
    operands += [g.constant(20, "INT8"), g.constant(0, "INT8")]
    sums = g.op("CONV2D", operands, [0] * 4, [1, 1], [1, 1], False, "INT32", dtype="INT32")
    return g.op("RESHAPE", [sums, g.shape(1)], shape=[1])


def convolution(g):
    (x,) = numbers(g, 1)
    return either(g, below(g, x, 31), [x], biased), words((-5,), (30,), (31,), (127,))


def shift(g):
    x, n = numbers(g, 2)
    y = either(g, below(g, n, 32), [x, n], lambda g, *x: g.op("ARITHMETIC_RIGHT_SHIFT", x, True))
    return y, words((999, 3), (LEAST, 31), (999, 32), (999, 1000))


# With whether TensorFlow Lite has builtins for all their layers.
GRAPHS = {
    "division": (division, True),
    "nested division": (nested_division, True),
    "division by the count": (division_by_the_count, True),
    "division in the condition": (division_in_the_condition, True),
    "gather": (gather, True),
    "gather by the count": (gather_by_the_count, True),
    "doubling": (growing(doubled), False),
    "squaring": (growing(lambda g, x, i: g.op("MUL", [x, x, g.constant(0, "INT8")])), False),
    "loop in a side": (loop_in_a_side, False),
    "add": (small(lambda g, x: g.op("ADD", [x, word(g, 2**30)])), False),
    "subtract": (small(lambda g, x: g.op("SUB", [word(g, 5), x])), False),
    "abs": (small(lambda g, x: g.op("ABS", [x])), False),
    "sum": (small(total), False),
    "rescale": (small(lambda g, x: g.rescale(x, "INT32", 1000.0)), False),
    "convolution": (convolution, False),
    "shift": (shift, False),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_guarded_operator_is_exact_and_never_unpredictable(avior, name):
    (build, has_builtins), g = GRAPHS[name], Graph()
    y, samples = build(g)
    binary = g.serialize([y])
    model, stacks = avior.file(binary, "model.tosa"), [*map(np.stack, zip(*samples, strict=True))]
    expected = [tosa.run(binary, sample) for sample in samples]
    assert {verdict for _, verdict in expected} == {tosa.VALID}

    flat = exported(avior, model)
    assert [tosa.run(flat, sample) for sample in samples] == expected
    runs = {"reference": avior.run(model, stacks, engine="reference", outputs=1)}
    text = avior.to_text(model)
    for target in ("ethos-u55-128", "ethos-u85-256"):
        runs[target] = avior.run(avior.build(text, "--target", target), stacks)
    if has_builtins:
        avior("export", model, "-o", "flat.tflite")
        runs["LiteRT"] = oracle.run_litert(avior.folder / "flat.tflite", stacks)
        # This NPU leaves the guarded operator to TFLM's kernel.
        compiled = avior.build(model, "--target", "ethos-u55-128")
        runs["TFLM"] = board.run(avior, compiled, stacks, 1 << 16)
    for engine, (found,) in runs.items():
        assert [[y.tobytes()] for y in found] == [outputs for outputs, _ in expected], engine


def test_a_rescale_of_48_bits_that_might_overflow_stays_in_its_branch(avior):
    def side(g, x):
        operands = [x, g.constant(np.full([1, 1, 1, 1], 127), "INT8"), g.constant(0, "INT48")]
        operands += [g.constant(0, "INT16"), g.constant(0, "INT8")]
        sums = g.op("CONV2D", operands, [0] * 4, [1, 1], [1, 1], False, "INT48", dtype="INT48")
        return g.rescale(sums, "INT16", 4000.0, bits=16)

    g = Graph()
    y = either(g, g.input([1], "BOOL"), [g.input([1] * 4, "INT16")], side)
    model = avior.file(g.serialize([y]), "model.tosa")
    message = avior("build", model, "-o", "m.tflite", status=1).stderr
    assert "a `rescale` in it might overflow" in message
