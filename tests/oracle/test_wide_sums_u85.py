"""Ethos-U85 takes 16-bit layers with a 32-bit bias, even if their sums could overflow."""

import numpy as np
import pytest

from harness import oracle, tflite
from harness.network import Network

DEPTH, UNITS = 2048, 6
WIDE = ("int16", 0.001, 0)


def layer(name):
    """Its output's scale is so coarse that sums up to the ends of 32 bits do not saturate."""
    net, out = Network(), ("int16", 0.9, 0)
    weights = net.random.choice([-127, -90, 77, 127], [UNITS, DEPTH]).astype("int8")
    bias = np.array([0, 255, -1, -257, 2**30 + 3, -(2**30) - 200], "int32")
    is_dense = name == "FULLY_CONNECTED"
    pixel = [] if is_dense else [1, 1]
    inputs = [
        net.input([1, *pixel, DEPTH], *WIDE),
        net.constant(weights.reshape(UNITS, *pixel, DEPTH), 0.0123),
        net.constant(bias, 0.001 * 0.0123),
    ]
    options = {"table": "FullyConnected"} if is_dense else {"table": "Conv2D"}
    options |= {} if is_dense else {"strideH": 1, "strideW": 1}
    return net.finish([net.apply(name, inputs, [1, *pixel, UNITS], out, **options)]), weights, bias


@pytest.mark.parametrize("name", ["CONV_2D", "FULLY_CONNECTED"])
def test_a_sum_that_fits_is_exact_and_one_that_does_not_saturates(avior, name):
    model, weights, bias = layer(name)
    compiled = avior.build(model, "--target", "ethos-u85-256")
    assert tflite.operator_names(compiled) == ["ethos-u"]
    [noise] = tflite.seeded_inputs(model, 4)
    # Inputs that line up with one filter, from nothing up to far beyond 32 bits.
    levels = range(-32000, 32001, 500)
    aligned = (np.sign(weights[0]) * np.array(levels)[:, None]).astype("int16")
    inputs = np.concatenate([noise, aligned.reshape(-1, *noise.shape[1:])])
    sums = inputs.reshape(-1, DEPTH).astype(np.int64) @ weights.T.astype(np.int64) + bias
    fits = np.abs(sums) < 2**31
    [found], [wanted] = avior.run(compiled, [inputs]), oracle.run_tflm(model, [inputs])
    found, wanted = found.reshape(sums.shape), wanted.reshape(sums.shape)
    assert (np.abs(sums[fits]).max() > 0.9 * 2**31) and not fits.all()
    np.testing.assert_array_equal(found[fits], wanted[fits])
    at_the_ends = np.sign(sums[~fits]) * 2**31 * 0.001 * 0.0123 / 0.9
    assert np.abs(found[~fits] - at_the_ends).max() <= 1
