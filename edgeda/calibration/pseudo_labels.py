"""Turning a network's predictions on the target into labels to train on."""

import numpy as np


def normalised(values: np.ndarray) -> np.ndarray:
    """Scaled to sum to 1 along the last axis. Zeros stay zeros."""
    return values / np.maximum(values.sum(-1, keepdims=True), np.finfo(values.dtype).tiny)


def balanced(
    probabilities: np.ndarray,
    class_prior: np.ndarray,
    strength: float,
    weights: np.ndarray | None = None,
    iterations: int = 20,
) -> np.ndarray:
    """Reweigh the classes so that their shares approach `class_prior`, by Sinkhorn's scaling.

    A strength of 1 insists on those shares, and 0 leaves the predictions as they are. Windows count by `weights`.
    """
    odds, probabilities = np.ones(len(class_prior)), probabilities.astype(np.float64) + 1e-12
    weights = normalised(np.ones(len(probabilities)) if weights is None else weights)
    for _ in range(iterations):
        shares = odds * ((weights / (probabilities @ odds)) @ probabilities)
        odds = (odds * class_prior / np.maximum(shares, 1e-12)) ** strength
        odds /= odds.max()
    return normalised(probabilities * odds)


def surest(probabilities: np.ndarray, share: float) -> np.ndarray:
    """True for the most confident `share` of each class, so that an easy class cannot crowd out a hard one."""
    confidence, label = probabilities.max(1), probabilities.argmax(1)
    counts = np.bincount(label, minlength=probabilities.shape[1])
    rank = np.lexsort((-confidence, label)).argsort() - (counts.cumsum() - counts)[label]
    return rank < share * counts[label]
