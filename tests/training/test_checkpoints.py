import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import edgeda
from edgeda.pipeline import context

SETTINGS = {"steps": 200, "network": "cnn1d-tiny", "device": "cpu"}


def interrupted(stage, step, *data, **settings):
    def progress(now, done, total):
        if now == stage and done >= step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edgeda.adapt(*data, progress=progress, **settings)


@pytest.mark.parametrize(
    ("method", "stage", "step"),
    [("auto", "Training", 25), ("auto", "Adapting", 25), ("auto", "Adapting", 26), ("mcd", "Adapting", 100)],
)
def test_a_resumed_job_gives_the_same_model_without_repeating_steps(
    lab, home, tmp_path, monkeypatch, method, stage, step
):
    monkeypatch.setattr(context, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(context, "CHECKPOINT_SHARE", np.inf)
    settings, reports = {**SETTINGS, "steps": 300, "method": method}, []
    straight, settings = settings, {**settings, "checkpoints": tmp_path / "kept"}
    interrupted(stage, step, lab, home, **settings)
    edgeda.adapt(lab, home, progress=lambda *report: reports.append(report), **settings).save(tmp_path / "resumed")
    edgeda.adapt(lab, home, **straight).save(tmp_path / "straight")
    assert reports[0][0] == stage and reports[0][1] > step and not (tmp_path / "kept").exists()
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "straight").read_bytes()


@pytest.mark.parametrize("change", ["seed", "labels", "recipe", "damage"])
def test_a_stale_or_damaged_checkpoint_is_not_used(lab, home, tmp_path, change):
    settings = {**SETTINGS, "steps": 20, "method": "aada"}
    interrupted("Adapting", 1, lab, home, checkpoints=tmp_path, **settings)
    settings |= {"seed": {"seed": 1}, "recipe": {"recipe": {"gamma": 3}}}.get(change, {})
    lab = {**lab, "y": np.roll(lab["y"], 30)} if change == "labels" else lab
    for path in tmp_path.iterdir() if change == "damage" else ():
        path.write_bytes(path.read_bytes()[:-100])
    found, expected = (edgeda.adapt(lab, home, checkpoints=folder, **settings) for folder in (tmp_path, None))
    np.testing.assert_array_equal(found.scores(home), expected.scores(home))


def test_clearing_leaves_a_users_own_files(lab, tmp_path):
    (tmp_path / "epoch-12.checkpoint").write_text("mine")
    edgeda.train(lab, steps=2, checkpoints=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["epoch-12.checkpoint"]


def test_a_killed_command_keeps_the_earlier_model_and_goes_on(cli, files):
    Path("model.edgeda").write_bytes(earlier := (files / "lab.edgeda").read_bytes())
    command = ["adapt", "--source", files / "lab.npz", "--target", files / "home.npz", "--steps", "400", "--json"]
    with subprocess.Popen([sys.executable, "-m", "edgeda", *command], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path().glob("model.edgeda.checkpoints/*.checkpoint")):
            time.sleep(0.01)
        process.kill()
    assert Path("model.edgeda").read_bytes() == earlier
    finished = cli(*command)
    assert "resumed at step" in finished.err and json.loads(finished.out)["adapted"]
    assert sorted(path.name for path in Path().iterdir()) == ["model.edgeda", "model.edgeda.earlier"]
