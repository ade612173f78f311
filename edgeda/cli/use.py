"""Commands that look at data or use a model."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import edgeda
from edgeda.cli import console, options
from edgeda.errors import InputError, times

notes = logging.getLogger("edgeda")


def inspect(
    input: Annotated[str, Argument(metavar="INPUT")], kind: options.Kind = None, json: options.Json = False
) -> None:
    """Say what is in a file or folder."""
    contents = edgeda.inspect(input, kind)
    if json:
        return console.emit(asdict(contents))
    rate = f", at {contents.rate_hz:g} Hz" if contents.rate_hz else ""
    groups = f" in {contents.groups} groups" if contents.groups else ""
    console.say(f"{input}: {contents.format}, taken to be {contents.description}{rate}")
    console.say(
        f"{contents.samples} windows{groups}, each {times(contents.shape)} {contents.dtype} values "
        f"from {contents.lowest:.4g} to {contents.highest:.4g}"
    )
    if contents.classes:
        console.table([("class", "windows"), *contents.classes.items()])
    else:
        console.say("No labels.")


def evaluate(
    data: Annotated[str, Option(help="Labelled data.")],
    model: options.ModelFile = options.DEFAULT_MODEL,
    json: options.Json = False,
) -> None:
    """Score a model on labelled data."""
    result = edgeda.load(model).evaluate(data)
    if json:
        return console.emit(asdict(result))
    console.say(f"Accuracy {result.accuracy:.1%}, macro-F1 {result.macro_f1:.1%}, on {result.samples} windows\n")
    rows = [("class", "windows", "recall", "most often taken for")]
    for k, (name, row) in enumerate(zip(result.classes, result.confusion, strict=True)):
        count, rival = max((count, other) for other, count in enumerate(row) if other != k)
        mistake = f"{result.classes[rival]} ({count})" if count else ""
        rows.append((name, str(sum(row)), console.percent(result.recall[name]), mistake))
    console.table(rows)


def export(
    model: Annotated[Path, Argument(metavar="[MODEL]", help="An .edgeda file.")] = options.DEFAULT_MODEL,
    int8: Annotated[bool, Option("--int8", help="Quantise the network.")] = False,
    format: Annotated[list[str] | None, Option(help="onnx or tflite; may be repeated. By default both.")] = None,
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("export"),
    data: Annotated[str | None, Option(help="Check the files on this data, not on seeded windows.")] = None,
    json: options.Json = False,
) -> None:
    """Write a model as ONNX and TFLite, with its front end inside."""
    loaded = edgeda.load(model)
    if not hasattr(loaded, "export"):
        raise InputError(f"{model}: is already an export. Give the .edgeda file that it came from.")
    formats = [name for given in format or ["onnx,tflite"] for name in given.split(",")]
    result = loaded.export(out, int8=int8, formats=formats, data=data)
    if json:
        return console.emit(asdict(result))
    console.table((file, f"{size / 1000:.1f} KB") for file, size in zip(result.files, result.sizes, strict=True))
    console.say(f"{result.macs / 1e6:.2f} M multiplications per window. Each file was run and checked.")
    console.say(f"Agreement with the float model: {result.agreement:.1%}, on {result.agreement_on}.")


def run(
    input: Annotated[str, Option(help="The data to classify.")],
    model: options.ModelFile = options.DEFAULT_MODEL,
    json: options.Json = False,
) -> None:
    """Print one prediction per window."""
    warned = False
    for decision in edgeda.run(edgeda.load(model), input):
        if decision.drift and not warned:
            warned = True
            notes.warning("Drift: this input is unlike the data that the model was made with. Adapt it to this place.")
        if json:
            console.emit(vars(decision))
        else:
            console.say(f"{decision.label}\t{decision.confidence:.2f}")


def bench(
    model: options.ModelFile = options.DEFAULT_MODEL,
    seconds: Annotated[float, Option(min=0, max=3600, help="How long to time each runtime.")] = 2.0,
    json: options.Json = False,
) -> None:
    """Time raw window to label on this machine. An .edgeda file is timed as its int8 exports."""
    import tempfile

    loaded = edgeda.load(model)
    with tempfile.TemporaryDirectory() as folder:
        models = map(edgeda.load, loaded.export(folder, int8=True).files) if hasattr(loaded, "export") else [loaded]
        results = [edgeda.bench(each, seconds) for each in models]
    if json:
        return console.emit({"results": [asdict(result) for result in results]})
    console.table([("runtime", "median µs", "p99 µs", "runs"), *(vars(result).values() for result in results)])
