"""Reading the inputs of an adaptation, and bringing them to one shape, rate and list of classes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edgeda.data import scratch
from edgeda.data.conform import conform, cut_for
from edgeda.data.cutting import Cut, Reading
from edgeda.data.inputs import Data, Reader
from edgeda.data.labels import Classes, Labelled
from edgeda.data.layout import Layout, layout_like, layout_of
from edgeda.data.splits import groups_of
from edgeda.data.windows import Windows
from edgeda.errors import InputError
from edgeda.progress import Progress
from edgeda.runtime.card import Card

notes = logging.getLogger("edgeda")

MOST_TARGET_WINDOWS = 20_000


@dataclass(frozen=True)
class Lab:
    """The source, or the model that stands for it: what every target has to fit."""

    source: Labelled | None
    classes: Classes
    layout: Layout
    cut: Cut
    name: str

    @classmethod
    def read(
        cls, sources: Sequence[Data], model: Card | None, kind: str | None, reading: Reading, progress: Progress
    ) -> Self:
        # Regions are drawn on the target's frames, not on the source's pictures.
        like = replace(model.cut, crops=(), frame_size=None) if model else None
        reader = Reader(replace(reading, crops=()), like, progress=progress)
        data = _checked(_pooled(sources, reader, kind)) if sources else None
        if model:
            lab = cls(None, model.classes, model.layout, model.cut, "the model")
            return replace(lab, source=data and lab.fitted(data))
        if data is None:
            raise InputError("Adaptation needs somewhere to start. Give --source, or a trained --model.")
        layout = layout_of(data.windows, kind)
        notes.info("Taken to be %s.%s", layout, "" if kind else " If not, say what with --kind.")
        return cls(
            data, data.classes, layout, cut_for(layout, data.windows.rate_hz, data.windows.cut), data.windows.name
        )

    def target(
        self, target: Data, few: Data | None, reading: Reading, seed: int, progress: Progress
    ) -> tuple[Windows, Labelled | None]:
        """The target's windows, and its few labelled ones. The target is read last: it may take minutes to arrive."""
        reader = Reader(reading, self.cut, progress=progress)
        labelled = (
            None if few is None else reader.labelled(few, "the labelled windows").relabelled(self.classes, self.name)
        )
        windows = _shuffled(
            self._fitting(replace(reader, frames=True, thin=True).unlabelled(target, "the target")), seed
        )
        windows = replace(
            windows, rate_hz=windows.rate_hz or self.cut.rate_hz or reading.rate_hz, cut=windows.cut or self.cut
        )
        if labelled:
            fitted = conform(labelled.windows, layout_like(windows, self.layout), windows.rate_hz, windows.name)
            labelled = replace(labelled, windows=fitted)
        return windows, labelled

    def fitted(self, data: Labelled) -> Labelled:
        return replace(data.relabelled(self.classes, self.name), windows=self._fitting(data.windows))

    def _fitting(self, windows: Windows) -> Windows:
        # Pictures keep their own size, and this only refuses what cannot be pictures.
        return conform(windows, layout_like(windows, self.layout), self.cut.rate_hz, self.name)


def _pooled(sources: Sequence[Data], reader: Reader, kind: str | None) -> Labelled:
    """Several sources as one, in the first one's shape and rate, with every class that any of them has."""
    first = reader.labelled(sources[0], "the source")
    if len(sources) == 1:
        return first
    windows, layout = first.windows, layout_of(first.windows, kind)
    reader = replace(reader, like=reader.like or cut_for(layout, windows.rate_hz, windows.cut))
    parts = [first, *(reader.labelled(source, f"source {k}") for k, source in enumerate(sources[1:], 2))]
    classes = Classes.union([part.classes for part in parts])
    y = np.concatenate([part.relabelled(classes, windows.name).y for part in parts])
    group = np.concatenate([groups_of(part) * len(parts) + k for k, part in enumerate(parts)])
    blocks = (
        block for part in parts for block in conform(part.windows, layout, windows.rate_hz, windows.name).blocks()
    )
    name = " + ".join(part.windows.name for part in parts)
    return Labelled(replace(windows, x=scratch.stacked(blocks, len(y)), name=name), y, classes, group)


def _checked(data: Labelled) -> Labelled:
    counts = ", ".join(f"{name} {count}" for name, count in zip(data.classes.names[:40], data.counts, strict=False))
    if np.count_nonzero(data.counts) < 2:
        raise InputError(f"{data.windows.name}: has windows of one class only ({counts}). Record at least two.")
    if len(data.classes) > max(20, len(data) / 2):
        raise InputError(
            f"{data.windows.name}: y has {len(data.classes)} classes for {len(data)} windows. "
            "edgeda classifies: give class labels, not measurements or row numbers."
        )
    notes.info("%s: %d windows (%s%s).", data.windows.name, len(data), counts, ", …" * (len(data.classes) > 40))
    return data


def _shuffled(windows: Windows, seed: int) -> Windows:
    """In an order that depends only on the windows' content, since the order of rows can give labels away."""
    weights = np.random.default_rng(seed).random(windows.x[0].size)
    keys = np.concatenate([(block.reshape(len(block), -1) * weights).sum(1) for block in windows.blocks()])
    order = np.argsort(keys, kind="stable")[np.random.default_rng(seed).permutation(len(keys))]
    return windows.take(order[:MOST_TARGET_WINDOWS])
