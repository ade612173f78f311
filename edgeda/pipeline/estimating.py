"""Gathering what the estimate of accuracy is made from."""

from dataclasses import replace

import numpy as np

from edgeda.calibration.estimate import Estimate, HeldOutLabels, estimate_accuracy
from edgeda.pipeline.calibrating import SAMPLE, Calibration, CalibrationData
from edgeda.pipeline.choices import Strategy
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.source_model import Outcome, SourceModel
from edgeda.training.domain import probabilities

FOLD_STEPS = 0.25
"""The share of the steps for each of the two trainings that score the labels. Set by judgement, for time."""


def estimate(
    outcome: Outcome, target: CalibrationData, calibration: Calibration, labels: HeldOutLabels | None
) -> Estimate:
    """The final network's accuracy on the target, which has the outcome's correction."""
    final = probabilities(outcome.network, target.domain.subsample(SAMPLE))
    second_opinion = probabilities(calibration.matched, calibration.target.domain.subsample(SAMPLE))
    return estimate_accuracy(final, second_opinion, calibration.diagnostics, labels)


def held_out_labels(
    learn: Strategy, model: SourceModel, target: CalibrationData, calibration: Calibration, context: RunContext
) -> HeldOutLabels | None:
    """Adapt with each half of the labelled windows, and predict the other half. None if there are not two."""
    if target.few is None or len(target.few) < 2:
        return None
    y, predicted = target.few.y, np.zeros(len(target.few), int)
    order = np.argsort(y, kind="stable")
    context = replace(context.with_recipe(steps=context.steps(FOLD_STEPS)).in_role("Checking: "), curves={})
    for taught, scored in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        half = replace(calibration, target=calibration.target.with_labelled(taught))
        outcome = learn(model, target.with_labelled(taught), half, context)
        others = target.with_labelled(scored).corrected(outcome.correction).labelled
        assert others is not None
        predicted[scored] = probabilities(outcome.network, others).argmax(1)
    return HeldOutLabels(y, predicted)
