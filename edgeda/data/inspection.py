"""What is in an input."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from edgeda.data.captures import Survey, Take
from edgeda.data.cutting import Cut, Reading
from edgeda.data.inputs import Data, Reader, is_capture
from edgeda.data.layout import Layout, layout_of
from edgeda.data.tracking import Tracker
from edgeda.data.windows import Windows

LISTENING_SECONDS = 3.0


@dataclass(frozen=True)
class Contents:
    format: str
    kind: str
    description: str
    samples: int
    shape: list[int]
    dtype: str
    lowest: float
    highest: float
    rate_hz: float | None
    classes: dict[str, int] | None
    """Windows per class, or None if there are no labels."""
    groups: int | None


@dataclass(frozen=True)
class Capture:
    format: str
    kind: str
    frames: int
    """Those that are whole, from whatever transmitter."""
    damaged: int
    drops: dict[str, int]
    """Frames that windows would leave out, by reason. The damaged ones are among them."""
    transmitters: dict[str, int]
    transmitter: str | None = None
    """The one that would be used. The rest describes its frames."""
    field: str = ""
    channels: int | None = None
    rate_hz: float | None = None
    seconds: float | None = None
    holes: int = 0
    frames_per_length: dict[str, int] | None = None


def inspect(
    data: Data, kind: str | None = None, reading: Reading | None = None, plot: str | os.PathLike[str] | None = None
) -> Contents | Capture:
    """`plot` names a picture to draw of it."""
    reading, path = reading or Reading(), Path(plot) if plot else None
    if isinstance(data, str | os.PathLike) and is_capture(address := os.fspath(data)):
        seconds = reading.seconds or (None if address == "-" else LISTENING_SECONDS)
        return _capture(Take(address, replace(reading, seconds=seconds)), reading, path)
    opened = Reader(reading).open(data, "the data")
    labelled = opened.labelled() if "y" in opened.keys else None
    windows = labelled.windows if labelled else opened.windows()
    layout = layout_of(windows, kind)
    if path and opened.format == "image":
        _plotting().frame(np.asarray(import_module("edgeda.data.pictures").upright(opened.name)), reading.crops, path)
    elif path:
        _plot_windows(windows, layout, path)
    return Contents(
        format=opened.format,
        kind=layout.kind,
        description=str(layout),
        samples=len(windows),
        shape=list(windows.shape),
        dtype=str(windows.x.dtype),
        lowest=float(windows.x.min()),
        highest=float(windows.x.max()),
        rate_hz=windows.rate_hz,
        classes=dict(zip(labelled.classes.names, labelled.counts.tolist(), strict=True)) if labelled else None,
        groups=len(np.unique(labelled.group)) if labelled and labelled.group is not None else None,
    )


def _capture(take: Take, reading: Reading, plot: Path | None) -> Capture:
    senders, lengths, first = Counter[str](), Counter[int](), None
    for batch in take.batches():
        first = first or batch.frames[0]
        senders.update(frame.sender for frame in batch.frames)
        lengths.update(len(frame.values) // (1 + frame.form.pairs) for frame in batch.frames)
    assert first
    stream, kind = take.stream, take.stream.decoder.kind
    found = Capture(
        format=stream.decoder.format,
        kind=kind,
        frames=senders.total(),
        damaged=stream.damaged.total(),
        drops=dict(stream.damaged),
        transmitters={sender: count for sender, count in senders.most_common() if sender},
    )
    if kind == "image":
        from edgeda.data.camera import Regions

        regions = Regions(Cut(crops=reading.crops), stream.name)
        frames = (frame for batch in take.batches() for frame in batch.frames)
        shown = next(regions.of_frames(frames), None)
        times = [frame.time_us for batch in take.batches() for frame in batch.frames if frame.time_us is not None]
        seconds = (times[-1] - times[0]) / 1e6 if len(times) > 1 else None
        if plot and shown:
            _plotting().frame(shown[0].values, reading.crops, plot)
        size = "{} × {} JPEG".format(*regions.cut.frame_size) if regions.cut.frame_size else "undecodable JPEG"
        return replace(found, field=size, seconds=seconds, rate_hz=(len(times) - 1) / seconds if seconds else None)
    survey = Survey.of(take, reading.sender)
    if plot and survey.frames:
        rows = (rows.channels for rows in take.rows(Tracker(reading.sender)) if rows.track == survey.track)
        every = -(-survey.frames // 4000)
        _plotting().signal(np.concatenate([part[::every].copy() for part in rows]).T, kind, survey.seconds, plot)
    return replace(
        found,
        drops=dict(survey.drops),
        frames_per_length={str(length): count for length, count in lengths.most_common()},
        transmitter=survey.track[0] or None,
        field=survey.track[1],
        channels=survey.channels,
        rate_hz=survey.rate_hz or take.counted_rate_hz,
        seconds=survey.seconds or None,
        holes=max(0, len(survey.runs) - 1),
    )


def _plot_windows(windows: Windows, layout: Layout, path: Path) -> None:
    x = windows.spread(24 if layout.kind == "image" else 6).x.astype(np.float32)
    x = (np.moveaxis(x, -1, 1) if layout.channels_last else x).reshape(-1, *layout.canonical)
    if layout.kind == "image":
        _plotting().pictures(x, path)
    else:
        _plotting().signal(np.concatenate(x, 1), layout.kind, None, path)


def _plotting() -> ModuleType:
    return import_module("edgeda.data.plots")  # matplotlib takes a second to import
