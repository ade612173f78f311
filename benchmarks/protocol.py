"""The pairs of domains that edgeda is measured on, and how each is split. See docs/results.md."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from edgeda.data.inputs import labelled
from edgeda.data.labels import Labelled
from edgeda.data.splits import alternate

DATA = Path(os.environ.get("EDGEDA_DATA", Path(__file__).parents[2] / "shared" / "data"))

_UCI = [(2, 11), (6, 23), (7, 13), (9, 18), (12, 16), (18, 27), (20, 5), (24, 8), (28, 27), (30, 20)]
_HHAR = [(0, 6), (1, 6), (2, 7), (3, 8), (4, 5), (5, 0), (6, 1), (7, 4), (8, 3), (0, 2)]
SETS: dict[str, tuple[str, list[tuple[object, object]]]] = {
    "bjtu_rooms": ("csi/bjtu_rooms/{}", [("bedroom", "meeting_room"), ("meeting_room", "bedroom")]),
    "espfi": ("csi/espfi/people_{}", [("1to4", "5to8"), ("5to8", "1to4")]),
    "wiar_60_90": ("csi/wiar_height/height_{:03}cm", [(60, 90)]),
    "widar3_office": ("csi/widar3_bvp/{}", [("classroom", "office")]),
    "uci_har": ("imu/uci_har/subject_{:02}", list(_UCI)),
    "hhar": ("imu/hhar/subject_{}", list(_HHAR)),
    "mnist_usps": ("images/{}_train", [("mnist", "usps")]),
    "usps_mnist": ("images/{}_train", [("usps", "mnist")]),
    "mnist_mnistm": ("images/{}_train", [("mnist", "mnistm")]),
    # No design choice was made on these two.
    "wiar_60_120": ("csi/wiar_height/height_{:03}cm", [(60, 120)]),
    "widar3_hall": ("csi/widar3_bvp/{}", [("classroom", "hall")]),
}


@dataclass(frozen=True)
class Pair:
    source: Labelled
    adapt: Labelled
    """Its labels only build the harder targets and the few-label sets. Adaptation is given `adapt.windows.x`."""
    test: Labelled
    metric: str


@lru_cache(1)
def pair(name: str, index: int) -> Pair:
    pattern, pairs = SETS[name]
    source_file, target_file = (DATA / f"{pattern.format(domain)}.npz" for domain in pairs[index])
    source, target = labelled(source_file, ""), labelled(target_file, "")
    if pattern.startswith("images"):
        return Pair(source, target, labelled(str(target_file).replace("_train.npz", "_test.npz"), ""), "accuracy")
    rows = alternate(target)
    if name == "uci_har":
        source = source.take(np.flatnonzero(~np.load(source_file)["adatime_test"]))
        scored = np.load(target_file)["adatime_test"]
        rows = np.flatnonzero(~scored), np.flatnonzero(scored)
    return Pair(source, target.take(rows[0]), target.take(rows[1]), "macro_f1" if "imu" in pattern else "accuracy")
