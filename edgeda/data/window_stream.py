"""The windows of recordings as a stream of blocks, so that an input need not fit in memory.

The recordings' frames wait in a spool. A first pass cuts them to count the windows and to note each one's label and
recording. Unless the windows are few, or are wanted as one array, it keeps none: they are cut again when asked for.
"""

import logging
import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeda.data.recordings import Recording
from edgeda.data.takes import drop_summary
from edgeda.data.units import TakeWindows, UnitConverter, common_units
from edgeda.data.window_choice import check_rate, choose_spec, explain_columns
from edgeda.data.window_spec import Reading, WindowSpec
from edgeda.data.windowing import Window, Windower
from edgeda.data.windows import BLOCK_VALUES, Windows, check_size, check_values, is_usable
from edgeda.errors import InputError, counted
from edgeda.io import scratch
from edgeda.io.channels import Channel, listed

notes = logging.getLogger("edgeda")

MOST_VALUES = 2**26
"""Windows overlap less where they would otherwise hold more numbers than this, 256 MB. Set by judgement.

It bounds the work on a long recording, whose neighbouring windows are nearly the same. No frame is ever skipped.
"""
KEPT_BYTES = 2**25
"""Up to this size, windows are kept from the first pass. Set by judgement: it spares small inputs the later ones."""


@dataclass(frozen=True)
class WindowBlock:
    """Some windows of a stream, and where each came from."""

    x: np.ndarray
    """(windows, channels, time), as float32."""
    recordings: np.ndarray
    """Positions in the stream's `recordings`."""
    labels: list[str]
    """The label at each window's middle, or "" where there is none."""


class WindowStream:
    """The windows of some recordings, at one rate and in one set of units. It can be read any number of times."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        name: str,
        reading: Reading,
        model_spec: WindowSpec | None,
        labelled: bool,
        keep: bool = False,
    ) -> None:
        """With `labelled`, windows that have no label are left out. `keep` says that all will be wanted at once."""
        self.recordings, self.name, self.kind = recordings, name, recordings[0].take.kind
        self._labelled = labelled
        self.window_spec = choose_spec(recordings, reading, model_spec)
        self.shape = self.window_spec.channels, self.window_spec.steps
        """Of one window."""
        self._cut_spec, room = _with_less_overlap(self.window_spec, recordings)
        self._kept: np.ndarray | None = None
        if keep or 4 * room * math.prod(self.shape) <= KEPT_BYTES:
            self._kept = np.asarray(scratch.empty((room, *self.shape), np.float32))
        self.labels: list[str] = []
        """Each window's label, or "" where it has none."""
        self.middles: list[tuple[int, int]] = []
        """Each window's segment of its recording, and the step of that segment on which it is centred."""
        counts, stated, long_enough = self._first_pass()
        self.origins = np.repeat(np.arange(len(recordings)), counts)
        """Each window's position in `recordings`."""
        self._converters: dict[UnitConverter, np.ndarray] = {}
        """For each, the positions of the recordings that it converts."""
        if self.kind == "imu" and (model_spec is None or model_spec.sensors):
            self._choose_units(stated, reading, model_spec)
        self._sum_up(long_enough, model_spec)
        check_size((len(self), *self.shape), name)

    def __len__(self) -> int:
        return len(self.labels)

    def blocks(self, values: int = BLOCK_VALUES, rows: np.ndarray | None = None) -> Iterator[WindowBlock]:
        """The windows in order, about `values` numbers at a time. `rows`, which must ascend, picks some of them."""
        for part, x in self._unconverted(values, rows):
            if not is_usable(x := self._converted(x, part)).all():
                # The message counts them all.
                check_values((self._converted(x, part) for part, x in self._unconverted(values)), self.name)
            yield WindowBlock(x, self.origins[part], [self.labels[row] for row in part.tolist()])

    def array(self) -> np.ndarray:
        """All the windows at once, which a stream that was made with `keep` has ready."""
        assert self._kept is not None
        return self._kept[: len(self)]

    def times(self) -> np.ndarray:
        """Where each window lies, in window lengths, with gaps between segments that no two windows span."""
        segments, steps = np.array(self.middles).T
        begins = np.r_[False, (np.diff(self.origins) != 0) | (np.diff(segments) != 0)]
        return (steps + begins.cumsum() * (steps.max() + 2 * self.shape[1])) / self.shape[1]

    def as_windows(self, x: np.ndarray) -> Windows:
        """Some of the stream's windows, with what is known of them all."""
        return Windows(x, self.name, self.window_spec.rate_hz, self.kind, self.window_spec)

    def _first_pass(self) -> tuple[list[int], list[tuple[Channel, ...]], int]:
        """Note the labels. Returns each recording's count of windows and channels, and how many were long enough."""
        counts, stated, too_short, total = [], [], [], 0
        for recording in self.recordings:
            if not recording.seconds:
                check_rate(recording.take.name, recording.take.counted_rate_hz, self.window_spec.rate_hz)
            windower, before = self._windower(recording), len(self)
            for window, label in self._cut(recording, windower):
                if self._kept is not None:
                    self._kept[len(self.labels)] = window.x
                self.middles.append((window.segment, window.middle))
                self.labels.append(label)
            counts.append(len(self) - before)
            stated.append(windower.sensors)
            total += windower.windows
            if not windower.windows:
                too_short.append(windower.too_short())
        self._report_left_out(total, too_short)
        return counts, stated, len(self.recordings) - len(too_short)

    def _windower(self, recording: Recording) -> Windower:
        return Windower(self._cut_spec, recording.take.kind, recording.take.name)

    def _cut(self, recording: Recording, windower: Windower) -> Iterator[tuple[Window, str]]:
        """The recording's windows that belong to the stream, each with its label."""
        stretches = recording.stretches(self._cut_spec.rate_hz)
        for window in windower.cut(recording.chunks(self._cut_spec.rate_hz)):
            label = stretches[bisect(stretches, (window.segment, window.middle + 0.5)) - 1].label
            if label or not self._labelled:
                yield window, label

    def _cut_again(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The windows at these ascending rows. Recordings that have none of them are not read."""
        for own in np.split(rows, np.flatnonzero(np.diff(self.origins[rows])) + 1):
            origin = self.origins[own[0]]
            recording, positions = self.recordings[origin], own - np.searchsorted(self.origins, origin)
            wanted = np.zeros(positions[-1] + 1, bool)
            wanted[positions] = True
            for is_wanted, (window, _) in zip(wanted, self._cut(recording, self._windower(recording)), strict=False):
                if is_wanted:
                    yield window.x

    def _unconverted(self, values: int, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each block, its rows and its windows."""
        rows = np.arange(len(self)) if rows is None else rows
        size, windows = max(1, values // math.prod(self.shape)), self._cut_again(rows)
        for part in (rows[start : start + size] for start in range(0, len(rows), size)):
            if self._kept is None:
                yield part, np.fromiter(windows, np.dtype((np.float32, self.shape)), len(part))
            else:
                yield part, self._kept[part]

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        """A few windows in their own units, in the order of `rows`."""
        ascending, places = np.unique(rows, return_inverse=True)
        return np.concatenate([x for _, x in self._unconverted(BLOCK_VALUES, ascending)])[places]

    def _choose_units(self, stated: list[tuple[Channel, ...]], reading: Reading, model_spec: WindowSpec | None) -> None:
        """Units are judged once, from windows all over the input, so that every block is converted alike."""
        owners = [recording.take for recording in self.recordings]
        take_numbers = np.cumsum([k > 0 and take is not owners[k - 1] for k, take in enumerate(owners)])
        takes = [
            TakeWindows(owners[self.origins[rows[0]]].name, stated[self.origins[rows[0]]], rows)
            for rows in np.split(np.arange(len(self)), np.flatnonzero(np.diff(take_numbers[self.origins])) + 1)
        ]
        wanted = model_spec.sensors if model_spec else ()
        sensors, conversions = common_units(takes, self._sample, wanted, reading.sensor_units, self.name)
        self.window_spec = replace(self.window_spec, sensors=sensors)
        for converter, rows in conversions:
            if self._kept is None:
                self._converters[converter] = np.unique(self.origins[rows])
            else:
                for part in np.array_split(rows, 1 + len(rows) // 1024):
                    self._kept[part] = converter(self._kept[part])

    def _converted(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        for converter, origins in self._converters.items():
            own = np.isin(self.origins[rows], origins)
            x[own] = converter(x[own])
        return x

    def _report_left_out(self, total: int, too_short: list[InputError]) -> None:
        if not total:
            raise too_short[0]
        if not len(self):
            raise InputError(f"{self.name}: no window has a label at its middle. Label whole stretches of time.")
        if total > len(self):
            notes.info("%s: %d of %d windows have no label, and are left out.", self.name, total - len(self), total)
        for problem in too_short[:5]:
            notes.warning("Left out %s", problem)
        if len(too_short) > 5:
            notes.warning("Left out %d more that are too short.", len(too_short) - 5)

    def _sum_up(self, long_enough: int, model_spec: WindowSpec | None) -> None:
        takes = dict.fromkeys(recording.take for recording in self.recordings)
        drops = sum((take.drops for take in takes), Counter[str]())
        senders = ", ".join(sorted({recording.first.track[0] for recording in self.recordings} - {""})[:3])
        explain_columns(self.name, [schema for take in takes for schema in take.schemas], model_spec)
        notes.info(
            "%s: %s%s gave %s of %s.%s",
            self.name,
            counted(long_enough, "take"),
            f" from {senders}" if senders else "",
            counted(len(self), "window"),
            _in_words(self._cut_spec),
            f" Frames dropped: {drop_summary(drops)}." if drops else "",
        )
        spec = self.window_spec
        if spec.sensors and any(len(recording.first.sensors) > spec.channels for recording in self.recordings):
            notes.info("%s: only these channels are used: %s.", self.name, listed(spec.sensors))


def _with_less_overlap(spec: WindowSpec, recordings: Sequence[Recording]) -> tuple[WindowSpec, int]:
    """The spec with a hop that keeps within MOST_VALUES if any can, and the most windows that it can give."""
    lengths = [steps for recording in recordings for steps in recording.steps(spec.rate_hz)]
    hop = max(spec.hop, min(spec.steps, math.ceil(sum(lengths) * spec.steps * spec.channels / MOST_VALUES)))
    # Resampling may give a step or two more than `lengths` says, and a short recording may be padded to a window.
    room = len(recordings) + sum(max(0, (steps + 2 - spec.steps) // hop + 1) for steps in lengths)
    return replace(spec, hop=hop), room


def _in_words(spec: WindowSpec) -> str:
    if spec.rate_hz is None:
        return f"{spec.steps} frames, one every {spec.hop}"
    return f"{spec.steps / spec.rate_hz:.3g} s at {spec.rate_hz:g} Hz, one every {spec.hop / spec.rate_hz:.2g} s"
