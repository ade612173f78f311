"""One domain's windows, prepared once and resident on the training device."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from edgeda.data.windows import Windows, spread_rows
from edgeda.nets.front_ends import FrontEnd
from edgeda.nets.interpreter import Interpreter

BLOCK_VALUES = 2**19


@dataclass(frozen=True, eq=False)
class Domain:
    front_end: FrontEnd
    prepared: Tensor
    labels: Tensor | None = None

    @classmethod
    def of(cls, windows: Windows, front_end: FrontEnd, device: torch.device, y: np.ndarray | None = None) -> Self:
        front_end, prepared, row = front_end.to(device), None, 0
        for block in windows.blocks(BLOCK_VALUES):
            part = front_end.prepare(torch.from_numpy(block).to(device))
            if prepared is None:
                # Channels last in memory, as augmentation and the convolutions want them.
                prepared = part.new_empty(len(windows), *part.shape[2:], part.shape[1]).movedim(-1, 1)
            prepared[row : row + len(part)] = part
            row += len(part)
        assert prepared is not None
        return cls(front_end, prepared, None if y is None else torch.as_tensor(y, dtype=torch.int64, device=device))

    def __len__(self) -> int:
        return len(self.prepared)

    @property
    def device(self) -> torch.device:
        return self.prepared.device

    def take(self, rows: np.ndarray | Tensor) -> Self:
        index = torch.as_tensor(rows, device=self.device)
        return replace(self, prepared=self.prepared[index], labels=None if self.labels is None else self.labels[index])

    def to(self, device: torch.device) -> Self:
        labels = None if self.labels is None else self.labels.to(device)
        return type(self)(copy.deepcopy(self.front_end).to(device), self.prepared.to(device), labels)

    def joined(self, other: Self) -> Self:
        """Both sets of windows, without labels."""
        return replace(self, prepared=torch.cat([self.prepared, other.prepared]), labels=None)

    def spread(self, count: int) -> Self:
        return self if len(self) <= count else self.take(spread_rows(len(self), count))

    def inputs(self, rows: Tensor | slice, augmentation: float = 0.0) -> Tensor:
        x = self.prepared[rows]
        x = self.front_end.finish(self.front_end.augment(x, augmentation) if augmentation else x)
        return x.movedim(1, -1).contiguous().movedim(-1, 1)

    def blocks(self, augmentation: float = 0.0) -> Iterator[Tensor]:
        rows = max(2, BLOCK_VALUES * (16 if self.device.type == "cuda" else 1) // self.prepared[0].numel())
        for start in range(0, len(self), rows):
            yield self.inputs(slice(start, start + rows), augmentation)


@torch.no_grad()
def encode(network: Interpreter, domain: Domain, augmentation: float = 0.0) -> tuple[Tensor, Tensor]:
    """Class probabilities and features of every window."""
    network.eval()
    logits, features = zip(*map(network, domain.blocks(augmentation)), strict=True)
    return torch.cat(logits).softmax(1), torch.cat(features)


def accuracy(network: Interpreter, domain: Domain) -> float:
    assert domain.labels is not None
    return (encode(network, domain)[0].argmax(1) == domain.labels).float().mean().item()


@torch.no_grad()
def take_statistics(network: Interpreter, *domains: Domain) -> None:
    """Set the batch-norm statistics to those of the domains, in equal parts and without augmentation."""
    count = max(2, min(1024, 8 * BLOCK_VALUES // domains[0].prepared[0].numel(), *map(len, domains)))
    x = torch.cat([domain.spread(count).inputs(slice(None)) for domain in domains])
    momentum, network.momentum = network.momentum, 1.0
    network.train()(x)
    network.momentum = momentum
