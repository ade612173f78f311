"""The record of one field run, and how its scores are worked out. The tables are made from records alone."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter, ValidationError

from edgeda.errors import InputError
from edgeda.io import atomic
from edgeda.training.checkpoints import digest


@dataclass(frozen=True)
class FieldRun:
    """What identifies one call of `adapt`, and so its record's file."""

    pair: str
    shape: str
    seed: int
    with_source: bool
    changes: dict[str, Any]
    """The user's changes to the recipe, and whether there was a GPU. Runs share a table only if these are equal."""

    def __str__(self) -> str:
        return f"{self.pair}, {self.shape}, seed {self.seed}, {'with' if self.with_source else 'without'} the source"

    def path(self, folder: Path) -> Path:
        """The file in `folder` that holds the run's record."""
        title = f"{self.pair}-{self.shape}-{self.seed}-{'with' if self.with_source else 'without'}"
        return folder / f"{title}-{digest([json.dumps(self.changes, sort_keys=True)])[:8]}.json"


@dataclass(frozen=True)
class FieldScores:
    """How a model does on the test set, as shares from 0 to 1."""

    balanced_accuracy: float
    accuracy: float
    recall: dict[str, float]
    """Of each class that the test set has."""
    accuracy_like_target: float | None
    """The recalls, weighted by the target's true class shares. None if the test set has no class of the target."""

    @classmethod
    def of(cls, predicted: np.ndarray, truth: np.ndarray, target_shares: dict[str, float]) -> Self:
        """Score predicted class names against the true ones."""
        right = predicted == truth
        recall = {str(name): float(right[truth == name].mean()) for name in np.unique(truth)}
        weights = [target_shares.get(name, 0.0) for name in recall]
        like_target = fmean(recall.values(), weights) if any(weights) else None
        return cls(fmean(recall.values()), float(right.mean()), recall, like_target)


def class_shares(y: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    """The share of the labelled windows that each class has, for the classes that occur."""
    labels, counts = np.unique(y[y >= 0], return_counts=True)
    return {classes[label]: float(share) for label, share in zip(labels, counts / counts.sum(), strict=True)}


@dataclass(frozen=True)
class FieldRecord:
    """The result of one run."""

    run: FieldRun
    before: FieldScores
    after: FieldScores
    target_shares: dict[str, float]
    absent: list[str]
    """The classes that the target lacks."""
    summary: dict[str, Any]
    """The adapted model's `summary`. Empty if `adapt` refused the target."""
    refusal: str
    """The error with which `adapt` refused the target, if it did. `after` then equals `before`."""
    train_seconds: float
    adapt_seconds: float
    origin: str
    """A digest of the release and the data. A run is repeated if it changes."""

    def save(self, folder: Path) -> None:
        """Write the record to its file in `folder`."""
        atomic.write(self.run.path(folder), json.dumps(asdict(self)).encode())


_RECORD = TypeAdapter(FieldRecord)


def read(path: Path) -> FieldRecord:
    """The record in a file."""
    try:
        return _RECORD.validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(f"{path}: is not the record of a field run. Remove it.") from error
