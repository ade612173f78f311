"""Results go to standard output; notes and progress bars go to standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from edgeda.progress import Progress

_CONTROLS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)], "?")


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return text.translate(_CONTROLS)


def say(text: str = "") -> None:
    print(printable(text))


def emit(result: Any) -> None:
    print(json.dumps(result))


def table(rows: Iterable[Sequence[object]]) -> None:
    """The first column is aligned left and the others right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)  # looked up now: a progress bar redirects it


def show_notes() -> None:
    logger = logging.getLogger("edgeda")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    from rich import console, progress

    terminal = console.Console(stderr=True)
    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    bars = progress.Progress(
        *columns, console=terminal, refresh_per_second=2, redirect_stdout=False, disable=not terminal.is_terminal
    )
    stages: dict[str, progress.TaskID] = {}

    def report(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            bars.start()
            stages[stage] = bars.add_task(stage)
        bars.update(stages[stage], completed=done, total=total)

    try:
        yield report
    finally:
        if stages and terminal.is_terminal:
            bars.stop()
