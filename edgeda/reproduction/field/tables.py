"""Turning the records of field runs into tables of accuracy, harm and the estimate's error."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from edgeda.errors import counted
from edgeda.io.outputs import Output
from edgeda.reproduction.field.pairs import PAIRS, FieldPair
from edgeda.reproduction.field.records import FieldRecord
from edgeda.reproduction.field.shapes import IDLE_SHARES, SHAPES
from edgeda.reproduction.tables import Cell, escaped, grid

HARMFUL_LOSS, FAR_TOO_HIGH = 0.05, 0.15
"""A run that loses more did harm, and an estimate that is higher by more misleads. Set by judgement."""
LEAST_GAIN = 0.02
"""A smaller gain is taken as noise, of which no share can be kept. Set by judgement."""
_TITLE = "# The field pairs"
_SENSORS = {"csi": "CSI", "imu": "IMU", "meters": "meters"}
_NONE = Cell(remark="–")

Records = Sequence[FieldRecord]
Cells = dict[str, Cell]


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_TITLE) + 1) == f"{_TITLE}\n".encode()


PAGE = Output("a table of the field pairs", _is_page)


@dataclass(frozen=True)
class FieldRow:
    """A table's line for one pair or for several, and how many seeds and runs it rests on."""

    name: str
    seeds: int
    runs: int
    cells: Cells


@dataclass(frozen=True)
class FieldTable:
    """One table of the page, and how many seeds and runs it rests on."""

    title: str
    legend: str
    seeds: int
    runs: int
    rows: list[FieldRow]


def tabulate(records: Records) -> list[FieldTable]:
    """The tables that these records have something for."""
    windowed = [record for record in records if record.run.shape in SHAPES]
    tables = [
        *_by_source("Balanced accuracy", "The mean recall of the test set's classes.", windowed, _accuracy),
        _table(
            "Gain kept without the source",
            "The gain in balanced accuracy without the source, as a share of that with it, over the runs that were "
            f"made both ways. In brackets are the two gains. A gain under {100 * LEAST_GAIN:g} points has no share.",
            _made_both_ways(windowed),
            _gain_kept,
        ),
        _spliced([record for record in records if record.run.shape in IDLE_SHARES]),
        *_by_source(
            "Harm",
            "Changes from the unadapted model, in points: the worst mean of a pair's balanced accuracy in one shape, "
            "and the worst mean of a class's recall over a pair's runs whose target lacks that class.",
            records,
            _harm,
        ),
        *_by_source(
            "The estimate",
            "Against the accuracy on data like the target. The error is the mean absolute one, in points, of the runs "
            "that give a number. The share within the range is of the runs that give one. The others are of all runs.",
            records,
            _estimate,
        ),
    ]
    return [table for table in tables if table.rows]


def markdown(tables: Sequence[FieldTable], notes: Iterable[str]) -> str:
    """The tables as a Markdown page, with `notes` as a list below them."""
    lines = [_TITLE, "", "In %. ± is the deviation over seeds. docs/field.md describes the protocol.", ""]
    for table in tables:
        head = ["Data", "Seeds", "Runs", *table.rows[0].cells]
        body = [[row.name, str(row.seeds), str(row.runs), *map(_text, row.cells.values())] for row in table.rows]
        basis = f"From {counted(table.runs, 'run')} of {counted(table.seeds, 'seed')}."
        lines += [f"## {table.title}", "", f"{table.legend} {basis}", "", *grid(head, body), ""]
    return "\n".join([*lines, *(f"- {note}" for note in notes), ""])


def refusals(records: Records) -> list[str]:
    """A note for each run whose target `adapt` refused."""
    return [f"Refused, and scored as unadapted: {k.run}. {escaped(k.refusal)}" for k in records if k.refusal]


def _text(cell: Cell) -> str:
    return escaped(cell.remark if cell.mean is None and cell.remark else cell.measured())


def _by_source(title: str, legend: str, records: Records, cells: Callable[[Records], Cells]) -> Iterator[FieldTable]:
    for with_source, word in ((True, "with"), (False, "without")):
        found = [record for record in records if record.run.with_source == with_source]
        yield _table(f"{title}, {word} the source", legend, found, cells)


def _table(title: str, legend: str, records: Records, cells: Callable[[Records], Cells]) -> FieldTable:
    rows = []
    for name, pairs in _row_pairs():
        names = {pair.name for pair in pairs}
        if found := [record for record in records if record.run.pair in names]:
            done = len({record.run.pair for record in found})
            count = f"{done} of {len(pairs)}" if done < len(pairs) else done
            label = name if len(pairs) == 1 else f"{name}, {count} pairs"
            rows.append(FieldRow(label, _seeds(found), len(found), cells(found)))
    return FieldTable(title, legend, _seeds(records), len(records), rows)


def _row_pairs() -> Iterator[tuple[str, list[FieldPair]]]:
    """Each row's name and pairs. Confirmation pairs and spliced streams never share a row with the field pairs."""
    for confirmation, heading, mark in ((False, "Field", ""), (True, "Confirmation", " (confirmation)")):
        pairs = [pair for pair in PAIRS if pair.confirmation == confirmation]
        yield heading, [pair for pair in pairs if pair.sensor in _SENSORS]
        for sensor, title in _SENSORS.items():
            yield f"{heading} {title}", [pair for pair in pairs if pair.sensor == sensor]
        yield from ((pair.name + mark, [pair]) for pair in pairs)


def _seeds(records: Records) -> int:
    return len({record.run.seed for record in records})


def _in_shape(records: Records, shape: str) -> list[FieldRecord]:
    return [record for record in records if record.run.shape == shape]


def _gain(record: FieldRecord) -> float:
    return record.after.balanced_accuracy - record.before.balanced_accuracy


def _exceeds(value: float, limit: float) -> bool:
    """In floats 0.8 − 0.75 is over 0.05, and small test sets often give such round figures."""
    return round(value, 9) > limit


def _mean(values: Sequence[float]) -> Cell:
    return Cell(mean=fmean(values)) if values else _NONE


def _accuracy(records: Records) -> Cells:
    def cell(found: Records, score: Callable[[FieldRecord], float]) -> Cell:
        scores = {(record.run.seed, record.run.pair): score(record) for record in found}
        return Cell.over_tasks(scores, len({record.run.pair for record in records}), _seeds(records), "pairs")

    adapted = {shape: cell(_in_shape(records, shape), lambda each: each.after.balanced_accuracy) for shape in SHAPES}
    return {"Unadapted": cell(records, lambda each: each.before.balanced_accuracy), **adapted}


def _made_both_ways(records: Records) -> list[FieldRecord]:
    runs = [record.run for record in records]
    return [record for record in records if replace(record.run, with_source=not record.run.with_source) in runs]


def _gain_kept(records: Records) -> Cells:
    def gain(found: Records, with_source: bool) -> float:
        gains = ((each.run.pair, _gain(each)) for each in found if each.run.with_source == with_source)
        return fmean(_means(gains).values())

    def cell(found: Records) -> Cell:
        if not found:
            return Cell()
        kept, full = gain(found, with_source=False), gain(found, with_source=True)
        gains = f"{100 * kept:+.1f} of {100 * full:+.1f}"
        return Cell(remark=f"– ({gains})") if _exceeds(LEAST_GAIN - full, 0) else Cell(mean=kept / full, remark=gains)

    return {shape: cell(_in_shape(records, shape)) for shape in SHAPES}


def _spliced(records: Records) -> FieldTable:
    rows = []
    for with_source, word in ((True, "with"), (False, "without")):
        for shape, share in IDLE_SHARES.items():
            if found := [record for record in _in_shape(records, shape) if record.run.with_source == with_source]:
                cells = {
                    "Accuracy before": Cell.of([record.before.accuracy for record in found]),
                    "Accuracy after": Cell.of([record.after.accuracy for record in found]),
                    "Balanced before": Cell.of([record.before.balanced_accuracy for record in found]),
                    "Balanced after": Cell.of([record.after.balanced_accuracy for record in found]),
                }
                rows.append(FieldRow(f"{share:.0%} idle, {word} the source", _seeds(found), len(found), cells))
    legend = "On a test stream that is as idle as the target."
    return FieldTable("Spliced streams", legend, _seeds(records), len(records), rows)


def _means(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    by_name = defaultdict[str, list[float]](list)
    for name, value in values:
        by_name[name].append(value)
    return {name: fmean(found) for name, found in by_name.items()}


def _worst_mean(changes: Iterable[tuple[str, float]]) -> Cell:
    if not (means := _means(changes)):
        return _NONE
    worst = min(means, key=means.__getitem__)
    return Cell(mean=means[worst], remark=worst)


def _harm(records: Records) -> Cells:
    several = len({record.run.pair for record in records}) > 1

    def where(record: FieldRecord, part: str) -> str:
        return f"{record.run.pair}, {part}" if several else part

    return {
        "Worst shape": _worst_mean((where(record, record.run.shape), _gain(record)) for record in records),
        f"Runs that lose over {100 * HARMFUL_LOSS:g}": _mean([_exceeds(-_gain(k), HARMFUL_LOSS) for k in records]),
        "Worst absent class": _worst_mean(
            (where(record, name), record.after.recall[name] - record.before.recall[name])
            for record in records
            for name in record.absent
            if name in record.before.recall
        ),
    }


def _estimate(records: Records) -> Cells:
    errors, too_high, within = [], [], []
    for record in records:
        if (truth := record.after.accuracy_like_target) is None:
            continue
        estimate, bounds = record.summary.get("estimated_accuracy"), record.summary.get("estimated_range")
        too_high.append(estimate is not None and _exceeds(estimate - truth, FAR_TOO_HIGH))
        if estimate is not None:
            errors.append(abs(estimate - truth))
        if bounds is not None:
            within.append(bounds[0] <= truth <= bounds[1])
    return {
        "Error": _mean(errors),
        f"Over {100 * FAR_TOO_HIGH:g} too high": _mean(too_high),
        "Gives a number": _mean([record.summary.get("estimated_accuracy") is not None for record in records]),
        "Within the range": _mean(within),
    }
