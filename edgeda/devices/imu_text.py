"""IMU samples as lines of numbers: Edge Impulse's forwarder lines, and CSV with or without a header and a time."""

import math
import re
from collections import Counter
from itertools import pairwise

import numpy as np

from edgeda.devices.decoder import Form, Frame
from edgeda.devices.text import LineDecoder, as_text, cells_of, clock_us, lines_of, number

ROWS_TO_JUDGE = 12
MOST_COLUMNS = 32
_AXIS = re.compile(r"\b([agm])[ _]?([xyz])\b|(acc|gyr|mag)[a-z]*[ _.-]*([xyz])(?![a-z])|\b([xyz])[ _-]*(acc|gyr|mag)")
_TIME = re.compile(r"time|date|^(t|ts|ms|us|sec|seconds|millis|micros|epoch)\b|^elapsed")
_COUNTER = re.compile(r"^(|unnamed.*|index|idx|id|n|no|row|seq|sample|label|class|activity|subject|user|target)$")
_TIME_UNITS = {
    r"\b(ns|nano\w*)\b": 1e-3,
    r"\b(us|µs|micro\w*)\b": 1.0,
    r"\b(ms|milli\w*)\b": 1e3,
    r"\b(s|sec\w*)\b": 1e6,
}


class ImuTextDecoder(LineDecoder):
    """The first rows are held back until they have shown the width, and which column is a clock."""

    format = "imu-text"
    kind = "imu"
    regular = True

    def __init__(self) -> None:
        super().__init__()
        self._held: list[list[str]] = []
        self._form: Form | None = None
        self._names: list[str] = []
        self._width, self._since_blank, self._paused = 0, 0, False
        self._time: int | None = None
        self._tick_us = 1.0

    @classmethod
    def recognises(cls, start: bytes, complete: bool) -> bool:
        lines = lines_of(as_text(start[-8192:] if b"\0" not in start else start))
        rows = [cells for cells in map(cells_of, lines[: None if complete else -1]) if any(cells)][-4 * ROWS_TO_JUDGE :]
        count = max(Counter(len(cells) for cells in rows if _is_row(cells)).values(), default=0)
        return count >= ROWS_TO_JUDGE or (complete and count >= max(2, len(rows) / 2))

    def decode(self, lines: list[str]) -> list[Frame]:
        frames = []
        for cells in map(cells_of, lines):
            if self._form:
                frames += self._frame(cells)
            elif any(cells):
                self._held = [*self._held[-8 * ROWS_TO_JUDGE :], cells]
                if sum(map(_is_row, self._held)) >= ROWS_TO_JUDGE:
                    frames += self._release()
        return frames

    def finish(self) -> list[Frame]:
        return super().finish() + (self._release() if any(map(_is_row, self._held)) else [])

    def header(self, first: Frame) -> bytes:
        return ",".join(["time (s)"] * (first.time_us is not None) + self._names).encode() + b"\n"

    def encode(self, frame: Frame) -> bytes:
        cells = [] if frame.time_us is None else [f"{frame.time_us / 1e6:.6f}"]
        cells += map(str, frame.form.channels(frame.values))
        return b"\n" * frame.fresh + ",".join(cells).encode() + b"\n"

    def _release(self) -> list[Frame]:
        held, self._held = self._held, []
        self._width = Counter(len(cells) for cells in held if _is_row(cells)).most_common(1)[0][0]
        rows = [cells for cells in held if len(cells) == self._width and _is_row(cells)]
        above = [cells for cells in held[: held.index(rows[0])] if self._width - 1 <= len(cells) <= self._width]
        titles = [[*cells, ""] for cells in above if not _is_row(cells) and sum(map(bool, cells)) > self._width / 2]
        names = [
            " ".join(cells[k] for cells in titles[-2:]).lower().replace("_", " ").strip() for k in range(self._width)
        ]
        self._lay_out(names if titles else None, list(zip(*rows, strict=True)))
        return [frame for cells in held for frame in self._frame(cells)]

    def _lay_out(self, names: list[str] | None, columns: list[tuple[str, ...]]) -> None:
        numeric = [
            k for k, cells in enumerate(columns) if sum(number(cell) is not None for cell in cells) > len(cells) / 2
        ]
        clocks = [k for k, cells in enumerate(columns) if clock_us(cells[0]) is not None]
        if names:
            clocks = [k for k in numeric if _TIME.search(names[k])] + clocks
        elif len(numeric) % 3 and _rises(columns[numeric[0]]):
            clocks.insert(0, numeric[0])
        self._time = next(iter(clocks), None)
        if self._time in numeric:
            self._tick_us = _tick_us(names[self._time] if names else "", columns[self._time])
            self._time = self._time if self._tick_us else None
        used = [k for k in numeric if k not in clocks and not (names and _COUNTER.match(names[k]))] or numeric
        axes = {axis: k for k in reversed(used) if names and (axis := _axis(names[k]))}
        if names and len(axes) >= 3:  # known sensors go in one order and unit, whatever the file's
            self._names = sorted(axes)
            used = [axes[axis] for axis in self._names]
            scale = np.array([_to_standard_unit(names[k]) for k in used], np.float32)
            self._form = Form(" ".join(self._names), np.array(used), scale, part=3)
        else:
            self._names = [f"channel {k + 1}" for k in range(len(used))]
            self._form = Form(f"{len(used)} channels", np.array(used))

    def _frame(self, cells: list[str]) -> list[Frame]:
        assert self._form
        if not any(cells):
            # A blank line ends a burst, unless every line is followed by one or a clock says otherwise.
            self._paused |= self._since_blank > ROWS_TO_JUDGE and self._time is None
            self._since_blank = 0
            return []
        numbers = [number(cell) for cell in cells]
        values = np.array([math.nan if value is None else value for value in numbers])
        time = None
        if len(cells) == self._width and self._time is not None:
            ticks = numbers[self._time]
            time = clock_us(cells[self._time]) if ticks is None else round(ticks * self._tick_us)
        if (
            len(cells) != self._width
            or np.isnan(values[self._form.positions]).any()
            or (time is None) != (self._time is None)
        ):
            if _is_row(cells):
                self.damaged["numbers missing or extra"] += 1
            return []
        fresh, self._paused = self._paused, False
        self._since_blank += 1
        return [Frame(values, self._form, time, "", True, None, fresh)]


def _is_row(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if filled and "]" in filled[-1] and not any("[" in cell for cell in filled):
        return False  # the tail of a damaged CSI line
    return 0 < len(cells) <= MOST_COLUMNS and sum(number(cell) is not None for cell in filled) > 0.55 * len(filled)


def _steps(cells: tuple[str, ...]) -> list[float]:
    return [after - before for before, after in pairwise(x for x in map(number, cells) if x is not None)]


def _rises(cells: tuple[str, ...]) -> bool:
    return len(steps := _steps(cells)) >= 3 and min(steps) >= 0 and sum(step > 0 for step in steps) > len(steps) / 2


def _tick_us(name: str, cells: tuple[str, ...]) -> float:
    """The clock's unit: as named, or else the one that puts the rate between 2 Hz and 2 kHz. 0 for a row counter."""
    for pattern, tick in _TIME_UNITS.items():
        if re.search(pattern, name):
            return tick
    steps = _steps(cells)
    if not steps or sum(steps) <= 0 or (not name and set(steps) == {1}):
        return 0.0
    return 1000.0 ** math.ceil(math.log(500 / (sum(steps) / len(steps)), 1000))


def _axis(name: str) -> str | None:
    """`ax` to `mz`."""
    if not (match := _AXIS.search(name)):
        return None
    parts = [part for part in match.groups() if part]
    return "".join(part[0] for part in (parts[::-1] if parts[0] in "xyz" else parts))


def _to_standard_unit(name: str) -> float:
    if re.search(r"m ?/ ?s|m s-2|mps2", name):
        return 1 / 9.80665
    return math.degrees(1) if re.search(r"\brad", name) else 1e-3 if re.search(r"\b(mg|mdps)\b", name) else 1.0
