"""Calibration: the few numbers that a new place changes for every class alike.

It needs no gradients, no source data and no even class shares. The front end and the network are given as functions,
so `graph.execution.Executor` serves as well as torch.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edgeda.calibration.correction import Correction
from edgeda.calibration.diagnostics import classes_in_use, predicted_shares
from edgeda.calibration.levels import match_levels
from edgeda.calibration.orientation import FITS, Orientation, find_turn
from edgeda.calibration.source import Reference
from edgeda.calibration.votes import Votes
from edgeda.data.conform import channels_first, in_layout
from edgeda.data.layout import Layout

SURER_WITHOUT_AXES, CLASSES_SHOWN = 0.1, 0.6
"""Where no turn fits, the raw axes are hidden if that makes the network so much surer, on a target that shows this
share of the classes. Set by hand on HHAR."""

Stage = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Finding:
    """A correction, and what it says about the sensor."""

    correction: Correction
    clause: str = ""
    """Such as `the sensor is turned 180° about z`. It is empty for levels."""
    level_changes: np.ndarray | None = None
    """Of each of the front end's output channels, which only that front end can put in words."""


def find_correction(
    raw: np.ndarray, weights: np.ndarray, layout: Layout, front_end: Stage, classify: Stage, source: Reference
) -> Finding:
    """Calibrate on raw target windows, which count by their `weights`.

    `front_end` is the uncorrected one, and `classify` turns its output into class probabilities.
    """
    if source.orientation:
        return _oriented(channels_first(raw, layout), weights, layout, front_end, classify, source.orientation)
    if source.levels:
        correction, changes = match_levels(front_end(raw), classify, weights, source.levels)
        return Finding(correction, level_changes=changes)
    return Finding(Correction())


def _oriented(
    x: np.ndarray, weights: np.ndarray, layout: Layout, front_end: Stage, classify: Stage, source: Orientation
) -> Finding:
    scales = source.scales(x)
    x = (x * scales[:, None]).astype(np.float32)
    inputs, blinding = front_end(in_layout(x, layout)), Correction(gain=source.unoriented)
    blind = classify(blinding.after_front_end(inputs))
    turn = find_turn(x, Votes.of(blind, weights), source)
    clauses = [turn.describe(), *(f"gravity reads {1 / s:.2f} times as strong" for s in set(scales) - {1})]
    correction = Correction(turn=turn.of_channels * scales) if any(clauses) else Correction()
    if turn.misfit >= FITS and classes_in_use(predicted_shares(blind, weights)) >= CLASSES_SHOWN * blind.shape[1]:
        with_axes, without = (np.average(scores.max(1), weights=weights) for scores in (classify(inputs), blind))
        if without / source.confidence[1] > with_axes / source.confidence[0] + SURER_WITHOUT_AXES:
            clauses.append("no turn brings the sensor's axes to the source's, so the model does without them")
            correction = replace(correction, gain=blinding.gain)
    return Finding(correction, " and ".join(filter(None, clauses)))
