"""Self-training: label the target by the network's own predictions, train on the surest of them, and repeat.

There are three forms: for a target with about the source's class shares, for one with any shares, and for a few
labelled windows alone. Each goes on from the calibrated model.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F

from edgeda.calibration.choice import CLEAN, is_lost
from edgeda.calibration.prototypes import prototype_labels
from edgeda.calibration.pseudo_labels import balanced, normalised, surest
from edgeda.methods import Task
from edgeda.methods.self_training import SelfTraining, SourceFree
from edgeda.nn.network import Network
from edgeda.pipeline.calibrating import Calibration
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.neighbours import neighbour_graph, propagated
from edgeda.pipeline.reference import textures
from edgeda.pipeline.source_model import SourceModel
from edgeda.training.batch_norm import update_batch_norm
from edgeda.training.domain import Domain, encode, probabilities
from edgeda.training.loop import Trainer

# These were set by hand on the sets of docs/results.md.
FIRST_TRUSTED, LAST_TRUSTED = 0.4, 1.0
"""The share of each class's pseudo-labels that is trained on grows from the first to the last."""
LABELLED_DRAWS = 0.3
"""The share of each target batch that comes from the few labelled windows."""
UNEVEN_BALANCE = 0.4
"""For a target of unknown shares. Some balancing remains, or the classes that it lacks would be squeezed out."""

# These only bound time and memory.
FEWEST_STEPS, FEWEST_STEPS_PER_ROUND = 300, 25
MOST_AUGMENTED_WINDOWS = 2000
MOST_PROTOTYPE_WINDOWS = 20_000


@dataclass(frozen=True)
class Pace:
    """How far a training may take the network. The first three are shares of the recipe's settings."""

    steps: float = 1.0
    rate: float = 1.0
    decay: float = 1.0
    back: float = 0.0
    """The share of the way that the weights go back at the end (Wortsman et al., CVPR 2022)."""
    fixed: bool = False
    """Whether batch norm keeps the statistics that it starts with."""


# These were set by hand on the field pairs and the digits.
FULL, LABELS_ALONE = Pace(), Pace(steps=0.25)
LOST_SIGNAL = Pace(steps=0.5, decay=1 / 3, fixed=True)
CLEAN_SIGNAL = Pace(steps=0.4, rate=1 / 2, decay=0, fixed=True)
SIGNAL = Pace(steps=0.3, rate=1 / 3, decay=0, back=0.3, fixed=True)
"""Where many pseudo-labels are wrong, a network that is not lost loses more by moving far than it gains."""
UNEVEN = Pace(steps=0.14, rate=1 / 3, decay=0, back=0.35, fixed=True)
SOURCE_FREE = Pace(steps=0.25, rate=1 / 6, back=0.3)
WITHOUT_SOURCE = {
    FULL: SOURCE_FREE,
    LABELS_ALONE: SOURCE_FREE,
    LOST_SIGNAL: replace(SOURCE_FREE, fixed=True),
    CLEAN_SIGNAL: replace(SOURCE_FREE, fixed=True),
    SIGNAL: Pace(steps=0.25, rate=1 / 15, back=0.5, fixed=True),
}
"""What takes the place of each pace when there is no source to hold the network."""


def with_even_shares(model: SourceModel, calibration: Calibration, context: RunContext) -> Network:
    """The pseudo-labels are pulled towards the source's class shares, which undoes much of a large shift."""
    target, recipe, prior = calibration.target, context.recipe, model.statistics.class_prior
    start, pace = model.network, FULL
    if len(start.input_shape) == 2:
        gentle = CLEAN_SIGNAL if (model.statistics.accuracy or 0) >= CLEAN else SIGNAL
        start, pace = calibration.pooled, LOST_SIGNAL if is_lost(calibration.diagnostics) else gentle
    learner = _Learner(model, start, target.domain, target.labelled, context, pace)
    if model.preprocessor.trunk and model.source:
        source = model.source.subsample(MOST_PROTOTYPE_WINDOWS)
        assert source.labels is not None
        labels = prototype_labels(_pooled(source), source.labels.cpu().numpy(), _pooled(target.domain), prior)
        return learner.run(lambda progress: learner.use(labels, progress), back_to=start)

    def relabel(progress: float) -> None:
        predictions = learner.predictions(progress, first_opinion=calibration.pooled)
        labels = balanced(normalised(predictions**recipe.sharpening), prior, recipe.balance)
        learner.use(labels, progress, _favouring_rare(labels, np.ones(len(labels))) if pace.fixed else None)

    return learner.run(relabel, back_to=start)


def with_any_shares(model: SourceModel, calibration: Calibration, context: RunContext) -> Network:
    """The target is evened out, and the source holds the classes that it lacks. Batch norm is fixed, class-matched."""
    target, weights, recipe = calibration.target, calibration.weights, context.recipe
    movement, times = calibration.movement, target.windows.times
    learner = _Learner(model, calibration.matched, target.domain, target.labelled, context, UNEVEN)
    scores, features = (output.cpu().numpy() for output in encode(model.network, target.domain))
    points = np.hstack([textures(model.network, target.domain), features])
    graph = neighbour_graph(points, scores, times)
    straddling = movement.straddling(times)

    def relabel(progress: float) -> None:
        predictions = movement.applied(learner.predictions(progress, first_opinion=model.network))
        predictions = propagated(predictions, graph)
        prior = calibration.reference.density.class_prior
        labels = balanced(normalised(predictions**recipe.sharpening), prior, UNEVEN_BALANCE, weights)
        labels[straddling] = np.eye(len(prior))[movement.idle]
        learner.use(labels, progress, _favouring_rare(labels, weights))

    return learner.run(relabel, back_to=model.network)


def with_labels_alone(model: SourceModel, labelled: Domain, context: RunContext) -> Network:
    """For a target whose unlabelled windows cannot be learnt from."""
    learner = _Learner(model, model.network, None, labelled, context.with_recipe(information=0.0), LABELS_ALONE)
    return learner.run(None, back_to=model.network)


class _Learner:
    """One training of a copy of `start`. All that it remembers is in checkpoints."""

    def __init__(
        self,
        model: SourceModel,
        start: Network,
        unlabelled: Domain | None,
        labelled: Domain | None,
        context: RunContext,
        pace: Pace,
    ) -> None:
        source, recipe = model.source, context.recipe
        self._pace = pace = pace if source else WITHOUT_SOURCE[pace]
        recipe = context.with_recipe(
            learning_rate=pace.rate * recipe.adaptation_rate,
            weight_decay=pace.decay * recipe.weight_decay,
            statistics="fixed" if pace.fixed else recipe.statistics,
        ).recipe
        target = unlabelled.joined(labelled) if unlabelled and labelled else unlabelled or labelled
        assert target is not None
        self._context, self._unlabelled, self._labelled = context, unlabelled, labelled
        self._network = start.copy()
        pooled = (source, target) if source and recipe.statistics == "joint" else (target,)
        self._normalised_on = () if recipe.statistics == "fixed" else pooled

        task = Task(self._network, recipe, len(source or ()), len(target))
        self._method = (SelfTraining if source else SourceFree)(task)
        self._method.autoencoder.restore(model.autoencoder)
        steps = context.steps((1 - recipe.source_share) * pace.steps)
        steps = min(steps, max(FEWEST_STEPS, math.ceil(recipe.passes * len(target) / recipe.batch)))
        self._trainer = Trainer(self._method, source, target, steps)
        if source:
            self._trainer.favour_rare_classes()
        if labelled:  # they come last in the target, and their labels are always trusted
            assert labelled.labels is not None
            self._method.pseudo_labels[-len(labelled) :] = F.one_hot(labelled.labels, task.classes)
            self._method.trust[-len(labelled) :] = 1
        self._draw(np.ones(len(unlabelled or ())))

    def run(self, before_round: Callable[[float], None] | None, back_to: Network) -> Network:
        """Train, with new pseudo-labels from `before_round`, which is told how far training is."""
        rounds = min(self._context.recipe.rounds, max(1, self._trainer.steps // FEWEST_STEPS_PER_ROUND))
        self._context.train("Adapting", self._trainer, rounds, before_round)
        for now, before in zip(self._network.state_dict().values(), back_to.state_dict().values(), strict=True):
            if now.is_floating_point():
                now.lerp_(before, self._pace.back)
        self._normalise()
        return self._network

    def predictions(self, progress: float, first_opinion: Network) -> np.ndarray:
        """The network's class probabilities, averaged over augmented views and over the rounds."""
        unlabelled, strength = self._unlabelled, self._context.recipe.augmentation
        assert unlabelled is not None
        views = [0.0, strength, strength] if len(unlabelled) <= MOST_AUGMENTED_WINDOWS else [0.0]
        remembered = self._method.predictions[: len(unlabelled)]

        def opinion(network: Network) -> np.ndarray:
            return np.mean([probabilities(network, unlabelled, view) for view in views], 0)

        if progress:
            self._normalise()
            predictions = (opinion(self._network) + remembered.cpu().numpy()) / 2
        else:
            # Fixed statistics are the target's from the start, so such a network has an opinion of its own.
            opinions = [first_opinion] if self._normalised_on else [first_opinion, self._network]
            predictions = np.mean([opinion(network) for network in opinions], 0)
        remembered.copy_(torch.from_numpy(predictions))
        return predictions

    def use(self, labels: np.ndarray, progress: float, odds: np.ndarray | None = None) -> None:
        """Train on the surest of these pseudo-labels from now on, drawing the windows by their `odds`."""
        method, odds = self._method, np.ones(len(labels)) if odds is None else odds / odds.mean()
        trusted = surest(labels, FIRST_TRUSTED + (LAST_TRUSTED - FIRST_TRUSTED) * progress)
        method.pseudo_labels[: len(labels)] = torch.from_numpy(labels).float()
        method.trust[: len(labels)] = torch.from_numpy(trusted)
        self._draw(odds)
        method.shares.copy_(torch.from_numpy(np.average(labels, 0, odds)).float())

    def _draw(self, odds: np.ndarray) -> None:
        count = len(self._labelled or ())
        labelled = np.full(count, max(1, LABELLED_DRAWS / (1 - LABELLED_DRAWS) * len(odds) / max(1, count)))
        self._trainer.draw_by("target", torch.from_numpy(np.r_[odds, labelled]))

    def _normalise(self) -> None:
        if self._normalised_on:
            update_batch_norm(self._network, *self._normalised_on)


def _favouring_rare(labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Odds by which rare classes are drawn more often, though a class of a few strays is not made a common one."""
    counts = np.bincount(labels.argmax(1), weights, labels.shape[1])
    return weights / np.sqrt(counts + counts.mean() / 4)[labels.argmax(1)]


def _pooled(domain: Domain) -> np.ndarray:
    """A frozen trunk's output for each window, averaged over time or space."""
    return np.concatenate([block.reshape(*block.shape[:2], -1).mean(2).cpu().numpy() for block in domain.blocks()])
