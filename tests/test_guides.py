"""The commands of each guide, as they stand in it."""

import itertools
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from boards import free_port, posix, serial_board
from edgeda.data import simulation
from needs import ROOT


def commands(guide):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / guide).read_text("utf-8"), re.DOTALL)
    return [shlex.split(line) for block in blocks for line in block.splitlines()]


def test_getting_started(cli):
    for _, *words in commands("getting-started.md"):
        finished = cli(
            *words, *{"demo": ["--steps", 10], "adapt": ["--steps", 400], "bench": ["--seconds", 0]}.get(words[0], [])
        )
        assert finished.code == 0, finished.err
        assert words[0] != "run" or finished.out.startswith("wave")


@posix
def test_gestures(cli):
    speed, outputs, room = 10, [], simulation.lab()

    def performance(names):
        for name in itertools.cycle(names):
            lines = room.capture(name).splitlines(keepends=True)
            yield from (b"".join(lines[k : k + 10]) for k in range(0, 100, 10))

    for _, *words in commands("guide-gestures.md"):
        options = dict(itertools.pairwise(words))
        room = simulation.home() if words[0] == "adapt" else room
        if "--seconds" in options:  # the simulated person is faster than the guide's reader
            words[words.index("--seconds") + 1] = float(options["--seconds"]) / speed
        words += {"record": ["--countdown", 0], "train": ["--steps", 600]}.get(words[0], [])
        names = [options["--label"]] if "--label" in options else ["wave", "idle", "push"]
        names = ["wave", *["idle"] * 3, "push", *["idle"] * 3] if words[0] == "adapt" else names
        with serial_board(performance(names), pause=0.2 / speed) as port:
            finished = cli(*(port if word == "/dev/ttyUSB0" else word for word in words))
        assert finished.code == 0, finished.err
        outputs.append(finished.out)
    assert Path("inspect.png").stat().st_size > 10_000
    assert {"wave", "push"} <= {line.split()[0] for line in outputs[-2].splitlines()}
    assert 2 <= outputs[-1].count("\twave\t") <= 10


def test_meter(cli):
    port = str(free_port(kind=1))
    with ExitStack() as background:
        for program, *words in commands("guide-meter.md"):
            words = [word.replace("8081", port) for word in words]
            if program == "python":
                subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
            elif words[-1] == "&":
                server = background.enter_context(
                    subprocess.Popen([sys.executable, "-m", "edgeda", *words[:-1]], stdout=subprocess.PIPE)
                )
                background.callback(server.kill)
                server.stdout.readline()
            else:
                finished = cli(*words)
                assert finished.code == 0, finished.err
    meter = runpy.run_path(str(ROOT / "docs/examples/meter.py"))
    readings = [line.split()[0] for line in finished.out.splitlines()]
    shown = {f"{(meter['FIRST_READING'] + meter['STEP'] * k) % 10000:04}" for k in range(meter["FRAMES"])}
    assert len(readings) > 20 and np.mean([reading in shown for reading in readings]) > 0.9
