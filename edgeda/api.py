"""`train` and `adapt`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgeda import plugins
from edgeda.assembly import Place, assemble
from edgeda.data.cutting import Reading
from edgeda.data.inputs import Data, Reader
from edgeda.data.labels import Labelled
from edgeda.data.layout import Layout
from edgeda.data.windows import Windows
from edgeda.errors import InputError
from edgeda.gathering import announced_layout, checked_source, gather, layout_like
from edgeda.loading import load
from edgeda.methods import METHODS, Method
from edgeda.methods.recipe import DEFAULTS, read_recipe
from edgeda.model import Model
from edgeda.modelfile import Summary, Trained
from edgeda.nets.front_ends import FRONT_ENDS
from edgeda.nets.interpreter import Interpreter
from edgeda.nets.network import NetworkSpec
from edgeda.progress import Progress, silent
from edgeda.strategies.auto import auto
from edgeda.strategies.estimate import LOW_ADVICE, LOW_ESTIMATE, Signs, estimate
from edgeda.strategies.job import Job, Outcome, Start
from edgeda.strategies.pretraining import pretrain
from edgeda.strategies.single import run_method
from edgeda.strategies.soundness import checked
from edgeda.training.domain import Domain
from edgeda.training.hardware import choose_device, seeded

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
    reading: Reading | None = None,
    progress: Progress = silent,
) -> Model:
    """A model from labelled data alone. It is the one that `adapt` starts from, given the same settings."""
    data = checked_source(Reader(reading or Reading(), progress=progress).labelled(source, "the source"))
    layout = announced_layout(data.windows, kind)
    job = Job(DEFAULTS[layout.kind].changed(*_changes(recipe, steps, network)), choose_device(device), seed, progress)
    start = _pretrain(data, layout, network, job)
    assert start.source is not None
    outcome = Outcome(start.network, False, "Trained on the source alone.")
    summary = Summary("source", start.front_end, seed, start.source_accuracy, decision=outcome.decision)
    return Model(assemble(start, outcome, Place(data.windows, start.source), data.classes, summary, job, None))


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
    reading: Reading | None = None,
    progress: Progress = silent,
) -> Model:
    """A model for the place where `target` was recorded. Labels in `target` are never read.

    With `model`, adaptation starts from that model and `source` may be None.
    `labelled` adds a few labelled windows from the target's place.
    """
    chosen = _method(method, has_source=source is not None, has_labelled=labelled is not None)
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
        start = _pretrain(data, given.layout, network, job)

    def domain(part: Windows, y: np.ndarray | None = None) -> Domain:
        return _domain(part, y, start.front_end, start.front_end_constants, layout_like(windows, given.layout), job)

    with seeded(seed, job.device):
        here = domain(windows)
        if chosen is None:
            outcome = auto(start, here, domain(few.windows, few.y) if few else None, classes.names, job)
        else:
            outcome = run_method(chosen, start, here, job)
        outcome = checked(outcome, start, here)
        signs = Signs.of(start, outcome.network, here)
    value, bounds = estimate(signs)
    summary = Summary(
        method=method if isinstance(method, str) else method.__name__,
        front_end=start.front_end,
        seed=seed,
        source_accuracy=start.source_accuracy,
        adapted=outcome.adapted,
        decision=outcome.decision,
        advice=outcome.advice or LOW_ADVICE * (value < LOW_ESTIMATE),
        estimated_accuracy=value,
        estimated_range=bounds,
        signs=vars(signs),
    )
    return Model(assemble(start, outcome, Place(windows, here), classes, summary, job, earlier))


def _method(method: str | type[Method], has_source: bool, has_labelled: bool) -> type[Method] | None:
    """None stands for `auto`."""
    found = plugins.resolve(method, {"auto": None, **METHODS}, "method") if isinstance(method, str) else method
    if found is not None and not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(f"{method}: is not a method. Derive it from edgeda.methods.Method.")
    if found is not None and not has_source:
        raise InputError(f"The method `{method}` needs the source data. Give --source, or use --method auto.")
    if found is not None and has_labelled:
        raise InputError(f"The method `{method}` takes no target labels. Use --method auto with --labelled.")
    return found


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


def _pretrain(data: Labelled, layout: Layout, network: NetworkSpec | None, job: Job) -> Start:
    with seeded(job.seed, job.device):
        return pretrain(data, layout, job.recipe.network if network is None else network, job)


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
