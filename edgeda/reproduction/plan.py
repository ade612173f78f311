"""Listing the runs of one experiment, as the user narrows it, and making those that have no record yet."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgeda.nn import plugins
from edgeda.pipeline.choices import MethodSpec, name_of
from edgeda.progress import Progress
from edgeda.reproduction import records
from edgeda.reproduction.experiments import EXPERIMENTS
from edgeda.reproduction.records import RunKey
from edgeda.reproduction.tasks import TaskData, TransferTask
from edgeda.reproduction.trial import trial
from edgeda.training.checkpoints import digest
from edgeda.training.hardware import choose_device

notes = logging.getLogger("edgeda.runs")


def shared_settings(changes: dict[str, Any], device: str) -> dict[str, Any]:
    """The user's changes to the recipe, and whether there is a GPU."""
    return {**changes, "gpu": choose_device(device).type == "cuda"}


@dataclass(frozen=True)
class Plan:
    """An experiment with the user's choices. Where `methods` or `seeds` is empty, the experiment's own are used."""

    name: str
    methods: Sequence[MethodSpec]
    seeds: Sequence[int]
    changes: dict[str, Any]
    """The user's changes to the recipe."""
    device: str
    folder: Path

    @property
    def shared(self) -> dict[str, Any]:
        """The settings that all runs in one table have in common."""
        return shared_settings(self.changes, self.device)

    def carry_out(self, task: TransferTask, split: TaskData, progress: Progress) -> int:
        """Make and record the task's runs, except those whose record is current. Returns how many were made."""
        data = digest(array for part in (split.source, split.adapt, split.test) for array in (part.windows.x, part.y))
        made, store = 0, self.folder / "records"
        for run, method in self._runs(task):
            recipe = EXPERIMENTS[self.name].changes(task, run.method, self.shared["gpu"]) | run.setting | self.changes
            code = [plugins.source_text(method), plugins.source_text(str(recipe.get("network")))]
            origin = digest([version("edgeda"), data, sorted(recipe.items()), *code])
            if run.path(store).exists() and records.read(run.path(store)).origin == origin:
                continue
            record = trial(run, task, split, method, recipe, self.device, self.folder / "checkpoints", progress)
            replace(record, origin=origin).save(store)
            notes.info("%s: %.1f%% in %.0f s", run, 100 * record.score, record.seconds)
            made += 1
        return made

    def _runs(self, task: TransferTask) -> Iterator[tuple[RunKey, MethodSpec]]:
        experiment = EXPERIMENTS[self.name]
        for k, seed in enumerate(self.seeds or experiment.seeds):
            for method in self.methods or experiment.methods:
                if self.seeds or k == 0 or method not in experiment.once:
                    for setting in experiment.grid(name_of(method)):
                        yield RunKey(self.name, task.name, name_of(method), seed, setting, self.shared), method
