"""Averaging over classes instead of windows, so that a class counts once however common it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeda.calibration.pseudo_labels import normalised

# Both were set by hand on the field pairs.
HALF_VOTE = 2.0
"""A class with this many unlike windows has half a vote."""
SOURCE_VOTES = 0.5
"""The source votes for no change with this weight."""


@dataclass(frozen=True)
class Votes:
    """Which windows make up each class, and how much each class has to say."""

    members: np.ndarray
    """(classes, windows). Each row sums to 1, or to 0 for a class that has no windows."""
    counts: np.ndarray
    """For each class, the weight of its windows."""

    @classmethod
    def of(cls, probabilities: np.ndarray, weights: np.ndarray) -> Self:
        """From class probabilities, which are squared so that a window mostly counts for its likeliest class."""
        members = (normalised(probabilities.astype(np.float64) ** 2) * weights[:, None]).T
        return cls(normalised(members), members.sum(1))

    @classmethod
    def of_labels(cls, y: np.ndarray, classes: int) -> Self:
        """From known labels."""
        return cls.of(np.eye(classes)[y], np.ones(len(y)))

    def among(self, classes: np.ndarray) -> Self:
        """With no vote for the classes that are False."""
        return type(self)(self.members, self.counts * classes)

    @property
    def votes(self) -> np.ndarray:
        """From 0 to 1 for each class."""
        return self.counts / (self.counts + HALF_VOTE)

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of the votes."""
        return normalised(self.votes)

    @property
    def trust(self) -> float:
        """The share of a measured change that is to be made: less where there are few votes."""
        return float(self.votes.sum() / (self.votes.sum() + SOURCE_VOTES))

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each class, the mean of its windows' `values`, which have a window per row."""
        return np.tensordot(self.members, values, 1)
