"""The pairs of a source and a new place that `reproduce field` runs, and the data that each gives to a run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from edgeda.data.window_spec import WindowSpec
from edgeda.errors import InputError
from edgeda.reproduction.field import splits
from edgeda.reproduction.field.shapes import IDLE_SHARES, SHAPES, shaped, spliced_steps
from edgeda.reproduction.field.splits import Division, Samples
from edgeda.reproduction.library import METERS, Library

STREAM_SECONDS = 600
"""The least length of a spliced stream. Set by judgement: at 97% idle it still has about five gestures."""
TARGET_TAKES = 2
"""Of each class's three takes, this many make the spliced target. The last makes the test stream."""
TEST_SEED_OFFSET = 1000
"""Added to a run's seed, so that its test stream has other pauses and gestures than its target."""


class Drawn(NamedTuple):
    """An input for `adapt` or `predict`, which holds no labels, and beside it the labels that score the run."""

    data: dict[str, Any]
    y: np.ndarray


class PairData(ABC):
    """A pair's data, read into memory."""

    source: dict[str, Any]
    """What is trained on, with the keys of an .npz."""
    classes: list[str]
    """The name of each class number."""
    arrays: list[np.ndarray]
    """All that the targets and test sets are made from."""

    @abstractmethod
    def target(self, shape: str, seed: int) -> Drawn:
        """What a run adapts on."""

    @abstractmethod
    def test(self, shape: str, seed: int, spec: WindowSpec) -> Drawn:
        """The windows that a run is scored on, for a model that cuts recordings as `spec` says."""


class WindowData(PairData):
    """Ready-cut windows. Every run is scored on the same ones."""

    def __init__(self, division: Division, classes: list[str]) -> None:
        source, self._target, self._test = division
        self.source, self.classes = {"x": source.x, "y": source.y, "group": source.group}, classes
        self.arrays = [self._target.x, self._target.y, self._test.x, self._test.y]

    def target(self, shape: str, seed: int) -> Drawn:
        x, y = shaped(self._target.x, self._target.y, shape, seed)
        return Drawn({"x": x}, y)

    def test(self, shape: str, seed: int, spec: WindowSpec) -> Drawn:
        return Drawn({"x": self._test.x}, self._test.y)


class SplicedData(PairData):
    """Continuous recordings. The target and the test stream are equally idle, and are spliced from different takes."""

    def __init__(self, source: Mapping[str, np.ndarray], place: Mapping[str, np.ndarray]) -> None:
        self.source, self.classes = dict(source), source["classes"].tolist()
        self._x, self._y, self._takes = self.arrays = [place["x"], place["y"], place["recording"]]
        self._rate_hz = float(place["rate_hz"])

    def target(self, shape: str, seed: int) -> Drawn:
        steps = self._steps(slice(TARGET_TAKES), shape, seed)
        return Drawn({"x": self._x[:, steps], "rate_hz": self._rate_hz}, self._y[steps])

    def test(self, shape: str, seed: int, spec: WindowSpec) -> Drawn:
        steps = self._steps(slice(TARGET_TAKES, None), shape, seed + TEST_SEED_OFFSET)
        one = np.zeros(len(steps), int)
        stream = {"x": self._x[:, steps], "y": self._y[steps], "recording": one, "group": one}
        scale = self._rate_hz / (spec.rate_hz or self._rate_hz)
        windows = splits.cut(stream, round(spec.steps * scale), round(spec.hop * scale))
        return Drawn({"x": windows.x, "rate_hz": self._rate_hz}, windows.y)

    def _steps(self, takes: slice, shape: str, seed: int) -> np.ndarray:
        chosen = (np.unique(self._takes[self._y == label])[takes] for label in range(len(self.classes)))
        by_class = [np.flatnonzero(np.isin(self._takes, numbers)) for numbers in chosen]
        return spliced_steps(by_class, IDLE_SHARES[shape], round(STREAM_SECONDS * self._rate_hz), seed)


@dataclass(frozen=True)
class FieldPair:
    """A source and a new place, each of one or more domains of `library.ORIGINS`."""

    name: str
    sensor: str
    """`csi`, `imu` or `meters`, or `spliced` for the continuous CSI streams."""
    source: tuple[str, ...]
    place: tuple[str, ...]
    window: tuple[int, int] | None = None
    """The length and the hop in steps, if the domains are continuous."""
    divide: Callable[[Samples, Samples], Division] = splits.by_alternate_groups
    merged: int = 1
    """How many neighbouring classes count as one."""
    confirmation: bool = False
    """Whether it is kept for confirming what was chosen on the other pairs."""

    @property
    def kind(self) -> str:
        """What `train` and `adapt` call its sensor."""
        return {"meters": "image", "spliced": "csi"}.get(self.sensor, self.sensor)

    @property
    def group(self) -> str:
        """The name that chooses it together with its like."""
        return "confirmation" if self.confirmation else self.sensor

    @property
    def shapes(self) -> tuple[str, ...]:
        """The shapes that its target comes in."""
        return tuple(IDLE_SHARES) if self.sensor == "spliced" else SHAPES

    def read(self, library: Library) -> PairData:
        """Read the domains, and cut and divide them."""
        source, place = ([library.arrays(domain) for domain in side] for side in (self.source, self.place))
        try:
            if self.sensor == "spliced":
                return SplicedData(source[0], place[0])
            return WindowData(self.divide(self._samples(source), self._samples(place)), self._classes(source[0]))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.name}: its files are not laid out as datasets/README.md says ({error!r}). Convert them again."
            ) from error

    def _samples(self, domains: Sequence[Mapping[str, np.ndarray]]) -> Samples:
        found = splits.pooled([splits.cut(k, *self.window) if self.window else splits.ready_cut(k) for k in domains])
        return replace(found, y=found.y // self.merged)  # −1 stays −1

    def _classes(self, domain: Mapping[str, np.ndarray]) -> list[str]:
        return ["+".join(names) for names in domain["classes"].reshape(-1, self.merged)]


def _pairs_of(pattern: str, sensor: str, **protocol: Any) -> Callable[[str, str, str], FieldPair]:
    """Makes the pairs of one data set. Each side is given as the words that complete `pattern`."""

    def pair(name: str, source: str, place: str) -> FieldPair:
        sources, places = (tuple(map(pattern.format, side.split())) for side in (source, place))
        return FieldPair(name, sensor, sources, places, **protocol)

    return pair


_bjtu = _pairs_of("csi/bjtu_rooms/{}", "csi")
_espfi = _pairs_of("csi/espfi/people_{}", "csi")
_wiar = _pairs_of("csi/wiar_height/height_{}cm", "csi")
_motion = _pairs_of("csi/espectre_rooms/stream_{}", "csi", window=(100, 50))
_passages = _pairs_of("csi/uji_drift/stream_minute_{}", "csi", window=(100, 25), merged=2)
_crowd = _pairs_of("csi/crowd_rooms/stream_room_{}", "csi", window=(100, 50), divide=splits.by_halves)
_tug = _pairs_of("imu/uji_tug/stream_phone_{}", "imu", window=(50, 25), divide=splits.without_shared_people)
_falls = _pairs_of("imu/umafall/{}", "imu", divide=splits.by_people)
_wrist = _pairs_of("imu/weda_fall/stream_{}", "imu", window=(150, 100))
_waist = _pairs_of("imu/hapt/stream_subject_{}", "imu", window=(128, 64))
_hhar = _pairs_of("imu/hhar/subject_{}", "imu")
_uci = _pairs_of("imu/uci_har/subject_{}", "imu")
_meters = _pairs_of("images/meter_digits/{}", "meters")
_gestures = _pairs_of("csi/esp32_gestures/stream_{}", "spliced")


def _meter(name: str, meter: str) -> FieldPair:
    return _meters(name, " ".join(other for other in METERS if other != meter), meter)


_FIELD = (
    _bjtu("bjtu_meeting_room", "bedroom", "meeting_room"),
    _bjtu("bjtu_bedroom", "meeting_room", "bedroom"),
    _espfi("espfi_people", "1to4", "5to8"),
    _wiar("wiar_height", "060", "090"),
    _motion("motion_living_room", "bedroom", "living_room"),
    _motion("motion_long", "hobby_room", "bedroom_long"),
    _passages("passages_later", "00", "30 90"),
    _crowd("crowd_other_room", "a", "c"),
    _tug("tug_other_pocket", "front", "back"),
    _tug("tug_upside_down", "back", "back_inv"),
    _falls("falls_chest", "waist", "chest"),
    _falls("falls_wrist", "waist", "wrist"),
    _wrist("wrist_young", "young_1to7", "young_8to14"),
    _wrist("wrist_elderly", "young_1to7", "elderly"),
    _waist("waist_uncut", "01 03", "14"),
    _hhar("hhar_5_to_0", "5", "0"),
    _meter("meter_iskra", "power_iskra"),
    _meter("meter_techem", "water_techem"),
    _meter("meter_lcd", "lcd"),
    _gestures("spliced", "day1", "day2"),
)
_CONFIRMATION = (
    _wiar("wiar_60_to_120", "060", "120"),
    _espfi("espfi_reversed", "5to8", "1to4"),
    _motion("motion_hobby_room", "living_room", "hobby_room"),
    _crowd("crowd_b_to_a", "b", "a"),
    _falls("falls_chest_to_ankle", "chest", "ankle"),
    _falls("falls_chest_to_waist", "chest", "waist"),
    _tug("tug_front_pocket", "back_inv", "front"),
    _waist("waist_22", "15 17", "22"),
    _wrist("wrist_reversed", "young_8to14", "young_1to7"),
    _uci("uci_24_to_8", "24", "08"),
    _uci("uci_12_to_16", "12", "16"),
    _meter("meter_emeter1", "power_emeter1"),
    _meter("meter_heliowatt", "power_heliowatt"),
    _meter("meter_metrona", "water_metrona"),
)
PAIRS = (*_FIELD, *(replace(pair, confirmation=True) for pair in _CONFIRMATION))


def chosen_pairs(names: Sequence[str]) -> list[FieldPair]:
    """The pairs that have one of these names, or are in a group that has. No names choose all."""
    known = dict.fromkeys([*(pair.group for pair in PAIRS), *(pair.name for pair in PAIRS)])
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"`{unknown[0]}` is not a pair or a group of pairs. Choose from {', '.join(known)}.")
    return [pair for pair in PAIRS if not names or pair.name in names or pair.group in names]
