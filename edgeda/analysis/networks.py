"""Running one network on the report's data, and measuring what comes out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from edgeda.analysis import measures
from edgeda.analysis.inputs import ReportData
from edgeda.calibration.correction import NO_CORRECTION, Correction
from edgeda.data.layout import layout_like
from edgeda.data.splits import hold_out
from edgeda.data.windows import Windows, subsample_rows
from edgeda.graph import Graph
from edgeda.graph.folding import fold
from edgeda.graph.model_file import TrainedModel
from edgeda.nn.front_ends import restored_front_end
from edgeda.nn.graph_network import GraphNetwork
from edgeda.runtime.metrics import Evaluation
from edgeda.training.domain import Domain, encode
from edgeda.training.hardware import CPU

EMBEDDED_WINDOWS = 400
"""Of each domain, in a t-SNE picture. Set by judgement: more fill the picture in, and t-SNE is the slowest step."""
FEWEST_COMPARED = 8
"""With fewer windows of either domain, the two are not compared. Set by judgement."""
JOINT_ERROR_HELD_OUT = 0.4
"""The share of each domain on which the joint error is scored. Set by judgement: the rest has to train a classifier."""


@dataclass(frozen=True)
class NetworkOutputs:
    """A network's class probabilities and its features (the input of its classifier), a window per row."""

    scores: np.ndarray
    features: np.ndarray

    @property
    def predicted(self) -> np.ndarray:
        """The likeliest class of each window."""
        return self.scores.argmax(1)


@dataclass(frozen=True)
class Embedding:
    """Source and target windows as the points of a t-SNE picture."""

    points: np.ndarray
    labels: np.ndarray
    """Without test data, those of the target's points are the network's own predictions."""
    from_source: np.ndarray


@dataclass(frozen=True)
class PreparedData:
    """The report's windows after a model's front end."""

    source: Domain | None
    target: Domain
    test: Domain | None

    @classmethod
    def of(cls, data: ReportData, trained: TrainedModel, calibrated: bool = True) -> Self:
        """Put each input through the front end of `trained`. Its correction is for the target, not for the source."""
        correction = Correction.of(trained.correction) if calibrated else NO_CORRECTION

        def prepared(windows: Windows, correction: Correction) -> Domain:
            layout = layout_like(windows, trained.metadata.layout)
            front_end = restored_front_end(trained.summary.front_end, layout, trained.front_end_constants)
            return Domain.of(windows, front_end.corrected(correction), CPU)

        source = prepared(data.source.windows, NO_CORRECTION) if data.source else None
        test = prepared(data.test.windows, correction) if data.test else None
        return cls(source, prepared(data.target, correction), test)


@dataclass(frozen=True)
class NetworkAnalysis:
    """All that the report measures of one network. What needs an input that was not given is None."""

    name: str
    target: NetworkOutputs
    singular_values: np.ndarray
    source: NetworkOutputs | None = None
    test: NetworkOutputs | None = None
    evaluation: Evaluation | None = None
    angles: np.ndarray | None = None
    a_distance: float | None = None
    embedding: Embedding | None = None
    joint_error: float | None = None

    @classmethod
    def of(cls, name: str, network: Graph, prepared: PreparedData, data: ReportData) -> Self:
        """Run `network` on every input, score it on the test data, and compare its features of the two domains."""
        module = GraphNetwork(fold(network.only(0, 1)))

        def outputs(domain: Domain) -> NetworkOutputs:
            return NetworkOutputs(*(output.numpy() for output in encode(module, domain)))

        target = outputs(prepared.target)
        source, test = (outputs(domain) if domain else None for domain in (prepared.source, prepared.test))
        evaluation = None
        if data.test and test:
            evaluation = Evaluation.of(data.test.y, test.predicted, data.test.classes.names)
        analysis = cls(name, target, measures.singular_values(target.features), source, test, evaluation)
        if source is None or min(len(source.features), len(target.features)) < FEWEST_COMPARED:
            return analysis
        return replace(
            analysis,
            angles=measures.corresponding_angles(source.features, target.features),
            a_distance=measures.a_distance(source.features, target.features),
            embedding=analysis._embedding(data),
            joint_error=analysis._joint_error(data),
        )

    def _joint_error(self, data: ReportData) -> float | None:
        if not (data.source and self.source and data.test and self.test):
            return None
        domains = [
            measures.SplitFeatures(outputs.features, labelled.y, *hold_out(labelled, JOINT_ERROR_HELD_OUT, 0))
            for outputs, labelled in ((self.source, data.source), (self.test, data.test))
        ]
        return measures.joint_error(*domains) if all(len(domain.held_out) for domain in domains) else None

    def _embedding(self, data: ReportData) -> Embedding:
        assert data.source and self.source
        target = self.test or self.target
        labels = data.test.y if data.test else target.predicted
        source_rows, target_rows = (subsample_rows(len(y), EMBEDDED_WINDOWS) for y in (data.source.y, labels))
        points = measures.embedding(np.concatenate([self.source.features[source_rows], target.features[target_rows]]))
        labels = np.concatenate([data.source.y[source_rows], labels[target_rows]])
        return Embedding(points, labels, np.arange(len(points)) < len(source_rows))
