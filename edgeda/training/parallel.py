"""Training in several processes under torchrun.

All processes draw the same batches. Each sends its part through the network, and then all see the whole batch's
outputs. Batch norm and dropout span the whole batch too, so every method computes what it would in one process.
"""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode

from edgeda.errors import InputError

T = TypeVar("T")


def processes() -> int:
    """How many processes train together."""
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def is_main_process() -> bool:
    """Whether this is the first process, which prints and writes for all."""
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
    """The first process's `value`, in every process."""
    values = [value]
    if processes() > 1:
        distributed.broadcast_object_list(values)
    return values[0]


class Shared:
    """Called like the network on a whole batch, of which each process computes its part."""

    def __init__(self, network: nn.Module, batch: int) -> None:
        if batch % processes():
            raise InputError(
                f"A batch of {batch} does not divide among {processes()} processes. "
                f"Set `batch` in the recipe to a multiple of {processes()}."
            )
        self._network = nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)

    def __call__(self, x: Tensor) -> Sequence[Tensor]:
        rank, count = distributed.get_rank(), processes()
        with _WholeBatch():
            outputs = self._network(x[rank::count])
        # As one tensor, so that every parameter has a gradient whichever output a loss reads.
        own = torch.cat(outputs, 1).float()
        parts = [torch.empty_like(own) for _ in range(count)]
        distributed.all_gather(parts, own.detach())
        parts[rank] = parts[rank] + count * (own - own.detach())  # the processes' gradients are averaged, not summed
        return torch.stack(parts, 1).flatten(0, 1).split([output.shape[1] for output in outputs], 1)


class _WholeBatch(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.batch_norm and kwargs["training"]:
            return _batch_norm(*args, **kwargs)
        if func in (F.dropout, F.dropout2d):
            x, count = args[0], processes()
            return x * func(torch.ones_like(torch.cat([x] * count)), **kwargs)[distributed.get_rank() :: count]
        return func(*args, **kwargs)


def _batch_norm(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor, bias: Tensor, training: bool, momentum: float, eps: float
) -> Tensor:
    """torch's SyncBatchNorm is a module, and needs a GPU."""
    x, axes = x.float(), [0, *range(2, x.ndim)]
    own_variance, own_mean = torch.var_mean(x, axes, correction=0)
    moments = _Sum.apply(torch.stack([own_mean.double(), own_variance + own_mean.double().square()])) / processes()
    centre, spread, count = (
        moments[0].float(),
        (moments[1] - moments[0].square()).float(),
        processes() * x[:, 0].numel(),
    )
    with torch.no_grad():
        mean.lerp_(centre, momentum)
        variance.lerp_(spread * count / (count - 1), momentum)
    gain = weight * (spread + eps).rsqrt()
    return torch.addcmul(bias - centre * gain, x.movedim(1, -1), gain).movedim(-1, 1)


class _Sum(torch.autograd.Function):
    """Over the processes, forwards and backwards."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        distributed.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return _Sum.forward(context, gradients[0])
