"""Making the field runs that have no record yet, through `train` and `adapt` as a user calls them."""

import itertools
import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edgeda.errors import InputError
from edgeda.io import atomic
from edgeda.pipeline.adapter import Settings, adapt, train
from edgeda.pipeline.loading import load
from edgeda.reproduction.field import records
from edgeda.reproduction.field.pairs import PAIRS, Drawn, FieldPair, PairData
from edgeda.reproduction.field.records import FieldRecord, FieldRun, FieldScores, class_shares
from edgeda.reproduction.library import Library
from edgeda.runtime.classifier import Classifier
from edgeda.training.checkpoints import digest

notes = logging.getLogger("edgeda.runs")

SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class FieldPlan:
    """The runs that the user chose. Where `shapes` or `seeds` is empty, or `with_source` None, it means all."""

    pairs: Sequence[FieldPair]
    shapes: Sequence[str]
    seeds: Sequence[int]
    with_source: bool | None
    changes: dict[str, Any]
    """As in `FieldRun`."""
    settings: Settings
    """The arguments of `train` and `adapt` that make those changes."""
    folder: Path

    def __post_init__(self) -> None:
        known = dict.fromkeys(shape for pair in self.pairs for shape in pair.shapes)
        if unknown := [shape for shape in self.shapes if shape not in known]:
            raise InputError(f"`{unknown[0]}` is not a shape of the chosen pairs. Choose from {', '.join(known)}.")

    def carry_out(self, library: Library) -> int:
        """Make and record the runs whose data is there, unless their record is current. Returns how many were made."""
        present = [pair for pair in self.pairs if self._runs(pair, 0) and not _why_missing(pair, library)]
        loaded: dict[FieldPair, tuple[PairData, str]] = {}
        made = 0
        # Seeds are outermost, so that a command that is stopped early leaves whole tables of fewer seeds.
        for seed, pair in itertools.product(self.seeds or SEEDS, present):
            if pair not in loaded:
                data = pair.read(library)
                loaded[pair] = data, digest([version("edgeda"), *data.source.values(), *data.arrays])
            data, origin = loaded[pair]
            for run in self._runs(pair, seed):
                path = run.path(self.folder / "records")
                if not path.exists() or records.read(path).origin != origin:
                    record = self._measure(run, pair, data, origin)
                    record.save(path.parent)
                    _announce(record)
                    made += 1
        return made

    def recorded(self) -> list[FieldRecord]:
        """All the records in the folder that have these changes, whichever command made them."""
        found = map(records.read, sorted((self.folder / "records").glob("*.json")))
        return [record for record in found if record.run.changes == self.changes]

    def _runs(self, pair: FieldPair, seed: int) -> list[FieldRun]:
        return [
            FieldRun(pair.name, shape, seed, with_source, self.changes)
            for shape in pair.shapes
            if not self.shapes or shape in self.shapes
            for with_source in (True, False)
            if self.with_source in (None, with_source)
        ]

    def _measure(self, run: FieldRun, pair: FieldPair, data: PairData, origin: str) -> FieldRecord:
        settings = self.settings | Settings(kind=pair.kind, seed=run.seed)
        path, train_seconds = self._source_model(run, data, origin, settings)
        target = data.target(run.shape, run.seed)
        started = time.perf_counter()
        try:
            adapted, refusal = adapt(data.source if run.with_source else None, target.data, model=path, **settings), ""
        except InputError as error:  # such a user is left with the source model
            adapted, refusal = None, str(error)
        adapt_seconds = time.perf_counter() - started

        unadapted, shares = load(path), class_shares(target.y, data.classes)
        test = data.test(run.shape, run.seed, unadapted.metadata.window_spec)
        before = _scores(unadapted, test, data.classes, shares)
        return FieldRecord(
            run=run,
            before=before,
            after=_scores(adapted, test, data.classes, shares) if adapted else before,
            target_shares=shares,
            absent=[name for name in data.classes if name not in shares],
            summary=asdict(adapted.summary) if adapted else {},
            refusal=refusal,
            train_seconds=train_seconds,
            adapt_seconds=adapt_seconds,
            origin=origin,
        )

    def _source_model(self, run: FieldRun, data: PairData, origin: str, settings: Settings) -> tuple[Path, float]:
        """The file of the model that the run starts from, trained if need be, and the seconds that training took."""
        key = digest([origin, json.dumps(self.changes, sort_keys=True)])[:8]
        path = self.folder / "models" / f"{run.pair}-{run.seed}-{key}.edgeda"
        timing = path.with_suffix(".seconds")
        if not (path.exists() and timing.exists()):
            started = time.perf_counter()
            model = train(data.source, **settings)
            atomic.write(timing, f"{time.perf_counter() - started:.2f}\n".encode())
            model.save(path)
        return path, float(timing.read_text("utf-8"))


def left_out(found: Sequence[FieldRecord], library: Library) -> list[str]:
    """Notes that name the pairs without a record, with what is missing of their data."""
    done, by_reason = {record.run.pair for record in found}, dict[str, list[str]]()
    for pair in (pair for pair in PAIRS if pair.name not in done):
        by_reason.setdefault(_why_missing(pair, library), []).append(pair.name)
    return [f"Not run: {', '.join(names)}. {reason}".rstrip() for reason, names in by_reason.items()]


def _why_missing(pair: FieldPair, library: Library) -> str:
    return library.why_missing([*pair.source, *pair.place])


def _scores(model: Classifier, test: Drawn, classes: Sequence[str], target_shares: dict[str, float]) -> FieldScores:
    names, predicted = np.array(classes), model.predict(test.data)
    # A model gives class numbers, unless its source named the classes.
    return FieldScores.of(predicted if predicted.dtype.kind == "U" else names[predicted], names[test.y], target_shares)


def _announce(record: FieldRecord) -> None:
    if record.refusal:
        notes.warning("%s: refused. %s", record.run, record.refusal)
    else:
        before, after = (100 * scores.balanced_accuracy for scores in (record.before, record.after))
        notes.info("%s: %.1f%% → %.1f%% in %.0f s", record.run, before, after, record.adapt_seconds)
