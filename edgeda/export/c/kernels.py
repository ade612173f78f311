"""The shapes and tables of the layers that have a tuned kernel in the templates, and int8 rescaling."""

import math
from dataclasses import dataclass

import numpy as np

from edgeda.graph import Graph, Node

CHUNK = 16
"""Bytes in a Helium vector. Every run of weights is filled up to a multiple of it with zeros."""
MOST_POSITIONS = 7
"""Accumulators that a Cortex-M has registers for."""


@dataclass(frozen=True)
class DenseConv:
    """An int8 convolution as dot products: `positions` outputs at a time share each load of a weight."""

    x: str
    padded: str
    columns: str
    out: str
    weights: str
    scales: str
    channels: int
    height: int
    width: int
    padding: list[list[int]]
    zero: int
    stride: list[int]
    out_height: int
    out_width: int
    filters: int
    runs: list[int]
    """Where, from a patch's first byte, each unbroken run of its values starts."""
    run: int
    positions: int
    rescale: str
    shrinks: bool
    """Every exponent is negative, as it nearly always is."""
    kind: str = "dense_conv"

    @property
    def depth(self) -> int:
        return len(self.runs) * self.run

    @property
    def padded_width(self) -> int:
        return self.width + sum(self.padding[1])


@dataclass(frozen=True)
class Power:
    """A filter bank along each row, squared and averaged over the rows, without storing what is between."""

    x: str
    out: str
    weights: str
    rows: int
    length: int
    filters: int
    taps: int
    hop: int
    frames: int
    kind: str = "power"

    @property
    def block(self) -> tuple[int, int]:
        """How many filters and rows share their loads: the most that leave the accumulators in 32 registers."""
        blocks = [(f, r) for f in range(1, 11) for r in range(1, 7) if f * r + min(f, r) <= 28]
        exact = [(f, r) for f, r in blocks if self.filters % f == 0 and self.rows % r == 0]
        return min(exact, key=lambda block: (sum(block) + 3) / math.prod(block))


def best_positions(outputs: int) -> int:
    """Fewest instructions on a Cortex-M4, counting the outputs that a last, partly filled block wastes."""

    def cost(positions: int) -> float:
        loads = math.ceil(2 * positions / (10 - positions))
        return math.ceil(outputs / positions) * (4 + loads + 2 * positions)

    return min(range(1, MOST_POSITIONS + 1), key=cost)


def fixed_point(factor: float) -> tuple[int, int]:
    """factor = multiplier / 2^31 · 2^exponent, rounded as LiteRT rounds it."""
    fraction, exponent = math.frexp(factor)
    multiplier = math.floor(fraction * 2**31 + 0.5)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    return (multiplier, exponent) if exponent >= -31 else (0, 0)


def conv_scales(graph: Graph, node: Node, folds_zero: bool) -> np.ndarray:
    """Rows of biases, multipliers and exponents. `folds_zero` moves the input's zero point into the biases."""
    x, weight, bias = node.inputs
    biases = graph.constants[bias].astype(np.int64)
    if folds_zero:
        biases -= graph.quant[x].zero * graph.constants[weight].reshape(len(biases), -1).sum(1, np.int64)
    factors = (
        float(graph.quant[x].scale) * graph.quant[weight].scale.astype(float) / float(graph.quant[node.name].scale)
    )
    return np.array([biases, *zip(*map(fixed_point, factors), strict=True)], np.int32)


def output_range(graph: Graph, node: Node) -> str:
    """The zero point and bounds of an int8 result, as C arguments."""
    quant = graph.quant[node.name]
    low, high = (
        limit if bound is None else int(np.clip(np.rint(bound / float(quant.scale)) + quant.zero, -128, 127))
        for bound, limit in zip(graph.binding_clip(node), (-128, 127), strict=True)
    )
    return f"{quant.zero}, {low}, {high}"
