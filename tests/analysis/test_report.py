import json
import re
from pathlib import Path

import numpy as np
import pytest

import edgeda
from edgeda.analysis import measures

RANDOM = np.random.default_rng(0)


def test_spectra_of_features_with_known_axes():
    spread = np.linalg.qr(RANDOM.normal(size=(50, 3)))[0] * [4, 2, 1]
    turn = np.array([[np.cos(1), np.sin(1), 0], [-np.sin(1), np.cos(1), 0], [0, 0, -1]])
    np.testing.assert_allclose(measures.singular_values(spread @ turn), [1, 0.5, 0.25])
    np.testing.assert_allclose(measures.corresponding_angles(spread, spread @ turn), [np.cos(1), np.cos(1), 1])


def test_the_a_distance_runs_from_alike_to_apart_whatever_the_sizes():
    source, target = RANDOM.normal(size=(2000, 4)), RANDOM.normal(size=(400, 4))
    assert measures.a_distance(source, target) < 0.3 and measures.a_distance(source, target + 5) > 1.9


def test_lambda_is_one_if_the_domains_label_the_same_points_oppositely():
    x, rows = RANDOM.normal(size=(400, 2)), (np.arange(200), np.arange(200, 400))
    y = x[:, 0] > 0
    assert measures.joint_error((x, y, rows), (x, y, rows)) < 0.1
    assert measures.joint_error((x, y, rows), (x, ~y, rows)) == pytest.approx(1)


def test_labelled_parts_appear_only_with_labelled_data(cli, files, home, lab_model, home_model):
    command = [
        "report",
        files / "model.edgeda",
        "--source",
        files / "lab.npz",
        "--target",
        files / "home.npz",
        "--json",
    ]
    plain = json.loads(cli(*command).out)
    page = Path("report.html").read_text("utf-8")
    assert [(model["accuracy"], model["joint_error"]) for model in plain["models"]] == [(None, None)] * 2
    assert "uses target labels" not in page and "A-distance" in page
    assert [link[:22] for link in re.findall(r'(?:src|href)="([^"]*)"', page)] == ["data:image/png;base64,"] * 4
    labelled = json.loads(cli(*command, "--data", files / "home.npz", "--compare", files / "lab.edgeda").out)
    expected = [model.evaluate(home).accuracy for model in (lab_model, home_model, lab_model)]
    assert [model["accuracy"] for model in labelled["models"]] == expected and "helped" in labelled["verdict"]
    assert labelled["models"][1]["a_distance"] < labelled["models"][0]["a_distance"]
    assert "uses target labels" in Path("report.html").read_text("utf-8")


def test_names_stay_text_and_an_absent_class_comes_first(bars, tmp_path):
    x, y = bars
    names = np.array([r"$\nonsense$ {{ 6 * 7 }}", "<script>alert(1)</script>"])
    model = edgeda.train((x, names[y]), steps=150, network="cnn2d-tiny")
    found = edgeda.report(model, None, x[y == 0], out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and names[0] in page
    assert (found.risks[0].name, found.risks[0].signs) == (names[1], ["rarely predicted"])
