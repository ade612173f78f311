"""The analyses of the AADA paper (sections 4.3 and 4.4), on feature matrices with a window per row."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import TSNE
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TOP = 20
Rows = tuple[np.ndarray, np.ndarray]
"""To train on, and to score."""


def singular_values(features: np.ndarray) -> np.ndarray:
    """The largest, over the very largest. A steep fall means that few directions tell windows apart."""
    values = np.linalg.svd(features, compute_uv=False)[:TOP]
    return values / max(values[0], 1e-30)


def corresponding_angles(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The cosine between the two domains' first singular vectors, their second, and so on (Chen et al., 2019)."""
    count = min(TOP, *source.shape, *target.shape)
    ours, theirs = (np.linalg.svd(features, full_matrices=False)[2][:count] for features in (source, target))
    return np.abs((ours * theirs).sum(1))


def a_distance(source: np.ndarray, target: np.ndarray) -> float:
    """2 (1 − 2ε), where ε is the held-out error of a domain classifier: 0 if the domains look alike, and at most 2."""
    count, random = min(len(source), len(target)), np.random.default_rng(0)
    x = np.stack([random.permutation(source)[:count], random.permutation(target)[:count]], 1).reshape(2 * count, -1)
    y, half = np.arange(2 * count) % 2, count // 2 * 2
    error = np.mean(_predicted(x[:half], y[:half], x[half:]) != y[half:])
    return max(0.0, 2 * (1 - 2 * float(error)))


def joint_error(*domains: tuple[np.ndarray, np.ndarray, Rows]) -> float:
    """λ: the sum of the held-out errors, on each domain, of one classifier that was trained on the labels of all."""
    x, y = (np.concatenate([domain[k][domain[2][0]] for domain in domains]) for k in (0, 1))
    held = [(features[rows[1]], labels[rows[1]]) for features, labels, rows in domains]
    predicted = _predicted(x, y, np.concatenate([features for features, _ in held]))
    parts = np.split(predicted, np.cumsum([len(labels) for _, labels in held])[:-1])
    return float(sum(np.mean(part != labels) for part, (_, labels) in zip(parts, held, strict=True)))


def embedding(features: np.ndarray) -> np.ndarray:
    return TSNE(perplexity=min(30, len(features) / 4), max_iter=500, init="random", random_state=0).fit_transform(
        features
    )


def _predicted(x: np.ndarray, y: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    classifier = make_pipeline(
        StandardScaler(), MLPClassifier((64,), learning_rate_init=0.01, max_iter=60, random_state=0)
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return classifier.fit(x, y).predict(unseen)
