"""The uses of the hardware that a stream of Vela's or of a vendor's shows."""

import csv
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness import register_uses, register_uses_u85, shared, tflite
from harness.program import Avior

Decoder = Callable[[bytes], Iterator[tuple[int, set[str]]]]


class Ground:
    """Of one generation of NPUs. A default build may add the uses that contain a word of `beyond`.

    Each row has a `use`, and the `witness` that Vela shows it for with these `options`. Without
    options, the witness is a vendor's binary.
    """

    def __init__(
        self, table: str, targets: Sequence[str], commands: Decoder, beyond: Sequence[str]
    ) -> None:
        with Path(__file__).with_name(table).open() as lines:
            self.rows = list(csv.DictReader(lines, delimiter="\t"))
        self.uses = {row["use"] for row in self.rows}
        self.targets, self.commands, self.beyond = targets, commands, beyond

    def uses_of(self, compiled: tflite.Model) -> set[str]:
        payloads = register_uses.payloads(compiled)
        return {use for each in payloads for _, uses in self.commands(each) for use in uses}

    def assert_kept(self, avior: Avior, model: tflite.Model, *options: str) -> None:
        """Builds `model` by default, and conservatively, which must also be exact."""
        added = self.uses_of(avior.build(model, *options)) - self.uses
        undocumented = {use for use in added if not any(kind in use for kind in self.beyond)}
        assert not undocumented, undocumented
        compiled = avior.build(model, "--conservative", "--verify", *options)
        unknown = self.uses_of(compiled) - self.uses
        assert not unknown, unknown


# These do not round, so the field needs no probe.
IDLE = ["min: rounding 2", "max: rounding 2", "shl: rounding 2"]
# The board check has a probe for each of the others.
STRIDES = ["overlapping IFM pixels", "transposed", "rolling"]
U55 = Ground(
    "known_uses.tsv",
    shared.TARGETS,
    register_uses.commands,
    [*STRIDES, "DMA_WAIT 1", "written weights", *IDLE],
)
U85 = Ground(
    "known_uses_u85.tsv",
    shared.U85_TARGETS,
    register_uses_u85.commands,
    [*STRIDES, "DMA_WAIT 2", "DMA_WAIT 3"],
)


def of(target: str) -> Ground:
    """`target` names an NPU or a board."""
    return U85 if "u85" in target else U55
