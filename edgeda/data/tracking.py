"""From frames to rows of channels: one transmitter, one training field, and a clock that only moves forward."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter

import numpy as np

from edgeda.devices.decoder import Frame

Track = tuple[str, str]
"""A transmitter and a field."""

FRAMES_TO_CHOOSE = 32
FRAMES_TO_RECONSIDER = 256
HOLE_US = 1_000_000
"""A longer silence is never bridged."""
REORDERED_US = 100_000


@dataclass(frozen=True)
class Rows:
    channels: np.ndarray
    """(frames, channels)"""
    times_us: np.ndarray | None
    """Since the start of the run."""
    begins_run: bool
    """These rows do not continue the earlier ones."""
    track: Track
    part: int


class Tracker:
    """Every choice depends on the frames alone, never on the batches that they came in."""

    def __init__(self, sender: str | None = None) -> None:
        self.track: Track | None = None
        self.drops: Counter[str] = Counter()
        self._sender = sender and sender.lower()
        self._waiting: list[Frame] = []
        self._recent: Counter[Track] = Counter()
        self._counted = 0
        self._clock: int | None = None
        self._elapsed, self._running = 0, False

    def feed(self, frames: list[Frame], clock_period_us: int | None, last: bool = False) -> list[Rows]:
        """`last` says that nothing continues these frames."""
        sound = [frame for frame in frames if frame.sound and self._sender in (None, frame.sender)]
        if len(sound) < len(frames):
            errors = sum(not frame.sound for frame in frames)
            self.drops += Counter({"receive error": errors, "other transmitter": len(frames) - len(sound) - errors})
        self._waiting += sound
        rows: list[Rows] = []
        if self.track is None and self._waiting and (last or len(self._waiting) >= FRAMES_TO_CHOOSE):
            self.track = Counter(map(_track, self._waiting[:FRAMES_TO_CHOOSE])).most_common(1)[0][0]
        while self.track and self._waiting:
            room = FRAMES_TO_RECONSIDER - self._counted
            part, self._waiting = self._waiting[:room], self._waiting[room:]
            rows += self._rows(self._on_track(part), clock_period_us)
            self._reconsider()
        self._running &= not last
        return rows

    def _on_track(self, frames: list[Frame]) -> list[Frame]:
        assert self.track
        tracks = list(map(_track, frames))
        self._recent.update(tracks)
        self._counted += len(tracks)
        if tracks.count(self.track) == len(tracks):
            return frames
        others = (track for track in tracks if track != self.track)
        self.drops.update("other transmitter" if track[0] != self.track[0] else "other layout" for track in others)
        return [frame for frame, track in zip(frames, tracks, strict=True) if track == self.track]

    def _reconsider(self) -> None:
        """A neighbour's beacons can be the first frames heard, before the real sender starts."""
        if self._counted == FRAMES_TO_RECONSIDER and self.track:
            busiest, count = self._recent.most_common(1)[0]
            if count > 4 * self._recent[self.track]:
                self.track, self._running = busiest, False
            self._recent.clear()
            self._counted = 0

    def _rows(self, frames: list[Frame], period: int | None) -> list[Rows]:
        if not frames:
            return []
        assert self.track
        channels = np.concatenate(
            [
                form.channels(np.array([frame.values for frame in alike]))
                for form, alike in groupby(frames, attrgetter("form"))
            ]
        )
        begins, steps = np.array([frame.fresh for frame in frames]), None
        begins[0] |= not self._running
        if frames[0].time_us is not None:
            clock = np.clip(np.array([frame.time_us or 0 for frame in frames], object), -(2**62), 2**62).astype(
                np.int64
            )
            steps, self._clock = np.diff(clock, prepend=self._clock or 0), int(clock[-1])
            if period:
                steps = (steps + period // 2) % period - period // 2
            begins |= (steps > HOLE_US) | (steps < -REORDERED_US)  # going back is a reboot
        self._running, rows = True, []
        edges = sorted({0, *np.flatnonzero(begins).tolist(), len(frames)})
        for start, stop in pairwise(edges):
            times = None
            if steps is not None:
                times = steps[start:stop].cumsum() + (-steps[start] if begins[start] else self._elapsed)
                self._elapsed = int(times[-1])
            rows.append(Rows(channels[start:stop], times, bool(begins[start]), self.track, frames[0].form.part))
        return rows


def _track(frame: Frame) -> Track:
    return frame.sender, frame.form.field
