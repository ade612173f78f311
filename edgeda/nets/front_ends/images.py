"""Front ends for pictures. Each gives three colours at the source's working size, whatever comes in."""

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeda.data.conform import resize_matrix
from edgeda.data.layout import Layout
from edgeda.nets import augment
from edgeda.nets.front_ends.base import FrontEnd

SMALLEST_SIDE, LARGEST_SIDE = 28, 48


class Pixels(FrontEnd):
    summary = "the pixels at a common size"

    size: Tensor
    grey_source: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.register_buffer("size", torch.zeros(2, dtype=torch.int64))
        self.register_buffer("grey_source", torch.zeros((), dtype=torch.bool))

    def fit(self, sample: Tensor) -> None:
        shape = torch.tensor(self.layout.canonical[1:]).float()
        side = shape.prod().sqrt()
        self.size = (shape * side.clamp(SMALLEST_SIDE, LARGEST_SIDE) / side).round().clamp_min(8).long()
        colours = self.canonical(sample)[:, :3]
        self.grey_source = (colours == colours[:, :1]).all()

    def prepare(self, raw: Tensor) -> Tensor:
        x = self.canonical(raw)[:, :3]
        height, width = self.size.tolist()
        if x.shape[3] != width:
            x = F.linear(x, torch.tensor(resize_matrix(x.shape[3], width), device=x.device))
        if x.shape[2] != height:
            down = torch.tensor(resize_matrix(x.shape[2], height), device=x.device)
            x = F.linear(x.transpose(2, 3), down).transpose(2, 3)
        return x * (2 / self.layout.full_scale) - 1

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = augment.warp_image(prepared, 0.35 * strength, 0.18 * strength, 0.15 * strength)
        return x * (1 + 0.2 * strength * augment.jitter(x, 1, 1, 1)) + 0.1 * strength * augment.jitter(x, 1, 1, 1)

    def finish(self, prepared: Tensor) -> Tensor:
        return prepared if prepared.shape[1] == 3 else torch.cat([prepared] * 3, 1)


class Contrast(Pixels):
    summary = "each picture with its own brightness and contrast taken out"
    enough = 0.85

    def fit(self, sample: Tensor) -> None:
        super().fit(sample)
        self._shapes_only = bool(self.grey_source)

    def restore(self, constants: dict) -> None:
        super().restore(constants)
        self._shapes_only = bool(self.grey_source)

    def augment(self, prepared: Tensor, strength: float) -> Tensor:
        x = _levelled(
            augment.warp_image(prepared, 0.35 * strength, 0.18 * strength, 0.15 * strength), self._shapes_only
        )
        amount = strength * augment.jitter(x, 1, 1, 1).clamp_min(0)  # half of the pictures keep their look
        if not self._shapes_only:
            return x * (1 + 0.2 * amount * augment.jitter(x, 3, 1, 1)) + 0.5 * amount * augment.blotches(x, 1, 3)
        # A grey source cannot have taught anything about colour, so ink and paper may take any.
        ink = 1 + 1.2 * (amount > 0) * (augment.jitter(x, 1, 1, 1) + 0.7 * augment.jitter(x, 3, 1, 1) - 5 / 6)
        ink = ink + 0.3 * ink.sign() + 0.6 * amount * augment.blotches(x, 1, 4)
        return x * ink + amount * (augment.blotches(x, 3, 4) + augment.blotches(x, 1, 9))

    def finish(self, prepared: Tensor) -> Tensor:
        return super().finish(_levelled(prepared, self._shapes_only))


def _levelled(x: Tensor, per_colour: bool) -> Tensor:
    x = x - x.mean((2, 3) if per_colour else (1, 2, 3), keepdim=True)
    return x / (x.square().mean((1, 2, 3), keepdim=True) + 1e-3).sqrt()
