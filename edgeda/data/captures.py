"""Captures as data: a first pass measures the takes, and a second cuts them, so that only the windows are kept."""

import logging
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from edgeda.data.cutting import Cut, Reading, default_hop, to_steps
from edgeda.data.tracking import Rows, Track, Tracker
from edgeda.data.windowing import Windower
from edgeda.devices.stream import Batch, Stream
from edgeda.errors import InputError
from edgeda.progress import Progress, silent

notes = logging.getLogger("edgeda")

LONGEST_GESTURE_SECONDS, CONTINUOUS_SECONDS = 12, 3
"""A take of up to the first is one occurrence and one window. Longer takes are cut into windows of the second."""
LONGEST_GESTURE_FRAMES, CONTINUOUS_FRAMES = 400, 128
MANY_TAKES = 20
"""Fewer takes would give too few windows if each were one."""
HIGHEST_RATE_HZ = 200
MOST_VALUES = 2**26
"""Windows overlap less where they would otherwise hold more numbers than this."""
RATE_TOLERANCE = 0.25


class Take:
    """One recording. A file is read anew for each pass; what comes from anywhere else is kept."""

    def __init__(self, address: str, reading: Reading, progress: Progress = silent) -> None:
        self._reading, self.stream = reading, Stream(address, reading.baud, reading.seconds)
        self._kept: list[Batch] | None = None
        self.counted_rate_hz: float | None = None
        """Of a live input without a clock."""
        if self.stream.live and not reading.seconds:
            raise InputError(f"{self.stream.name}: is a live input. Say how long to listen with --seconds.")
        if self.stream.live or address == "-":
            self._kept = self._listen(progress)

    def batches(self) -> Iterator[Batch]:
        if self._kept is not None:
            return iter(self._kept)
        self.stream = Stream(self.stream.address)
        return self.stream.batches()

    def rows(self, tracker: Tracker) -> Iterator[Rows]:
        for batch in self.batches():
            yield from tracker.feed(batch.frames, self.stream.decoder.clock_period_us, batch.broken)
        yield from tracker.feed([], self.stream.decoder.clock_period_us, last=True)

    def kind(self) -> str:
        next(self.batches())
        return self.stream.decoder.kind

    def _listen(self, progress: Progress) -> list[Batch]:
        kept: list[Batch] = []
        total = math.ceil(self._reading.seconds or 0)
        for batch in self.stream.batches():
            kept.append(batch)
            if total:
                progress("Listening", min(total, round(batch.arrival - kept[0].arrival)), total)
        self.counted_rate_hz = counted_rate(kept) if self.stream.live else None
        return kept


def counted_rate(batches: Sequence[Batch]) -> float | None:
    """Frames per second by the host's clock, if they came steadily for long enough to tell."""
    batches = [batch for batch in batches if batch.frames]
    gaps = np.diff([batch.arrival for batch in batches])
    steady = gaps < 0.3
    if gaps[steady].sum() < 0.8:
        return None
    return float(np.array([len(batch.frames) for batch in batches[1:]])[steady].sum() / gaps[steady].sum())


def check_rate(name: str, counted: float | None, wanted: float | None) -> None:
    """Samples without a clock cannot be resampled."""
    if counted and wanted and abs(counted / wanted - 1) > RATE_TOLERANCE:
        raise InputError(
            f"{name}: sends about {counted:.0f} samples a second with no time on them, and {wanted:g} are expected. "
            "Set the board to that rate, or have it print a time first on each line."
        )


@dataclass
class Survey:
    """Of the track that has most frames."""

    track: Track = ("", "")
    channels: int = 0
    frames: int = 0
    runs: list[tuple[int, int]] = field(default_factory=list)
    """The frames and microseconds of each unbroken stretch."""
    drops: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, take: Take, sender: str | None) -> "Survey":
        tracker, tracks = Tracker(sender), defaultdict[Track, Survey](cls)
        for rows in take.rows(tracker):
            survey = tracks[rows.track]
            survey.track, survey.channels, survey.frames = (
                rows.track,
                rows.channels.shape[1],
                survey.frames + len(rows.channels),
            )
            before = 0 if rows.begins_run else survey.runs.pop()[0]
            survey.runs.append((before + len(rows.channels), 0 if rows.times_us is None else int(rows.times_us[-1])))
        best = max(tracks.values(), key=lambda survey: survey.frames, default=cls())
        others = sum(survey.frames for survey in tracks.values()) - best.frames
        return replace(best, drops=take.stream.damaged + tracker.drops + Counter({"other transmitter": others}))

    @property
    def seconds(self) -> float:
        return sum(max(0, microseconds) for _, microseconds in self.runs) / 1e6

    @property
    def rate_hz(self) -> float | None:
        return (self.frames - len(self.runs)) / self.seconds if self.seconds else None

    def steps(self, rate_hz: float | None) -> list[int]:
        return [round(time * rate_hz / 1e6) if rate_hz and time else frames for frames, time in self.runs] or [0]


def cut_takes(
    takes: Sequence[Take], name: str, reading: Reading, like: Cut | None
) -> tuple[np.ndarray, np.ndarray, Cut]:
    """The windows, the take that each came from, and how they were cut."""
    surveys = [Survey.of(take, reading.sender) for take in takes]
    drops = sum((survey.drops for survey in surveys), Counter[str]())
    if not any(survey.frames for survey in surveys):
        raise InputError(
            f"{name}: every frame was dropped ({drop_summary(drops)}). `edgeda inspect` lists the senders."
        )
    cut = _fitted_cut(takes, [survey for survey in surveys if survey.frames], reading, like)
    lengths = [steps for survey in surveys for steps in survey.steps(cut.rate_hz)]
    hop = max(cut.hop, min(cut.steps, math.ceil(sum(lengths) * cut.steps * cut.channels / MOST_VALUES)))
    room = len(takes) + sum(max(0, (steps + 2 - cut.steps) // hop + 1) for steps in lengths)
    x, origins, short = np.empty((room, cut.channels, cut.steps), np.float32), list[int](), []
    for index, (take, survey) in enumerate(zip(takes, surveys, strict=True)):
        if not survey.rate_hz:
            check_rate(take.stream.name, take.counted_rate_hz, cut.rate_hz)
        windower = Windower(replace(cut, hop=hop), take.stream.decoder.kind, take.stream.name)
        for window in windower.cut(rows for rows in take.rows(Tracker(reading.sender)) if rows.track == survey.track):
            if len(origins) < room:  # a file may grow between the passes
                x[len(origins)] = window.x
                origins.append(index)
        if not windower.windows:
            short.append(windower.too_short())
    if not origins:
        raise short[0]
    for problem in short[:5]:
        notes.warning("Left out %s", problem)
    senders = ", ".join(sorted({survey.track[0] for survey in surveys} - {""})[:3])
    notes.info(
        "%s: %d takes%s gave %d windows of %s.%s",
        name,
        len(takes) - len(short),
        f" from {senders}" * bool(senders),
        len(origins),
        describe(replace(cut, hop=hop)),
        f" Frames dropped: {drop_summary(drops)}." * bool(drops),
    )
    return x[: len(origins)], np.array(origins), cut


def describe(cut: Cut) -> str:
    if cut.rate_hz is None:
        return f"{cut.steps} frames, one every {cut.hop}"
    return f"{cut.steps / cut.rate_hz:.3g} s at {cut.rate_hz:g} Hz, one every {cut.hop / cut.rate_hz:.2g} s"


def drop_summary(drops: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in drops.most_common())


def inherited_cut(like: Cut, reading: Reading, rate_hz: float | None) -> Cut:
    """A model's or a source's cut, with what the user may still choose."""
    if like.rate_hz and reading.rate_hz and abs(reading.rate_hz / like.rate_hz - 1) > 0.01:
        raise InputError(f"--rate is {reading.rate_hz:g}, but the model or source has {like.rate_hz:g}. Leave it out.")
    rate_hz = like.rate_hz or rate_hz
    if reading.window is not None and to_steps(reading.window, rate_hz, "--window") != like.steps:
        raise InputError(
            f"--window is {reading.window}, but the model or source has {like.steps} frames. Leave it out."
        )
    hop = like.hop if reading.hop is None else to_steps(reading.hop, rate_hz, "--hop")
    return replace(like, hop=hop or default_hop(like.steps), rate_hz=rate_hz)


def _fitted_cut(takes: Sequence[Take], surveys: list[Survey], reading: Reading, like: Cut | None) -> Cut:
    rates = [survey.rate_hz for survey in surveys if survey.rate_hz]
    rate = min(HIGHEST_RATE_HZ, statistics.median(rates)) if rates else takes[0].counted_rate_hz
    rate = reading.rate_hz or (float(round(rate) if rate > 10 else f"{rate:.2g}") if rate else None)
    if like and like.steps:
        return inherited_cut(like, reading, rate)
    if reading.window is None:
        lengths = [max(survey.steps(rate)) for survey in surveys]
        steps = min(length for length in lengths if length >= statistics.median(lengths) / 2)  # not an aborted take
        seconds = LONGEST_GESTURE_SECONDS if len(surveys) >= MANY_TAKES else CONTINUOUS_SECONDS + 1
        if steps > (seconds * rate if rate else LONGEST_GESTURE_FRAMES):
            steps = round(CONTINUOUS_SECONDS * rate) if rate else CONTINUOUS_FRAMES
    else:
        steps = to_steps(reading.window, rate, "--window")
    steps = max(2, steps)
    hop = default_hop(steps) if reading.hop is None else to_steps(reading.hop, rate, "--hop")
    return Cut(steps, hop, rate, min(survey.channels for survey in surveys))
