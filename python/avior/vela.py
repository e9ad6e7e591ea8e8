"""Stands in for `ethosu.vela.vela`."""

import os
import sys
from collections.abc import Sequence

from avior._program import execute, failure

_WRONG_USAGE = 2


def main(args: Sequence[str | os.PathLike[str]] | None = None) -> int:
    """Runs `avior vela` with `args`, or with this process's arguments, and returns 0.

    As in Vela, wrong usage exits with status 2, and a model that cannot be compiled raises a
    `RuntimeError`. Callers such as ExecuTorch ignore the result, and would read an old file.
    """
    result = execute(["vela", *(sys.argv[1:] if args is None else map(str, args))])
    sys.stdout.write(result.stdout)
    if result.returncode not in (0, _WRONG_USAGE):
        raise failure(result)
    sys.stderr.write(result.stderr)
    if result.returncode == _WRONG_USAGE:
        raise SystemExit(_WRONG_USAGE)
    return 0
