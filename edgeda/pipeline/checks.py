"""The step after learning: make sure that the network is sound."""

import numpy as np

from edgeda.calibration.choice import Objection
from edgeda.calibration.diagnostics import classes_in_use, predicted_shares
from edgeda.nn.network import Network
from edgeda.pipeline.calibrating import SAMPLE, CalibrationData
from edgeda.pipeline.source_model import Outcome, SourceModel
from edgeda.training.batch_norm import update_batch_norm
from edgeda.training.domain import accuracy, probabilities

# Both are set by judgement, wide enough that only a wrecked network fails them.
SOURCE_LOSS = 0.15
"""Accuracy on the source may fall by this much."""
CLASSES_KEPT = 0.6
"""The number of classes in use on the target may fall to this share."""
SOURCE_SAMPLE = 1024


def check(outcome: Outcome, model: SourceModel, target: CalibrationData) -> Outcome:
    """A network that diverged or collapsed gives way to the one that was there before."""
    learnt = outcome.adapted and outcome.network is not model.network
    if learnt and (fault := _fault(outcome.network, model, target.corrected(outcome.correction))):
        return model.kept(Objection(f"adaptation {fault}", "Use --method auto with the default recipe."))
    return outcome


def _fault(network: Network, model: SourceModel, target: CalibrationData) -> str:
    sample = target.domain.subsample(SAMPLE)
    unadapted, predictions = probabilities(model.network, sample), probabilities(network, sample)
    if not np.isfinite(predictions).all():
        return "diverged"
    if classes_in_use(predicted_shares(predictions)) < CLASSES_KEPT * classes_in_use(predicted_shares(unadapted)):
        return "collapsed onto a few classes"
    if model.source is not None:
        source, renormalised = model.source.subsample(SOURCE_SAMPLE), network.copy()
        update_batch_norm(renormalised, source)  # the target's statistics may rightly not suit the source
        before, now = accuracy(model.network, source), max(accuracy(renormalised, source), accuracy(network, source))
        if now < before - SOURCE_LOSS:
            return f"diverged, taking accuracy on the source from {before:.0%} to {now:.0%}"
    return ""
