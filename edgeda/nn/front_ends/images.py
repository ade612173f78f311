"""Front ends for pictures. Each gives three colours at the source's working size, whatever comes in."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from edgeda.data.conform import resize_matrix
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.nn import augment
from edgeda.nn.front_ends.base import FrontEnd

SMALLEST_SIDE, LARGEST_SIDE = 28, 48
"""Pictures are resized to an area between those of these squares. The first is MNIST's size. The second is set by
judgement, as detail against a microcontroller's time and RAM."""


class Pixels(FrontEnd):
    """For pictures: resized, without transparency, and scaled to between −1 and 1."""

    summary = "the pixels at a common size"
    unseen = 0.0  # their augmentation in training is strong enough that pictures are not memorised

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.size, self.grey_source = layout.canonical[1:], False

    @classmethod
    def suits(cls, source: Windows, layout: Layout) -> bool:
        return layout.kind == "image"

    def fit(self, sample: Tensor) -> None:
        shape = torch.tensor(self.layout.canonical[1:]).float()
        side = shape.prod().sqrt()
        self.size = tuple((shape * side.clamp(SMALLEST_SIDE, LARGEST_SIDE) / side).round().clamp_min(8).long().tolist())
        colours = self.canonical(sample)[:, :3]
        self.grey_source = bool((colours == colours[:, :1]).all())

    def constants(self) -> dict[str, np.ndarray]:
        return {"size": np.array(self.size), "grey_source": np.array(self.grey_source)}

    def restore(self, constants: dict[str, np.ndarray]) -> None:
        self.size, self.grey_source = tuple(constants["size"].tolist()), bool(constants["grey_source"])

    def prepare(self, raw: Tensor) -> Tensor:
        x = self.canonical(raw)[:, :3]
        height, width = self.size
        if x.shape[3] != width:
            x = F.linear(x, torch.tensor(resize_matrix(x.shape[3], width), device=x.device))
        if x.shape[2] != height:
            down = torch.tensor(resize_matrix(x.shape[2], height), device=x.device)
            x = F.linear(x.transpose(2, 3), down).transpose(2, 3)
        return x * (2 / self.layout.full_scale) - 1

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = self._warped(prepared, strength)
        return x * (1 + 0.2 * strength * augment.jitter(x, 1, 1, 1)) + 0.1 * strength * augment.jitter(x, 1, 1, 1)

    def finish(self, prepared: Tensor) -> Tensor:
        return prepared if prepared.shape[1] == 3 else torch.cat([prepared] * 3, 1)

    def _warped(self, prepared: Tensor, strength: float) -> Tensor:
        return augment.warp_image(prepared, zoom=0.35 * strength, skew=0.22 * strength, shift=0.15 * strength)


class Contrast(Pixels):
    """For pictures whose light or colours will change: each is brought to zero mean and unit variance on its own.

    Training shows them dark on light as well as light on dark. A grey source is repainted in random colours, and a
    coloured one gets blur, uneven light and clutter at its edges.
    """

    summary = "each picture with its own brightness and contrast taken out"
    enough = 0.85  # set high by judgement, since brightness may be the very thing that tells the classes apart
    fair_trial = 500  # its strong augmentation slows the first steps: after a few dozen, plain pixels looked better

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        if not self.grey_source:
            x = self._warped(augment.thicken(prepared, 0.7 * strength), strength)
            x = x + strength * (0.1 * augment.jitter(x, 3, 1, 1) + 0.3 * _amount(x) * augment.blotches(x, 1, 3))
            return _cluttered(_through_another_camera(x, min(strength, 1)), min(strength, 1))
        # A grey source cannot have taught anything about colour, so any colours may stand for its light and dark.
        if prepared.shape[1] == 1:
            return _repainted(augment.thicken(self._warped(prepared, strength), 0.6 * strength), min(strength, 1))
        x = self._warped(prepared, 0.7 * strength)
        signs = torch.eye(3, device=x.device) * augment.jitter(x, 3, 1).sign()
        return torch.einsum("nij,njhw->nihw", signs + 0.5 * augment.jitter(x, 3, 3), x)

    def finish(self, prepared: Tensor) -> Tensor:
        x = prepared - prepared.mean((2, 3) if self.grey_source else (1, 2, 3), keepdim=True)
        return super().finish(x / (x.square().mean((1, 2, 3), keepdim=True) + 1e-3).sqrt())


def _amount(like: Tensor) -> Tensor:
    """Zero for half of the pictures, and up to one for the rest."""
    return augment.jitter(like, 1, 1, 1).clamp_min(0)


def _through_another_camera(x: Tensor, strength: float) -> Tensor:
    """Some pictures are blurred, some lose their colour, and some become negatives, as light on dark is to print."""
    x = torch.lerp(x, F.avg_pool2d(x, 3, 1, 1, count_include_pad=False), strength * _amount(x))
    x = torch.lerp(x, x.mean(1, keepdim=True), strength * _amount(x))
    return torch.where(augment.jitter(x, 1, 1, 1) < 0.6 * strength - 1, -x, x)


def _cluttered(x: Tensor, strength: float) -> Tensor:
    """Most pictures get a mottled frame, such as a housing or a neighbour leaves, and all get uneven light."""
    contrast, x = x.std((1, 2, 3), keepdim=True), x - x.mean((1, 2, 3), keepdim=True)
    down, across = (torch.linspace(-1, 1, side, device=x.device) for side in x.shape[2:])
    off_centre = 0.2 * augment.jitter(x, 2, 1, 1)
    outward = torch.maximum((down[:, None] + off_centre[:, :1]).abs(), (across + off_centre[:, 1:]).abs())
    frame = (8 * (outward - 0.85 - 0.3 * augment.jitter(x, 1, 1, 1))).clamp(0, 1) * (augment.jitter(x, 1, 1, 1) > -0.2)
    clutter = 2 * augment.jitter(x, 1, 1, 1) + augment.jitter(x, 3, 1, 1) + 3 * augment.blotches(x, 1, 6)
    x = torch.lerp(x, contrast * clutter, strength * frame) * (0.7 * strength * augment.blotches(x, 1, 3)).exp()
    return x + strength * contrast * _amount(x) * (1.5 * augment.blotches(x, 1, 2) + 0.7 * augment.blotches(x, 3, 2))


def _repainted(grey: Tensor, strength: float) -> Tensor:
    """Most pictures get a mottled paper of some colour, and an ink that stands out from it."""
    paper = 0.7 * augment.jitter(grey, 1, 1, 1) + 0.4 * augment.jitter(grey, 3, 1, 1)
    for depth, colours, cells in ((1.0, 1, 3), (0.4, 3, 4), (0.9, 1, 7), (0.6, 1, 16)):
        paper = paper + depth * _amount(grey) * augment.blotches(grey, colours, cells)
    paper = paper.clamp(-1, 1)
    ink = torch.lerp(-paper, augment.jitter(grey, 3, 1, 1), 0.7 * _amount(grey))
    chosen = augment.jitter(grey, 1, 1, 1) > 1 - 1.4 * strength
    return torch.where(chosen, torch.lerp(paper, ink, (grey + 1) / 2), grey)
