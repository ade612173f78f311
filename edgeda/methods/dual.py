"""The dual of the adversarial distance (Usman, Saenko and Kulis, 2017).

A logistic critic with penalty λ/2·‖f‖² has the dual D = min over α of αᵀQα / 2λ + Σ α log α + (1 − α) log(1 − α),
with Qᵢⱼ = yᵢ yⱼ k(xᵢ, xⱼ). Aligning is then a minimisation over both the features and α, and no longer a game.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeda.methods.base import Method, Step
from edgeda.methods.moments import relative_distances

NEWTON_STEPS = 6


class DualLinear(Method):
    """α is minimised anew on each batch. Kept per window, it would hardly move in a set that is seen a few times."""

    recordable = False  # the solver may wait for the GPU

    def kernel(self, features: Tensor) -> Tensor:
        return linear_kernel(F.normalize(features))  # or shrinking the features would lower the distance

    def model_loss(self, step: Step) -> Tensor:
        source, target = step.source.features, step.target.features
        q = signed(self.kernel(torch.cat([source, target])), len(source))
        penalty = self.recipe.regularisation * len(q)
        distance = dual_objective(q, best_logits(q.detach(), penalty), penalty) / len(q) + math.log(2)
        return super().model_loss(step) + self.recipe.transfer * distance


class DualKernel(DualLinear):
    def kernel(self, features: Tensor) -> Tensor:
        return gaussian_kernel(features)


def linear_kernel(x: Tensor) -> Tensor:
    """The constant stands for the critic's bias, which would otherwise constrain α."""
    return x @ x.T + 1


def gaussian_kernel(x: Tensor) -> Tensor:
    return (-relative_distances(x)).exp() + 1


def signed(kernel: Tensor, first: int) -> Tensor:
    """Q, for a kernel whose `first` rows are of one set and the rest of the other."""
    y = 1 - 2 * (torch.arange(len(kernel), device=kernel.device) >= first).to(kernel.dtype)
    return y[:, None] * kernel * y


def dual_objective(q: Tensor, logits: Tensor, penalty: float) -> Tensor:
    """At α = σ(logits), which keeps α between 0 and 1."""
    alpha = logits.sigmoid()
    entropy = alpha * F.logsigmoid(logits) + (1 - alpha) * F.logsigmoid(-logits)
    return alpha @ q @ alpha / (2 * penalty) + entropy.sum()


def best_logits(q: Tensor, penalty: float, steps: int = NEWTON_STEPS) -> Tensor:
    """Newton's method from α = ½ on the condition for the minimum, logit(α) + Qα / λ = 0."""
    logits, identity = torch.zeros_like(q[0]), torch.eye(len(q), dtype=q.dtype, device=q.device)
    for _ in range(steps):
        alpha = logits.sigmoid()
        slope = identity + q * (alpha * (1 - alpha) / penalty)
        logits = logits - torch.linalg.solve_ex(slope, logits + q @ alpha / penalty).result
    return logits
