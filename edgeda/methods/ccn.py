"""Constrained clustering of the target (Hsu, Lv and Kira, ICLR 2018)."""

from torch import Tensor, relu, where

from edgeda.methods.aada import AADA
from edgeda.methods.base import Method, Step

MARGIN = 2.0
CONFIDENCE = 0.8


class CCN(Method):
    def model_loss(self, step: Step) -> Tensor:
        return super().model_loss(step) + self.recipe.transfer * clustering_loss(step.target.logits)


class AADACCN(AADA, CCN):
    """Both terms, as in Tables 2 and 3 of the AADA paper."""


def clustering_loss(logits: Tensor) -> Tensor:
    """Over the ordered pairs of confident windows. A pair is similar if its predicted classes are the same."""
    log_q = logits.log_softmax(1)
    p = log_q.detach().exp()
    divergence = (p * log_q.detach()).sum(1, keepdim=True) - p @ log_q.T
    confidence, label = p.max(1)
    sure = (confidence > CONFIDENCE).float()
    pairs = sure[:, None] * sure - sure.diag()
    costs = where(label[:, None] == label, divergence, relu(MARGIN - divergence))
    return 2 * (pairs * costs).sum() / pairs.sum().clamp_min(1)  # each pair costs both of its directions
