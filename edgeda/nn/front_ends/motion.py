"""The front end for three-axis motion sensors that may be worn any way round."""

import numpy as np
import torch
from torch import Tensor

from edgeda.calibration.orientation import NOISE_SHARE, gravity_sensor
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.nn import augment
from edgeda.nn.front_ends.base import Standardise
from edgeda.nn.front_ends.signals import Inertial

# These are set by judgement. Each keeps a direction or a root from magnifying noise where its argument is near zero.
LEAST_GRAVITY, LEAST_ACROSS, LEAST_SKEW = 10.0, 0.05, 0.05


class Motion(Inertial):
    """`inertial`, and more channels that are the same however the sensor is turned.

    They are each sensor's movement along gravity, across it and along its own skew, and the raw reading along gravity
    and in all. If the source has no gravity, a window's main axis of movement takes its place.

    Training hides the raw axes from some windows. So the network can also classify without them, and that is how
    calibration knows the classes of a sensor that has been turned.
    """

    summary = "each sensor's axes, and its movement along and across gravity"

    down: Tensor
    """Which sensor feels gravity, or −1 if none does."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.register_buffer("down", torch.tensor(-1))
        self._down = -1

    @classmethod
    def suits(cls, source: Windows, layout: Layout) -> bool:
        return super().suits(source, layout) and layout.canonical[0] % 3 == 0

    def fit(self, sample: Tensor) -> None:
        x = self.canonical(sample)
        down = gravity_sensor(x.numpy())
        self._set_down(-1 if down is None else down)
        self.rest = NOISE_SHARE * self._movement(x).square().mean((0, 2, 3))[:, None, None] + 1e-20
        self.standardise.fit(self(sample))
        self.standardise.shift[-1] = 1

    def restore(self, constants: dict[str, np.ndarray]) -> None:
        self._set_down(int(constants["down"]))
        super().restore(constants)

    @property
    def oriented(self) -> list[slice]:
        return [slice(2 * self.layout.canonical[0]), slice(-1, None)]

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        # Without it, the network tells postures apart by one device's errors of scale.
        return augment.rescale(super().augment(prepared, strength), 0.1 * strength, per_channel=0.04 * strength)

    def finish(self, prepared: Tensor) -> Tensor:
        movement, sensors = self._movement(prepared), prepared.unflatten(1, (-1, 3))
        power = movement.square().mean(2, keepdim=True) + self.rest
        force = power.mean(3, keepdim=True).sqrt()
        shape, envelope = movement / force, power.sqrt() / force
        skew = (shape * envelope.square()).mean(3, keepdim=True)
        if (down := self._down) >= 0:
            vertical = _unit(sensors[:, down : down + 1].mean(3, keepdim=True), LEAST_GRAVITY * self.rest[down])
            posture = [_dot(sensors, vertical), (_dot(sensors, sensors) + self.rest).sqrt()]
        else:  # one step of the power method, from the skew, which also gives the axis a sign
            vertical, posture = _unit((shape * _dot(shape, _unit(skew, 1e-4))).mean(3, keepdim=True), 1e-4), []
        along = _dot(shape, vertical)
        across = ((_dot(shape, shape) - along.square()).clamp_min(0) + LEAST_ACROSS).sqrt()
        zeros = 0 * envelope  # adding them repeats a number over time
        parts = [shape, envelope, force.log() + zeros, along, across, *posture, _dot(shape, _unit(skew, LEAST_SKEW))]
        # The last channel is 1 where the raw axes are shown.
        return self.standardise(torch.cat([prepared, *(part.flatten(1, 2) for part in parts), zeros[:, 0]], 1))

    def _set_down(self, down: int) -> None:
        channels = self.layout.canonical[0]
        self.down, self._down = torch.tensor(down), down
        self.standardise = Standardise(2 * channels + (7 if down >= 0 else 5) * channels // 3 + 1, shared_scale=False)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(2, keepdim=True)


def _unit(vector: Tensor, least: Tensor | float) -> Tensor:
    return vector / (_dot(vector, vector) + least).sqrt()
