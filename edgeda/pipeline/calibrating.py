"""The step before learning: calibrate the source model to the target, and see what else the target could support."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from edgeda.calibration.correction import Correction
from edgeda.calibration.density import thinned
from edgeda.calibration.diagnostics import Predictions, ShiftDiagnostics
from edgeda.calibration.movement import Movement
from edgeda.calibration.source import Reference
from edgeda.calibration.tier import find_correction
from edgeda.calibration.votes import Votes
from edgeda.data.labels import Labelled
from edgeda.data.windows import Windows
from edgeda.nn.graph_network import in_memory_order
from edgeda.nn.network import Network
from edgeda.pipeline.context import RunContext
from edgeda.pipeline.reference import reference_of, textures
from edgeda.pipeline.source_model import SourceModel
from edgeda.training.batch_norm import match_batch_norm, update_batch_norm
from edgeda.training.domain import BLOCK_VALUES, Domain, probabilities

SAMPLE = 2048
"""Windows of the target that are diagnosed. A class's share is then known to within about a point."""
EVENED_SAMPLE, EVENED_VALUES, FEWEST_EVENED = 600, 2**23, 64
"""Calibration takes so many windows of the evened target, or fewer if they are large. Set by judgement, for time."""
MATCHING_ROUNDS = 4


@dataclass(frozen=True)
class CalibrationData:
    """Windows from where the model will run: the target, or the source if there is none."""

    windows: Windows
    domain: Domain
    """The same windows, preprocessed."""
    few: Labelled | None = None
    labelled: Domain | None = None
    """The few windows of `--labelled`, as they were read and preprocessed."""

    @classmethod
    def of(cls, windows: Windows, few: Labelled | None, source_model: SourceModel, context: RunContext) -> Self:
        """Preprocess a target for this model."""
        preprocess = source_model.preprocessor.domain
        labelled = preprocess(few.windows, few.y, context) if few else None
        return cls(windows, preprocess(windows, None, context), few, labelled)

    def with_labelled(self, rows: np.ndarray) -> Self:
        """With only these of the labelled windows."""
        assert self.few and self.labelled
        return replace(self, few=self.few.subset(rows), labelled=self.labelled.subset(rows))

    def corrected(self, correction: Correction) -> Self:
        """The same windows behind a front end that has this correction, in place of any that it had."""
        labelled = self.labelled.corrected(correction, self.few.windows) if self.labelled and self.few else None
        return replace(self, domain=self.domain.corrected(correction, self.windows), labelled=labelled)


@dataclass(frozen=True)
class Calibration:
    """What can be learnt of a target without training."""

    correction: Correction
    finding: str
    """What the correction undoes, as a clause."""
    target: CalibrationData
    """With the correction made."""
    reference: Reference
    weights: np.ndarray
    """Of each window, to even the target out."""
    movement: Movement
    matched: Network
    """The source network, with batch-norm statistics that match each class of the corrected target to the source's."""
    pooled: Network
    """The same with the statistics of the whole corrected target."""
    diagnostics: ShiftDiagnostics


def calibrate(model: SourceModel, target: CalibrationData) -> Calibration:
    """Find the correction for a target, and diagnose the shift that is left."""
    network, domain = model.network, target.domain
    reference = model.statistics.reference or _own_reference(network, domain)
    all_weights = reference.density.weights(textures(network, domain))
    affordable = EVENED_VALUES // max(domain.prepared[0].numel(), 1 if domain.sample else target.windows.x[0].size)
    rows, weights = thinned(all_weights, max(FEWEST_EVENED, min(EVENED_SAMPLE, affordable)))

    movement = _movement(network, domain, reference)
    correction, finding = _correction(model, target, rows, weights, movement.subset(rows))
    corrected = target.corrected(correction)
    evened, sample = corrected.domain.subset(rows), corrected.domain.subsample(SAMPLE)
    matched, pooled = _matched(network, evened, weights, movement.subset(rows), reference), network.copy()
    update_batch_norm(pooled, sample)

    source, prior = model.statistics, reference.density.class_prior
    straddling = movement.straddling(target.windows.times)
    idle_share = float(np.mean(~movement.moving | straddling))
    diagnostics = ShiftDiagnostics(
        source=source,
        windows=len({hashlib.sha256(window.cpu().numpy().tobytes()).digest() for window in domain.prepared}),
        crowding=reference.density.crowding(all_weights),
        distance=float(np.median(reference.density.distances(textures(network, sample)))),
        idle_surplus=idle_share - source.class_prior[movement.idle] if straddling.any() else 0.0,
        calibrated=Predictions.of(probabilities(network, sample), source.class_prior, source),
        pooled=Predictions.of(probabilities(pooled, sample), source.class_prior, source),
        matched=Predictions.of(probabilities(matched, sample), source.class_prior, source),
        evened=Predictions.of(movement.subset(rows).applied(probabilities(network, evened)), prior, source, weights),
    )
    return Calibration(correction, finding, corrected, reference, all_weights, movement, matched, pooled, diagnostics)


def _own_reference(network: Network, target: Domain) -> Reference:
    """For a model that keeps no statistics of its source: the target's own, which ask for no change."""
    sample = target.subsample(SAMPLE)
    predicted = torch.from_numpy(probabilities(network, sample).argmax(1))
    return reference_of(network, replace(sample, labels=predicted))


def _movement(network: Network, target: Domain, reference: Reference) -> Movement:
    if reference.levels is None:
        return Movement(np.zeros(len(target), bool))
    levels = np.concatenate([block.mean(2).cpu().numpy() for block in target.blocks()])
    predicted = probabilities(network, target).argmax(1)
    return Movement.of(levels, predicted, reference.levels.mean, reference.levels.known)


@torch.no_grad()
def _correction(
    model: SourceModel, target: CalibrationData, rows: np.ndarray, weights: np.ndarray, movement: Movement
) -> tuple[Correction, str]:
    reference, front_end, device = model.statistics.reference, target.domain.front_end, target.domain.device
    if reference is None or not (reference.levels or reference.orientation):
        return Correction(), ""

    def blocks(x: np.ndarray) -> list[torch.Tensor]:
        return [block.to(device) for block in torch.from_numpy(x).float().split(1 + BLOCK_VALUES // x[0].size)]

    def prepare(raw: np.ndarray) -> np.ndarray:
        return torch.cat([front_end(block) for block in blocks(raw)]).cpu().numpy()

    def classify(inputs: np.ndarray) -> np.ndarray:
        logits = [model.network.eval()(in_memory_order(block))[0] for block in blocks(inputs)]
        return movement.applied(torch.cat(logits).softmax(1).cpu().numpy())

    raw = target.windows.x[rows].astype(np.float32)
    found = find_correction(raw, weights, front_end.layout, prepare, classify, reference)
    return found.correction, found.clause if found.level_changes is None else front_end.describe(found.level_changes)


def _matched(
    network: Network, evened: Domain, weights: np.ndarray, movement: Movement, reference: Reference
) -> Network:
    matched = network
    for _ in range(MATCHING_ROUNDS if network.batch_norms() else 0):
        votes = Votes.of(movement.applied(probabilities(matched, evened)), weights)
        matched = network.copy()
        match_batch_norm(matched, evened, votes.among(reference.density.class_prior > 0), reference.layers)
    return matched
