"""Training in several processes under torchrun.

All processes draw the same batches. Each sends its part through the network, and then all see the whole batch's
outputs, so that a loss over pairs or covariances is the same as in one process.
"""

import atexit
import os
from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn

from edgeda.errors import InputError

T = TypeVar("T")


def processes() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def leads() -> bool:
    return processes() == 1 or distributed.get_rank() == 0


def join(device: torch.device) -> torch.device:
    """Meet the other processes, if torchrun started any. Gives the device that is this one's."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        return device
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))))
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo")
        atexit.register(distributed.destroy_process_group)
    return device


def from_leader(value: T) -> T:
    values = [value]
    if processes() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


class Shared:
    """Called like the network, on a whole batch."""

    def __init__(self, network: nn.Module, batch: int) -> None:
        if batch % processes() or batch < 2 * processes():
            raise InputError(
                f"A batch of {batch} does not divide among {processes()} processes. "
                f"Set `batch` in the recipe to a multiple of {processes()}, with at least two windows for each."
            )
        self._network = nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)

    def __call__(self, x: Tensor) -> Sequence[Tensor]:
        # Every n-th row, so that each process's batch norm sees both domains.
        rank, count = distributed.get_rank(), processes()
        outputs = self._network(x[rank::count])
        # As one tensor, so that every parameter has a gradient whichever output a loss reads.
        own = torch.cat(outputs, 1).float()
        parts = [torch.empty_like(own) for _ in range(count)]
        distributed.all_gather(parts, own.detach())
        parts[rank] = parts[rank] + count * (own - own.detach())  # the processes' gradients are averaged, not summed
        return torch.stack(parts, 1).flatten(0, 1).split([output.shape[1] for output in outputs], 1)
