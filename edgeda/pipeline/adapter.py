"""`train` and `adapt`. `Adapter.adapt` is the whole job, step by step."""

import os
from pathlib import Path
from typing import TypedDict, Unpack

from edgeda.calibration.choice import EvenShares
from edgeda.data.inputs import Data
from edgeda.data.labels import Labelled
from edgeda.data.window_spec import Reading
from edgeda.data.windows import Windows
from edgeda.errors import InputError
from edgeda.export.budget import Budget, Size
from edgeda.graph.model_file import TrainedModel
from edgeda.io.links import is_live
from edgeda.nn.building import NetworkSpec
from edgeda.pipeline.calibrating import CalibrationData, calibrate
from edgeda.pipeline.checks import check
from edgeda.pipeline.choices import ChosenMethod, MethodSpec, RecipeChanges, RecipeSpec
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.estimating import estimate, held_out_labels
from edgeda.pipeline.loading import load_trainable
from edgeda.pipeline.model import Model
from edgeda.pipeline.packaging import package, package_unadapted
from edgeda.pipeline.sizing import network_within
from edgeda.pipeline.source_data import SourceData
from edgeda.pipeline.source_model import SourceModel
from edgeda.pipeline.source_training import announce, train_on_source
from edgeda.pipeline.stored import restore_source_model
from edgeda.progress import Progress, silent
from edgeda.training import parallel
from edgeda.training.checkpoints import Checkpoints
from edgeda.training.hardware import choose_device


class Adapter:
    """Reads the source and trains on it once, however many targets it then adapts to.

    `source` may be a list of several. With `model`, adaptation starts from that model and `source` may be None.
    With a folder as `checkpoints`, the same call takes up where an interrupted one stopped. The other arguments are
    the options of `edgeda adapt`.
    """

    def __init__(
        self,
        source: Data | list[Data] | None,
        *,
        model: Model | str | os.PathLike[str] | None = None,
        method: MethodSpec = "auto",
        seed: int = 0,
        steps: int | None = None,
        kind: str | None = None,
        device: str = "auto",
        network: NetworkSpec | None = None,
        recipe: RecipeSpec | None = None,
        max_flash: Size | None = None,
        max_ram: Size | None = None,
        reading: Reading | None = None,
        checkpoints: str | os.PathLike[str] | None = None,
        progress: Progress = silent,
    ) -> None:
        # The settings are checked first, so that a mistake in one does not wait for minutes of reading or listening.
        sources = source if isinstance(source, list) else [] if source is None else [source]
        self.method = ChosenMethod.of(method, has_source=bool(sources))
        self._network, self._reading, self._budget = network, reading or Reading(), Budget.of(max_flash, max_ram)
        self._earlier = earlier = None if model is None else _stored(model, network, kind)
        changes, hardware = RecipeChanges.of(recipe, steps, network), parallel.join(choose_device(device))
        _refuse_streams_in_parallel(*sources)

        metadata = earlier.metadata if earlier else None
        self.source_data = SourceData.read(sources, metadata, kind, self._reading, progress)
        store = None if checkpoints is None else Checkpoints(Path(checkpoints))
        self.context = RunContext(
            changes.applied(self.source_data.layout.kind, earlier), hardware, seed, progress, store
        )
        self._source_model: SourceModel | None = None

    def adapt(self, target: Data, labelled: Data | None = None) -> Model:
        """A model for the place where `target` was recorded. `labelled` adds a few labelled windows from there."""
        # 1. Read. The target's windows are brought to the source's shape, rate and units, and have no labels.
        windows, few = self.read_target(target, labelled)

        # 2. Train on the source.
        source_model = self.source_model(windows)

        context = self.context.for_target(self.method.code)
        with context.seeded():
            # 3. Calibrate: find how the sensor is turned or its levels have moved, and diagnose the shift that is left.
            data = CalibrationData.of(windows, few, source_model, context)
            calibration = calibrate(source_model, data)

            # 4. Learn from the target, as far as the diagnostics say that it is safe.
            outcome = self.method.learn(source_model, data, calibration, context)

            # 5. Check that the network has not diverged or collapsed, and estimate its accuracy.
            outcome = check(outcome, source_model, data)
            labels = held_out_labels(self.method.learn, source_model, data, calibration, context)
            data = data.corrected(outcome.correction)
            expected = estimate(outcome, data, calibration, labels)

        # 6. Package the network with its front end, its int8 ranges and its novelty score.
        summary = source_model.summary(self.method.name, context.seed, outcome, expected)
        weights = None if EvenShares().passes(calibration.diagnostics) else calibration.weights
        return self._within_budget(package(source_model, outcome, data, summary, context, self._earlier, weights))

    def train(self) -> Model:
        """A model from the source alone."""
        if self.source_data.source is None:
            raise InputError("Training needs labelled data. Give --source.")
        windows = self.source_data.source.windows
        return self._within_budget(package_unadapted(self.source_model(windows), windows, self.context))

    def read_target(self, target: Data, labelled: Data | None = None) -> tuple[Windows, Labelled | None]:
        """The target's windows, and its few labelled ones, in the source's shape."""
        if labelled is not None and not self.method.takes_labels:
            raise InputError(
                f"The method `{self.method.name}` takes no target labels. Use --method auto with --labelled."
            )
        _refuse_streams_in_parallel(target, labelled)
        return self.source_data.target(target, labelled, self._reading, self.context.seed, self.context.progress)

    def source_model(self, windows: Windows) -> SourceModel:
        """The unadapted model, which is trained or restored on the first call.

        Its network is chosen to fit the budget on inputs like that call's `windows`, as pictures may differ in size.
        """
        if self._source_model:
            return self._source_model
        if self._earlier:
            self._source_model = restore_source_model(self._earlier, self.source_data, self.context)
        else:
            name = network_within(self._budget, self.source_data, self._network, windows, self.context)
            self.context = self.context.with_recipe(network=name)
            self._source_model = train_on_source(self.source_data, self._network, self.context)
            announce(self._source_model, self.context.recipe, own_network=self._network is not None)
        return self._source_model

    def clear_checkpoints(self, stage: str | None = None) -> None:
        """Delete the checkpoints, or only those of the stage `source` or `target`."""
        if self.context.checkpoints:
            self.context.checkpoints.clear(stage)

    def _within_budget(self, trained: TrainedModel) -> Model:
        self._budget.choose([trained.recipe["network"]], lambda _: trained)
        return Model(trained)


class Settings(TypedDict, total=False):
    """The keyword arguments that `train` and `adapt` pass on to `Adapter`."""

    seed: int
    steps: int | None
    kind: str | None
    device: str
    network: NetworkSpec | None
    recipe: RecipeSpec | None
    max_flash: Size | None
    max_ram: Size | None
    reading: Reading | None
    checkpoints: str | os.PathLike[str] | None
    progress: Progress


def train(source: Data | list[Data], **settings: Unpack[Settings]) -> Model:
    """A model from labelled data alone. It is the one that `adapt` starts from, given the same settings."""
    adapter = Adapter(source, **settings)
    trained = adapter.train()
    adapter.clear_checkpoints()
    return trained


def adapt(
    source: Data | list[Data] | None,
    target: Data,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    labelled: Data | None = None,
    method: MethodSpec = "auto",
    **settings: Unpack[Settings],
) -> Model:
    """A model for the place where `target` was recorded. Labels in `target` are never read.

    With `model`, adaptation starts from that model and `source` may be None.
    `labelled` adds a few labelled windows from the target's place. For many targets, use an `Adapter`.
    """
    adapter = Adapter(source, model=model, method=method, **settings)
    adapted = adapter.adapt(target, labelled)
    adapter.clear_checkpoints()
    return adapted


def _stored(model: Model | str | os.PathLike[str], network: NetworkSpec | None, kind: str | None) -> TrainedModel:
    loaded = load_trainable(model)
    if network is not None or kind not in (None, loaded.metadata.layout.kind):
        raise InputError(f"{loaded.name}: already has its network and kind. Leave out --network and --kind.")
    return loaded.trained


def _refuse_streams_in_parallel(*inputs: Data | None) -> None:
    live = any(isinstance(given, str) and (given == "-" or is_live(given)) for given in inputs)
    if live and parallel.processes() > 1:
        raise InputError("Several processes cannot share one live input. Save it with `edgeda record` first.")
