"""Front ends that keep a signal in the time domain."""

import torch
from torch import Tensor

from edgeda.calibration.orientation import NOISE_SHARE
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.nn import augment
from edgeda.nn.front_ends.base import FrontEnd, Standardise


class Standard(FrontEnd):
    """For any signal: each channel is brought to zero mean and unit variance over the source."""

    summary = "the channels as they are, standardised"

    shared_scale = False

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.standardise = Standardise(layout.canonical[0], self.shared_scale)

    def fit(self, sample: Tensor) -> None:
        self.standardise.fit(self.prepare(sample))

    def prepare(self, raw: Tensor) -> Tensor:
        return self.standardise(self.canonical(raw))

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = augment.warp_time(prepared, stretch=0.1 * strength, shift=0.15 * strength)
        x = augment.rescale(x, overall=0.2 * strength, per_channel=0.2 * strength)
        return augment.offset(x, overall=0, per_channel=0.3 * strength)


class DopplerProfile(Standard):
    """For maps of power over time, such as Doppler or velocity profiles, whose channels share one unit.

    The square root keeps peaks from drowning the rest, and one scale for all channels keeps their proportions.
    """

    summary = "the square root of each channel, on one common scale"

    shared_scale = True

    @classmethod
    def suits(cls, source: Windows, layout: Layout) -> bool:
        return super().suits(source, layout) and bool(source.subsample(64).x.min() >= 0)

    def prepare(self, raw: Tensor) -> Tensor:
        return self.standardise(self.canonical(raw).clamp_min(0).sqrt())


class Inertial(FrontEnd):
    """For accelerometers and gyroscopes, whose channels are taken three at a time as a sensor's axes if they can be.

    Posture is in the raw axes, which are kept. Gait is in the shape of the movement, whatever its force, so each
    sensor also gives its movement and that movement's envelope, both divided by the force, and the log of the force.
    """

    summary = "each sensor's axes, the shape of its movement and the force of that movement"

    rest: Tensor
    """Each sensor's power of movement when it lies still."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        channels = layout.canonical[0]
        self.axes = 3 if channels % 3 == 0 else 1
        sensors = channels // self.axes
        self.register_buffer("rest", torch.zeros(sensors, 1, 1))
        self.standardise = Standardise(2 * channels + 2 * sensors, shared_scale=False)

    def fit(self, sample: Tensor) -> None:
        power = self._movement(self.canonical(sample)).square().mean((0, 2, 3))
        self.rest = NOISE_SHARE * power[:, None, None] + 1e-20
        self.standardise.fit(self(sample))

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = augment.warp_time(prepared, stretch=0.2 * strength, shift=0.25 * strength, mirror=True)
        if self.axes == 3:
            x = augment.rotate_triads(x, radians=0.12 * strength)
        posture = x.mean(2, keepdim=True)
        return posture + augment.rescale(x - posture, overall=0.3 * strength, per_channel=0.15 * strength)

    def finish(self, prepared: Tensor) -> Tensor:
        movement = self._movement(prepared)
        power = movement.square().mean(2, keepdim=True) + self.rest
        force = power.mean(3, keepdim=True).sqrt()
        envelope = power.sqrt() / force
        parts = (movement / force, envelope, force.log() + 0 * envelope)  # adding zeros repeats the force over time
        return self.standardise(torch.cat([prepared, *(part.flatten(1, 2) for part in parts)], 1))

    def _movement(self, x: Tensor) -> Tensor:
        """The signal without its mean over the window, as (N, sensors, axes, time)."""
        return (x - x.mean(2, keepdim=True)).unflatten(1, (-1, self.axes))
