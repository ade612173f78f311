"""What every front end has in common."""

import copy
from typing import ClassVar, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeda.calibration.correction import Correction
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows

BLIND_SHARE = 0.4
"""Of each training batch, the windows from which the `oriented` channels are hidden. Set by judgement."""
_CORRECTION_BUFFERS = {"turn": "frame_turn", "gain": "output_gain", "offset": "output_offset"}


class FrontEnd(nn.Module):
    """From a raw window to the network's input, in two halves with augmentation between them.

    `prepare` runs once per window before training and `finish` on every batch. Both are traced into the
    exported file, so they use only what `nn.lowering` knows. Buffers are what `fit` learns from the source.
    """

    summary: ClassVar[str]
    """What it gives the network, as a phrase for the user."""
    enough: ClassVar[float] = 0.25
    """With held-out accuracy this far from chance towards perfect, the recipe's next front end is not tried. Set low
    by judgement: the next one keeps more of the place, which flatters its accuracy on the source."""
    unseen: ClassVar[float] = 1.5
    """Augmentation this strong makes a window that was trained on about as novel as a new one. Set by
    judgement. With none, up to two thirds of the new windows from a self-trained model's place came out unknown."""
    fair_trial: ClassVar[int] = 30
    """A trial training of fewer steps is too short to reject it on. Set by judgement."""
    storage: ClassVar[torch.dtype] = torch.float32
    """The type in which prepared windows are kept during training."""
    has_levels: ClassVar[bool] = False
    """Whether a new place mostly changes the gain and offset of its output channels, so that they can be calibrated."""

    frame_turn: Tensor | None
    output_gain: Tensor | None
    output_offset: Tensor | None
    """The parts of its `Correction`, if it has one."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        for name in _CORRECTION_BUFFERS.values():
            self.register_buffer(name, None, persistent=False)

    @classmethod
    def suits(cls, source: Windows, layout: Layout) -> bool:
        """Whether the data meets the front end's assumptions."""
        return layout.kind != "image"

    def fit(self, sample: Tensor) -> None:
        """Learn constants from some raw source windows."""

    def prepare(self, raw: Tensor) -> Tensor:
        """The half that is the same at every step, and so runs only once per window."""
        return self.canonical(raw)

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        """A random variation of each prepared window that keeps its class. A `strength` of 1 is the usual."""
        raise NotImplementedError

    def finish(self, prepared: Tensor) -> Tensor:
        """The half that has to come after augmentation."""
        return prepared

    def forward(self, raw: Tensor) -> Tensor:
        return self.output(self.prepare(raw))

    def output(self, prepared: Tensor) -> Tensor:
        """`finish`, and then the gains and offsets of the correction."""
        x = self.finish(prepared)
        x = x if self.output_gain is None else x * self.output_gain
        return x if self.output_offset is None else x + self.output_offset

    def corrected(self, correction: Correction, device: torch.device | None = None) -> Self:
        """A copy with this correction, in place of any that it had."""
        front_end, parts = copy.deepcopy(self), correction.arrays()
        for part, name in _CORRECTION_BUFFERS.items():
            setattr(front_end, name, torch.tensor(parts[part][..., None], device=device) if part in parts else None)
        return front_end

    def describe(self, level_changes: np.ndarray) -> str:
        """If it `has_levels`: what these changes of its channels' means say about the place, as a clause."""
        raise NotImplementedError

    @property
    def oriented(self) -> list[slice]:
        """The output channels that depend on how the sensor is turned, if the network learns to do without them."""
        return []

    def blind(self, inputs: Tensor, share: float = 1.0) -> Tensor:
        """The network's inputs, with the `oriented` channels of this share of the windows set to zero in place."""
        for channels in self.oriented:
            inputs[: round(share * len(inputs)), channels] = 0
        return inputs

    def canonical(self, raw: Tensor) -> Tensor:
        """Channels first, whatever the order in which the windows are stored, and turned by the correction."""
        if self.layout.channels_last:
            raw = raw.permute(0, raw.ndim - 1, *range(1, raw.ndim - 1))
        x = raw.reshape(len(raw), *self.layout.canonical)
        return x if self.frame_turn is None else F.conv1d(x, self.frame_turn)

    def constants(self) -> dict[str, np.ndarray]:
        """What `fit` learnt, for the model file."""
        return {name: value.cpu().numpy() for name, value in self.state_dict().items()}

    def restore(self, constants: dict[str, np.ndarray]) -> None:
        """Take back what `constants` gave, in place of fitting."""
        self.load_state_dict({name: torch.tensor(value) for name, value in constants.items()}, assign=True)


class Standardise(nn.Module):
    """Centres each channel of a signal, and scales the channels each on its own or all alike."""

    gain: Tensor
    shift: Tensor

    def __init__(self, channels: int, shared_scale: bool) -> None:
        super().__init__()
        self.shared_scale = shared_scale
        self.register_buffer("gain", torch.ones(channels, 1))
        self.register_buffer("shift", torch.zeros(channels, 1))

    def fit(self, x: Tensor) -> None:
        """Adjust the gain and shift so that `x`, an output of this module as it is now, would be standardised.

        Taking an output lets a front end fit it through its own forward pass.
        """
        variance, mean = torch.var_mean(x.double(), (0, 2), correction=0)
        # A channel that never varies has nothing to teach, and must not amplify what it holds later.
        varies = variance > 1e-12 * mean.square()
        if self.shared_scale:
            variance = variance.mean().expand_as(variance)
        gain = torch.where(varies, variance.rsqrt(), 0)[:, None]
        self.gain, self.shift = (self.gain * gain).float(), ((self.shift - mean[:, None]) * gain).float()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain + self.shift


def pad_time(x: Tensor, before: int, after: int) -> Tensor:
    """Lengthen the last axis by reflecting it at its ends."""
    return F.pad(x, (before, after, 0, 0)[: 2 * (x.ndim - 2)], mode="reflect")
