"""The `demo` command: the whole job on simulated data."""

import itertools
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import edgeda
from edgeda.cli import console, options
from edgeda.io import atomic, outputs

TAKES, AT_HOME = 40, 8
"""Labelled takes of each gesture, and how often each comes in the uncut take at home. Set by judgement, to be quick."""
# `record` names its takes alike, but no radio gives every frame the same strength and noise floor as these.
_SIMULATED = rb'(CSI_DATA,\d+,1a:00:00:00:00:00,-50,11,1,0,0,0,1,0,0,0,0,-96,0,11,0,\d+,0,44,0,128,0,"[^"]*"\n){100,}'
TAKE = outputs.Output("a simulated take", lambda path: bool(re.fullmatch(_SIMULATED, path.read_bytes())))


def demo(
    out: Annotated[Path, Option(help="The folder for the demo's data, models and exports.")] = Path("edgeda-demo"),
    steps: Annotated[int, Option(min=1, help="Training steps.")] = 800,
    json: options.Json = False,
) -> None:
    """Run the whole job on two simulated rooms. Needs no data and no board."""
    from edgeda.data import simulation

    say = (lambda text: None) if json else console.say
    lab, home, takes = simulation.lab(), simulation.home(), {}
    for name, take in itertools.product(simulation.GESTURES, range(TAKES)):
        takes[out / "lab" / name / f"take{take:03}.csv"] = lab.capture(name)
        takes[out / "test" / name / f"take{take:03}.csv"] = home.capture(name)
    takes[out / "home" / "everyday.csv"] = home.everyday_capture(AT_HOME)
    kinds = {out / "lab.edgeda": outputs.MODEL, out / "model.edgeda": outputs.MODEL}
    kinds |= {out / "export" / "model.onnx": outputs.ONNX, out / "export" / "model.tflite": outputs.TFLITE}
    for path, kind in (kinds | dict.fromkeys(takes, TAKE)).items():
        outputs.check(path, kind)
    say("The data in this demo is SIMULATED ESP32 output: it shows the workflow, and no figure from it is a result.")
    say("The lab has labelled takes. The home has one unlabelled, uncut take that is idle four fifths of the time.\n")
    for path, content in takes.items():
        atomic.write(path, content)
    with console.progress_bars() as progress:
        adapter = edgeda.Adapter(out / "lab", steps=steps, progress=progress)
        before, after = adapter.train(), adapter.adapt(out / "home")
    before.save(out / "lab.edgeda")
    after.save(out / "model.edgeda")
    files = after.export(out / "export", int8=True)
    exported = [edgeda.load(file) for file in files.files]
    accuracies = [model.evaluate(out / "test").accuracy for model in (before, after, *exported)]
    timings = [edgeda.bench(model, 0.5) for model in exported]
    if json:
        result = {"simulated": True, "before": accuracies[0], "after": accuracies[1], "files": files.files}
        return console.emit({**result, "results": [asdict(timing) for timing in timings]})
    costs = [(f"{size / 1000:.0f} KB", f"{t.median_us:.0f} µs") for size, t in zip(files.sizes, timings, strict=True)]
    names = ["before: trained in the lab", "after: adapted to the home", *files.files]
    rows = zip(names, accuracies, [("", ""), ("", ""), *costs], strict=True)
    say(f"\n{after.summary.decision}\n")
    console.table([("", "at home", "size", "per window"), *((n, console.percent(a), *cost) for n, a, cost in rows)])
    say(f"\nTry it yourself:\n  edgeda adapt --source {out / 'lab'} --target {out / 'home'}")
    say(f"  edgeda evaluate --data {out / 'test'}")
