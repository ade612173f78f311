"""`train` and `adapt`."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgeda import plugins
from edgeda.assembly import Place, assemble
from edgeda.budget import Budget, Size
from edgeda.data.cutting import Reading
from edgeda.data.inputs import Data, Reader
from edgeda.data.labels import Classes, Labelled
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows, spread_rows
from edgeda.errors import InputError
from edgeda.gathering import announced_layout, checked_source, gather, layout_like
from edgeda.loading import load
from edgeda.methods import METHODS, Method
from edgeda.methods.recipe import DEFAULTS, read_recipe
from edgeda.model import Model
from edgeda.modelfile import Summary, Trained
from edgeda.nets.backbones import BACKBONES
from edgeda.nets.front_ends import FRONT_ENDS
from edgeda.nets.interpreter import Interpreter
from edgeda.nets.network import NetworkSpec
from edgeda.progress import Progress, silent
from edgeda.strategies.auto import auto
from edgeda.strategies.distillation import mobileda
from edgeda.strategies.estimate import LOW_ADVICE, LOW_ESTIMATE, estimate
from edgeda.strategies.job import Job, Outcome, Start, Strategy
from edgeda.strategies.pretraining import pretrain
from edgeda.strategies.single import run_method
from edgeda.strategies.soundness import checked
from edgeda.training.domain import Domain
from edgeda.training.hardware import choose_device, seeded

notes = logging.getLogger("edgeda")

STRATEGIES: dict[str, Strategy] = {"auto": auto, "mobileda": mobileda}
RecipeSpec = str | os.PathLike[str] | Mapping[str, Any]


def train(
    source: Data,
    *,
    seed: int = 0,
    steps: int | None = None,
    kind: str | None = None,
    device: str = "auto",
    network: NetworkSpec | None = None,
    recipe: RecipeSpec | None = None,
    max_flash: Size | None = None,
    max_ram: Size | None = None,
    reading: Reading | None = None,
    progress: Progress = silent,
) -> Model:
    """A model from labelled data alone. It is the one that `adapt` starts from, given the same settings."""
    budget = Budget.of(max_flash, max_ram)
    data = checked_source(Reader(reading or Reading(), progress=progress).labelled(source, "the source"))
    layout = announced_layout(data.windows, kind)
    job = Job(DEFAULTS[layout.kind].changed(*_changes(recipe, steps, network)), choose_device(device), seed, progress)
    start, job = _pretrain(data, data.windows, layout, network, budget, job)
    return _within(budget, _unadapted(start, data.windows, layout, data.classes, job))


def adapt(
    source: Data | None,
    target: Data,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    labelled: Data | None = None,
    method: str | type[Method] = "auto",
    seed: int = 0,
    steps: int | None = None,
    kind: str | None = None,
    device: str = "auto",
    network: NetworkSpec | None = None,
    recipe: RecipeSpec | None = None,
    max_flash: Size | None = None,
    max_ram: Size | None = None,
    reading: Reading | None = None,
    progress: Progress = silent,
) -> Model:
    """A model for the place where `target` was recorded. Labels in `target` are never read.

    With `model`, adaptation starts from that model and `source` may be None.
    `labelled` adds a few labelled windows from the target's place.
    """
    strategy = _strategy(method, has_source=source is not None, has_labelled=labelled is not None)
    budget = Budget.of(max_flash, max_ram)
    earlier = None if model is None else _stored(model, network, kind)
    settings, hardware = _changes(recipe, steps, network), choose_device(device)
    DEFAULTS["generic"].changed(*settings)  # a mistake must not wait for minutes of listening
    given = gather(
        source, target, labelled, earlier.card if earlier else None, kind, reading or Reading(), seed, progress
    )
    data, windows, few, classes = given.source, given.target, given.few, given.classes
    base = DEFAULTS[given.layout.kind].changed(earlier.recipe if earlier else {}, "the model")
    job = Job(base.changed(*settings), hardware, seed, progress)
    if earlier:
        start = _resume(earlier, data, job)
    else:
        assert data is not None
        start, job = _pretrain(data, windows, given.layout, network, budget, job)

    def domain(part: Windows, y: np.ndarray | None = None) -> Domain:
        return _domain(part, y, start.front_end, start.front_end_constants, layout_like(windows, given.layout), job)

    with seeded(seed, job.device):
        here = domain(windows)
        outcome = strategy(start, here, domain(few.windows, few.y) if few else None, classes.names, job)
        outcome = checked(outcome, start, here)
        expected = estimate(start, outcome, here)
    summary = Summary(
        method=method if isinstance(method, str) else method.__name__,
        front_end=start.front_end,
        seed=seed,
        source_accuracy=start.source_accuracy,
        adapted=outcome.adapted,
        decision=outcome.decision,
        advice=outcome.advice or LOW_ADVICE * (expected.accuracy < LOW_ESTIMATE),
        estimated_accuracy=expected.accuracy,
        estimated_range=expected.range,
        support=expected.support,
    )
    return _within(budget, assemble(start, outcome, Place(windows, here), classes, summary, job, earlier))


def _strategy(method: str | type[Method], has_source: bool, has_labelled: bool) -> Strategy:
    if method != "auto" and not has_source:
        raise InputError(f"The method `{method}` needs the source data. Give --source, or use --method auto.")
    if isinstance(method, str) and method in STRATEGIES:
        return STRATEGIES[method]
    found = plugins.resolve(method, STRATEGIES | METHODS, "method") if isinstance(method, str) else method
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{method}: is not a method. Derive it from edgeda.methods.Method.")
    if has_labelled:
        raise InputError(f"The method `{method}` takes no target labels. Use --method auto with --labelled.")
    return partial(run_method, found)


def _changes(recipe: RecipeSpec | None, steps: int | None, network: NetworkSpec | None) -> tuple[dict[str, Any], str]:
    """What the user changes in the default recipe, and where that comes from."""
    is_file = isinstance(recipe, str | os.PathLike)
    changes = read_recipe(Path(recipe)) if isinstance(recipe, str | os.PathLike) else dict(recipe or {})
    name = network if isinstance(network, str | None) else getattr(network, "__name__", type(network).__name__)
    changes |= {key: value for key, value in {"steps": steps, "network": name}.items() if value is not None}
    return changes, str(recipe) if is_file else "the recipe"


def _stored(model: Model | str | os.PathLike[str], network: NetworkSpec | None, kind: str | None) -> Trained:
    loaded = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(loaded, Model):
        raise InputError(f"{loaded.name}: is an export, which cannot be trained. Give the .edgeda file.")
    if network is not None or kind not in (None, loaded.card.layout.kind):
        raise InputError(f"{loaded.name}: already has its network and kind. Leave out --network and --kind.")
    return loaded.trained


def _pretrain(
    data: Labelled, place: Windows, layout: Layout, network: NetworkSpec | None, budget: Budget, job: Job
) -> tuple[Start, Job]:
    """The job comes back with the network that fits the budget on windows like those of `place`."""

    def using(name: str) -> Job:
        return replace(job, recipe=job.recipe.model_copy(update={"network": name}))

    def sketch(name: str) -> Trained:
        brief = replace(job, recipe=using(name).recipe.model_copy(update={"steps": 1}), progress=silent, curves={})
        with seeded(job.seed, job.device):
            start = pretrain(data.take(spread_rows(len(data), 64)), layout, name if network is None else network, brief)
        return _unadapted(start, place.spread(8), layout, data.classes, brief)

    name = job.recipe.network
    smaller = [name + size for size in ("-small", "-tiny") if network is None and name + size in BACKBONES]
    job = using(budget.choose([name, *smaller], sketch))
    with seeded(job.seed, job.device):
        start = pretrain(data, layout, job.recipe.network if network is None else network, job)
    notes.info(
        "Network `%s`, front end `%s`: %s.", job.recipe.network, start.front_end, FRONT_ENDS[start.front_end].summary
    )
    return start, job


def _unadapted(start: Start, windows: Windows, layout: Layout, classes: Classes, job: Job) -> Trained:
    """For where `windows` come from: the source itself, unless they are of another size."""
    assert start.source is not None
    domain, layout = start.source, layout_like(windows, layout)
    if layout != domain.front_end.layout:
        domain = _domain(windows, None, start.front_end, start.front_end_constants, layout, job)
    outcome = Outcome(start.network, False, "Trained on the source alone.")
    summary = Summary("source", start.front_end, job.seed, start.source_accuracy, decision=outcome.decision)
    return assemble(start, outcome, Place(windows, domain), classes, summary, job, None)


def _within(budget: Budget, trained: Trained) -> Model:
    budget.choose([trained.recipe["network"]], lambda _: trained)
    return Model(trained)


def _resume(earlier: Trained, data: Labelled | None, job: Job) -> Start:
    name, constants, layout = earlier.summary.front_end, dict(earlier.front_end_constants), earlier.card.layout
    job.curves.update(earlier.curves)
    return Start(
        front_end=name,
        front_end_constants=constants,
        network=Interpreter(earlier.network.only(0, 1)).to(job.device),
        source=_domain(data.windows, data.y, name, constants, layout_like(data.windows, layout), job) if data else None,
        source_accuracy=earlier.summary.source_accuracy,
        source_shares=torch.tensor(earlier.source_shares),
        source_confidence=earlier.source_confidence,
        autoencoder=dict(earlier.autoencoder),
    )


def _domain(
    windows: Windows, y: np.ndarray | None, name: str, constants: dict[str, np.ndarray], layout: Layout, job: Job
) -> Domain:
    front_end = FRONT_ENDS[name](layout)
    front_end.restore(constants)
    return Domain.of(windows, front_end, job.device, y)
