"""Training on the source alone: a short pilot chooses the front end on held-out groups, and then trains on all."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import bdtrc

from edgeda.calibration.source import SourceStatistics
from edgeda.data.labels import Labelled
from edgeda.data.layout import Layout
from edgeda.data.splits import hold_out
from edgeda.errors import InputError
from edgeda.methods import SourceOnly, Task
from edgeda.methods.recipe import DEFAULTS, Recipe
from edgeda.nn.autoencoder import Autoencoder
from edgeda.nn.building import NetworkSpec, build_network, build_trainable
from edgeda.nn.front_ends import FRONT_ENDS
from edgeda.nn.graph_network import GraphNetwork
from edgeda.nn.network import Network
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.reference import source_reference
from edgeda.pipeline.source_data import SourceData
from edgeda.pipeline.source_model import Preprocessor, SourceModel
from edgeda.training import frozen
from edgeda.training.batch_norm import update_batch_norm
from edgeda.training.domain import Domain, accuracy, encode
from edgeda.training.loop import Trainer

notes = logging.getLogger("edgeda")

SOURCE_STAGES = TRYING, TRAINING = "Trying", "Training"

# These are set by judgement.
HELD_OUT = 0.2
"""The share of the source on which the pilot is scored."""
PILOT_SHARE = 0.3
"""The pilot's share of the source's steps. Its weights are kept, so its steps are not lost."""
FEWEST_TO_JUDGE = 20
"""With fewer held-out windows, a poor pilot says nothing against its front end."""
CLEARLY_BETTER = 0.1
"""The second front end wins only by this much accuracy."""
LUCK = 0.01
"""A pilot counts as better than chance if guessing would score as well less often than this."""
PHOTO_SIDE = 128
"""Pictures of at least this many pixels a side are probably photos, for which there is a better network."""

# These only bound time and memory.
FITTED_VALUES, SCORED_WINDOWS, REMEMBERED_WINDOWS = 2**23, 4096, 2048


@dataclass(frozen=True)
class _Pilot:
    preprocessor: Preprocessor
    source: Domain
    network: Network
    accuracy: float | None
    held_out: int
    """How many windows the accuracy is from."""


def train_on_source(data: SourceData, own: NetworkSpec | None, context: RunContext) -> SourceModel:
    """Train the recipe's network, or the user's `own`, behind the front end that suits the data."""
    source, recipe = data.source, context.recipe
    assert source is not None
    with context.seeded():
        pilot = _best_pilot(source, data.layout, recipe.network if own is None else own, context)
        _fit(pilot.network, pilot.source, context.steps(recipe.source_share * (1 - PILOT_SHARE)), TRAINING, context)
        confidence, autoencoder = _remember(pilot.network, pilot.source)
    reference = source_reference(pilot.network, pilot.source)
    statistics = SourceStatistics(source.counts / len(source), confidence, pilot.accuracy, reference)
    return SourceModel(pilot.preprocessor, pilot.network, data.classes, pilot.source, statistics, autoencoder)


def with_other_network(model: SourceModel, name: str, context: RunContext) -> SourceModel:
    """Another built-in network, trained on the same source behind the same front end."""
    assert model.source is not None
    network = GraphNetwork(build_network(name, model.network.input_shape, len(model.classes)), context.device)
    _fit(network, model.source, context.steps(context.recipe.source_share), TRAINING, context)
    confidence, autoencoder = _remember(network, model.source)
    statistics = replace(model.statistics, confidence=confidence, reference=source_reference(network, model.source))
    return replace(model, network=network, statistics=statistics, autoencoder=autoencoder)


def announce(model: SourceModel, recipe: Recipe, own_network: bool) -> None:
    """Tell the user which network and front end were chosen."""
    front_end, layout = model.preprocessor.front_end, model.preprocessor.layout
    notes.info("Network `%s`, front end `%s`: %s.", recipe.network, front_end, FRONT_ENDS[front_end].summary)
    if recipe.network == DEFAULTS["image"].network and not own_network and min(layout.canonical[1:]) >= PHOTO_SIDE:
        notes.info("The default network is small, and sees pictures small. For photos, try --network resnet18-frozen.")


def _remember(network: Network, source: Domain) -> tuple[float, dict[str, np.ndarray]]:
    """The network's confidence on the source, and an autoencoder of its features: they stand in for the data later."""
    scores, features = encode(network, source.subsample(REMEMBERED_WINDOWS))
    if not scores.isfinite().all():
        raise InputError("Training on the source diverged. Lower `learning_rate` in the recipe.")
    autoencoder = Autoencoder(features.shape[1]).to(source.device)
    autoencoder.fit(features)
    return scores.amax(1).mean().item(), autoencoder.weights()


def _best_pilot(source: Labelled, layout: Layout, network: NetworkSpec, context: RunContext) -> _Pilot:
    """The pilot of the first front end that suits the data, unless that plainly loses the classes.

    The recipe lists front ends by how much of the place they remove. Source accuracy alone would pick the last:
    the static channel or the background often identifies the recording, and so the label.
    """
    names = context.recipe.front_ends
    if strangers := [name for name in names if name not in FRONT_ENDS]:
        raise InputError(f"`{strangers[0]}` is not a front end. Choose from {', '.join(FRONT_ENDS)}.")
    suited = [name for name in names if FRONT_ENDS[name].suits(source.windows, layout)]
    if not suited:
        raise InputError(
            f"{source.windows.name}: {layout} do not suit {', '.join(names)}. Choose another recipe or network."
        )
    first = _pilot(suited[0], source, layout, network, context)
    may_change = len(suited) > 1 and not isinstance(network, torch.nn.Module)  # a ready module fits only one shape
    if may_change and _has_failed(first, source, context):
        rival = _pilot(suited[1], source, layout, network, context)
        if (rival.accuracy or 0) > (first.accuracy or 0) + CLEARLY_BETTER:
            return rival
    return first


def _has_failed(pilot: _Pilot, source: Labelled, context: RunContext) -> bool:
    """Whether the pilot had a fair trial, and still scored little better than always naming the commonest class."""
    front_end, chance = FRONT_ENDS[pilot.preprocessor.front_end], source.counts.max() / len(source)
    fair = _pilot_steps(context) >= front_end.fair_trial and HELD_OUT * len(source) >= FEWEST_TO_JUDGE
    if not fair or pilot.accuracy is None:
        return False
    return pilot.accuracy < chance + front_end.enough * (1 - chance) or _may_be_luck(pilot, chance)


def _may_be_luck(pilot: _Pilot, chance: float) -> bool:
    """On 24 windows of three classes, guessing reaches 50% once in 15 times."""
    right = round((pilot.accuracy or 0) * pilot.held_out)
    return bool(bdtrc(right - 1, pilot.held_out, chance) > LUCK)


def _pilot(name: str, source: Labelled, layout: Layout, spec: NetworkSpec, context: RunContext) -> _Pilot:
    front_end = FRONT_ENDS[name](layout)
    sample = source.windows.subsample(max(8, min(512, FITTED_VALUES // source.windows.x[0].size)))
    front_end.fit(raw := torch.from_numpy(sample.x.astype(np.float32)))
    shape, classes = tuple(front_end(raw[:1]).shape[1:]), len(source.classes)
    if context.recipe.cached:
        trunk, rest = frozen.split(build_network(spec, shape, classes))
        network: Network = GraphNetwork(rest, context.device)
    else:
        trunk, network = None, build_trainable(spec, shape, classes, context.device, context.exportable)
    preprocessor = Preprocessor(name, front_end.constants(), layout, trunk)
    domain = preprocessor.domain(source.windows, source.y, context)
    kept, held = hold_out(source, HELD_OUT, context.seed)
    _fit(network, domain.subset(kept), _pilot_steps(context), f"{TRYING} `{name}`", context)
    scored = domain.subset(held).subsample(SCORED_WINDOWS) if len(held) else None
    return _Pilot(preprocessor, domain, network, accuracy(network, scored) if scored else None, len(scored or ()))


def _pilot_steps(context: RunContext) -> int:
    return context.steps(context.recipe.source_share * PILOT_SHARE)


def _fit(network: Network, source: Domain, steps: int, stage: str, context: RunContext) -> None:
    method = SourceOnly(Task(network, context.recipe.supervised(), len(source), 0))
    trainer = Trainer(method, source, None, steps)
    trainer.favour_rare_classes()
    context.train(stage, trainer)
    update_batch_norm(network, source)
