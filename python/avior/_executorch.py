"""Puts Avior in Vela's place in ExecuTorch."""

from importlib import import_module
from typing import Any

from avior import vela


def use_in_executorch() -> None:
    """Makes ExecuTorch's Ethos-U back end compile with Avior, in this process.

    Call it at any time before the model is lowered. Vela need not be installed.
    """
    caller: Any = import_module("executorch.backends.arm.arm_vela")
    caller.vela, caller.has_vela = vela, True
