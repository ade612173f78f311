"""Batch spectral penalisation (Chen, Wang, Long and Wang, ICML 2019)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeda.methods.base import Step
from edgeda.methods.dann import CDAN, DANN

BETA = 1e-4
SQUARINGS = 12


class BSP(DANN):
    """DANN, and a penalty on the largest singular value of each domain's features."""

    def model_loss(self, step: Step) -> Tensor:
        penalty = top_singular_value_squared(step.source.features) + top_singular_value_squared(step.target.features)
        return super().model_loss(step) + BETA * penalty


class BSPCDAN(BSP, CDAN):
    """The same penalty on CDAN."""


def top_singular_value_squared(x: Tensor) -> Tensor:
    """By powers of the Gram matrix: an SVD makes a GPU wait for the host."""
    with torch.no_grad():
        power = x @ x.T
        for _ in range(SQUARINGS):
            power = power / power.norm().clamp_min(1e-30)
            power = power @ power
        direction = F.normalize(power.index_select(0, power.diagonal().argmax()[None]))
    return (direction @ x).square().sum()
