import json
from pathlib import Path

import numpy as np
import pytest

from needs import ROOT


def result(finished):
    assert finished.code == 0, finished.err
    return json.loads(finished.out)


def test_the_main_job_with_default_names(cli, files):
    home = files / "home.npz"
    adapted = result(cli("adapt", "--source", files / "lab.npz", "--target", home, "--steps", 300, "--json"))
    assert (adapted["model"], adapted["method"], adapted["kind"]) == ("model.edgeda", "auto", "csi")
    assert adapted["seconds"] > 0 and adapted["source_accuracy"] > 0.5 and adapted["adapted"]
    scored = result(cli("evaluate", "--data", home, "--json"))
    assert scored["samples"] == np.sum(scored["confusion"]) == 150 and scored["accuracy"] > 0.7
    exported = result(cli("export", "--int8", "--json"))
    assert list(map(Path, exported["files"])) == [Path("export/model.onnx"), Path("export/model.tflite")]
    assert exported["agreement"] > 0.95
    lines = cli("run", "export/model.tflite", "--input", home, "--json").out.splitlines()
    assert len(lines) == 150 and {"label", "confidence"} <= json.loads(lines[0]).keys()
    timings = result(cli("bench", "--seconds", 0.05, "--json"))["results"]
    assert len(timings) == 2 and all(0 < timing["median_us"] <= timing["p99_us"] for timing in timings)


def test_plain_output(cli, files):
    assert "WiFi CSI, 52 channels × 100 time steps, at 50 Hz" in cli("inspect", files / "lab.npz").out
    assert "on 150 windows" in cli("evaluate", files / "model.onnx", "--data", files / "home.npz").out
    assert cli("run", files / "model.onnx", "--input", files / "home.npz").out.startswith("idle\t")
    adapt = "adapt", "--model", files / "lab.edgeda", "--steps", 40, "--target"
    assert "Estimated accuracy" in cli(*adapt, files / "lab.npz").out
    assert "The accuracy cannot be told" in cli(*adapt, files / "home.npz").out


def test_the_example_network_and_recipe(cli, files):
    own = ["--network", f"{ROOT}/models/own_network.py:Separable", "--recipe", ROOT / "models/recipe.toml"]
    assert result(cli("train", "--source", files / "lab.npz", *own, "--json"))["model"] == "lab.edgeda"
    assert result(cli("export", "lab.edgeda", "--int8", "--data", files / "lab.npz", "--json"))["agreement"] > 0.95
    assert result(cli("evaluate", "export/model.tflite", "--data", files / "lab.npz", "--json"))["accuracy"] > 0.9


def test_the_demo_says_that_it_is_simulated(cli):
    finished = cli("demo", "--steps", 60)
    assert finished.code == 0 and all(word in finished.out for word in ("SIMULATED", "before", "after", "µs"))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("adapt --source absent.npz --target {home}", "absent.npz: no such file"),
        ("adapt --target {home}", "Give --source, or a trained --model"),
        ("adapt --source {lab} --target swapped.npz", "Swap the last two axes"),
        ("adapt --source {lab} --target {home} --method best", "`best` is not a method"),
        ("adapt --source {lab} --target {home} --kind sonar", "`sonar` is not a kind"),
        ("adapt --source {lab} --target {home} --device tpu", "no device `tpu`"),
        ("adapt --source {lab} --target {home} --network absent.py:Net", "absent.py: no such file"),
        ("adapt --source {lab} --target {home} --network resnet18", "do not suit photo"),
        ("adapt --source {lab} --target {home} --target {home}", "Give each --target once"),
        ("report {files}/model.onnx --target {home}", "is an export"),
        ("adapt --source {lab} --target {home} --recipe typo.toml", "typo.toml: `step`"),
        ("adapt --source {lab} --target swapped.npz --out swapped.npz", "would be lost"),
        ("adapt --source {lab} --target {home} --out typo.toml/model", "cannot be written"),
        ("adapt --model {files}/model.onnx --target {home}", "is an export"),
        ("evaluate --data {home}", "model.edgeda: the file is damaged"),
        ("evaluate {lab} --data {home}", "not an edgeda model"),
        ("evaluate {files}/model.onnx --data swapped.npz", "has no `y`"),
        ("export {files}/model.onnx", "already an export"),
        ("export {files}/model.edgeda --format coreml", "`coreml` is not an export format"),
        ("inspect typo.toml", "holds no frames in a format"),
    ],
)
def test_bad_input_exits_with_2_and_loses_nothing(cli, files, lab, command, cause):
    np.savez("swapped.npz", x=lab["x"].transpose(0, 2, 1))
    Path("typo.toml").write_text("step = 5")
    Path("model.edgeda").write_bytes(earlier := (files / "lab.edgeda").read_bytes()[:3000])
    finished = cli(
        *(word.format(files=files, lab=files / "lab.npz", home=files / "home.npz") for word in command.split())
    )
    assert (finished.code, finished.out) == (2, "") and cause in finished.err.splitlines()[-1]
    assert Path("model.edgeda").read_bytes() == earlier
