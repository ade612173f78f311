"""How recordings are cut into windows, and camera frames into regions."""

import math
import re
from dataclasses import dataclass

from edgeda.devices.links import BAUD
from edgeda.errors import InputError

Length = float | str
"""Seconds, or a text such as `2s`, `500ms` or, for a count of frames, `200f`."""
Box = tuple[int, int, int, int]
"""x, y, width and height in pixels."""

MOST_STEPS = 2**15


@dataclass(frozen=True)
class Reading:
    """How to read captures and live inputs. What is left out is taken from the model, or else fitted to the data."""

    window: Length | None = None
    hop: Length | None = None
    rate_hz: float | None = None
    crops: tuple[Box, ...] = ()
    seconds: float | None = None
    """How long to listen to a live input."""
    baud: int = BAUD
    sender: str | None = None
    """The transmitter's MAC. By default it is the one that sends most."""

    def __post_init__(self) -> None:
        for name, value in (("--rate", self.rate_hz), ("--seconds", self.seconds), ("--baud", self.baud)):
            if value is not None and not 0 < value < 1e8:
                raise InputError(f"{name} is {value}. Give a positive number.")


@dataclass(frozen=True)
class Cut:
    """The way that windows were cut. A model keeps it, so that it cuts what it reads later in the same way."""

    steps: int = 0
    hop: int = 0
    rate_hz: float | None = None
    """None if the frames have no clock: they are then taken as they come."""
    channels: int = 0
    crops: tuple[Box, ...] = ()
    frame_size: tuple[int, int] | None = None
    """The width and height of the camera frames that `crops` were drawn on."""

    @property
    def overlapping(self) -> int:
        """How many windows start within half a window: scores are smoothed over these."""
        return max(1, self.steps // max(1, self.hop) // 2)


def default_hop(steps: int) -> int:
    return max(1, round(steps / 10))


def to_steps(length: Length, rate_hz: float | None, option: str) -> int:
    match = re.fullmatch(r"(\d*\.?\d+|\d+\.) *(s|ms|f|frames)?", str(length).strip())
    if not match:
        raise InputError(f"{option} is `{length}`. Give seconds, such as 2 or 500ms, or frames, such as 200f.")
    value, unit = float(match[1]), match[2] or "s"
    if not unit.startswith("f"):
        if rate_hz is None:
            raise InputError(f"{option} is in seconds, but the data has no clock. Add --rate, or give frames: 200f.")
        value *= rate_hz / (1000 if unit == "ms" else 1)
    if not 0.5 <= value <= MOST_STEPS:
        raise InputError(f"{option} {length} is {value:.4g} frames. Give from 1 to {MOST_STEPS}.")
    return math.floor(value + 0.5)


def parse_box(text: str) -> Box:
    if match := re.fullmatch(r"(\d{1,5}),(\d{1,5}),([1-9]\d{0,4}),([1-9]\d{0,4})", text.replace(" ", "")):
        x, y, width, height = map(int, match.groups())
        return x, y, width, height
    raise InputError(f"--crop is `{text}`. Give x,y,width,height in pixels, such as 10,20,32,48.")
