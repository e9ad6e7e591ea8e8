"""The uses of the hardware that a stream of Vela's or of a vendor's shows."""

import csv
from pathlib import Path


def _rows(name: str) -> list[dict[str, str]]:
    """Each has `use`, and the `witness` that Vela shows it for with these `options`.

    Without options, the witness is a vendor's binary.
    """
    with Path(__file__).with_name(name).open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


ROWS, U85_ROWS = _rows("known_uses.tsv"), _rows("known_uses_u85.tsv")
USES = {row["use"] for row in ROWS}
