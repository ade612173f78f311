"""Losses and updates. Adding a method is a new class and a line in this table."""

from edgeda.methods.aada import AADA
from edgeda.methods.base import Encoded, Method, SourceOnly, Step, Task, Update

METHODS: dict[str, type[Method]] = {"source": SourceOnly, "aada": AADA}

__all__ = ["METHODS", "Encoded", "Method", "Step", "Task", "Update"]
