"""Cutting a domain into windows, and dividing a pair's windows into a source, a target and a test set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

GROUPS_PER_DOMAIN = 10_000
"""Keeps apart the group numbers of pooled domains. No domain has this many."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Windows or pictures, each with its class number (−1 if it has none) and its group."""

    x: np.ndarray
    y: np.ndarray
    group: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(self.x[rows], self.y[rows], self.group[rows])

    def labelled(self) -> "Samples":
        """Those that have a class."""
        return self[self.y >= 0]


class Division(NamedTuple):
    """What is trained on, what targets are drawn from, and what is scored."""

    source: Samples
    target: Samples
    test: Samples


def ready_cut(arrays: Mapping[str, np.ndarray]) -> Samples:
    """The windows of a domain that is stored as windows. If it has no groups, each window is its own."""
    y = arrays["y"]
    return Samples(arrays["x"], y, arrays.get("group", np.arange(len(y))))


def cut(stream: Mapping[str, np.ndarray], length: int, hop: int) -> Samples:
    """The windows of a continuous domain that lie within one recording, each with the label of its middle."""
    x, recording = stream["x"], stream["recording"]
    starts = np.arange(0, x.shape[1] - length + 1, hop)
    starts = starts[recording[starts] == recording[starts + length - 1]]
    windows = np.lib.stride_tricks.sliding_window_view(x, length, axis=1).swapaxes(0, 1)[starts]
    return Samples(np.ascontiguousarray(windows), stream["y"][starts + length // 2], stream["group"][starts])


def pooled(domains: Sequence[Samples]) -> Samples:
    """Several domains as one, in which no two share a group."""
    return Samples(
        np.concatenate([domain.x for domain in domains]),
        np.concatenate([domain.y for domain in domains]),
        np.concatenate([domain.group.astype(int) + k * GROUPS_PER_DOMAIN for k, domain in enumerate(domains)]),
    )


def by_alternate_groups(source: Samples, place: Samples) -> Division:
    """The new place's first, third, … groups are the target, and the others the test set."""
    return _divided(source, place, np.isin(place.group, np.unique(place.group)[1::2]))


def by_halves(source: Samples, place: Samples) -> Division:
    """For a set with one recording per class: the first half of each is the target, and the second the test set."""
    tested = np.zeros(len(place.y), bool)
    for group in np.unique(place.group):
        tested[np.array_split(np.flatnonzero(place.group == group), 2)[1]] = True
    return _divided(source, place, tested)


def without_shared_people(source: Samples, place: Samples) -> Division:
    """As `by_alternate_groups`, but anyone who was recorded in both is left out of the source."""
    return by_alternate_groups(source[~np.isin(source.group, place.group)], place)


def by_people(source: Samples, place: Samples) -> Division:
    """For sensors that were worn at once: half of the people give the source, and the others the new place."""
    middle = np.median(np.union1d(source.group, place.group))
    return by_alternate_groups(source[source.group <= middle], place[place.group > middle])


def _divided(source: Samples, place: Samples, tested: np.ndarray) -> Division:
    return Division(source.labelled(), place[~tested], place[tested].labelled())
