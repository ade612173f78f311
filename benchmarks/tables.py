"""Print the accuracy tables of docs/results.md from the records that measure.py left in runs/."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from protocol import SETS

Record = dict[str, Any]


def records(case: str | None = None, name: str | None = None) -> list[Record]:
    return [r for r in _ALL if case in (None, r["case"]) and name in (None, r["set"])]


def table(title: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n## {title}\n")
    for row in (head, ["---"] * len(head), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def mean(found: list[Record], value: Callable[[Record], float], sign: str = "") -> str:
    return f"{100 * np.mean([value(r) for r in found]):{sign}.1f}" if found else ""


def gain(record: Record) -> float:
    return record["score"] - record["before"]


def same_runs(case: str, like: list[Record]) -> list[Record]:
    keys = {(r["set"], r["pair"], r["seed"]) for r in like}
    return [r for r in records(case) if (r["set"], r["pair"], r["seed"]) in keys]


def accuracy_row(name: str, found: list[Record]) -> list[object]:
    seeds = defaultdict(list)
    for record in found:
        seeds[record["seed"]].append(100 * record["score"])
    spread = f" ± {np.std([np.mean(s) for s in seeds.values()], ddof=1):.1f}" if len(seeds) > 1 else ""
    return [
        name,
        len(seeds),
        mean(found, lambda r: r["before"]),
        mean(found, lambda r: r["score"]) + spread,
        *(mean(found, lambda r, key=key: r[key] - r["score"], "+") for key in ("onnx", "tflite")),
        mean(found, lambda r: r["false_unknown"]),
        *(f"{sum(r[key] for r in found)} of {len(found)}" for key in ("drift_before", "drift_after")),
    ]


def harm_row(case: str) -> list[object]:
    found = records(case) + records(f"{case}, no source")
    absent = [100 * r["absent"] for r in found if "absent" in r]
    return [
        case,
        len(found),
        sum(r["adapted"] for r in found),
        mean(found, gain, "+"),
        f"{100 * min(map(gain, found)):+.1f}",
        f"{min(absent):+.1f}" if absent else "",
    ]


def against_auto(title: str, cases: Sequence[str]) -> None:
    """Each column is compared with `auto` on the same pairs and seeds."""
    rows = []
    for name in SETS:
        if first := records(cases[0], name):
            scores = [mean(same_runs(case, first), lambda r: r["score"]) for case in ("auto", *cases)]
            rows.append([name, len(first), mean(first, lambda r: r["before"]), *scores])
    table(title, ["Set", "Runs", "`source`", "`auto`", *cases], rows)


def main() -> None:
    head = [
        "Set",
        "Seeds",
        "`source`",
        "`auto`",
        "int8 ONNX",
        "int8 TFLite",
        "False `unknown`",
        "Drift before",
        "Drift after",
    ]
    table("Accuracy", head, (accuracy_row(name, found) for name in SETS if (found := records("auto", name))))
    harms = sorted({r["case"].removesuffix(", no source") for r in records() if r["case"].endswith(", no source")})
    table(
        "No harm",
        ["The target", "Runs", "Adapted", "Mean change", "Worst", "Worst recall of absent classes"],
        map(harm_row, harms),
    )
    against_auto("Without the source", ["no source"])
    against_auto("Five labels per class", ["5 labels"])
    without = ["AADA's term", "pseudo-labels", "the information term", "balancing"]
    against_auto("Ablation", ["AADA alone", *(f"without {part}" for part in without)])
    against_auto("Small networks", ["tiny", "tiny, distilled"])
    against_auto("Distillation", ["distilled"])
    rows = [
        [name, len(found), f"{np.mean([r['auroc'] for r in found]):.2f}"]
        for name in SETS
        if (found := records("unknown", name))
    ]
    table("Unknown classes", ["Set", "Runs", "AUROC"], rows)


_ALL = [json.loads(path.read_text()) for path in sorted(Path("runs").glob("*.json"))]

if __name__ == "__main__":
    main()
