"""The commands that study models: `report` on one of yours, and `reproduce` for an experiment."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import edgeda
from edgeda.cli import console, options
from edgeda.errors import InputError
from edgeda.io import outputs

if TYPE_CHECKING:
    from edgeda.data.window_spec import Reading


@options.with_reading("window", "crop", "seconds", "baud")
def report(
    reading: "Reading",
    target: Annotated[str, Option(help="Data from the new place. Labels in it are never read.")],
    model: Annotated[Path, Argument(metavar="[MODEL]", help="An .edgeda file.")] = options.DEFAULT_MODEL,
    source: Annotated[str | None, Option(help="The labelled data that the model was trained on.")] = None,
    data: Annotated[
        str | None, Option(help="Labelled data from the new place, for the accuracy and the mistakes.")
    ] = None,
    compare: Annotated[
        list[Path] | None, Option(metavar="MODEL", help="Another .edgeda file to show beside it; may be repeated.")
    ] = None,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    json: options.Json = False,
) -> None:
    """Write one HTML page on whether adaptation worked, and what goes wrong."""
    options.check_out(out, outputs.REPORT, model, source, target, data, *compare or ())
    with console.progress_bars() as progress:
        found = edgeda.report(
            model, source, target, data=data, compare=compare or (), out=out, reading=reading, progress=progress
        )
    if json:
        return console.emit({"report": str(out), **found.numbers()})
    console.say(found.verdict)
    for step in found.conclusion.steps:
        console.say(f"- {step.text}\n    {step.command}" if step.command else f"- {step.text}")
    console.say(f"Wrote {out}.")


def reproduce(
    name: Annotated[
        str,
        Argument(
            help="field, digits, imageclef, office-home, office31, csi, imu, sensitivity, point-clouds or stability."
        ),
    ],
    data: Annotated[Path | None, Option(help="The data sets' folder. Without it, what can be is downloaded.")] = None,
    out: Annotated[Path | None, Option(help="For the records, table and plot. By default results/NAME.")] = None,
    tasks: Annotated[
        list[str] | None,
        Option("--tasks", "--task", "--pairs", help="Such as mnist-usps,usps-mnist. For field, such as imu,meter_lcd."),
    ] = None,
    methods: Annotated[list[str] | None, Option("--methods", "--method", help="Such as aada,file.py:Class.")] = None,
    seeds: Annotated[list[str] | None, Option("--seeds", "--seed", help="Such as 0,1,2.")] = None,
    steps: options.Steps = None,
    network: options.Network = None,
    recipe: options.RecipeFile = None,
    device: options.Device = "auto",
    shapes: Annotated[list[str] | None, Option(help="For field: the targets, such as whole,home,idle90.")] = None,
    with_source: Annotated[bool, Option("--with-source", help="For field: only adapt with the source data.")] = False,
    without_source: Annotated[bool, Option("--without-source", help="For field: only adapt without it.")] = False,
    tables_only: Annotated[bool, Option("--tables-only", help="For field: run nothing, and write the tables.")] = False,
    json: options.Json = False,
) -> None:
    """Rerun a paper's experiment or the field pairs, or go on with it, and write its table."""
    if not all(seed.isdecimal() and int(seed) < 2**32 for seed in options.listed(seeds)):
        raise InputError(f"--seeds is `{','.join(seeds or ())}`. Give whole numbers, such as 0,1,2.")
    logging.getLogger("edgeda").setLevel(logging.WARNING)  # a line per run, not all that each says of its data
    logging.getLogger("edgeda.runs").setLevel(logging.INFO)
    with console.progress_bars() as progress:
        result = edgeda.reproduce(
            name,
            data=data,
            out=out,
            tasks=options.listed(tasks),
            methods=options.listed(methods),
            seeds=list(map(int, options.listed(seeds))),
            steps=steps,
            network=network,
            recipe=recipe,
            device=device,
            shapes=options.listed(shapes),
            with_source=None if with_source == without_source else with_source,
            tables_only=tables_only,
            progress=progress,
        )
    if json:
        return console.emit(asdict(result))
    console.say(Path(result.table).read_text("utf-8"))
    console.say(f"Wrote {' and '.join(filter(None, [result.table, result.plot]))}.")
