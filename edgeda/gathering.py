"""Reading the inputs of one adaptation, and bringing them to one shape, rate and list of classes."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from edgeda.data.conform import conform, cut_for
from edgeda.data.cutting import Reading
from edgeda.data.inputs import Data, Reader
from edgeda.data.labels import Classes, Labelled
from edgeda.data.layout import Layout, layout_of
from edgeda.data.windows import Windows
from edgeda.errors import InputError
from edgeda.progress import Progress
from edgeda.runtime.card import Card

notes = logging.getLogger("edgeda")

MOST_TARGET_WINDOWS = 20_000


@dataclass(frozen=True)
class Gathered:
    source: Labelled | None
    target: Windows
    few: Labelled | None
    classes: Classes
    layout: Layout
    """Of the source, or of the model that stands for it."""


def gather(
    source: Data | None,
    target: Data,
    few: Data | None,
    model: Card | None,
    kind: str | None,
    reading: Reading,
    seed: int,
    progress: Progress,
) -> Gathered:
    # Regions are drawn on the target's frames, and the target is read last since it may take minutes to arrive.
    plain = Reader(
        replace(reading, crops=()), replace(model.cut, crops=(), frame_size=None) if model else None, progress=progress
    )
    data = None if source is None else checked_source(plain.labelled(source, "the source"))
    if model:
        layout, classes, cut, owner = model.layout, model.classes, model.cut, "the model"
        if data:
            data = replace(data.relabelled(classes, owner), windows=_fitting(data.windows, layout, cut.rate_hz, owner))
    elif data:
        layout, classes, owner = announced_layout(data.windows, kind), data.classes, data.windows.name
        cut = cut_for(layout, data.windows.rate_hz, data.windows.cut)
    else:
        raise InputError("Adaptation needs somewhere to start. Give --source, or a trained --model.")
    reader = Reader(reading, cut, progress=progress)
    labelled = None if few is None else reader.labelled(few, "the labelled windows").relabelled(classes, owner)
    windows = replace(reader, frames=True, thin=True).unlabelled(target, "the target")
    windows = _shuffled(_fitting(windows, layout, cut.rate_hz, owner), seed)
    windows = replace(windows, rate_hz=windows.rate_hz or cut.rate_hz or reading.rate_hz, cut=windows.cut or cut)
    if labelled:
        fitted = conform(labelled.windows, layout_like(windows, layout), windows.rate_hz, windows.name)
        labelled = replace(labelled, windows=fitted)
    return Gathered(data, windows, labelled, classes, layout)


def checked_source(data: Labelled) -> Labelled:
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


def announced_layout(windows: Windows, kind: str | None) -> Layout:
    layout = layout_of(windows, kind)
    notes.info("Taken to be %s.%s", layout, "" if kind else " If not, say what with --kind.")
    return layout


def layout_like(windows: Windows, source: Layout) -> Layout:
    """Pictures may differ in size and colours from one input to the next; signals may not."""
    return layout_of(windows, "image") if source.kind == "image" else source


def _fitting(windows: Windows, layout: Layout, rate_hz: float | None, owner: str) -> Windows:
    if layout.kind != "image":
        return conform(windows, layout, rate_hz, owner)
    return conform(windows, layout_of(windows, "image"), None, owner)  # refuses what cannot be pictures


def _shuffled(windows: Windows, seed: int) -> Windows:
    """In an order that depends only on the windows' content, since the order of rows can give labels away."""
    weights = np.random.default_rng(seed).random(windows.x[0].size)
    keys = np.concatenate([(block.reshape(len(block), -1) * weights).sum(1) for block in windows.blocks()])
    order = np.argsort(keys, kind="stable")[np.random.default_rng(seed).permutation(len(keys))]
    return windows.take(order[:MOST_TARGET_WINDOWS])
