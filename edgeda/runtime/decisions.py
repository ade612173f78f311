"""From a model's outputs to what `run` reports: a label or `unknown`, and whether the stream has drifted."""

import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from edgeda.data.inputs import Data
from edgeda.runtime.classifier import Classifier

UNKNOWN = "unknown"
DRIFT_WINDOWS = 50


@dataclass(frozen=True)
class Decision:
    label: str
    """A class, or `unknown`."""
    confidence: float
    """The score of `likeliest`."""
    likeliest: str
    novelty: float
    drift: bool


def run(model: Classifier, data: Data) -> Iterator[Decision]:
    """One decision per window, in order."""
    card, recent = model.card, deque[float](maxlen=DRIFT_WINDOWS)
    for block in model.windows(data).blocks(2**17):
        scores, novelties = model.infer(block)
        for best, confidence, novelty in zip(
            scores.argmax(1).tolist(), scores.max(1).tolist(), novelties.ravel().tolist(), strict=True
        ):
            recent.append(novelty)
            drift = len(recent) == DRIFT_WINDOWS and statistics.median(recent) > card.drift_above
            name = card.classes.names[best]
            yield Decision(name if novelty <= card.unknown_above else UNKNOWN, confidence, name, novelty, drift)
