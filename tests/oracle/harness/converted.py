"""What is required of a file that a converter wrote."""

from collections.abc import Callable, Iterable

import numpy as np

from harness import oracle, tflite
from harness.network import diagnose, real, stored
from harness.program import Avior
from harness.tflite import Array


def assert_offloaded(
    avior: Avior,
    data: bytes,
    reference: Callable[[bytes, list[Array]], list[Array]] = oracle.run_litert,
    rules: Iterable[tuple[str, str]] = (),
) -> None:
    found, on_cpu = diagnose(avior, data)
    assert (on_cpu, found) == ([], set(rules))
    inputs = tflite.seeded_inputs(data, 3)
    wanted = reference(data, inputs)
    for engine in ("npu", "reference"):
        oracle.assert_identical(avior.run(data, inputs, engine=engine), wanted)
    oracle.assert_identical(avior.run(avior.to_text(data), inputs, outputs=len(wanted)), wanted)


def assert_follows(
    avior: Avior, data: bytes, function: Callable[..., Array], rule: str, steps: int = 1
) -> None:
    """The only output is `function` of the real inputs, and there is a warning."""
    found, on_cpu = diagnose(avior, data)
    assert on_cpu == [] and ("warning", rule) in found
    graph, inputs = tflite.unpack(data).subgraphs[0], tflite.seeded_inputs(data, 3)
    reals = [real(graph.tensors[at], x) for at, x in zip(graph.inputs, inputs, strict=True)]
    wanted = stored(graph.tensors[graph.outputs[0]], function(*reals))
    assert len(np.unique(wanted)) > 1
    # What is exported must run on either runtime.
    for result in (avior.run(data, inputs), oracle.run_litert(avior.export(data), inputs)):
        assert np.abs(result[0] - wanted).max() <= steps
