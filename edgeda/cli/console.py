"""Results go to standard output; notes and progress bars go to standard error."""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from edgeda.progress import Progress

_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return text.translate(_CONTROLS)


def leads() -> bool:
    """Of the processes that torchrun starts, only the first speaks and saves."""
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"


def say(text: str = "") -> None:
    if leads():
        print(printable(text), flush=True)


def emit(result: Any) -> None:
    say(json.dumps(result))


def table(rows: Iterable[Sequence[object]]) -> None:
    """The first column is aligned left and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def bar(share: float, width: int = 20) -> str:
    return f"[{'#' * round(share * width):{width}}]"


@contextmanager
def status_line() -> Iterator[Callable[[str, str], None]]:
    """Shows a stage and its details on one line that is redrawn. Each new stage starts a new line."""
    terminal, current, drawn = sys.stderr.isatty(), "", 0.0

    def show(stage: str, details: str) -> None:
        nonlocal current, drawn
        if not terminal and stage != current:
            print(printable(stage), file=sys.stderr, flush=True)
        elif terminal and (stage != current or time.monotonic() - drawn > 0.1):
            start = "\n" if current not in ("", stage) else "\r"
            print(f"{start}{printable(stage):30} {details}  ", end="", file=sys.stderr, flush=True)
            drawn = time.monotonic()
        current = stage

    try:
        yield show
    finally:
        if terminal and current:
            print(file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # looked up now: a progress bar redirects it


def show_notes() -> None:
    logger = logging.getLogger("edgeda")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO if leads() else logging.ERROR)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar goes once it is full, so that results can be printed between stages."""
    from rich import console, progress

    terminal = console.Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    bars = progress.Progress(*columns, console=terminal, refresh_per_second=2, redirect_stdout=False, transient=True)
    stages: dict[str, progress.TaskID] = {}

    def report(stage: str, done: int, total: int) -> None:
        if not (terminal.is_terminal and leads()):
            return
        if stage not in stages:
            bars.start()
            stages[stage] = bars.add_task(stage)
        bars.update(stages[stage], completed=done, total=total)
        if done >= total:
            bars.remove_task(stages.pop(stage))
            if not stages:
                bars.stop()

    try:
        yield report
    finally:
        if bars.live.is_started:
            bars.stop()
