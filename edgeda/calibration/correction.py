"""The result of calibration: a few constants around a model's front end."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Correction:
    """What makes a new place's windows look like the source's. A part that is None changes nothing."""

    turn: np.ndarray | None = None
    """A (channels, channels) matrix by which each raw frame is multiplied."""
    gain: np.ndarray | None = None
    offset: np.ndarray | None = None
    """Each of the front end's output channels is multiplied by its gain, and then its offset is added."""

    def __bool__(self) -> bool:
        return bool(self.arrays())

    def arrays(self) -> dict[str, np.ndarray]:
        """The parts that change something, by name, as the model file stores them."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: np.asarray(part, np.float32) for name, part in parts.items() if part is not None}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Take back what `arrays` gave."""
        return cls(**arrays)

    def after_front_end(self, inputs: np.ndarray) -> np.ndarray:
        """The front end's output, (windows, channels, time), with the gains and offsets applied."""
        inputs = inputs if self.gain is None else inputs * self.gain[:, None].astype(np.float32)
        return inputs if self.offset is None else inputs + self.offset[:, None].astype(np.float32)


NO_CORRECTION = Correction()
