"""The training loop. On CUDA a step is recorded once as a graph and replayed, so it never waits for Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor

from edgeda.calibration.density import resampled
from edgeda.methods.base import Encoded, Method
from edgeda.training import parallel
from edgeda.training.checkpoints import State, digest
from edgeda.training.domain import Domain
from edgeda.training.hardware import has_bf16
from edgeda.training.optimisation import UpdateOptimiser, schedule

REPORT_EVERY = 25
"""Steps between reports of progress."""
CURVE_POINTS = 100
"""Each loss is kept as so many means, however long the training."""


@dataclass(frozen=True)
class DomainBatch:
    """Some rows of one domain, augmented and ready for the network."""

    rows: Tensor
    inputs: Tensor


class TrainingStep:
    """The `Step` that a method's losses are given."""

    def __init__(self, trainer: "Trainer", batches: dict[str, DomainBatch]) -> None:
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

    @property
    def source_inputs(self) -> Tensor:
        return self._batches["source"].inputs

    def again(self) -> "TrainingStep":
        return TrainingStep(self._trainer, self._batches)

    @cached_property
    def _encoded(self) -> dict[str, Encoded]:
        trainer = self._trainer
        batches = {
            name: batch for name, batch in self._batches.items() if name == "target" or trainer.method.encodes_source
        }
        inputs = [batch.inputs for batch in batches.values()]
        with torch.autocast(trainer.device.type, torch.bfloat16, enabled=trainer.bf16, cache_enabled=False):
            if trainer.recipe.statistics != "target" and len(inputs) > 1:
                outputs = list(zip(*(y.chunk(len(inputs)) for y in trainer.forward(torch.cat(inputs))), strict=True))
            else:
                outputs = [trainer.forward(x) for x in inputs]
        return {
            name: Encoded(batch.rows, batch.inputs, logits.float(), features.float())
            for (name, batch), (logits, features) in zip(batches.items(), outputs, strict=True)
        }


class Trainer:
    """Trains `method.task.network` in place over `steps` steps, which `run` can take in several parts."""

    def __init__(self, method: Method, source: Domain | None, target: Domain | None, steps: int) -> None:
        given = {"source": source, "target": target if method.uses_target else None}
        self.domains = {name: domain for name, domain in given.items() if domain is not None}
        self.device = next(iter(self.domains.values())).device
        self.method, self.recipe, self.network = method.to(self.device), method.recipe, method.task.network
        self.bf16 = has_bf16(self.device)
        alone = parallel.processes() == 1
        self.forward = self.network if alone else parallel.Shared(self.network, self.recipe.batch)
        self._records = (
            self.device.type == "cuda"
            and alone
            and method.recordable
            and all(domain.resident for domain in self.domains.values())
        )
        self.steps, self.done = steps, 0
        self.progress = torch.zeros((), device=self.device)
        self._draws = {name: torch.arange(len(domain), device=self.device) for name, domain in self.domains.items()}
        self._updates = [UpdateOptimiser(update, method.task, self.device) for update in method.updates()]
        self._losses = torch.zeros(CURVE_POINTS, len(self._updates) + 1, device=self.device)
        self._replays: dict[tuple[int, ...], Callable[[], None]] = {}

    def draw_by(self, domain: str, weights: Tensor) -> None:
        """From now on, draw that domain's windows in proportion to `weights`. Call it first before `run`."""
        slots = 16 * len(weights)
        rows = torch.from_numpy(resampled(weights.cpu().numpy(), slots))
        if len(self._draws[domain]) == slots:
            self._draws[domain].copy_(rows)
        else:
            self._draws[domain] = rows.to(self.device)
            self._replays.clear()

    def favour_rare_classes(self) -> None:
        """Draw each class of the source by the square root of its share, so that idle time cannot drown the events."""
        labels = self.domains["source"].labels
        assert labels is not None
        self.draw_by("source", torch.bincount(labels).rsqrt()[labels])

    def run(self, until: float = 1.0, advance: Callable[[int], None] = lambda done: None) -> None:
        """Train until this share of the steps is done, and tell `advance` the count now and then."""
        self.method.train()
        self.network.train(self.recipe.statistics != "fixed")
        stop = round(until * self.steps)
        while self.done < stop:
            at = self.done / self.steps
            self._run_step(tuple(k for k, update in enumerate(self._updates) if update.span[0] <= at < update.span[1]))
            self.done += 1
            if self.done % REPORT_EVERY == 0 or self.done == stop:
                advance(self.done)

    def curves(self) -> dict[str, Tensor]:
        """The mean loss of each update over successive parts of the training."""
        sums = self._losses[self._losses[:, -1] > 0].cpu()
        return {update.name: sums[:, k] / sums[:, -1] for k, update in enumerate(self._updates)}

    def fingerprint(self) -> str:
        """A digest of all that decides what `run` will do from here."""
        domains = [domain.fingerprint for domain in self.domains.values()]
        settings = [type(self.method).__qualname__, self.recipe, self.steps, self.device.type, parallel.processes()]
        return digest([*settings, self.network.structure(), *domains, *self.state().values()])

    def state(self) -> State:
        """Everything that training needs to go on from here bit for bit, the random state included."""
        random = {"cpu": torch.get_rng_state()}
        if self.device.type != "cpu":
            random["device"] = torch.get_device_module(self.device).get_rng_state(self.device)
        parts = {**self._tensors(), "random": random, "count": {"done": torch.tensor(self.done)}}
        parts |= {f"update{k}": update.state() for k, update in enumerate(self._updates)}
        return {f"{part}/{name}": value for part, values in parts.items() for name, value in values.items()}

    def restore(self, state: State) -> None:
        """Take back what `state` gave."""

        def part(name: str) -> State:
            return {key.partition("/")[2]: value for key, value in state.items() if key.startswith(f"{name}/")}

        for owner, tensors in self._tensors().items():
            for name, value in part(owner).items():
                tensors[name].copy_(value)
        for k, update in enumerate(self._updates):
            update.restore(part(f"update{k}"))
        torch.set_rng_state(state["random/cpu"])
        if self.device.type != "cpu":
            torch.get_device_module(self.device).set_rng_state(state["random/device"], self.device)
        self.done = int(state["count/done"])

    def _tensors(self) -> dict[str, State]:
        own = {"progress": self.progress, "losses": self._losses, **self._draws}
        return {"network": self.network.state_dict(), "method": self.method.state_dict(), "trainer": own}

    def _run_step(self, active: tuple[int, ...]) -> None:
        if not self._records:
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
            step = TrainingStep(self, {name: self._batch(name) for name in self.domains})
            rate = schedule(self.recipe, self.progress)
        losses = [
            self._updates[k].apply(step, rate) if k in active else self.progress * 0 for k in range(len(self._updates))
        ]
        point = (self.progress * CURVE_POINTS).long().clamp_max(CURVE_POINTS - 1)
        self._losses.index_add_(0, point[None], torch.stack([*losses, torch.ones_like(self.progress)])[None])
        self.progress += 1 / self.steps

    def _batch(self, name: str) -> DomainBatch:
        draws = self._draws[name]
        rows = draws[torch.randint(len(draws), (self.recipe.batch,), device=self.device)]
        return DomainBatch(rows, self.domains[name].training_inputs(rows, self.recipe.augmentation))


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
