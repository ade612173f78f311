"""A deployed graph run by torch: the reference that exported files are held to."""

import numpy as np
import torch

from edgeda.graph import Graph
from edgeda.nets.interpreter import Interpreter
from edgeda.runtime.card import Card
from edgeda.runtime.classifier import Classifier


class Simulated(Classifier):
    runtime = "torch"

    def __init__(self, graph: Graph, card: Card, name: str) -> None:
        self.card, self.name = card, name
        self.graph, self._module = graph, Interpreter(graph).eval()

    def infer(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with torch.inference_mode():
            scores, novelty = self._module(torch.from_numpy(x))
        return scores.numpy(), novelty.numpy()
