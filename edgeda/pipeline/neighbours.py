"""Smoothing pseudo-labels over windows that probably share a class: those that look alike, and those that overlap."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse

from edgeda.calibration.pseudo_labels import normalised
from edgeda.calibration.votes import Votes

# These were set by hand on the CSI field pairs and the spliced streams.
NEAREST = 6
"""Each window is joined to so many that look most like it."""
OVERLAP = 0.8
"""And to those of its recording that lie within this share of a window's length."""
LOOKS_AGAINST_TIME = 0.5
SPREAD, ITERATIONS = 0.7, 10
"""The share of a window's label that comes from its neighbours (label propagation; Zhou et al., NIPS 2003)."""
ROWS_AT_ONCE = 1024


def neighbour_graph(points: np.ndarray, probabilities: np.ndarray, times: np.ndarray | None) -> sparse.csr_array:
    """A (windows, windows) matrix whose rows sum to 1, from a point for each window and its place in time."""
    graph = _by_row(_alike(_whitened(points, probabilities)))
    return graph if times is None else _by_row(LOOKS_AGAINST_TIME * graph + _by_row(_overlapping(times)))


def propagated(probabilities: np.ndarray, graph: sparse.csr_array) -> np.ndarray:
    """Class probabilities, each mixed with its neighbours'."""
    mixed = probabilities
    for _ in range(ITERATIONS):
        mixed = (1 - SPREAD) * probabilities + SPREAD * (graph @ mixed)
    return normalised(mixed)


def _whitened(points: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """With less weight on the directions in which the windows of one predicted class differ."""
    points = (points - points.mean(0)) / (points.std(0) + 1e-2)
    residuals = points - Votes.of(probabilities, np.ones(len(points))).means(points)[probabilities.argmax(1)]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    return points @ axes / np.sqrt(variances + variances.mean() + 1e-9)


def _alike(points: np.ndarray) -> sparse.csr_array:
    unit, count = F.normalize(torch.from_numpy(points).float()), min(NEAREST + 1, len(points))
    found = [(part @ unit.T).topk(count) for part in unit.split(ROWS_AT_ONCE)]
    cosines, columns = (torch.cat(parts)[:, 1:].numpy() for parts in zip(*found, strict=True))  # the first is itself
    rows = np.arange(len(points)).repeat(count - 1)
    graph = sparse.csr_array((cosines.clip(0.01).ravel() ** 2, (rows, columns.ravel())), (len(points), len(points)))
    return graph + graph.T


def _overlapping(times: np.ndarray) -> sparse.csr_array:
    order = np.argsort(times)
    first, last = (np.searchsorted(times[order], times + reach) for reach in (-OVERLAP, OVERLAP))
    columns = np.concatenate([np.sort(order[start:stop]) for start, stop in zip(first, last, strict=True)])
    return sparse.csr_array((np.ones(len(columns)), columns, np.r_[0, np.cumsum(last - first)]), (len(times),) * 2)


def _by_row(graph: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(graph.multiply(1 / graph.sum(1).reshape(-1, 1)))
