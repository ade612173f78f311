"""One run: adapt as `edgeda adapt` does, and only then look at the target's labels."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from edgeda.calibration.correction import NO_CORRECTION, Correction
from edgeda.nn.network import Network
from edgeda.pipeline.adapter import Adapter
from edgeda.pipeline.calibrating import CalibrationData, calibrate
from edgeda.pipeline.checks import check
from edgeda.pipeline.choices import STRATEGIES, MethodSpec
from edgeda.progress import Progress
from edgeda.reproduction.records import Record, RunKey
from edgeda.reproduction.tasks import TaskData, TransferTask
from edgeda.runtime.metrics import Evaluation
from edgeda.training.domain import accuracy, probabilities
from edgeda.training.loop import Trainer

CURVE_POINTS, CURVE_WINDOWS = 10, 500


def trial(
    run: RunKey,
    task: TransferTask,
    split: TaskData,
    method: MethodSpec,
    recipe: dict[str, Any],
    device: str,
    checkpoints: Path,
    progress: Progress,
) -> Record:
    """Train on the task's source, adapt to its target, and score both networks on its test windows."""
    began = time.perf_counter()
    adapter = Adapter(
        split.source,
        method=method,
        seed=run.seed,
        recipe=recipe,
        device=device,
        checkpoints=checkpoints,
        progress=progress,
    )
    # Nothing here is exported, so any module can train. And the method runs whatever the target's classes look like.
    adapter.context = replace(adapter.context.with_recipe(check_shares=False), exportable=False)
    windows, _ = adapter.read_target(split.adapt.windows)
    model, test = adapter.source_model(windows), adapter.source_data.fitted(split.test)
    scored = model.preprocessor.domain(test.windows, test.y, adapter.context)
    sample, curve = scored.subsample(CURVE_WINDOWS), list[list[float]]()

    def watch(trainer: Trainer) -> None:
        due = (curve[-1][0] if curve else 0) + trainer.steps / CURVE_POINTS
        if trainer.done >= min(due, trainer.steps):
            curve.append([trainer.done, accuracy(trainer.network.copy(), sample)])

    def score(network: Network, correction: Correction) -> float:
        predicted = probabilities(network, scored.corrected(correction, test.windows)).argmax(1)
        return getattr(Evaluation.of(test.y, predicted, model.classes.names), task.metric)

    context = replace(adapter.context.for_target(adapter.method.code), watch=watch)
    with context.seeded():
        target = CalibrationData.of(windows, None, model, context)
        calibration = calibrate(model, target)
        if method in STRATEGIES:  # they train behind the corrected front end
            sample = scored.corrected(calibration.correction, test.windows).subsample(CURVE_WINDOWS)
        outcome = adapter.method.learn(model, target, calibration, context)
    if method in STRATEGIES:  # falling back is part of `auto`, but for a paper's method it would hide a failure
        outcome = check(outcome, model, target)
    before = score(model.network, NO_CORRECTION)
    record = Record(
        run,
        score(outcome.network, outcome.correction) if outcome.adapted else before,
        before,
        curve,
        round(time.perf_counter() - began, 1),
        context.recipe.model_dump(),
        "prepared .npz files" if split.prepared else "files in the makers' layout",
        details={"decision": outcome.decision, "windows": [len(split.source), len(windows), len(test)]},
    )
    adapter.clear_checkpoints("target")  # those of the source serve the other methods
    return record
