"""What an unlabelled target shows about itself. `calibration.choice` decides by it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeda.calibration.pseudo_labels import balanced, normalised
from edgeda.calibration.source import SourceStatistics


@dataclass(frozen=True)
class Predictions:
    """A summary of one network's predictions on the target."""

    shares: np.ndarray
    """How often each class is predicted."""
    skew: float
    """The share of the windows that would have to change class for `shares` to be the source's."""
    confidence: float
    """The mean top score, relative to that on the source."""
    support: np.ndarray
    """For each class, the mean score of the windows that best fill its share, relative to `confidence`."""
    certainty: float
    """The mean top score, on a scale from 0 for guessing to 1."""
    dominance: float
    """How far any class is on the way from its share of the source to being the whole target."""

    @classmethod
    def of(
        cls, probabilities: np.ndarray, prior: np.ndarray, source: SourceStatistics, weights: np.ndarray | None = None
    ) -> Self:
        """Summarise class probabilities of shape (windows, classes), against the source's shares `prior`."""
        shares = predicted_shares(probabilities, weights)
        top_score = float(np.average(probabilities.max(1), weights=weights))
        # The fourth power makes the assignment nearly hard, so that each window fills the share of just one class.
        filled = balanced(normalised(probabilities.astype(np.float64) ** 4), prior, 1.0, weights, iterations=200)
        mass, confidence = filled.sum(0), top_score / source.confidence
        support = np.divide((filled * probabilities).sum(0), mass, out=np.full(len(prior), np.inf), where=mass > 0)
        return cls(
            shares=shares,
            skew=float(np.abs(shares - prior).sum() / 2),
            confidence=confidence,
            support=support / confidence,
            certainty=(len(prior) * top_score - 1) / (len(prior) - 1),
            dominance=float(((shares - prior) / np.maximum(1 - prior, 1e-9)).max()),
        )


def predicted_shares(probabilities: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each class, the share of the windows in which it has the top score."""
    counts = np.bincount(probabilities.argmax(1), weights, probabilities.shape[1])
    return counts / counts.sum()


def classes_in_use(shares: np.ndarray) -> float:
    """The perplexity of these shares: so many equally common classes would be as varied."""
    return float(np.prod(shares**-shares))


@dataclass(frozen=True)
class ShiftDiagnostics:
    """The predictions of the source network on the calibrated target, under three sets of batch-norm statistics.

    The statistics of the whole target (AdaBN) assume that it has the source's class shares. Class-matched ones do not.
    So where the first leave the network less confident than the second, the shares probably differ.
    """

    source: SourceStatistics
    windows: int
    """How many distinct windows the target has."""
    crowding: float
    """How many times as often as in the source two windows are alike."""
    distance: float
    """From the median window to the nearest class of the source, in units of a class's spread there."""
    idle_surplus: float
    """For an uncut stream that is mostly idle, how far its share of idle time is over the source's. Otherwise 0."""
    calibrated: Predictions
    """With the source's statistics."""
    pooled: Predictions
    """With those of the whole target."""
    matched: Predictions
    """With class-matched ones."""
    evened: Predictions
    """With the source's, and each window weighted to even the target out."""
