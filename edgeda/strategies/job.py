"""What the stages of one `train` or `adapt` share."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch

from edgeda.methods.recipe import Recipe
from edgeda.nets.interpreter import Interpreter
from edgeda.progress import Progress
from edgeda.training.domain import Domain
from edgeda.training.loop import Trainer


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    device: torch.device
    seed: int
    progress: Progress
    curves: dict[str, np.ndarray] = field(default_factory=dict)
    role: str = ""
    """Goes before the names of its stages."""

    def steps(self, share: float) -> int:
        return max(1, round(share * self.recipe.steps))

    def train(
        self, stage: str, trainer: Trainer, rounds: int = 1, before_round: Callable[[float], None] | None = None
    ) -> None:
        """Run `trainer` to its end, reporting progress and keeping its curves."""
        stage = self.role + stage
        for index in range(rounds):
            if before_round:
                before_round(index / rounds)
            trainer.run((index + 1) / rounds, lambda done: self.progress(stage, done, trainer.steps))
        self.curves.update({f"{stage}: {name}": curve.numpy() for name, curve in trainer.curves().items()})


@dataclass(frozen=True)
class Start:
    """The unadapted model, and what is known of its source even when the source data is gone."""

    front_end: str
    front_end_constants: dict[str, np.ndarray]
    network: Interpreter
    source: Domain | None
    source_accuracy: float | None
    source_shares: torch.Tensor
    source_confidence: float
    autoencoder: dict[str, np.ndarray]


@dataclass(frozen=True)
class Outcome:
    network: Interpreter
    adapted: bool
    decision: str
    advice: str = ""


Strategy = Callable[[Start, Domain, Domain | None, tuple[str, ...], Job], Outcome]
"""Takes the start, the target, its few labelled windows if any, and the names of the classes."""
