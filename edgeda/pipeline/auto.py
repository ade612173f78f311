"""`auto`, the default method: calibration, and then as much learning as the target supports."""

from edgeda.calibration.choice import Tier, choose
from edgeda.pipeline import self_training
from edgeda.pipeline.calibrating import Calibration, CalibrationData
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.source_model import Outcome, SourceModel


def auto(model: SourceModel, target: CalibrationData, calibration: Calibration, context: RunContext) -> Outcome:
    """Carry out what `calibration.choice` chooses, and say in words what was done."""
    # Without the source, nothing would hold the classes that an uneven target lacks.
    choice = choose(calibration.diagnostics, model.classes.names, context.recipe.any_shares and bool(model.source))
    correction, labelled = calibration.correction, calibration.target.labelled
    calibrated = f"Calibrated: {calibration.finding}. " if correction else ""

    if choice.objection is None:
        how = "by self-training and AADA" if model.source else "without the source data"
        decision = f"{calibrated}Adapted {how}, taking the target's class shares to be about the source's."
        return Outcome(self_training.with_even_shares(model, calibration, context), True, decision, "", correction)

    reason, advice = choice.objection.reason, choice.objection.advice
    if choice.tier is Tier.ANY_SHARES:
        decision = f"{calibrated}Adapted with care, for the classes that the target shows: {reason}."
        return Outcome(self_training.with_any_shares(model, calibration, context), True, decision, advice, correction)

    if labelled:
        network = self_training.with_labels_alone(model, labelled, context)
        return Outcome(network, True, f"{calibrated}Adapted to the labelled windows alone: {reason}.", "", correction)

    # An earlier adaptation is worth more than a glimpse of the same place, but not if the sensor has been turned.
    glimpse = model.earlier is not None and not choice.familiar and correction.turn is None
    if choice.tier is Tier.NOTHING or not correction or glimpse:
        return model.kept(choice.objection, familiar=choice.familiar and model.earlier is None)
    decision = f"{calibrated}Nothing more was learnt: {reason}."
    return Outcome(model.network, True, decision, advice, correction, choice.familiar)
