"""The training loop. On CUDA a step is recorded once as a graph and replayed, so it never waits for Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor

from edgeda.methods.base import Encoded, Method, Update
from edgeda.methods.recipe import Recipe
from edgeda.training.domain import Domain
from edgeda.training.hardware import has_bf16

REPORT_EVERY = 25
CURVE_POINTS = 100


@dataclass(frozen=True)
class Batch:
    rows: Tensor
    inputs: Tensor


class Step:
    def __init__(self, trainer: "Trainer", batches: dict[str, Batch]) -> None:
        self._trainer, self._batches = trainer, batches
        self.progress = trainer.progress

    @property
    def source(self) -> Encoded:
        return self._encoded["source"]

    @property
    def target(self) -> Encoded:
        return self._encoded["target"]

    @property
    def labels(self) -> Tensor:
        labels = self._trainer.domains["source"].labels
        assert labels is not None
        return labels[self._batches["source"].rows]

    def again(self) -> "Step":
        return Step(self._trainer, self._batches)

    @cached_property
    def _encoded(self) -> dict[str, Encoded]:
        trainer, inputs = self._trainer, [batch.inputs for batch in self._batches.values()]
        with torch.autocast(trainer.device.type, torch.bfloat16, enabled=trainer.bf16, cache_enabled=False):
            if trainer.recipe.statistics == "joint" and len(inputs) > 1:
                outputs = list(zip(*(y.chunk(len(inputs)) for y in trainer.network(torch.cat(inputs))), strict=True))
            else:
                outputs = [trainer.network(x) for x in inputs]
        return {
            name: Encoded(batch.rows, batch.inputs, logits.float(), features.float())
            for (name, batch), (logits, features) in zip(self._batches.items(), outputs, strict=True)
        }


class Trainer:
    """Trains `method.task.network` in place over `steps` steps, which `run` can take in several parts."""

    def __init__(self, method: Method, source: Domain | None, target: Domain | None, steps: int) -> None:
        given = {"source": source, "target": target if method.uses_target else None}
        self.domains = {name: domain for name, domain in given.items() if domain is not None}
        self.device = next(iter(self.domains.values())).device
        self.method, self.recipe, self.network = method.to(self.device), method.recipe, method.task.network
        self.bf16 = has_bf16(self.device)
        self.steps, self.done = steps, 0
        self.progress = torch.zeros((), device=self.device)
        self._draws = {name: torch.arange(len(domain), device=self.device) for name, domain in self.domains.items()}
        self._updates = [_Optimised(update, self.recipe, self.device) for update in method.updates()]
        self._losses = torch.zeros(CURVE_POINTS, len(self._updates) + 1, device=self.device)
        self._replays: dict[tuple[int, ...], Callable[[], None]] = {}

    def draw_by(self, domain: str, weights: Tensor) -> None:
        """From now on, draw that domain's windows in proportion to `weights`. Call it first before `run`."""
        slots = 16 * len(weights)
        edges = weights.cpu().double().cumsum(0)
        rows = torch.searchsorted(edges / edges[-1], (torch.arange(slots, dtype=torch.float64) + 0.5) / slots)
        if len(self._draws[domain]) == slots:
            self._draws[domain].copy_(rows)
        else:
            self._draws[domain] = rows.to(self.device)
            self._replays.clear()

    def run(self, until: float = 1.0, advance: Callable[[int], None] = lambda done: None) -> None:
        self.network.train()
        self.method.train()
        stop = round(until * self.steps)
        while self.done < stop:
            at = self.done / self.steps
            self._take(tuple(k for k, update in enumerate(self._updates) if update.span[0] <= at < update.span[1]))
            self.done += 1
            if self.done % REPORT_EVERY == 0 or self.done == stop:
                advance(self.done)

    def curves(self) -> dict[str, Tensor]:
        """The mean loss of each update over successive parts of the training."""
        sums = self._losses[self._losses[:, -1] > 0].cpu()
        return {update.name: sums[:, k] / sums[:, -1] for k, update in enumerate(self._updates)}

    def _take(self, active: tuple[int, ...]) -> None:
        if self.device.type != "cuda":
            self._step(active)
        elif active in self._replays:
            self._replays[active]()
        else:
            graph, stream = torch.cuda.CUDAGraph(), _recording_stream(self.device)
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._step(active)  # a real step, which also creates the optimisers' state
                graph.capture_begin()
                try:
                    self._step(active)
                finally:
                    graph.capture_end()
            torch.cuda.current_stream().wait_stream(stream)
            self._replays[active] = graph.replay

    def _step(self, active: Sequence[int]) -> None:
        with torch.no_grad():
            step = Step(self, {name: self._batch(name) for name in self.domains})
            rate = _schedule(self.recipe, self.progress)
        losses = [
            self._updates[k].apply(step, rate) if k in active else self.progress * 0 for k in range(len(self._updates))
        ]
        point = (self.progress * CURVE_POINTS).long().clamp_max(CURVE_POINTS - 1)
        self._losses.index_add_(0, point[None], torch.stack([*losses, torch.ones_like(self.progress)])[None])
        self.progress += 1 / self.steps

    def _batch(self, name: str) -> Batch:
        draws = self._draws[name]
        rows = draws[torch.randint(len(draws), (self.recipe.batch,), device=self.device)]
        return Batch(rows, self.domains[name].inputs(rows, self.recipe.augmentation))


class _Optimised:
    def __init__(self, update: Update, recipe: Recipe, device: torch.device) -> None:
        self.loss, self.span, self.name = update.loss, update.span, getattr(update.loss, "__name__", "loss")
        self.parameters = list(update.parameters)
        self.peak = update.learning_rate or recipe.learning_rate
        self.rate = torch.tensor(self.peak, device=device)
        decay = recipe.weight_decay if update.decays else 0.0
        self.optimiser: torch.optim.Optimizer
        if recipe.optimiser == "sgd":
            self.optimiser = torch.optim.SGD(self.parameters, self.rate, 0.9, weight_decay=decay, fused=True)
        else:
            self.optimiser = torch.optim.AdamW(
                self.parameters, self.rate, weight_decay=decay, fused=True, capturable=device.type == "cuda"
            )

    def apply(self, step: Step, rate: Tensor) -> Tensor:
        loss = self.loss(step)
        self.optimiser.zero_grad()
        loss.backward(inputs=self.parameters)
        torch.mul(rate, self.peak, out=self.rate)
        self.optimiser.step()
        return loss.detach()


def _schedule(recipe: Recipe, progress: Tensor) -> Tensor:
    if recipe.schedule == "triangle":
        return torch.minimum(0.02 + 8 * progress, 1.15 * (1.005 - progress)).clamp_max(1)
    return (1 + 10 * progress) ** (-0.75 if recipe.schedule == "inverse" else 0.0)


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
