"""Fit the line behind `estimated_accuracy` on all data sets but one, and score it on that one.

It reads the records that `edgeda reproduce field` left in FOLDER: python benchmarks/estimate.py FOLDER
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np

from edgeda.calibration.estimate import ABOVE_SOURCE
from edgeda.reproduction.field import records
from edgeda.reproduction.field.pairs import PAIRS

DATA_SETS = {pair.name: pair.source[0].rpartition("/")[0] for pair in PAIRS}
TOO_HIGH = 0.15


def main() -> None:
    runs = [r for r in map(records.read, Path(sys.argv[1]).glob("records/*.json")) if r.run.with_source]
    found = [r for r in runs if None not in (r.summary.get("estimated_accuracy"), r.after.accuracy_like_target)]
    terms = np.array([[1, r.summary["support"]] for r in found])
    ceilings = np.minimum(0.99, [(r.summary["source_accuracy"] or 1) + ABOVE_SOURCE for r in found])
    truth, names = np.array([r.after.accuracy_like_target for r in found]), [DATA_SETS[r.run.pair] for r in found]
    weights = 1 / np.sqrt([Counter(names)[name] for name in names])  # every data set counts alike

    def fit(rows: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq((terms * weights[:, None])[rows], (truth * weights)[rows])[0]

    errors = np.zeros(len(found))
    for name in sorted(set(names)):
        own = np.array(names) == name
        errors[own] = (terms[own] @ fit(~own)).clip(0, ceilings[own]) - truth[own]
        print(f"{name}: off by {100 * np.abs(errors[own]).mean():.1f} points over {own.sum()} runs")
    print(f"A number in {len(found)} of {len(runs)} runs, off by {100 * np.abs(errors).mean():.1f} points")
    print(f"Over {100 * TOO_HIGH:.0f} too high in {(errors > TOO_HIGH).sum() / len(runs):.1%} of all runs")
    print(f"80% of the numbers are within {100 * np.quantile(np.abs(errors), 0.8):.1f} points")
    print("Intercept and slope:", fit(np.ones(len(found), bool)).round(3).tolist())


if __name__ == "__main__":
    main()
