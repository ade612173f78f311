"""Telling movement from idle time by its energy, without the network.

Further from the link every gesture is fainter, and the network may call them all idle. In a mostly idle target they
still stand out from the windows that really are.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeda.calibration.pseudo_labels import normalised

MOSTLY_IDLE = 0.5
"""Unless this share of the target is predicted to be idle, its quiet windows may be no idle time. Set by judgement."""
STANDS_OUT = 4.0
"""In standard deviations of the idle windows' energy. Set by hand on the spliced streams, where 3 does as well."""
REACH = 0.35
"""A window stands out once a movement is this share of a window from its middle. Set by judgement."""


@dataclass(frozen=True)
class Movement:
    """Which windows cannot be idle."""

    moving: np.ndarray
    idle: int = 0
    """The source's quietest class."""

    @classmethod
    def of(cls, levels: np.ndarray, predicted: np.ndarray, class_levels: np.ndarray, known: np.ndarray) -> Self:
        """From each window's mean by channel and its predicted class, and the means of the source's `known` classes."""
        idle = int(np.where(known, class_levels.mean(1), np.inf).argmin())
        if np.mean(predicted == idle) < MOSTLY_IDLE:
            return cls(np.zeros(len(levels), bool))
        energy = levels @ (class_levels[known].mean(0) - class_levels[idle])
        # The quiet side of the idle windows gives their spread, since faint gestures are all on the other.
        low, middle = np.quantile(energy[predicted == idle], [0.16, 0.5])
        return cls(energy > middle + STANDS_OUT * (middle - low), idle)

    def subset(self, rows: np.ndarray) -> Self:
        """For these windows."""
        return type(self)(self.moving[rows], self.idle)

    def straddling(self, times: np.ndarray | None) -> np.ndarray:
        """The windows that only reach into a movement, and are idle at their middle, by which streams are labelled."""
        if times is None:
            return np.zeros_like(self.moving)
        still = np.r_[-np.inf, np.sort(times[~self.moving]), np.inf]
        after = np.searchsorted(still, times)
        return self.moving & (np.minimum(still[after] - times, times - still[after - 1]) <= REACH)

    def applied(self, probabilities: np.ndarray) -> np.ndarray:
        """The windows' class probabilities, without the idle class for those that move."""
        allowed = probabilities + 1e-9
        allowed[self.moving, self.idle] = 0
        return normalised(allowed)
