"""One domain's windows, prepared once: on the training device if they fit, and otherwise mapped from disk."""

import copy
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from edgeda.calibration.correction import Correction
from edgeda.data.windows import Windows, subsample_rows
from edgeda.io import scratch
from edgeda.nn.front_ends.base import BLIND_SHARE, FrontEnd
from edgeda.nn.graph_network import in_memory_order
from edgeda.nn.network import Network
from edgeda.training.checkpoints import digest
from edgeda.training.hardware import CPU

BLOCK_VALUES = 2**19
"""Windows go through a network about this many numbers at a time, which stays within a CPU's caches."""
GPU_SHARE = 0.2
"""Of a GPU's free memory, one domain may take this much. The rest is left for the other and for training."""


@dataclass(frozen=True, eq=False)
class Domain:
    """The source or a target, as training reads it."""

    front_end: FrontEnd
    prepared: Tensor
    """The windows after the part of the front end that comes before augmentation."""
    labels: Tensor | None = None
    device: torch.device = CPU
    """Where batches go."""
    sample: "Domain | None" = None
    """If `prepared` holds the output of frozen layers: some of the windows as they go into those layers."""

    @classmethod
    def of(cls, windows: Windows, front_end: FrontEnd, device: torch.device, y: np.ndarray | None = None) -> Self:
        """Prepare windows, with their labels `y` if they have any."""
        front_end = front_end.to(device)
        blocks = (front_end.prepare(torch.from_numpy(block).to(device)) for block in windows.blocks(BLOCK_VALUES))
        prepared = _stacked((block.to(front_end.storage) for block in blocks), len(windows), device)
        return cls(front_end, prepared, as_labels(y, device), device)

    def __len__(self) -> int:
        return len(self.prepared)

    @property
    def before_trunk(self) -> "Domain":
        """Windows as they go into the whole network: all of them, or `sample` if it has frozen layers."""
        return self.sample or self

    @property
    def resident(self) -> bool:
        """Whether the windows are on the training device, so that no batch has to be copied there."""
        return self.prepared.device.type == self.device.type

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the windows and their labels."""
        parts = (part.movedim(1, -1) for part in self.prepared.split(self._block_rows))
        return digest(itertools.chain([type(self.front_end).__name__, *self.front_end.buffers(), self.labels], parts))

    def subset(self, rows: np.ndarray | Tensor) -> Self:
        """Only these rows."""
        index = torch.as_tensor(rows, device=self.prepared.device)
        prepared = _stacked((self.prepared[part] for part in index.split(self._block_rows)), len(index), self.device)
        return replace(self, prepared=prepared, labels=None if self.labels is None else self.labels[index])

    def corrected(self, correction: Correction, windows: Windows) -> Self:
        """Behind a front end that has this correction in place of its own. `windows` are the raw ones."""
        front_end = self.front_end.corrected(correction, self.device)
        if self.front_end.frame_turn is None and correction.turn is None:
            return replace(self, front_end=front_end)
        return replace(self.of(windows, front_end, self.device), labels=self.labels)

    def on_cpu(self) -> Self:
        """The same windows, with their batches made on the CPU."""
        labels, front_end = None if self.labels is None else self.labels.cpu(), copy.deepcopy(self.front_end).cpu()
        return type(self)(front_end, self.prepared.cpu(), labels, CPU, self.sample and self.sample.on_cpu())

    def joined(self, other: Self) -> Self:
        """Both sets of windows, without labels."""
        prepared = _stacked([self.prepared, other.prepared], len(self) + len(other), self.device)
        return replace(self, prepared=prepared, labels=None)

    def subsample(self, count: int) -> Self:
        """At most `count` windows from all over the domain, always the same ones."""
        return self if len(self) <= count else self.subset(subsample_rows(len(self), count))

    def inputs(self, rows: Tensor | slice, augmentation: float = 0.0) -> Tensor:
        """These rows as the network takes them, augmented with this strength."""
        x = self.prepared.movedim(1, -1)
        x = x[rows] if isinstance(rows, slice) else x.index_select(0, rows.to(x.device))
        x = x.to(self.device, torch.float32).movedim(-1, 1)
        x = self.front_end.output(self.front_end.augment(x, augmentation) if augmentation else x)
        return in_memory_order(x)

    def training_inputs(self, rows: Tensor, augmentation: float = 0.0) -> Tensor:
        """The `inputs` of rows that are in random order, some of them without what shows the sensor's orientation."""
        return self.front_end.blind(self.inputs(rows, augmentation), BLIND_SHARE)

    def blocks(self, augmentation: float = 0.0) -> Iterator[Tensor]:
        """The `inputs` of all rows, in order, a batch at a time."""
        for start in range(0, len(self), self._block_rows):
            yield self.inputs(slice(start, start + self._block_rows), augmentation)

    @property
    def _block_rows(self) -> int:
        return max(2, BLOCK_VALUES * (16 if self.device.type == "cuda" else 1) // self.prepared[0].numel())


def as_labels(y: np.ndarray | None, device: torch.device) -> Tensor | None:
    """Class positions as cross-entropy wants them."""
    return None if y is None else torch.as_tensor(y, dtype=torch.int64, device=device)


def _stacked(blocks: Iterable[Tensor], rows: int, device: torch.device) -> Tensor:
    """Channels last in memory, as augmentation and the convolutions want them."""
    whole = scratch.stacked((block.movedim(1, -1).cpu().numpy() for block in blocks), rows)
    room = GPU_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else scratch.RESIDENT_BYTES
    return torch.from_numpy(whole).to(device if whole.nbytes <= room else CPU).movedim(-1, 1)


@torch.no_grad()
def encode(network: Network, domain: Domain, augmentation: float = 0.0) -> tuple[Tensor, Tensor]:
    """Class probabilities and features of every window."""
    network.eval()
    logits, features = zip(*map(network, domain.blocks(augmentation)), strict=True)
    return torch.cat(logits).softmax(1), torch.cat(features)


def probabilities(network: Network, domain: Domain, augmentation: float = 0.0) -> np.ndarray:
    """Class probabilities of every window, in NumPy."""
    return encode(network, domain, augmentation)[0].cpu().numpy()


def accuracy(network: Network, domain: Domain) -> float:
    """The share of a labelled domain's windows that the network gets right."""
    assert domain.labels is not None
    return (encode(network, domain)[0].argmax(1) == domain.labels).float().mean().item()
