"""What a person sees on a real terminal. The work would take hours, so no test races it."""

import os
import pty
import re
import select
import subprocess

import numpy as np
import pytest

from harness.program import TIMEOUT_SECONDS

WIDE = """model m(x: i8(0.5, 0)[1, 1, 1, 1]) {
    let image = tile(x, repeats: [1, 256, 256, 1]);
    for i in 0..100 from y = image { max_pool2d(y, size: 3, padding: same) }
}"""


def shown_until(avior, pattern, *arguments, **environment):
    """What the terminal gets until `pattern` appears or the program ends."""
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [avior.program, *arguments],
        cwd=avior.folder,
        stdout=terminal,
        stderr=terminal,
        env={"TERM": "xterm", **environment},
    )
    os.close(terminal)
    shown = b""
    try:
        while not re.search(pattern, shown) and select.select([screen], [], [], TIMEOUT_SECONDS)[0]:
            shown += os.read(screen, 4096)
    except OSError:
        pass  # The program has closed the terminal.
    finally:
        process.kill()
        process.wait()
        os.close(screen)
    return shown


def test_long_work_shows_progress_on_one_line(avior):
    model = avior.file(WIDE.encode(), "wide.avior")
    np.save(avior.folder / "x.npy", np.zeros((100_000, 1, 1, 1), np.int8))
    twice = rb"^([A-Z][a-z ]+: \d+% *\r){2}"
    shown = shown_until(avior, twice, "run", model, "--engine", "reference", "--input", "x.npy")
    assert re.search(twice, shown), shown


@pytest.mark.parametrize(("environment", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_unless_it_is_unwanted(avior, environment, is_coloured):
    model = avior.file(b"model {", "bad.avior")
    shown = shown_until(avior, b"says more", "check", model, **environment)
    assert b"says more" in shown
    assert (b"\x1b[" in shown) == is_coloured
