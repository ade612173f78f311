"""From an input to what `run` reports: labels or `unknown`, and whether the stream has drifted."""

import os
import statistics
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgeda.data.captures import check_rate, counted_rate, inherited_cut
from edgeda.data.conform import conform, in_layout
from edgeda.data.cutting import Cut, Reading
from edgeda.data.inputs import Data, Reader, is_capture
from edgeda.data.tracking import Tracker
from edgeda.data.windowing import Window, Windower
from edgeda.data.windows import Windows
from edgeda.devices.stream import Batch, Stream
from edgeda.errors import InputError
from edgeda.runtime.classifier import Classifier

UNKNOWN = "unknown"
DRIFT_WINDOWS = 50
LATE_SECONDS = 1.0
"""On a live input, a window that has waited longer is skipped."""


@dataclass(frozen=True)
class Decision:
    label: str
    """A class or `unknown`; for a camera with regions, their labels together."""
    confidence: float
    """The score of `likeliest`; for several regions, the lowest."""
    likeliest: str
    novelty: float
    drift: bool
    seconds: float | None = None
    """Since the input began, by its own clock, without holes."""
    delay_ms: float | None = None
    """On a live input, from the arrival of the window's last frame to this decision."""
    regions: list[str] | None = None


class Run:
    """Iterating gives one `Decision` per window or camera frame, as the input arrives."""

    def __init__(self, model: Classifier, data: Data, reading: Reading) -> None:
        self.model, self._data, self._reading = model, data, reading
        self.stream: Stream | None = None
        if isinstance(data, str | os.PathLike) and is_capture(address := os.fspath(data)):
            self.stream = Stream(address, reading.baud, reading.seconds)
        self.tracker = Tracker(reading.sender)
        self.skipped = 0
        """Windows or frames of a live input that were left out to keep up."""
        self._novelties, self._drift = deque[float](maxlen=DRIFT_WINDOWS), False
        self._count = 0

    def __iter__(self) -> Iterator[Decision]:
        if self.stream is None:
            return self._of_arrays()
        return self._of_camera(self.stream) if self.model.card.layout.kind == "image" else self._of_signal(self.stream)

    def _of_arrays(self) -> Iterator[Decision]:
        card = self.model.card
        reader = Reader(self._reading, card.cut, frames=True)
        windows = self.model.windows(self._data, reader)
        regions = len(windows.cut.crops) if windows.cut else 0
        for block in windows.blocks(regions * windows.x[0].size or 2**17):
            scores, novelties = self.model.infer(block)
            if regions:
                yield self._together(scores, novelties)
            else:
                yield from map(self._decide, scores, novelties.ravel().tolist())

    def _of_signal(self, stream: Stream) -> Iterator[Decision]:
        cut = inherited_cut(self.model.card.cut, self._reading, self._reading.rate_hz)
        live = stream.live
        # Windows that overlap by more than half say nearly the same, so they are averaged, and count once for drift.
        overlapping = cut.overlapping
        recent = deque[np.ndarray](maxlen=overlapping)
        for window, arrival in self._windows(stream, cut):
            if window.begins_run:
                recent.clear()
            if live and time.monotonic() - arrival > LATE_SECONDS:
                self.skipped += 1
                continue
            scores, novelty = self.model.infer(in_layout(window.x[None], self.model.card.layout))
            recent.append(np.append(scores, novelty))
            mean = np.mean(recent, 0)
            decision = self._decide(mean[:-1], float(mean[-1]), overlapping)
            yield replace(decision, seconds=window.seconds, delay_ms=_delay_ms(arrival) if live else None)

    def _windows(self, stream: Stream, cut: Cut) -> Iterator[tuple[Window, float]]:
        windower, early = Windower(cut, self.model.card.layout.kind, stream.name), list[Batch]()
        for batch in self._batches(stream):
            if stream.live and len(early) <= 300 and batch.frames and batch.frames[0].time_us is None:
                early.append(batch)
                check_rate(stream.name, counted_rate(early) if len(early) % 100 == 0 else None, cut.rate_hz)
            for rows in self.tracker.feed(batch.frames, stream.decoder.clock_period_us, batch.broken):
                yield from ((window, batch.arrival) for window in windower.feed(rows))
        rest = self.tracker.feed([], stream.decoder.clock_period_us, last=True)
        yield from ((window, time.monotonic()) for window in windower.cut(rest))
        if not windower.windows:
            raise windower.too_short()

    def _of_camera(self, stream: Stream) -> Iterator[Decision]:
        from edgeda.data.camera import Regions

        card, live, first = self.model.card, stream.live, None
        regions = Regions(Reader(self._reading, card.cut).camera_cut(), stream.name)
        for batch in self._batches(stream):
            late = live and time.monotonic() - batch.arrival > LATE_SECONDS / 4
            frames = batch.frames[-1:] if late else batch.frames
            self.skipped += len(batch.frames) - len(frames)
            for frame, samples in regions.of_frames(frames):
                x = conform(Windows(samples, stream.name), card.layout, None, self.model.name).x
                first = frame.time_us if first is None else first
                yield replace(
                    self._together(*self.model.infer(np.ascontiguousarray(x, np.float32))),
                    seconds=None if first is None or frame.time_us is None else (frame.time_us - first) / 1e6,
                    delay_ms=_delay_ms(batch.arrival) if live else None,
                )
        stream.damaged["undecodable"] += regions.undecodable

    def _batches(self, stream: Stream) -> Iterator[Batch]:
        for batch in stream.batches():
            if (stream.decoder.kind == "image") != (self.model.card.layout.kind == "image"):
                raise InputError(
                    f"{stream.name}: holds {stream.decoder.kind} frames, but {self.model.name} takes "
                    f"{self.model.card.layout}. Use a model for this sensor."
                )
            yield batch

    def _decide(self, scores: np.ndarray, novelty: float, every: int = 1) -> Decision:
        card, best = self.model.card, int(scores.argmax())
        self._count += 1
        if self._count % every == 0:
            self._novelties.append(novelty)
            self._drift = (
                len(self._novelties) == DRIFT_WINDOWS and statistics.median(self._novelties) > card.drift_above
            )
        name = card.classes.names[best]
        return Decision(
            name if novelty <= card.unknown_above else UNKNOWN, float(scores[best]), name, novelty, self._drift
        )

    def _together(self, scores: np.ndarray, novelties: np.ndarray) -> Decision:
        parts = list(map(self._decide, scores, novelties.ravel().tolist()))
        if len(parts) == 1:
            return parts[0]
        digits = all(len(name) == 1 for name in self.model.classes)
        labels, join = [part.label for part in parts], ("" if digits else " ").join
        return Decision(
            label=join("?" if digits and label == UNKNOWN else label for label in labels),
            confidence=min(part.confidence for part in parts),
            likeliest=join(part.likeliest for part in parts),
            novelty=max(part.novelty for part in parts),
            drift=self._drift,
            regions=labels,
        )


def run(model: Classifier, data: Data, reading: Reading | None = None) -> Run:
    """Classify a file or a live input. Overlapping windows of a capture or a stream are smoothed."""
    return Run(model, data, reading or Reading())


def _delay_ms(arrival: float) -> float:
    return round(1000 * (time.monotonic() - arrival), 2)
