"""What some tests need from outside the package. Without it they skip, except in CI, where they fail."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("EDGEDA_DATA", ROOT.parent / "shared" / "data"))


def need(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def real_data(name):
    need((DATA / name).exists(), f"needs {name} in the folder that EDGEDA_DATA names; see datasets/")
    return DATA / name


def installed(environment):
    """The edgeda command of another environment."""
    command = ROOT / environment / "bin" / "edgeda"
    need(command.exists(), f"needs {environment}, which scripts/test makes")
    return command
