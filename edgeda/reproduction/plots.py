"""The pictures that go with the tables."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgeda.reproduction.records import Record
from edgeda.reproduction.tables import Row


def accuracy(rows: Sequence[Row], records: Sequence[Record]) -> Figure:
    """A panel per task: bars are measured, and diamonds published."""
    rows = [row for row in rows if row.status == "measured"]
    columns = [column for column in rows[0].cells if any(row.cells[column].mean is not None for row in rows)]
    across, down = min(4, len(columns)), -(-len(columns) // 4)
    page = Figure((1.5 + 3 * across, (1 + 0.25 * len(rows)) * down), layout="constrained")
    for k, column in enumerate(columns, 1):
        panel = page.add_subplot(down, across, k, title=column, xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
        cells = [row.cells[column] for row in rows]
        means, deviations, published = 100 * np.array([(c.mean, c.deviation, c.published) for c in cells], float).T
        panel.barh(range(len(rows)), means, xerr=np.nan_to_num(deviations), label="measured")
        panel.plot(published, range(len(rows)), "D", color="C1", markersize=4, label="published")
        panel.set_yticks(range(len(rows)), [row.method * (k % across == 1 % across) for row in rows])
    page.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return page


def sensitivity(rows: Sequence[Row], records: Sequence[Record]) -> Figure:
    tasks, methods = (sorted({getattr(record.run, key) for record in records}) for key in ("task", "method"))
    page = Figure((3.2 * (2 + len(methods)), 3 * len(tasks)), layout="constrained")
    for task, (margins, weights, *courses) in zip(
        tasks, page.subplots(len(tasks), 2 + len(methods), sharey=True, squeeze=False), strict=True
    ):
        for method, course in zip(methods, courses, strict=True):
            found = [record for record in records if (record.run.task, record.run.method) == (task, method)]
            varied = [record for record in found if "margin" not in record.run.setting]
            _means(weights, [(*record.run.setting.values(), record.score) for record in varied], method)
            if len(varied) < len(found):
                usual = [r for r in found if "margin" in r.run.setting or r.run.setting == {"gamma": 0.01}]
                _means(margins, [(record.recipe["margin"], record.score) for record in usual], method)
            for record in sorted(varied, key=lambda record: list(record.run.setting.values())):
                if record.run.seed == min(other.run.seed for other in varied) and record.curve:
                    steps, scores = np.transpose(record.curve)
                    course.plot(steps, 100 * scores, label=f"γ = {max(record.run.setting.values()):g}")
            course.set(title=f"{method} during training", xlabel="step")
        weights.axhline(
            100 * np.mean([r.before for r in records if r.run.task == task]), color="grey", ls=":", label="start"
        )
        margins.set(title=task, xlabel="m", xscale="log", ylabel="accuracy, %")
        weights.set(xlabel="γ", xscale="log")
        for panel in (margins, weights):
            panel.xaxis.set_major_formatter("{x:g}")
        for panel in (weights, *courses):
            if panel.lines:
                panel.legend(fontsize=8)
    return page


def stability(rows: Sequence[Row], records: Sequence[Record]) -> Figure:
    methods = [row.method for row in rows if row.status == "measured"]
    page = Figure((7, 1 + 0.4 * len(methods)), layout="constrained")
    panel = page.subplots()
    panel.scatter(
        [100 * (r.score - r.before) for r in records], [methods.index(r.run.method) for r in records], alpha=0.6
    )
    panel.axvline(0, color="grey", ls=":")
    panel.set_yticks(range(len(methods)), methods)
    panel.set(xlabel="points above the source-only model, a dot per setting", ylim=(len(methods) - 0.5, -0.5))
    return page


def _means(panel: Axes, points: list[tuple[float, ...]], label: str) -> None:
    values = sorted({value for value, _ in points})
    panel.plot(values, [100 * np.mean([s for v, s in points if v == value]) for value in values], "o-", label=label)
