"""Turning the records of runs into a table of published and measured scores."""

import math
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgeda.methods import METHODS
from edgeda.reproduction.experiments import Experiment
from edgeda.reproduction.records import Record

PUBLISHED: dict[str, dict[str, list[float]]] = tomllib.loads(
    Path(__file__).with_name("published.toml").read_text("utf-8")
)
"""By experiment and method: the published percentage in each column."""
_SHOWN = ("network", "steps", "batch", "optimiser", "learning_rate", "augmentation")


@dataclass(frozen=True)
class Cell:
    """One method's published and measured score in one column, as shares from 0 to 1."""

    published: float | None = None
    mean: float | None = None
    deviation: float | None = None
    """The sample standard deviation over seeds."""
    remark: str = ""

    @classmethod
    def of(cls, per_seed: Sequence[float], published: float = math.nan, remark: str = "") -> "Cell":
        """Summarise the scores of some seeds. `published` is in percent, and NaN if there is none."""
        mean = float(np.mean(per_seed)) if per_seed else None
        deviation = float(np.std(per_seed, ddof=1)) if len(per_seed) > 1 else None
        return cls(None if math.isnan(published) else published / 100, mean, deviation, remark)

    @classmethod
    def over_tasks(
        cls, scores: dict[tuple[int, str], float], tasks: int, seeds: int, noun: str, published: float = math.nan
    ) -> "Cell":
        """Average scores by seed and task. The remark says if that is over fewer `tasks` or `seeds` than it should be.

        `noun` is what the remark calls the tasks.
        """
        by_seed = defaultdict[int, dict[str, float]](dict)
        for (seed, task), score in scores.items():
            by_seed[seed][task] = score
        # Seeds are comparable only over the same tasks.
        done = max((set(found) for found in by_seed.values()), key=len, default=set())
        means = [float(np.mean(list(found.values()))) for found in by_seed.values() if set(found) == done]
        if 0 < len(done) < tasks:
            return cls.of(means, published, f"{len(done)} of {tasks} {noun}")
        return cls.of(means, published, f"n = {len(means)}" if 0 < len(means) < seeds else "")

    def measured(self) -> str:
        """The measured score as a table shows it, in percent."""
        text = "not run" if self.mean is None else f"{100 * self.mean:.1f}"
        text += "" if self.deviation is None else f" ± {100 * self.deviation:.1f}"
        return f"{text} ({self.remark})" if self.remark else text


@dataclass(frozen=True)
class Row:
    """One method's line of a table."""

    method: str
    status: str
    """`measured`, `not run`, or `quoted` for a published method that edgeda does not have."""
    seeds: int
    cells: dict[str, Cell]


def accuracy_rows(name: str, experiment: Experiment, records: Sequence[Record]) -> list[Row]:
    """A row for each method, with a column for each task or set of tasks."""
    columns = defaultdict[str, set[str]](set)
    for task in experiment.tasks:
        columns[task.column].add(task.name)
    if experiment.averaged:
        columns["Mean"] = {task.name for task in experiment.tasks}

    def cell(found: list[Record], tasks: set[str], published: float) -> Cell:
        scores = {(record.run.seed, record.run.task): record.score for record in found if record.run.task in tasks}
        return Cell.over_tasks(scores, len(tasks), len({record.run.seed for record in found}), "tasks", published)

    return _rows(
        name, experiment.methods, records, list(columns), lambda found, k, value: cell(found, columns[k], value)
    )


def stability_rows(name: str, experiment: Experiment, records: Sequence[Record]) -> list[Row]:
    """A row for each method: how many of its settings beat the source-only model, and the range of their scores."""

    def cell(found: list[Record], column: str, published: float) -> Cell:
        if not found:
            return Cell.of([], published)
        above, scores = [r.score > r.before for r in found], [r.score for r in found]
        return {
            "Above source-only": Cell.of([float(np.mean(above))], published, f"{sum(above)} of {len(above)}"),
            "Source-only": Cell.of([float(np.mean([r.before for r in found]))]),
            "Worst": Cell.of([min(scores)]),
            "Median": Cell.of([float(np.median(scores))]),
            "Best": Cell.of([max(scores)]),
        }[column]

    return _rows(
        name, experiment.methods, records, ["Above source-only", "Source-only", "Worst", "Median", "Best"], cell
    )


def sensitivity_rows(name: str, experiment: Experiment, records: Sequence[Record]) -> list[Row]:
    """A row for each method and setting, with a column for each task."""
    rows, tasks = [], {task.column: task.name for task in experiment.tasks}
    for method in dict.fromkeys([*experiment.methods, *(record.run.method for record in records)]):
        for setting in experiment.grid(method):
            found = [record for record in records if (record.run.method, record.run.setting) == (method, setting)]
            cells = {
                k: Cell.of([record.score for record in found if record.run.task == task]) for k, task in tasks.items()
            }
            ((key, value),) = setting.items()
            rows.append(_row(f"{method}, {'m' if key == 'margin' else 'γ'} = {value:g}", found, cells, quoted=False))
    return rows


def gap_rows(methods: Sequence[str], records: Sequence[Record]) -> list[Row]:
    """A row for each method that moves point clouds: its final gap and its path's length, relative to the first gap."""

    def cell(found: list[Record], column: str, published: float) -> Cell:
        return Cell.of([(r.score if column == "Gap at the end" else r.details["way"]) / r.before for r in found])

    return _rows("", methods, records, ["Gap at the end", "Way travelled"], cell)


def _rows(
    name: str,
    methods: Iterable[str],
    records: Sequence[Record],
    columns: list[str],
    cell: Callable[[list[Record], str, float], Cell],
) -> list[Row]:
    published, rows = PUBLISHED.get(name, {}), []
    for method in dict.fromkeys([*published, *methods, *(record.run.method for record in records)]):
        found, values = [record for record in records if record.run.method == method], published.get(method, [])
        cells = {
            column: cell(found, column, values[k] if k < len(values) else math.nan) for k, column in enumerate(columns)
        }
        rows.append(_row(method, found, cells, quoted=method in published and method not in METHODS))
    return rows


def _row(title: str, found: list[Record], cells: dict[str, Cell], quoted: bool) -> Row:
    status = "measured" if found else "quoted" if quoted else "not run"
    return Row(title, status, len({record.run.seed for record in found}), cells)


def changed(changes: dict[str, Any]) -> Iterator[str]:
    """A note on the user's changes to the recipe, if there are any."""
    if changes:
        yield f"Changed from the experiment's own settings: {', '.join(f'{k} = {v}' for k, v in changes.items())}."


def conditions(found: Sequence[Record], changes: dict[str, Any]) -> Iterator[str]:
    """Notes on the settings and data that the runs were really made with, as their records say."""
    yield from changed(changes)
    recipes: dict[str, dict[str, None]] = {}
    for record in found:
        recipes.setdefault(", ".join(f"{key} {record.recipe[key]}" for key in _SHOWN), {})[record.run.method] = None
    yield from (f"{', '.join(methods)}: {recipe}." for recipe, methods in recipes.items())
    if any(record.recipe["network"].startswith("resnet") for record in found):
        yield "The ResNet's weights are torchvision's first ImageNet weights, from timm, under a bottleneck of 256."
    if any(record.recipe["cached"] for record in found):
        yield "The ResNet was NOT fine-tuned: only the bottleneck and the classifier trained, on its cached features."
    if found:
        yield f"Read from {' and '.join(sorted({record.data for record in found}))}; see datasets/README.md."


def markdown(title: str, rows: Sequence[Row], notes: Iterable[str]) -> str:
    """The table as a Markdown page, with `notes` as a list below it."""
    paired = {column for row in rows for column, cell in row.cells.items() if cell.published is not None}

    def text(row: Row, column: str) -> str:
        cell = row.cells[column]
        published = "–" if cell.published is None else f"{100 * cell.published:.1f}"
        measured = cell.measured()
        return published if row.status == "quoted" else f"{published} / {measured}" if column in paired else measured

    head = ["Method", "Status", "Seeds", *rows[0].cells]
    body = [[escaped(row.method), row.status, str(row.seeds or ""), *(text(row, k) for k in row.cells)] for row in rows]
    legend = f"In %{', as published / measured' if paired else ''}. ± is the deviation over seeds."
    return "\n".join([f"# {title}", "", legend, "", *grid(head, body), "", *(f"- {note}" for note in notes), ""])


def grid(head: Sequence[str], body: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a Markdown table, with its columns aligned."""
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    return [f"| {' | '.join(map(str.ljust, line, widths))} |" for line in (head, ["-" * n for n in widths], *body)]


def escaped(text: str) -> str:
    """`text` as Markdown that shows just that text."""
    return "".join(f"\\{letter}" if letter in "\\|<>[]*`" else letter for letter in text)
