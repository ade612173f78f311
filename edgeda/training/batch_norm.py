"""Fitting batch-norm statistics to some windows: all together (AdaBN; Li et al., 2016), or class by class."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from edgeda.calibration.source import LayerMoments
from edgeda.calibration.votes import Votes
from edgeda.nn.network import BatchNorm, Network
from edgeda.training.domain import BLOCK_VALUES, Domain

FEWEST_ROWS, MOST_ROWS = 256, 1024
"""How many windows of each domain are used: the most that fit in one batch, within these bounds. Set by judgement."""
BATCH_VALUES = 8 * BLOCK_VALUES
MOST_PASSES = 10
"""Enough for a pass per layer in the built-in CNNs. A ResNet-50 would need 53."""


@torch.no_grad()
def update_batch_norm(network: Network, *domains: Domain) -> None:
    """Give each batch norm the pooled moments of a sample of the domains, in equal parts and without augmentation.

    A layer's input depends on the statistics before it. So a sample that needs several batches goes through once
    per layer, or in a deep network once per group of layers.
    """
    if not (layers := network.batch_norms()):
        return
    at_once = max(2, BATCH_VALUES // domains[0].prepared[0].numel())
    count = min(MOST_ROWS, max(at_once, FEWEST_ROWS), *map(len, domains))
    samples, batches = [domain.subsample(count) for domain in domains], math.ceil(count / at_once)
    # Dealt out at random, since a batch of one class would be normalised unlike the whole within a group of layers.
    order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
    group = math.ceil(len(layers) / MOST_PASSES) if batches > 1 else len(layers)
    for start in range(0, len(layers), group):
        inputs = (
            torch.cat([sample.training_inputs(rows) for sample in samples]) for rows in order.tensor_split(batches)
        )
        _pool(network.eval(), layers[start : start + group], inputs)


@torch.no_grad()
def class_moments(network: Network, domain: Domain, classes: Votes) -> LayerMoments:
    """For each class, the moments of what goes into each batch norm."""
    layers, found = network.eval().batch_norms(), defaultdict[BatchNorm, list[np.ndarray]](list)
    for block in domain.blocks() if layers else ():
        network.watch(block, layers, lambda layer, x: found[layer].append(_window_moments(x)))
    parts = [classes.means(np.concatenate(found[layer])) for layer in layers]
    whole = np.concatenate([np.zeros((len(classes.votes), 2, 0)), *parts], 2).astype(np.float32)
    return LayerMoments(whole[:, 0], whole[:, 1])


@torch.no_grad()
def match_batch_norm(network: Network, target: Domain, classes: Votes, source: LayerMoments) -> None:
    """Move the statistics by the change from the source to the target, with the classes in the same shares in both.

    Unlike `update_batch_norm`, this does not mistake a common or a missing class for a shift.
    """
    layers, shares, trust = network.eval().batch_norms(), classes.shares, classes.trust
    ends = np.cumsum([len(layer.mean) for layer in layers])
    spans = {layer: slice(end - len(layer.mean), end) for layer, end in zip(layers, ends, strict=True)}

    def match(layer: BatchNorm, x: Tensor) -> None:
        mean, square = np.tensordot(shares, classes.means(_window_moments(x)), 1)
        known_mean, known_square = shares @ source.mean[:, spans[layer]], shares @ source.square[:, spans[layer]]
        ratio = (((square - mean**2).clip(0) + 1e-6) / ((known_square - known_mean**2).clip(0) + 1e-6)) ** trust
        moved = known_mean + trust * (mean - known_mean) - (known_mean - layer.mean.cpu().numpy()) * np.sqrt(ratio)
        _store(layer, torch.from_numpy(moved), layer.variance.cpu() * torch.from_numpy(ratio))

    network.watch(target.inputs(slice(None)), layers, match)


def _window_moments(x: Tensor) -> np.ndarray:
    """Each window's mean and mean square by channel, as (windows, 2, channels)."""
    x = x.reshape(*x.shape[:2], -1)
    return torch.stack([x.mean(2), x.square().mean(2)], 1).cpu().numpy()


def _pool(network: Network, layers: list[BatchNorm], batches: Iterable[Tensor]) -> None:
    """Until its pooled moments are known, each of `layers` normalises a batch by that batch's own."""
    moments = defaultdict[BatchNorm, list[tuple[int, Tensor, Tensor]]](list)

    def measure(layer: BatchNorm, x: Tensor) -> None:
        x = x.movedim(1, -1).flatten(0, -2)
        mean = x.mean(0)
        variance = (x - mean).square_().mean(0)
        moments[layer].append((len(x), mean.cpu().double(), variance.cpu().double()))
        _store(layer, mean, variance)

    for batch in batches:
        network.watch(batch, layers, measure)
    for layer in layers:
        counts, means, variances = zip(*moments[layer], strict=True)
        weights, centres = torch.tensor(counts).double() / sum(counts), torch.stack(means)
        mean = weights @ centres
        variance = weights @ (torch.stack(variances) + (centres - mean).square())
        _store(layer, mean, variance * sum(counts) / max(1, sum(counts) - 1))  # unbiased, as torch stores it


def _store(layer: BatchNorm, mean: Tensor, variance: Tensor) -> None:
    layer.mean.copy_(mean.float())
    layer.variance.copy_(variance.float())
