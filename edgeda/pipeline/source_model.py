"""The model that adaptation starts from, and what becomes of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edgeda.calibration.choice import Objection
from edgeda.calibration.correction import NO_CORRECTION, Correction
from edgeda.calibration.estimate import Estimate
from edgeda.calibration.source import SourceStatistics
from edgeda.data.labels import Classes
from edgeda.data.layout import Layout, layout_like
from edgeda.data.windows import Windows
from edgeda.graph import Graph
from edgeda.graph.model_file import Summary
from edgeda.nn.front_ends import restored_front_end
from edgeda.nn.network import Network
from edgeda.pipeline.context import RunContext
from edgeda.training.domain import Domain
from edgeda.training.frozen import cached_domain


@dataclass(frozen=True)
class Preprocessor:
    """What windows go through before the layers that train: the front end, and any frozen layers."""

    front_end: str
    constants: Mapping[str, np.ndarray]
    """What the front end learnt from the source."""
    layout: Layout
    trunk: Graph | None = None
    """Frozen layers, whose output is computed once and cached."""

    def domain(self, windows: Windows, y: np.ndarray | None, context: RunContext) -> Domain:
        """Preprocess windows, with their labels if they have any, for training or scoring."""
        front_end = restored_front_end(self.front_end, layout_like(windows, self.layout), self.constants)
        if self.trunk is None:
            return Domain.of(windows, front_end, context.device, y)
        return cached_domain(windows, y, front_end, self.trunk, context.device, context.checkpoints, context.progress)


@dataclass(frozen=True)
class Outcome:
    """The network that a method ended with, and what to tell the user about it."""

    network: Network
    adapted: bool
    """Whether the target changed it."""
    decision: str
    advice: str = ""
    correction: Correction = NO_CORRECTION
    """Of the front end before it."""
    familiar: bool = True
    """Whether windows like the target's are to pass as known. If not, `unknown` and drift stay as they were."""


@dataclass(frozen=True)
class SourceModel:
    """The network trained on the source alone, and what is known of the source even when its data is gone."""

    preprocessor: Preprocessor
    network: Network
    classes: Classes
    source: Domain | None
    """The preprocessed source, if the user gave it."""
    statistics: SourceStatistics
    autoencoder: Mapping[str, np.ndarray]
    """The weights of AADA's autoencoder, fitted to the source's features."""
    earlier: Network | None = None
    earlier_correction: Correction = NO_CORRECTION
    """The adaptation, if the model that was given had one. `network` is then the one that it came from."""

    def unadapted(self) -> Outcome:
        """The outcome of not adapting at all."""
        return Outcome(self.network, False, "Trained on the source alone.")

    def kept(self, objection: Objection, familiar: bool = False) -> Outcome:
        """The outcome for a target that cannot be used: the model as it was given."""
        which = "unadapted model" if self.earlier is None else "earlier adaptation"
        network, decision = self.earlier or self.network, f"Kept the {which}: {objection.reason}."
        return Outcome(network, False, decision, objection.advice, self.earlier_correction, familiar)

    def summary(self, method: str, seed: int, outcome: Outcome, estimate: Estimate | None = None) -> Summary:
        """What the model file, and `--json`, say of how the model was made."""
        return Summary(
            method=method,
            front_end=self.preprocessor.front_end,
            seed=seed,
            source_accuracy=self.statistics.accuracy,
            adapted=outcome.adapted,
            decision=outcome.decision,
            advice=" ".join(filter(None, [outcome.advice, estimate.advice if estimate else ""])),
            estimated_accuracy=estimate.accuracy if estimate else None,
            estimated_range=estimate.range if estimate else None,
            support=estimate.support if estimate else None,
        )
