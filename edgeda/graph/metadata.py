"""What a model says about itself. It travels inside the model file and inside every export."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from edgeda.data.labels import Classes
from edgeda.data.layout import KINDS, Layout
from edgeda.data.window_spec import WindowSpec
from edgeda.errors import InputError, times
from edgeda.io.channels import Channel

FORMAT = 3
"""Of models and exports. Every release reads all earlier formats."""
METADATA_KEY = "edgeda"
OUTPUT_NAMES = ("scores", "novelty")


@dataclass(frozen=True)
class ModelMetadata:
    """What is needed to feed a model and to read its outputs."""

    classes: Classes
    layout: Layout
    window_spec: WindowSpec
    unknown_above: float
    """A window whose novelty is higher belongs to no class."""
    drift_above: float
    """A stream whose median novelty is higher has moved away from where the model was trained or adapted."""
    fingerprint: int = 0
    """A checksum of the weights, so that a board can say which model it has."""

    @property
    def rate_hz(self) -> float | None:
        """Time steps per second, if the model knows."""
        return self.window_spec.rate_hz

    def to_json(self) -> str:
        """As it is stored. The window specification has the key `cut`."""
        fields = {"cut" if name == "window_spec" else name: value for name, value in asdict(self).items()}
        return json.dumps({"format": FORMAT, **fields})

    @classmethod
    def from_json(cls, text: str, origin: str) -> Self:
        """Read what `to_json` gave in any release. `origin` is the file's name, for errors."""
        try:
            fields = json.loads(text)
            if fields["format"] <= FORMAT:
                metadata = cls(
                    Classes(tuple(fields["classes"]["names"]), tuple(fields["classes"]["values"])),
                    Layout(**{**fields["layout"], "shape": tuple(fields["layout"]["shape"])}),
                    _window_spec(fields["cut"]),
                    float(fields["unknown_above"]),
                    float(fields["drift_above"]),
                    int(fields["fingerprint"]),
                )
                metadata._check()
                return metadata
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise InputError(f"{origin}: its description is damaged ({error}). Copy or export it again.") from error
        raise InputError(
            f"{origin}: has format {fields['format']}, and this edgeda reads up to {FORMAT}. Upgrade edgeda."
        )

    def mismatch(self, window: Sequence[int], scores: Sequence[int]) -> str:
        """How this disagrees with a graph that takes and gives these shapes (without the batch), if it does."""
        if tuple(window) != self.layout.shape:
            return f"its description has windows of {times(self.layout.shape)}, but its graph takes {times(window)}"
        if tuple(scores) != (len(self.classes),):
            return f"its description has {len(self.classes)} classes, but its graph gives {times(scores)} scores"
        return ""

    def _check(self) -> None:
        """Raises ValueError, naming the part that an edit has made impossible."""
        classes, layout, spec = self.classes, self.layout, self.window_spec
        signal, sides = layout.kind != "image", [side for box in spec.crops for side in box]
        texts = [
            *classes.names,
            spec.sender or "",
            *(t for c in spec.sensors for t in (c.name, c.unit, c.apparent_unit)),
        ]
        checks = {
            "classes": lambda: (
                1 < len(set(classes.names)) == len(classes.names) == len(set(classes.values))
                and len(classes.values) == len(classes.names)
                and _whole(classes.values, -math.inf)
            ),
            "names": lambda: all(isinstance(text, str) for text in texts),
            "layout": lambda: (
                layout.kind in KINDS
                and (1 if signal else 2) <= len(layout.shape) <= 3
                and _whole(layout.shape, 1)
                and isinstance(layout.channels_last, bool)
                and 0 < layout.full_scale < math.inf
            ),
            "window": lambda: (
                _whole([spec.channels, spec.steps, spec.hop], int(signal))
                and (spec.channels, spec.steps) == (layout.canonical if signal else (0, 0))
            ),
            "rate": lambda: spec.rate_hz is None or 0 < spec.rate_hz < 1e8,
            "crops": lambda: (
                _whole(sides, 0)
                and all(len(box) == 4 and min(box[2:]) > 0 for box in spec.crops)
                and (spec.frame_size is None or (len(spec.frame_size) == 2 and _whole(spec.frame_size, 1)))
            ),
            "sensors": lambda: (
                len(spec.sensors) in (0, spec.channels)
                and all(c.place is None or (_whole(c.place, 0) and c.place[0] < c.place[1]) for c in spec.sensors)
            ),
            "nulls": lambda: _whole(spec.nulls, 0) and max(spec.nulls, default=-1) < spec.channels,
            "thresholds": lambda: not math.isnan(self.unknown_above + self.drift_above),
        }
        for part, holds in checks.items():
            if not holds():
                raise ValueError(f"its {part} cannot be right")


def _whole(values: Iterable[Any], least: float) -> bool:
    return all(type(value) is int and value >= least for value in values)


def _window_spec(fields: dict[str, Any]) -> WindowSpec:
    """Format 1 has no sensors, nulls or sender."""
    size = fields["frame_size"]
    sensors = (
        Channel(**{**each, "place": each["place"] and tuple(each["place"])}) for each in fields.get("sensors", ())
    )
    tuples = {
        "crops": tuple(map(tuple, fields["crops"])),
        "sensors": tuple(sensors),
        "nulls": tuple(fields.get("nulls", ())),
    }
    return WindowSpec(**{**fields, **tuples, "frame_size": size and tuple(size)})
