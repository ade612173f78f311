"""Evening out a target without labels: a window counts for less the more others are like it.

Hours of an empty room then weigh about as much as a minute of each gesture.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeda.calibration.pseudo_labels import normalised
from edgeda.calibration.votes import Votes
from edgeda.data.windows import subsample_rows

RADIUS = 0.65
"""Windows are alike within this share of a class's spread in the source. Set by hand on the CSI field pairs, where it
takes a class that is 90% of the target down to between one and four times the weight of any other."""
COMPARED = 2048
"""Each window is compared with at most this many, which keeps the work linear."""


@dataclass(frozen=True)
class Density:
    """Where the source's classes lie, and how its windows crowd together. Each window is given as a point."""

    centres: np.ndarray
    spread: np.ndarray
    """The root mean square of a window's distance from the centre of its class."""
    concentration: np.ndarray
    class_prior: np.ndarray
    """Each class's share once the source is evened out."""

    @classmethod
    def of(cls, points: np.ndarray, y: np.ndarray, classes: int) -> Self:
        """From the source's points, a window per row, and its labels."""
        centres = Votes.of_labels(y, classes).means(points)
        spread = np.sqrt(np.square(points - centres[y]).sum(1).mean()) + 1e-6
        counts = _neighbours(points, RADIUS * spread)
        evened = normalised(np.bincount(y, 1 / counts, classes))
        return cls(centres, np.array(spread), np.array(_concentration(counts)), evened)

    def weights(self, points: np.ndarray) -> np.ndarray:
        """For each window of a target, 1 over the number that are like it, itself included."""
        return 1 / _neighbours(points, RADIUS * self.spread)

    def crowding(self, weights: np.ndarray) -> float:
        """How many times as often as in the source two windows are alike, from what `weights` gave."""
        return _concentration(1 / weights) / max(float(self.concentration), 1e-3)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From each window to the nearest class, in units of `spread`."""
        nearest = np.min([np.linalg.norm(points - centre, axis=1) for centre in self.centres[self.class_prior > 0]], 0)
        return nearest / self.spread


def _neighbours(points: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """A Gaussian kernel's density."""
    points = ((points - points.mean(0)) / radius).astype(np.float32)
    others = points[subsample_rows(len(points), COMPARED)]
    lengths, counts = np.square(others).sum(1), []
    for start in range(0, len(points), COMPARED):
        part = points[start : start + COMPARED]
        distances = np.square(part).sum(1, keepdims=True) + lengths - 2 * part @ others.T
        counts.append(np.exp(-distances.clip(0, 50)).sum(1))
    return np.maximum(1, np.concatenate(counts).astype(np.float64) * len(points) / len(others))


def _concentration(counts: np.ndarray) -> float:
    """The chance that two different windows are alike."""
    return float((counts.mean() - 1) / max(1, len(counts) - 1))


def thinned(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """About `count` rows, leaving out light ones first, and weights with which they stand for all rows."""
    if len(weights) <= count:
        return np.arange(len(weights)), weights
    chances = weights
    for _ in range(20):
        chances = np.minimum(1, chances * count / chances.sum())
    rows = np.flatnonzero(np.random.default_rng(0).random(len(weights)) < chances)
    return rows, (weights / chances)[rows]


def resampled(weights: np.ndarray, count: int) -> np.ndarray:
    """`count` rows, each as often as its weight asks, with no randomness."""
    edges = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(edges / edges[-1], (np.arange(count) + 0.5) / count)
