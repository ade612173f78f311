"""Class-matched statistics of a signal: the gain and offset of each channel that the front end gives.

Behind the CSI front end the channels are log powers by frequency, so the offsets are the radio's noise floor and the
strength of its echoes. Plain means would mistake a change of class shares for such a shift. So each predicted class is
compared with the same class in the source, and only the change on which the classes agree is undone.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeda.calibration.correction import Correction
from edgeda.calibration.votes import Votes

# These were set by hand on the CSI field pairs.
ROUNDS = 4
"""Of predicting the classes and matching their statistics."""
SHARED_GAIN = 0.5
"""How far each channel's gain is moved to the mean of all, which is better known."""
LONE_CLASS = 0.05
"""Keeps the classes' disagreement finite where one of them has all the votes."""
LARGEST_GAIN = 4.0
"""A channel that has stopped varying is not amplified further than this. Set by judgement."""


@dataclass(frozen=True)
class Levels:
    """For each class and channel, the mean of the front end's output, and its variance within a window."""

    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, votes: Votes) -> Self:
        """From (windows, channels, time)."""
        return cls(votes.means(inputs.mean(2)), votes.means(inputs.var(2)))

    @property
    def known(self) -> np.ndarray:
        """For each class, whether it has any windows."""
        return self.variance.sum(1) > 0


def match_levels(
    inputs: np.ndarray, classify: Callable[[np.ndarray], np.ndarray], weights: np.ndarray, source: Levels
) -> tuple[Correction, np.ndarray]:
    """The correction of `inputs`, the front end's output on the target, for a network that `classify` runs.

    Also gives each channel's mean change from the source, of which the correction may undo only a part.
    """
    correction = Correction()
    for _ in range(ROUNDS):
        votes = Votes.of(classify(correction.after_front_end(inputs)), weights).among(source.known)
        target = Levels.of(inputs, votes)
        log_gain = _agreed(np.log((source.variance + 1e-6) / (target.variance + 1e-6)) / 2, votes)
        gain = np.exp(log_gain + SHARED_GAIN * (log_gain.mean() - log_gain)).clip(1 / LARGEST_GAIN, LARGEST_GAIN)
        centre = votes.shares @ target.mean  # the gain stretches each channel about this
        shift = _agreed(source.mean - centre - gain * (target.mean - centre), votes)
        correction = Correction(gain=gain, offset=centre * (1 - gain) + shift)
    return correction, votes.shares @ (target.mean - source.mean)


def _agreed(changes: np.ndarray, votes: Votes) -> np.ndarray:
    """The classes' mean change of each channel, shrunk towards zero as far as they disagree (James-Stein)."""
    mean, concentration = votes.shares @ changes, np.square(votes.shares).sum()
    scatter = votes.shares @ np.square(changes - mean).sum(1)
    signal, noise = np.square(mean).sum(), scatter * concentration / (1 - concentration + LONE_CLASS)
    return votes.trust * signal / (signal + noise + 1e-12) * mean
