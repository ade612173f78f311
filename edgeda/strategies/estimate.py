"""A label-free estimate of accuracy on the target."""

from dataclasses import dataclass
from typing import Self

import torch

from edgeda.nets.interpreter import Interpreter
from edgeda.strategies.job import Start
from edgeda.training.domain import Domain, encode, take_statistics


@dataclass(frozen=True)
class Signs:
    source_accuracy: float
    confidence: float
    """Of the source-only network with the target's statistics, in the final predictions, relative to the source."""
    agreement: float
    """Of the final predictions with that network's on augmented windows."""
    unadapted_confidence: float
    final_confidence: float

    @classmethod
    def of(cls, start: Start, network: Interpreter, target: Domain) -> Self:
        sample, other = target.spread(2048), start.network.copy()
        final = encode(network, sample)[0]
        label = final.argmax(1, keepdim=True)
        plain = encode(other, sample)[0]
        take_statistics(other, sample)
        views = torch.stack([encode(other, sample, 1.0)[0].argmax(1, keepdim=True) for _ in range(3)])
        return cls(
            start.source_accuracy or 0.9,
            encode(other, sample)[0].gather(1, label).mean().item() / start.source_confidence,
            (views == label).float().mean().item(),
            plain.gather(1, label).mean().item() / start.source_confidence,
            final.amax(1).mean().item() / start.source_confidence,
        )


def estimate(signs: Signs) -> tuple[float, list[float]]:
    value = min(1.0, signs.unadapted_confidence)
    return value, [max(0, value - 0.1), min(1, value + 0.1)]


LOW_ESTIMATE = 0.7
LOW_ADVICE = "The estimate is low. Record the target for longer, or label 5 windows per class and give --labelled."
