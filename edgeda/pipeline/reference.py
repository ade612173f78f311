"""Measuring the statistics of the source that calibration compares a target with."""

from dataclasses import replace

import numpy as np
import torch

from edgeda.calibration.correction import Correction
from edgeda.calibration.density import Density
from edgeda.calibration.levels import Levels
from edgeda.calibration.orientation import Orientation
from edgeda.calibration.source import Reference
from edgeda.calibration.votes import Votes
from edgeda.nn.network import BatchNorm, Network
from edgeda.training.batch_norm import class_moments
from edgeda.training.domain import Domain, encode, probabilities

WINDOWS, VALUES, FEWEST_PER_CLASS = 2048, 2**24, 8
"""Of the source, so many windows are measured, or fewer if they are large. They only bound time and memory."""


def reference_of(network: Network, source: Domain) -> Reference:
    """The statistics of a labelled domain that do not depend on the kind of sensor."""
    sample, classes = _sample(source, network.class_count), network.class_count
    y = _labels(sample)
    layers = class_moments(network, sample, Votes.of_labels(y, classes))
    return Reference(Density.of(textures(network, sample), y, classes), layers)


@torch.no_grad()
def source_reference(network: Network, source: Domain) -> Reference:
    """Those statistics, and the ones by which the source's front end can be corrected."""
    reference, front_end, classes = reference_of(network, source), source.front_end, network.class_count
    sample = _sample(source, classes)
    if front_end.oriented:
        unoriented = front_end.blind(torch.ones(1, network.input_shape[0])).numpy()[0]
        views = sample, replace(sample, front_end=front_end.corrected(Correction(gain=unoriented), sample.device))
        confidence = np.array([probabilities(network, view).max(1).mean() for view in views])
        raw = sample.prepared.cpu().numpy()
        return replace(reference, orientation=Orientation.of(raw, _labels(sample), classes, unoriented, confidence))
    if front_end.has_levels:
        inputs = torch.cat(list(sample.blocks())).cpu().numpy()
        return replace(reference, levels=Levels.of(inputs, Votes.of_labels(_labels(sample), classes)))
    return reference


@torch.no_grad()
def textures(network: Network, domain: Domain) -> np.ndarray:
    """A point for each window, near to those of windows that are like it.

    For a signal it is the first layer's mean activation, which training has not yet squeezed into classes. That
    layer of a picture describes its background, so a picture's point is its features.
    """
    layers, found = network.eval().batch_norms(), []
    if len(network.input_shape) != 2 or not layers:
        return encode(network, domain)[1].cpu().numpy()

    def pool(layer: BatchNorm, x: torch.Tensor) -> None:
        x = x.reshape(*x.shape[:2], -1)
        found.append(((x - layer.mean[:, None]) / (layer.variance[:, None] + 1e-5).sqrt()).relu().mean(2).cpu())

    for block in domain.blocks():
        network.watch(block, layers[:1], pool)
    return torch.cat(found).numpy()


def _sample(source: Domain, classes: int) -> Domain:
    return source.subsample(max(FEWEST_PER_CLASS * classes, min(WINDOWS, VALUES // source.prepared[0].numel())))


def _labels(domain: Domain) -> np.ndarray:
    assert domain.labels is not None
    return domain.labels.cpu().numpy()
