"""What a model remembers of its source, so that it can be calibrated when the data is gone. No window is kept."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from edgeda.calibration.density import Density
from edgeda.calibration.levels import Levels
from edgeda.calibration.orientation import Orientation


@dataclass(frozen=True)
class LayerMoments:
    """For each class, the mean and the mean square of every batch-norm layer's input, all channels side by side."""

    mean: np.ndarray
    square: np.ndarray


@dataclass(frozen=True)
class Reference:
    """Statistics of each class of the source. A model has `orientation` or `levels` if its front end suits them."""

    density: Density
    layers: LayerMoments
    levels: Levels | None = None
    orientation: Orientation | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        """As the model file stores it."""
        parts = {part: values for part, values in asdict(self).items() if values}
        return {f"{part}.{name}": value for part, values in parts.items() for name, value in values.items()}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Take back what `arrays` gave."""
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key, value in arrays.items():
            part, _, name = key.partition(".")
            parts.setdefault(part, {})[name] = value
        kinds = {"density": Density, "layers": LayerMoments, "levels": Levels, "orientation": Orientation}
        return cls(**{part: kinds[part](**values) for part, values in parts.items()})

    @staticmethod
    def fits(
        arrays: Mapping[str, np.ndarray], classes: int, raw: int, inputs: int, normalised: int, point: int
    ) -> bool:
        """Whether stored arrays suit a model with so many classes, channels of each kind, and numbers in a point."""
        sensors = raw // 3
        moments = classes, 21 * sensors - 6
        shapes: dict[str, Mapping[str, tuple[int, ...]]] = {
            "density": {"centres": (classes, point), "spread": (), "concentration": (), "class_prior": (classes,)},
            "layers": dict.fromkeys(("mean", "square"), (classes, normalised)),
            "levels": dict.fromkeys(("mean", "variance"), (classes, inputs)),
            "orientation": {"mean": moments, "variance": moments, "rest": (sensors,), "gravity": (sensors,)}
            | {"unoriented": (inputs,), "confidence": (2,)},
        }
        parts = {"density", "layers"} | {key.partition(".")[0] for key in arrays}
        expected = {f"{part}.{name}": shape for part in parts for name, shape in shapes.get(part, {}).items()}
        numbers = all(value.dtype.kind == "f" and not np.isnan(value).any() for value in arrays.values())
        return numbers and {key: value.shape for key, value in arrays.items()} == expected


@dataclass(frozen=True)
class SourceStatistics:
    """What is known of the source and of the network that was trained on it."""

    class_prior: np.ndarray
    """Each class's share of the windows."""
    confidence: float
    """The network's mean top score on them."""
    accuracy: float | None
    """On groups that were held out of training, if any could be."""
    reference: Reference | None = None
    """None for a model of release 0.3 or earlier that is given without its source."""
