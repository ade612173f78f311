"""Set the thresholds of `EvenShares` on all data sets but one, and count their mistakes on that one.

It reads the source models that `edgeda reproduce field` left in FOLDER: python benchmarks/choice.py FOLDER
"""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import edgeda
from edgeda.calibration.choice import FEWEST_TO_LEARN, EvenShares
from edgeda.calibration.diagnostics import ShiftDiagnostics
from edgeda.pipeline.calibrating import CalibrationData, calibrate
from edgeda.reproduction.field.pairs import PAIRS
from edgeda.reproduction.library import Library
from protocol import DATA

EVEN = 0.2
"""A target counts as even if under this share of its windows would have to change class to give the source's shares."""
WRONGLY_PASSED = 3
"""Passing an uneven target costs so many times as much as refusing an even one."""
GRID = (0.3, 0.38, 0.46), (0.5, 0.65, 0.8), (0.2, 0.24, 0.28), (0.02, 0.035, 0.05, 0.065)


@dataclass(frozen=True)
class Case:
    data_set: str
    even: bool
    found: ShiftDiagnostics


def cases(folder: Path) -> Iterator[Case]:
    for pair in (pair for pair in PAIRS if not pair.confirmation):
        data = pair.read(Library(DATA))
        for path in sorted(folder.glob(f"models/{pair.name}-*.edgeda")):
            adapter, seed = edgeda.Adapter(None, model=path), int(path.name.split("-")[1])
            for target in (data.target(shape, seed) for shape in pair.shapes):
                windows, _ = adapter.read_target(target.data)
                model = adapter.source_model(windows)
                found = calibrate(model, CalibrationData.of(windows, None, model, adapter.context)).diagnostics
                known = np.unique(data.source["y"][data.source["y"] >= 0])
                counts = np.bincount(target.y[target.y >= 0], minlength=known.max() + 1)
                shared = np.minimum(counts[known] / counts.sum(), found.source.class_prior).sum()
                if found.windows >= FEWEST_TO_LEARN:
                    yield Case(pair.source[0].rpartition("/")[0], 1 - shared < EVEN, found)


def mistakes(rule: EvenShares, among: list[Case]) -> np.ndarray:
    """How many uneven targets it passes, and how many even ones it refuses."""
    verdicts = [(case.even, rule.passes(case.found)) for case in among]
    return np.array([verdicts.count((False, True)), verdicts.count((True, False))])


def main() -> None:
    found, rules = list(cases(Path(sys.argv[1]))), [EvenShares(*values) for values in itertools.product(*GRID)]
    total = np.zeros(2, int)
    for name in dict.fromkeys(case.data_set for case in found):
        others, own = ([case for case in found if (case.data_set == name) == wanted] for wanted in (False, True))
        best = min(rules, key=lambda rule: mistakes(rule, others) @ [WRONGLY_PASSED, 1])
        total += mistakes(best, own)
        print(f"{name}: {mistakes(best, own)} with {best}")
    even = sum(case.even for case in found)
    print(f"Left out: passed {total[0]} of {len(found) - even} uneven targets, refused {total[1]} of {even} even ones")
    print("The thresholds in use:", mistakes(EvenShares(), found))


if __name__ == "__main__":
    main()
