"""`train` and `adapt`."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from edgeda import plugins
from edgeda.assembly import Place, assemble
from edgeda.data import inputs
from edgeda.data.conform import conform
from edgeda.data.inputs import Data
from edgeda.data.labels import Labelled
from edgeda.data.layout import Layout, layout_of
from edgeda.data.windows import Windows
from edgeda.errors import InputError
from edgeda.loading import load
from edgeda.methods import METHODS, Method
from edgeda.methods.recipe import DEFAULTS, Recipe, read_recipe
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

notes = logging.getLogger("edgeda")

RecipeSpec = str | os.PathLike[str] | Mapping[str, Any]
MOST_TARGET_WINDOWS = 20_000


def train(
    source: Data,
    *,
    seed: int = 0,
    steps: int | None = None,
    kind: str | None = None,
    device: str = "auto",
    network: NetworkSpec | None = None,
    recipe: RecipeSpec | None = None,
    progress: Progress = silent,
) -> Model:
    """A model from labelled data alone. It is the one that `adapt` starts from, given the same settings."""
    data = _source(source)
    layout = _layout(data.windows, kind)
    job = Job(_recipe(DEFAULTS[layout.kind], recipe, steps, network), choose_device(device), seed, progress)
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
    progress: Progress = silent,
) -> Model:
    """A model for the place where `target` was recorded. Labels in `target` are never read.

    With `model`, adaptation starts from that model and `source` may be None.
    `labelled` adds a few labelled windows from the target's place.
    """
    chosen = _method(method, has_source=source is not None, has_labelled=labelled is not None)
    earlier = None if model is None else _stored(model, network, kind)
    data, windows = None if source is None else _source(source), inputs.unlabelled(target, "the target")
    if earlier:
        layout, classes, rate_hz, owner = earlier.card.layout, earlier.card.classes, earlier.card.rate_hz, "the model"
        settings = DEFAULTS[layout.kind].changed(earlier.recipe, owner)
        if data:
            data = data.relabelled(classes, owner)
            data = replace(data, windows=_fitting(data.windows, layout, rate_hz, owner))
    elif data:
        layout = _layout(data.windows, kind or data.windows.kind or windows.kind)
        classes, rate_hz, owner, settings = data.classes, data.windows.rate_hz, data.windows.name, DEFAULTS[layout.kind]
    else:
        raise InputError("Adaptation needs somewhere to start. Give --source, or a trained --model.")
    windows = _fitting(windows, layout, rate_hz, owner)
    windows = _shuffled(replace(windows, rate_hz=windows.rate_hz or rate_hz), seed)
    few = None if labelled is None else inputs.labelled(labelled, "the labelled windows").relabelled(classes, owner)
    if few:
        few = replace(few, windows=conform(few.windows, _layout_like(windows, layout), windows.rate_hz, windows.name))
    job = Job(_recipe(settings, recipe, steps, network), choose_device(device), seed, progress)
    if earlier:
        start = _resume(earlier, data, job)
    else:
        assert data is not None
        start = _pretrain(data, layout, network, job)

    def domain(part: Windows, y: np.ndarray | None = None) -> Domain:
        return _domain(part, y, start.front_end, start.front_end_constants, _layout_like(windows, layout), job)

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


def _source(source: Data) -> Labelled:
    data = inputs.labelled(source, "the source")
    counts = ", ".join(f"{name} {count}" for name, count in zip(data.classes.names[:40], data.counts, strict=False))
    if np.count_nonzero(data.counts) < 2:
        raise InputError(f"{data.windows.name}: has windows of one class only ({counts}). Record at least two.")
    if len(data.classes) > max(20, len(data) / 2):
        raise InputError(
            f"{data.windows.name}: y has {len(data.classes)} classes for {len(data)} windows. "
            "edgeda classifies: give class labels, not measurements or row numbers."
        )
    notes.info("%s: %d windows (%s%s).", data.windows.name, len(data), counts, ", …" * (len(data.classes) > 40))
    return data


def _layout(windows: Windows, kind: str | None) -> Layout:
    layout = layout_of(windows, kind)
    notes.info("Taken to be %s.%s", layout, "" if kind else " If not, say what with --kind.")
    return layout


def _layout_like(windows: Windows, source: Layout) -> Layout:
    """Pictures may differ in size and colours from one input to the next; signals may not."""
    return layout_of(windows, "image") if source.kind == "image" else source


def _fitting(windows: Windows, layout: Layout, rate_hz: float | None, owner: str) -> Windows:
    if layout.kind != "image":
        return conform(windows, layout, rate_hz, owner)
    layout_of(windows, "image")  # refuses what cannot be pictures
    return windows


def _shuffled(windows: Windows, seed: int) -> Windows:
    """In an order that depends only on the windows' content, since the order of rows can give labels away."""
    weights = np.random.default_rng(seed).random(windows.x[0].size)
    keys = np.concatenate([(block.reshape(len(block), -1) * weights).sum(1) for block in windows.blocks()])
    order = np.argsort(keys, kind="stable")[np.random.default_rng(seed).permutation(len(keys))]
    return windows.take(order[:MOST_TARGET_WINDOWS])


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


def _recipe(base: Recipe, changes: RecipeSpec | None, steps: int | None, network: NetworkSpec | None) -> Recipe:
    if changes is not None:
        is_file = not isinstance(changes, Mapping)
        table = changes if isinstance(changes, Mapping) else read_recipe(Path(changes))
        base = base.changed(table, str(changes) if is_file else "the recipe")
    name = network if isinstance(network, str | None) else getattr(network, "__name__", type(network).__name__)
    return base.changed({k: v for k, v in {"steps": steps, "network": name}.items() if v is not None}, "the options")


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
        source=_domain(data.windows, data.y, name, constants, _layout_like(data.windows, layout), job)
        if data
        else None,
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
