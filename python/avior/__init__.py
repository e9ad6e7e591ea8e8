"""Checks, compiles and runs quantized neural networks for Arm Ethos-U NPUs.

Each function runs the `avior` program that came with this package. A keyword is a flag of that
program with `_` for `-`: `target="ethos-u55-256"`, `arena_cache_size=262144`, `verify=True`.
"""

from importlib.metadata import version

from avior import vela
from avior._commands import build, check, inspect, run
from avior._executorch import use_in_executorch
from avior._program import Error, program

__all__ = ["Error", "build", "check", "inspect", "program", "run", "use_in_executorch", "vela"]
__version__ = version("avior")
