"""A paper's method, or the user's own: one training that goes on from the source model."""

from edgeda.calibration import choice
from edgeda.methods import AADA, Method, Task
from edgeda.pipeline.calibrating import Calibration, CalibrationData
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.source_model import Outcome, SourceModel
from edgeda.training.batch_norm import update_batch_norm
from edgeda.training.loop import Trainer


def run_method(
    kind: type[Method], model: SourceModel, target: CalibrationData, calibration: Calibration, context: RunContext
) -> Outcome:
    """Train a copy of the network with the method `kind`, unless the target's classes are clearly too uneven for it."""
    assert model.source is not None
    if not kind.uses_target:
        return model.unadapted()
    objection = choice.objection_to_alignment(calibration.diagnostics, model.classes.names)
    if objection and context.recipe.check_shares:
        return model.kept(objection)
    network, recipe = model.network.copy(), context.with_recipe(learning_rate=context.recipe.adaptation_rate).recipe
    method = kind(Task(network, recipe, len(model.source), len(target.domain)))
    if isinstance(method, AADA):
        method.autoencoder.restore(model.autoencoder)
    context.train("Adapting", Trainer(method, model.source, target.domain, context.steps(1 - recipe.source_share)))
    if recipe.statistics != "fixed":
        joint = recipe.statistics == "joint" and kind.encodes_source
        update_batch_norm(network, *((model.source, target.domain) if joint else (target.domain,)))
    return Outcome(network, True, f"Adapted with {kind.__name__}.")
