"""What a model says about itself. It travels inside the model file and inside every export."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from edgeda.data.cutting import Cut
from edgeda.data.labels import Classes
from edgeda.data.layout import Layout
from edgeda.errors import InputError

FORMAT = 1
METADATA_KEY = "edgeda"
OUTPUT_NAMES = ("scores", "novelty")


@dataclass(frozen=True)
class Card:
    classes: Classes
    layout: Layout
    cut: Cut
    unknown_above: float
    """A window whose novelty is higher belongs to no class."""
    drift_above: float
    """A stream whose median novelty is higher has moved away from where the model was trained or adapted."""
    fingerprint: int = 0
    """Of the weights, so that a board can say which model it has."""

    @property
    def rate_hz(self) -> float | None:
        return self.cut.rate_hz

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, origin: str) -> Self:
        try:
            fields = json.loads(text)
            if fields["format"] <= FORMAT:
                return cls(
                    Classes(tuple(fields["classes"]["names"]), tuple(fields["classes"]["values"])),
                    Layout(**{**fields["layout"], "shape": tuple(fields["layout"]["shape"])}),
                    _cut(fields["cut"]),
                    float(fields["unknown_above"]),
                    float(fields["drift_above"]),
                    int(fields["fingerprint"]),
                )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{origin}: its description is damaged. Copy or export it again.") from error
        raise InputError(
            f"{origin}: has format {fields['format']}, and this edgeda reads up to {FORMAT}. Upgrade edgeda."
        )


def _cut(fields: dict[str, Any]) -> Cut:
    size = fields["frame_size"]
    return Cut(**{**fields, "crops": tuple(map(tuple, fields["crops"])), "frame_size": size and tuple(size)})
