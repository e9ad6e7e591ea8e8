"""The uses of the hardware that a stream of Vela's or of a vendor's shows, from known_uses.tsv."""

import csv
from pathlib import Path

with Path(__file__).with_name("known_uses.tsv").open() as _table:
    # Each has `use`, and the `witness` that Vela shows it for with these `options`.
    # Without options, the witness is a vendor's binary.
    ROWS = list(csv.DictReader(_table, delimiter="\t"))

USES = {row["use"] for row in ROWS}
