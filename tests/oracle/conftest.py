"""Fixtures for the suites that judge Avior by outside tools."""

from pathlib import Path

import pytest

from harness.program import Avior


@pytest.fixture
def avior(tmp_path: Path) -> Avior:
    """The program named by $AVIOR, working in the test's own folder."""
    return Avior(tmp_path)
