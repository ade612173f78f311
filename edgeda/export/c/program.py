"""The parts of a generated C file: steps, constant tables and buffers, and tensors as C expressions."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeda.export.arena import Buffer

Index = Sequence[str]
_TYPES = {"float32": "float", "int8": "int8_t", "int32": "int32_t"}


@dataclass(frozen=True)
class Value:
    """A tensor that need not exist in memory: element-wise operations only make its expression longer."""

    shape: tuple[int, ...]
    at: Callable[[Index], str]
    reads: frozenset[Buffer] = frozenset()
    pointer: str | None = None
    """If it is stored densely: channels first for floats, channels last for int8."""
    computed: bool = False
    """Each reading of an element does arithmetic again."""


@dataclass(frozen=True)
class Table:
    name: str
    type: str
    cells: list[str]
    size: int


@dataclass
class Step:
    name: str
    stage: str
    title: str
    body: list[str] = field(default_factory=list)
    kernel: object = None
    """A shape that a template has a kernel for, in place of a body."""


class Program:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.buffers: dict[Buffer, str] = {}
        """With the C type of each."""
        self.tables: dict[tuple[str, bytes], Table] = {}
        self.stage = ""

    def step(self, title: str, reads: Iterable[Value] = ()) -> Step:
        """Buffers that are made or read after this call live during this step."""
        self.steps.append(Step(f"step_{len(self.steps)}", self.stage, title))
        for value in reads:
            for buffer in value.reads:
                buffer.last = len(self.steps)
        return self.steps[-1]

    def buffer(self, shape: Sequence[int], int8: bool = False) -> Value:
        buffer = Buffer(
            f"t{len(self.buffers)}", math.prod(shape) * (1 if int8 else 4), len(self.steps), len(self.steps)
        )
        self.buffers[buffer] = "int8_t" if int8 else "float"
        return dense(buffer.name, shape, int8, frozenset([buffer]))

    def table(self, values: np.ndarray) -> str:
        key = values.dtype.name, values.tobytes()
        if key not in self.tables:
            cells = list(map(literal if values.dtype.kind == "f" else str, values.ravel().tolist()))
            self.tables[key] = Table(f"k{len(self.tables)}", _TYPES[values.dtype.name], cells, values.nbytes)
        return self.tables[key].name

    def constant(self, values: np.ndarray) -> Value:
        if values.size == 1:
            return Value(values.shape, lambda _: f"({literal(values.item())})")
        return dense(self.table(values), values.shape)

    def stored(self, value: Value, title: str, int8: bool = False) -> Value:
        if value.pointer:
            return value
        step, result = self.step(title, [value]), self.buffer(value.shape, int8)
        index = names("i", len(value.shape))
        step.body = loops(index, value.shape, [f"{result.at(index)} = {value.at(index)};"])
        return result


def dense(pointer: str, shape: Sequence[int], last: bool = False, reads: frozenset[Buffer] = frozenset()) -> Value:
    order = [*range(1, len(shape)), 0] if last else list(range(len(shape)))

    def at(index: Index) -> str:
        return f"{pointer}[{flat([index[k] for k in order], [shape[k] for k in order])}]"

    return Value(tuple(shape), at, reads, pointer)


def flat(index: Index, shape: Sequence[int]) -> str:
    terms = [(i, math.prod(shape[k + 1 :])) for k, i in enumerate(index) if shape[k] > 1 and i != "0"]
    return " + ".join(i if stride == 1 else f"{grouped(i)} * {stride}" for i, stride in terms) or "0"


def grouped(expression: str) -> str:
    return expression if expression.isalnum() else f"({expression})"


def names(letter: str, count: int) -> list[str]:
    return [f"{letter}{k}" for k in range(count)]


def loops(index: Index, shape: Sequence[int], body: list[str]) -> list[str]:
    """An axis of length 1 needs no loop: `flat` leaves its index out, and other uses get a constant."""
    for name, length in zip(reversed(index), reversed(shape), strict=True):
        if length > 1:
            body = [f"for (int {name} = 0; {name} < {length}; {name}++) {{", *(f"    {line}" for line in body), "}"]
        else:
            body = [re.sub(rf"\b{name}\b", "0", line) for line in body]
    return body


def literal(value: float) -> str:
    """The shortest text that gives this float32 back."""
    text = str(np.float32(np.clip(value, -3e38, 3e38)))
    return f"{text}f" if "." in text or "e" in text else f"{text}.0f"
