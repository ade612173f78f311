"""One event per occurrence of a class, and how often such events are false."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeda.data.cutting import Reading
from edgeda.data.inputs import Data, Reader, labelled_takes
from edgeda.errors import InputError
from edgeda.runtime.classifier import Classifier
from edgeda.runtime.decisions import Decision, run


def events(model: Classifier, decisions: Iterable[Decision], name: str) -> Iterator[Decision]:
    """The first decision of each occurrence. One ends when the class has been absent for half a window."""
    _check_class(model, name)
    cut = model.card.cut
    patience = cut.steps / cut.rate_hz / 2 if cut.rate_hz else 0.0
    last, seen = None, 0
    for index, decision in enumerate(decisions):
        if name in (decision.regions or [decision.label]):
            now = index if decision.seconds is None else decision.seconds
            if last is None or (index > seen + 1 and (decision.seconds is None or now - last > patience)):
                yield decision
            last, seen = now, index


@dataclass(frozen=True)
class Alarms:
    event: str
    false_alarms: int
    hours: float
    """Of data of other classes."""
    false_alarms_per_hour: float | None
    occurrences: int
    caught: int


def alarms(model: Classifier, data: Data, name: str, reading: Reading | None = None) -> Alarms:
    """Each take of a folder goes through `run` and `events`. Each row of an array counts as a take of its own."""
    _check_class(model, name)
    reading, takes = reading or Reading(), []
    if isinstance(data, str | os.PathLike) and Path(data).is_dir():
        takes = list(_of_takes(model, Path(data), name, reading))
    if not takes:
        labelled = Reader(reading, model.card.cut).labelled(data, "the data").relabelled(model.card.classes, model.name)
        if not (rate := model.card.rate_hz or labelled.windows.rate_hz):
            raise InputError(f"{labelled.windows.name}: has no rate, so no hours can be counted. Add rate_hz to it.")
        found = [decision.label == name for decision in run(model, labelled.windows)]
        wanted = np.array(model.classes)[labelled.y] == name
        takes = [
            (right, int(hit), model.card.cut.steps / rate) for right, hit in zip(wanted.tolist(), found, strict=True)
        ]
    false, hours = (
        sum(count for right, count, _ in takes if not right),
        sum(s for right, _, s in takes if not right) / 3600,
    )
    hits = [count > 0 for right, count, _ in takes if right]
    return Alarms(name, false, hours, false / hours if hours else None, len(hits), sum(hits))


def _of_takes(model: Classifier, folder: Path, name: str, reading: Reading) -> Iterator[tuple[bool, int, float]]:
    for path, label in labelled_takes(folder):
        try:
            decisions = list(run(model, path, reading))
        except InputError:
            continue  # too short for a window, which scoring the folder reports
        if decisions and decisions[-1].seconds:
            yield label == name, len(list(events(model, decisions, name))), decisions[-1].seconds


def _check_class(model: Classifier, name: str) -> None:
    if name not in model.classes:
        raise InputError(
            f"--events is `{name}`, but {model.name} knows {', '.join(model.classes)}. Choose one of them."
        )
