"""`reproduce`: run what has no record yet, and write the table and the plot from all the records."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from edgeda.data.plots import save
from edgeda.errors import InputError
from edgeda.io import atomic, outputs
from edgeda.pipeline.adapter import Settings
from edgeda.pipeline.choices import ChosenMethod, MethodSpec, RecipeChanges, RecipeSpec
from edgeda.progress import Progress, silent
from edgeda.reproduction import plots, point_clouds, records, tables
from edgeda.reproduction.experiments import EXPERIMENTS, Experiment
from edgeda.reproduction.field import tables as field_tables
from edgeda.reproduction.field.pairs import chosen_pairs
from edgeda.reproduction.field.runs import FieldPlan, left_out
from edgeda.reproduction.field.tables import FieldTable
from edgeda.reproduction.library import Library
from edgeda.reproduction.plan import Plan, shared_settings
from edgeda.reproduction.records import Record, RunKey
from edgeda.reproduction.tasks import TransferTask

NAMES = (*EXPERIMENTS, "point-clouds", "field")
_STUDIES = {
    "sensitivity": (tables.sensitivity_rows, plots.sensitivity),
    "stability": (tables.stability_rows, plots.stability),
}


@dataclass(frozen=True)
class Reproduction:
    """What `reproduce` wrote, and the table's contents."""

    table: str
    plot: str | None
    """The paths of the table and of its plot. There is no plot if nothing has been run."""
    rows: list[tables.Row]
    notes: list[str]
    ran: int
    """How many runs were made by this call."""
    field_tables: list[FieldTable] = field(default_factory=list)
    """The tables of `field`, which has no `rows` and no plot."""


def reproduce(
    name: str,
    *,
    data: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    tasks: Sequence[str] = (),
    methods: Sequence[MethodSpec] = (),
    seeds: Sequence[int] = (),
    steps: int | None = None,
    network: str | None = None,
    recipe: RecipeSpec | None = None,
    device: str = "auto",
    shapes: Sequence[str] = (),
    with_source: bool | None = None,
    tables_only: bool = False,
    progress: Progress = silent,
) -> Reproduction:
    """Run one of the papers' experiments, and write its table of published and measured scores, with a plot.

    `tasks`, `methods` and `seeds` narrow what is run. The table also holds earlier runs with the same settings.

    `field` measures `adapt` itself on real pairs, which `tasks` names. `shapes` and `with_source` narrow it too, and
    `tables_only` runs nothing.
    """
    if name not in NAMES:
        raise InputError(f"`{name}` is not an experiment. Choose from {', '.join(NAMES)}.")
    if name == "field":
        if methods or network:
            raise InputError("`field` measures `adapt` with its own choices. Leave out --methods and --network.")
        data = data or os.environ.get("EDGEDA_DATA") or None
    elif shapes or with_source is not None or tables_only:
        raise InputError(
            f"`{name}` has no --shapes, --with-source, --without-source or --tables-only. They are for `field`."
        )
    if data is not None and not Path(data).is_dir():
        raise InputError(f"{data}: is not a folder. Give the one that holds the data sets, or leave out --data.")
    folder = Path(out or Path("results", name))
    library = Library(None if data is None else Path(data), progress)
    if name == "field":
        changes = RecipeChanges.of(recipe, steps, None).values
        settings = Settings(steps=steps, recipe=recipe, device=device, progress=progress)
        shared = shared_settings(changes, device)
        runs = FieldPlan(chosen_pairs(tasks), shapes, seeds, with_source, shared, settings, folder)
        return _field(runs, library, changes, tables_only)
    outputs.check(folder / "table.md", outputs.TABLE)
    outputs.check(folder / "plot.png", outputs.PICTURE)
    if name == "point-clouds":
        return _point_clouds(folder, methods, seeds, steps)
    experiment = EXPERIMENTS[name]
    changes = RecipeChanges.of(recipe, steps, network).values
    for method in methods:
        ChosenMethod.of(method, has_source=True)
    plan = Plan(name, methods, seeds, changes, device, folder)
    ran, not_run = _run_tasks(plan, _chosen(experiment, tasks), library)
    found = _recorded(folder, name, plan.shared)
    tabulate, draw = _STUDIES.get(name, (tables.accuracy_rows, plots.accuracy))
    rows = tabulate(name, experiment, found)
    remarks = [experiment.notes, *tables.conditions(found, changes), *not_run]
    return _written(folder, experiment.title, rows, remarks, partial(draw, rows, found) if found else None, ran)


def _run_tasks(plan: Plan, tasks: Sequence[TransferTask], library: Library) -> tuple[int, list[str]]:
    """How many runs were made, and a remark for each data set that is missing."""
    ran, missing = 0, dict[str, list[str]]()
    for task in tasks:
        if reason := library.why_missing([task.source, task.target, task.test]):
            missing.setdefault(reason, []).append(task.column)
        else:
            ran += plan.carry_out(task, task.split(library), library.progress)
    return ran, [f"Not run: {', '.join(dict.fromkeys(columns))}. {reason}" for reason, columns in missing.items()]


def _chosen(experiment: Experiment, names: Sequence[str]) -> list[TransferTask]:
    if unknown := [name for name in names if not any(task.is_called(name) for task in experiment.tasks)]:
        raise InputError(
            f"`{unknown[0]}` is not a task. Choose from {', '.join(task.name for task in experiment.tasks)}."
        )
    return [task for task in experiment.tasks if not names or any(map(task.is_called, names))]


def _recorded(folder: Path, name: str, changes: dict[str, Any]) -> list[Record]:
    found = map(records.read, sorted((folder / "records").glob("*.json")))
    return [record for record in found if (record.run.experiment, record.run.changes) == (name, changes)]


def _field(plan: FieldPlan, library: Library, changes: dict[str, Any], tables_only: bool) -> Reproduction:
    page = plan.folder / "table.md"
    outputs.check(page, field_tables.PAGE)
    ran = 0 if tables_only else plan.carry_out(library)
    with atomic.locked(plan.folder):  # or a process that read the records earlier could write its page later
        found = plan.recorded()
        made = field_tables.tabulate(found)
        remarks = [*tables.changed(changes), *left_out(found, library), *field_tables.refusals(found)]
        outputs.write(page, field_tables.markdown(made, remarks).encode(), field_tables.PAGE)
    return Reproduction(str(page), None, [], remarks, ran, made)


def _point_clouds(folder: Path, methods: Sequence[MethodSpec], seeds: Sequence[int], steps: int | None) -> Reproduction:
    if unknown := [method for method in methods if method not in point_clouds.METHODS]:
        raise InputError(f"`{unknown[0]}` does not move point clouds. Choose from {', '.join(point_clouds.METHODS)}.")
    changes, chosen = {"steps": steps}, methods or point_clouds.METHODS
    runs = [
        RunKey("point-clouds", "shift", str(method), seed, {}, changes)
        for seed in seeds or range(3)
        for method in chosen
    ]
    runs = [run for run in runs if not run.path(folder / "records").exists()]
    for run in runs:
        point_clouds.trial(run, steps).save(folder / "records")
    found = _recorded(folder, "point-clouds", changes)
    rows = tables.gap_rows(point_clouds.METHODS, found)
    return _written(
        folder, point_clouds.TITLE, rows, [point_clouds.NOTES], partial(point_clouds.figure, found), len(runs)
    )


def _written(
    folder: Path, title: str, rows: list[tables.Row], remarks: list[str], draw: Callable[[], Figure] | None, ran: int
) -> Reproduction:
    outputs.write(folder / "table.md", tables.markdown(title, rows, remarks).encode(), outputs.TABLE)
    if draw:
        save(draw(), folder / "plot.png")
    return Reproduction(str(folder / "table.md"), str(folder / "plot.png") if draw else None, rows, remarks, ran)
