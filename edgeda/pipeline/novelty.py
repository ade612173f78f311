"""Fitting a model's novelty score, and the thresholds for `unknown` and drift."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from edgeda.calibration.thresholds import Thresholds, novelty_thresholds
from edgeda.graph import Graph
from edgeda.graph.deployed import deployed_network
from edgeda.graph.execution import Executor
from edgeda.nn.graph_network import GraphNetwork
from edgeda.nn.novelty import Novelty
from edgeda.nn.tracing import trace
from edgeda.training.domain import Domain, encode


@dataclass(frozen=True)
class Detector:
    """A novelty score, as a graph that reads a network's descriptor, and its thresholds."""

    score: Graph
    thresholds: Thresholds

    @classmethod
    def fitted(cls, network: Graph, samples: Sequence[Domain]) -> Self:
        """For a network that was trained on all `samples`. The thresholds let new windows like the last pass."""
        folded, here = _deployed(network), samples[-1]
        encoded = [encode(folded, sample) for sample in samples]
        descriptors = [encoded[-1][1]]
        if here.front_end.unseen:  # augmented copies stand in for the windows that are still to come
            descriptors.append(encode(folded, here, here.front_end.unseen)[1])
        score = _fitted(network, samples, encoded)
        return cls(score, novelty_thresholds(Executor(score)(each.numpy())[0] for each in descriptors))

    def passing(self, network: Graph, sample: Domain, int8_descriptors: np.ndarray) -> Self:
        """With its thresholds raised, if need be, for these windows to pass in the float and in the int8 network."""
        descriptors = encode(_deployed(network), sample)[1].numpy(), int8_descriptors
        novelty = (Executor(self.score)(each)[0] for each in descriptors)
        return replace(self, thresholds=novelty_thresholds(novelty, self.thresholds))


def shows_every_class(network: Graph, sample: Domain) -> bool:
    """Whether each class is predicted for some window, as it must be for a score that is fitted to these alone."""
    scores = encode(_deployed(network), sample)[0]
    return len(scores.argmax(1).unique()) == scores.shape[1]


def _deployed(network: Graph) -> GraphNetwork:
    return GraphNetwork(deployed_network(network))


def _fitted(network: Graph, samples: Sequence[Domain], encoded: Sequence[tuple[Tensor, Tensor]]) -> Graph:
    """Class centres come from the source's labels, and from the network's predictions on the target."""
    scores, descriptors = (torch.cat(parts) for parts in zip(*encoded, strict=True))
    labels = [
        predicted.argmax(1) if sample.labels is None else sample.labels
        for sample, (predicted, _) in zip(samples, encoded, strict=True)
    ]
    features = network.shapes[network.outputs[1]][0]
    return trace(Novelty(descriptors, F.one_hot(torch.cat(labels), scores.shape[1]), features), descriptors.shape[1:])
