"""What is in an input."""

from dataclasses import dataclass

import numpy as np

from edgeda.data.inputs import Data, open_data
from edgeda.data.layout import layout_of


@dataclass(frozen=True)
class Contents:
    format: str
    kind: str
    description: str
    samples: int
    shape: list[int]
    dtype: str
    lowest: float
    highest: float
    rate_hz: float | None
    classes: dict[str, int] | None
    """Windows per class, or None if there are no labels."""
    groups: int | None


def inspect(data: Data, kind: str | None = None) -> Contents:
    opened = open_data(data, "the data")
    labelled = opened.labelled() if "y" in opened.keys else None
    windows = labelled.windows if labelled else opened.windows()
    layout = layout_of(windows, kind)
    return Contents(
        format=opened.format,
        kind=layout.kind,
        description=str(layout),
        samples=len(windows),
        shape=list(windows.shape),
        dtype=str(windows.x.dtype),
        lowest=float(windows.x.min()),
        highest=float(windows.x.max()),
        rate_hz=windows.rate_hz,
        classes=dict(zip(labelled.classes.names, labelled.counts.tolist(), strict=True)) if labelled else None,
        groups=len(np.unique(labelled.group)) if labelled and labelled.group is not None else None,
    )
