"""`mobileda`: a larger network is adapted by `auto`, and then teaches the one that goes on the device."""

from dataclasses import replace

from edgeda.errors import InputError
from edgeda.methods import Task
from edgeda.methods.mobileda import Distillation
from edgeda.pipeline.auto import auto
from edgeda.pipeline.calibrating import Calibration, CalibrationData, calibrate
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.source_model import Outcome, SourceModel
from edgeda.pipeline.source_training import with_other_network
from edgeda.training.batch_norm import update_batch_norm
from edgeda.training.loop import Trainer


def mobileda(model: SourceModel, target: CalibrationData, calibration: Calibration, context: RunContext) -> Outcome:
    """Train a teacher on the source, adapt it, and distil it into a copy of the source model's network."""
    assert model.source is not None
    if model.preprocessor.trunk:
        raise InputError("`mobileda` trains whole networks, not cached features. Choose another network or method.")
    recipe, family = context.recipe, "cnn1d" if len(model.network.input_shape) == 2 else "cnn2d"
    name = family if recipe.network in (f"{family}-small", f"{family}-tiny") else f"{family}-large"
    teaching = context.in_role("Teacher: ")
    larger = with_other_network(model, name, teaching)
    teacher = auto(larger, target, calibrate(larger, target), teaching)
    if teacher.network in (larger.network, model.earlier):  # it learnt nothing that a student could be taught
        return auto(model, target, calibration, context)
    student, target = model.network.copy(), target.corrected(teacher.correction)
    method = Distillation(Task(student, recipe, len(model.source), len(target.domain)), teacher.network)
    context.train("Distilling", Trainer(method, model.source, target.domain, context.steps(1 - recipe.source_share)))
    update_batch_norm(student, model.source, target.domain)
    return replace(teacher, network=student, decision=f"Distilled from a `{name}` teacher. {teacher.decision}")
