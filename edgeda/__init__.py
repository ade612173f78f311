"""Adapt a sensor classifier to a new place without labels, and ship it as int8."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeda.adapter import Adapter
    from edgeda.analysis.report import report
    from edgeda.api import adapt, train
    from edgeda.data.cutting import Reading
    from edgeda.data.inspection import inspect
    from edgeda.data.recording import record
    from edgeda.devices.replay import replay
    from edgeda.errors import InputError
    from edgeda.loading import load
    from edgeda.model import Model
    from edgeda.reproduction.running import reproduce
    from edgeda.runtime.board import Board
    from edgeda.runtime.classifier import Classifier
    from edgeda.runtime.decisions import run
    from edgeda.runtime.events import alarms, events
    from edgeda.runtime.timing import bench

__all__ = [
    "Adapter",
    "Board",
    "Classifier",
    "InputError",
    "Model",
    "Reading",
    "adapt",
    "alarms",
    "bench",
    "events",
    "inspect",
    "load",
    "record",
    "replay",
    "report",
    "reproduce",
    "run",
    "train",
]

# Imported on first use: torch takes seconds to load, and the base install does not have it.
_HOMES = {
    "Adapter": "adapter",
    "Board": "runtime.board",
    "Classifier": "runtime.classifier",
    "InputError": "errors",
    "Model": "model",
    "Reading": "data.cutting",
    "adapt": "api",
    "alarms": "runtime.events",
    "bench": "runtime.timing",
    "events": "runtime.events",
    "inspect": "data.inspection",
    "load": "loading",
    "record": "data.recording",
    "replay": "devices.replay",
    "report": "analysis.report",
    "reproduce": "reproduction.running",
    "run": "runtime.decisions",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgeda' has no attribute {name!r}")
    if _HOMES[name].partition(".")[0] in ("adapter", "analysis", "api", "model", "reproduction"):
        import_module("edgeda.loading").require_training("training" if name == "Adapter" else f"`{name}`")
    return getattr(import_module(f"edgeda.{_HOMES[name]}"), name)
