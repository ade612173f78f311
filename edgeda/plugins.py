"""Users' own classes, named on the command line as `file.py:Class`. Files of data or models never lead here."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgeda.errors import InputError


def resolve(spec: str, built_in: Mapping[str, Any], what: str) -> Any:
    if spec in built_in:
        return built_in[spec]
    file, _, name = spec.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"`{spec}` is not a {what}. Choose from {', '.join(built_in)}, or give file.py:Class.")
    if not Path(file).is_file():
        raise InputError(f"{file}: no such file. Give your {what} as file.py:Class.")
    try:
        found = runpy.run_path(file, run_name=Path(file).stem)
    except Exception as error:
        raise InputError(f"{file}: fails when imported ({type(error).__name__}: {error}). Mend that first.") from error
    if not callable(found.get(name)):
        raise InputError(f"{file}: defines no class `{name}`. Check the name after the colon.")
    return found[name]


def source_text(spec: str) -> str:
    """What the file of `spec` holds, or nothing for a built-in name."""
    file = spec.rpartition(":")[0]
    return Path(file).read_text("utf-8", "replace") if file.endswith(".py") else ""
