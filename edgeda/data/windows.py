"""Unlabelled windows: the only type that a target has, so that its labels cannot leak."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from edgeda.data.window_spec import WindowSpec
from edgeda.errors import InputError, times
from edgeda.io import scratch

BLOCK_VALUES = 2**21
"""How many numbers are worked on at a time, 8 MB. Set by judgement: NumPy's overhead is lost in it."""
MAX_WINDOW_VALUES = 2**24
"""Set by judgement: 64 MB is no sensor's window, but more likely a whole recording or a wrong header."""
LARGEST_VALUE = 1e15
"""Its square, and sums of such squares, must stay finite in float32."""


@dataclass(frozen=True)
class Windows:
    """An array of windows or pictures, and what is known of where they came from."""

    x: np.ndarray
    """Real and finite, a window per row, in the axis order and type in which it was stored."""
    name: str
    """What to call the input in messages."""
    rate_hz: float | None = None
    kind: str | None = None
    """The kind of sensor, if the input says."""
    window_spec: WindowSpec | None = None
    """How the windows were cut, if they came from recordings."""
    units: tuple[str, ...] = ()
    """Of an IMU's sensors, if the user gave them and they have not been converted yet."""
    times: np.ndarray | None = None
    """For a target that was cut from recordings: where each window lies, in window lengths. Two windows overlap if
    their times differ by less than 1."""

    @classmethod
    def checked(cls, x: Any, name: str, rate_hz: float | None = None, kind: str | None = None) -> Self:
        """Make windows of an array from outside, or refuse it. Complex values become their magnitudes."""
        try:
            x = np.asarray(x)
        except ValueError as error:
            raise InputError(f"{name}: the windows differ in shape. Cut or pad them to one length.") from error
        if x.dtype.kind not in "buifc":
            raise InputError(f"{name}: x holds {x.dtype} values. Save one array of numbers, a window per row.")
        if x.size == 0:
            raise InputError(f"{name}: x is empty ({times(x.shape)}). It needs at least one window.")
        if not 2 <= x.ndim <= 4:
            raise InputError(
                f"{name}: x has {x.ndim} axes ({times(x.shape)}). "
                "Give signals as (N, channels, time) and images as (N, H, W[, C])."
            )
        check_size(x.shape, name)
        windows = cls(_magnitudes(x) if x.dtype.kind == "c" else x, name, rate_hz, kind or _kind_of_type(x))
        if x.dtype.kind in "fc":
            with np.errstate(over="ignore"):
                check_values(windows.blocks(), name)
        return windows

    def __len__(self) -> int:
        return len(self.x)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one window."""
        return self.x.shape[1:]

    def subset(self, rows: np.ndarray) -> Self:
        """The windows at these rows, in that order."""
        return replace(
            self, x=scratch.gather_rows(self.x, rows), times=None if self.times is None else self.times[rows]
        )

    def subsample(self, count: int) -> Self:
        """At most `count` windows from all over the set, always the same ones."""
        return self if len(self) <= count else self.subset(subsample_rows(len(self), count))

    def blocks(self, values: int = BLOCK_VALUES) -> Iterator[np.ndarray]:
        """The windows as float32, about `values` numbers at a time."""
        rows = max(1, values // self.x[0].size)
        for start in range(0, len(self), rows):
            yield np.array(self.x[start : start + rows], np.float32, order="C")


def is_usable(x: np.ndarray) -> np.ndarray:
    """For each window, whether all its values are finite and at most LARGEST_VALUE."""
    return np.abs(x).reshape(len(x), -1).max(1) <= LARGEST_VALUE


def check_values(blocks: Iterable[np.ndarray], name: str) -> None:
    """Refuse an input, given as all its blocks of windows, if any window is not usable."""
    usable = np.concatenate([is_usable(block) for block in blocks])
    if len(bad := np.flatnonzero(~usable)):
        raise InputError(
            f"{name}: {len(bad)} of {len(usable)} windows hold NaN, infinity or values over "
            f"{LARGEST_VALUE:g} (the first is row {bad[0]}). Fill or remove them."
        )


def check_size(shape: tuple[int, ...], name: str) -> None:
    """Refuse an array of this shape, a window per row, if its windows are too large."""
    if math.prod(shape[1:]) > MAX_WINDOW_VALUES:
        raise InputError(f"{name}: a window has over {MAX_WINDOW_VALUES:,} values. Cut shorter windows.")


def subsample_rows(total: int, count: int) -> np.ndarray:
    """At most `count` of `total` rows, in ascending order, and always the same ones."""
    # Random, not evenly spaced: a fixed stride can fall in step with the order of the classes.
    return np.sort(np.random.default_rng(0).permutation(total)[:count])


def _magnitudes(x: np.ndarray) -> np.ndarray:
    return scratch.stacked(map(np.abs, np.array_split(x, 1 + x.nbytes // 2**24)), len(x))


def _kind_of_type(x: np.ndarray) -> str | None:
    return "csi" if x.dtype.kind == "c" and x.ndim > 2 and x.shape[1] > 2 else None
