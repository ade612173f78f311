"""The shapes of a target: which of a new place's data `adapt` gets to see.

The numbers here define the protocol, and are set by judgement. Changing one, or the order in which random numbers are
drawn, gives other targets, on which earlier results cannot be compared.
"""

from collections.abc import Sequence

import numpy as np

SHAPES = ("whole", "partial", "home", "single")
IDLE_SHARES = {"idle70": 0.7, "idle90": 0.9, "idle97": 0.97}
"""The shapes of a spliced stream, with the share of its time that is idle."""
CLASSES_KEPT = {"partial": 0.4, "home": 0.75}
"""The share of the classes that a shape has. It never has fewer than two."""
COMMON_PER_RARE, MOST_RARE = 9, 200
"""`home` has nine windows of its common class for each other window, and at most this many others."""
GESTURE_STEPS = 400
"""The length of each gesture in a spliced stream: 4 s at 100 Hz."""


def shaped(x: np.ndarray, y: np.ndarray, shape: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The shuffled windows of a target in one of `SHAPES`, and their labels. Only `whole` has unlabelled windows."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.unique(y[y >= 0]))
    if shape == "whole":
        rows = np.arange(len(y))
    else:
        count = 1 if shape == "single" else max(2, round(CLASSES_KEPT[shape] * len(classes)))
        rows = np.flatnonzero(np.isin(y, classes[:count]))
    x, y = _dominated(x[rows], y[rows], classes[0], rng) if shape == "home" else (x[rows], y[rows])
    order = rng.permutation(len(y))
    return x[order], y[order]


def _dominated(x: np.ndarray, y: np.ndarray, common: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Make one class 90% of the windows. No set has enough of it, so they are altered repeats."""
    rare = rng.permutation(np.flatnonzero(y != common))[:MOST_RARE]
    repeated = rng.choice(np.flatnonzero(y == common), COMMON_PER_RARE * len(rare))
    alter = _altered_picture if x.ndim == 4 else _altered_signal
    repeats = np.stack([alter(x[row], rng) for row in repeated])
    return np.concatenate([x[rare], repeats]), y[np.concatenate([rare, repeated])]


def _altered_picture(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move a picture by up to a pixel, change its brightness by up to a tenth, and add noise."""
    rows, columns = (
        np.clip(np.arange(size) + shift, 0, size - 1)
        for size, shift in zip(picture.shape[:2], rng.integers(-1, 2, 2), strict=True)
    )
    lit = picture[np.ix_(rows, columns)].astype(np.float32) * rng.uniform(0.9, 1.1)
    return np.clip(lit + rng.normal(0, 2, picture.shape), 0, 255).astype(picture.dtype)


def _altered_signal(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stretch 90 to 100% of a window to its full length, and shrink each value by up to a thousandth."""
    last = window.shape[1] - 1
    length = rng.uniform(0.9, 1) * last
    start = rng.uniform(0, last - length)
    steps = np.rint(start + np.linspace(0, length, last + 1)).astype(int)
    return window[:, steps].astype(np.float32) * rng.uniform(0.999, 1, window.shape).astype(np.float32)


def spliced_steps(by_class: Sequence[np.ndarray], idle_share: float, length: int, seed: int) -> np.ndarray:
    """The time steps of a stream that alternates idle time with a gesture, until it is at least `length` long.

    `by_class` holds the steps to take each class from, idle first. Each goes on where it stopped, and loops at its end.
    """
    rng = np.random.default_rng(seed)
    mean_pause = GESTURE_STEPS * idle_share / (1 - idle_share)
    labels: list[int] = []
    while len(labels) < length:
        labels += [0] * int(mean_pause * rng.uniform(0.5, 1.5))
        labels += [int(rng.integers(1, len(by_class)))] * GESTURE_STEPS
    steps = np.empty(len(labels), int)
    for label, available in enumerate(by_class):
        slots = np.flatnonzero(np.equal(labels, label))
        steps[slots] = np.resize(available, len(slots))
    return steps
