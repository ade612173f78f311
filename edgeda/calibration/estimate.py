"""Estimating accuracy on data like the target's, or saying that it cannot be told.

The adapted network's own confidence says little, since self-training raises it whether it is right or wrong.
The estimate rests on a second opinion instead: that of the source model, which never saw a pseudo-label.
"""

import math
from dataclasses import dataclass

import numpy as np

from edgeda.calibration.choice import FEWEST_TO_LEARN, ONE_CLASS
from edgeda.calibration.diagnostics import ShiftDiagnostics, predicted_shares
from edgeda.calibration.pseudo_labels import normalised

INTERCEPT, SLOPE, HALF_RANGE = -0.134, 1.163, 0.19
"""Fitted by benchmarks/estimate.py. Four runs in five were within the range."""
TOO_FAR = 1.9
"""A target that is further from every class, in units of a class's spread, gets no estimate. Set by hand on the field
pairs, to leave a number in seven runs of ten."""

# These are set by judgement.
ABOVE_SOURCE = 0.15
"""How far the estimate may exceed held-out source accuracy, as a network can be sure of labels that it memorised."""
LOW_ESTIMATE = 0.7
"""Below this the user is advised to label a few windows."""
SETTLED = 0.1
"""So many labels are asked for as give a range of this much either way."""
FEWEST_PER_CLASS = 2
SHARE_ROUNDS = 4
"""More would fit the class shares to the noise in a few labels."""

Z = 1.28
"""Four times in five, a normal error is within so many standard deviations."""


@dataclass(frozen=True)
class Estimate:
    """The accuracy to expect on data like the target, and the range in which it probably lies. None if unknown."""

    accuracy: float | None
    range: list[float] | None
    support: float
    """The source model's mean score for the final predictions, relative to its confidence on the source."""
    advice: str = ""


@dataclass(frozen=True)
class HeldOutLabels:
    """The target's labelled windows, each predicted by a model that had not learnt its label."""

    y: np.ndarray
    predicted: np.ndarray


def estimate_accuracy(
    final: np.ndarray, second_opinion: np.ndarray, found: ShiftDiagnostics, labels: HeldOutLabels | None = None
) -> Estimate:
    """From the class probabilities that the final network and the source model give the same target windows."""
    source = found.source
    support = float(second_opinion[np.arange(len(final)), final.argmax(1)].mean()) / source.confidence
    ceiling = 1.0 if source.accuracy is None else source.accuracy + ABOVE_SOURCE
    guess, doubt = max(0.0, min(INTERCEPT + SLOPE * support, ceiling, 0.99)), _doubt(found)
    if labels:
        accuracy, half_range = _with_labels(None if doubt else guess, labels, predicted_shares(final))
        return Estimate(accuracy, _around(accuracy, half_range), support)
    needed = 10 * math.ceil(max((Z / 2 / SETTLED) ** 2, FEWEST_PER_CLASS * final.shape[1]) / 10)
    settle = f"About {needed} labelled windows from there, given as --labelled, would settle it."
    if doubt:
        return Estimate(None, None, support, f"The accuracy cannot be told: {doubt}. {settle}")
    advice = f"The estimate is low, and rough. {settle}" if guess < LOW_ESTIMATE else ""
    return Estimate(guess, _around(guess, HALF_RANGE), support, advice)


def _doubt(found: ShiftDiagnostics) -> str:
    """Why the second opinion is worth nothing here, as a clause. Empty if it can be used."""
    if found.distance > TOO_FAR:
        return "the target is unlike anything that the model knows"
    if found.windows < FEWEST_TO_LEARN:
        return "the target is too small"
    if found.evened.dominance > ONE_CLASS:
        return "a model that is wrong about one class can be as sure as one that is right"
    return ""


def _with_labels(guess: float | None, labels: HeldOutLabels, shares: np.ndarray) -> tuple[float, float]:
    """The accuracy on the labels, with each class weighted by its share of the target, and pooled with any guess."""
    weights = _true_shares(labels, shares)[labels.y] / np.bincount(labels.y)[labels.y]
    measured = float(np.average(labels.y == labels.predicted, weights=weights))
    count = weights.sum() ** 2 / np.square(weights).sum()
    # A guess counts as the labels that would be as precise. Without one, Laplace's rule keeps the result off 0 and 1.
    prior, worth = (0.5, 2.0) if guess is None else (guess, guess * (1 - guess) * (Z / HALF_RANGE) ** 2 + 1)
    accuracy = (count * measured + worth * prior) / (count + worth)
    return float(accuracy), Z * math.sqrt(accuracy * (1 - accuracy) / (count + worth))


def _true_shares(labels: HeldOutLabels, predicted: np.ndarray) -> np.ndarray:
    """The class shares that would give these predicted ones, by EM from the labels' own (Saerens et al., 2002).

    The predicted shares themselves would make a model that always says one class look perfect.
    """
    counts = np.zeros((len(predicted),) * 2)
    np.add.at(counts, (labels.y, labels.predicted), 1)
    shares, confusion = normalised(counts.sum(1)), normalised(counts + 1e-3)
    for _ in range(SHARE_ROUNDS):
        shares = normalised(shares * (confusion @ (predicted / (shares @ confusion))))
    return shares


def _around(accuracy: float, half_range: float) -> list[float]:
    return [max(0.0, accuracy - half_range), min(1.0, accuracy + half_range)]
