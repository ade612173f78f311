"""`train` and `adapt`."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import edgeda
from edgeda.cli import console, options
from edgeda.errors import InputError

if TYPE_CHECKING:
    from edgeda.model import Model

SOURCE_HELP = "Labelled data from the lab."


def train(
    source: Annotated[str, Option(help=SOURCE_HELP)],
    out: Annotated[Path | None, Option(help="By default the source's name with .edgeda, in this folder.")] = None,
    method: options.Method = "auto",
    seed: options.Seed = 0,
    steps: options.Steps = None,
    kind: options.Kind = None,
    device: options.Device = "auto",
    network: options.Network = None,
    recipe: options.RecipeFile = None,
    max_flash: options.MaxFlash = None,
    max_ram: options.MaxRam = None,
    window: options.Window = None,
    hop: options.Hop = None,
    rate: options.Rate = None,
    mac: options.Sender = None,
    json: options.Json = False,
) -> None:
    """Train a model on labelled data alone."""
    start = time.perf_counter()
    if method not in ("auto", "source"):
        raise InputError(f"`train` has no target for the method `{method}` to adapt to. Use `edgeda adapt`.")
    out = out or Path(f"{Path(source).absolute().stem}.edgeda")
    options.check_out(out, source)
    with console.progress_bars() as progress:
        model = edgeda.train(
            source,
            seed=seed,
            steps=steps,
            kind=kind,
            device=device,
            network=network,
            recipe=recipe,
            max_flash=max_flash,
            max_ram=max_ram,
            reading=options.reading(window, hop, rate, mac=mac),
            progress=progress,
        )
    _save(model, out, start, json)


def adapt(
    target: Annotated[str, Option(help="Data from the new place. Labels in it are never read.")],
    source: Annotated[str | None, Option(help=SOURCE_HELP)] = None,
    model: Annotated[Path | None, Option(help="Start from this .edgeda file; --source is then optional.")] = None,
    labelled: Annotated[str | None, Option(metavar="FEW", help="A few labelled windows from the new place.")] = None,
    out: Path = options.DEFAULT_MODEL,
    method: options.Method = "auto",
    seed: options.Seed = 0,
    steps: options.Steps = None,
    kind: options.Kind = None,
    device: options.Device = "auto",
    network: options.Network = None,
    recipe: options.RecipeFile = None,
    max_flash: options.MaxFlash = None,
    max_ram: options.MaxRam = None,
    window: options.Window = None,
    hop: options.Hop = None,
    rate: options.Rate = None,
    crop: options.Crops = None,
    seconds: options.Seconds = None,
    baud: options.Baud = options.BAUD,
    mac: options.Sender = None,
    json: options.Json = False,
) -> None:
    """Make a model for a new room, person or camera from unlabelled data."""
    start = time.perf_counter()
    options.check_out(out, source, target, labelled, model)
    with console.progress_bars() as progress:
        adapted = edgeda.adapt(
            source,
            target,
            model=model,
            labelled=labelled,
            method=method,
            seed=seed,
            steps=steps,
            kind=kind,
            device=device,
            network=network,
            recipe=recipe,
            max_flash=max_flash,
            max_ram=max_ram,
            reading=options.reading(window, hop, rate, crop, seconds, baud, mac),
            progress=progress,
        )
    _save(adapted, out, start, json)


def _save(model: "Model", out: Path, start: float, json: bool) -> None:
    model.save(out)
    summary, seconds = model.summary, round(time.perf_counter() - start, 1)
    if json:
        return console.emit({"model": str(out), "kind": model.card.layout.kind, "seconds": seconds, **asdict(summary)})
    console.say(summary.decision)
    if summary.source_accuracy is not None:
        console.say(f"Accuracy on held-out source data: {summary.source_accuracy:.1%}")
    if summary.estimated_range:
        low, high = summary.estimated_range
        console.say(f"Estimated accuracy on the target: {summary.estimated_accuracy:.0%} ({low:.0%} to {high:.0%})")
    if summary.advice:
        console.say(summary.advice)
    console.say(f"Wrote {out} in {seconds:g} s.")
