"""Runs a command with an empty home and cache folder, and measures its time and memory.

The command is started by a bare Python process, since a child's peak memory is never reported
below its parent's.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

LAUNCHER = """
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
print()
print(time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    milliseconds: float
    memory_mib: float


def run_cold(command: Sequence[str | os.PathLike[str]]) -> Cost:
    """Every path in `command` must be absolute."""
    with tempfile.TemporaryDirectory() as home:
        result = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *command],
            cwd=home,
            env={**os.environ, "HOME": home, "XDG_CACHE_HOME": home},
            capture_output=True,
            text=True,
        )
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    seconds, peak = result.stdout.split()[-2:]
    return Cost(float(seconds) * 1e3, int(peak) / (2**20 if sys.platform == "darwin" else 2**10))
