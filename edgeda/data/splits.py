"""Splits that never cut a group."""

import numpy as np

from edgeda.data.labels import Labelled

RUNS_PER_CLASS = 5


def hold_out(data: Labelled, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to train on and rows to score, with about `share` of every class scored and no class left untrained.

    The second part is empty if no group can be spared.
    """
    groups = groups_of(data)
    table = np.zeros((groups.max() + 1, len(data.classes)), np.int32)
    np.add.at(table, (groups, data.y), 1)
    total, held = table.sum(0), np.zeros(len(data.classes), int)
    chosen = np.zeros(len(table), bool)
    for group in np.random.default_rng(seed).permutation(len(table)):
        inside, after = table[group] > 0, held + table[group]
        closer = np.abs(after - share * total).sum() < np.abs(held - share * total).sum()
        if (closer or not held[inside].any()) and (after < total)[inside].all():
            chosen[group], held = True, after
    return np.flatnonzero(~chosen[groups]), np.flatnonzero(chosen[groups])


def groups_of(data: Labelled) -> np.ndarray:
    """Numbered from 0."""
    return np.unique(data.group if data.group is not None else _runs(data.y), return_inverse=True)[1]


def alternate(data: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """The benchmark split of a target: rows of the groups at even positions, and of those at odd positions."""
    groups = np.arange(len(data)) if data.group is None else np.unique(data.group, return_inverse=True)[1]
    return np.flatnonzero(groups % 2 == 0), np.flatnonzero(groups % 2 == 1)


def _runs(y: np.ndarray) -> np.ndarray:
    """Stand-in groups: each class is cut into consecutive runs, as neighbouring rows tend to share a recording."""
    groups = np.empty(len(y), int)
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        groups[rows] = label * RUNS_PER_CLASS + np.arange(len(rows)) * RUNS_PER_CLASS // len(rows)
    return groups
