import base64
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import confusion_matrix, precision_score, recall_score

import edgeda
from edgeda.io import outputs
from edgeda.pipeline.model import Model


def parsed(path):
    """The page as a tree. Building it fails if a tag is left open."""
    builder, open_tags = TreeBuilder(), []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, attributes):
            builder.start(tag, dict(attributes))
            open_tags.append(tag)
            if tag in ("meta", "img"):
                self.handle_endtag(tag)

        def handle_endtag(self, tag):
            assert open_tags.pop() == tag
            builder.end(tag)

        def handle_data(self, data):
            builder.data(data)

    Parser().feed(Path(path).read_text("utf-8"))
    assert not open_tags
    return builder.close()


def text(element):
    return " ".join("".join(element.itertext()).split())


def having(page, tag, style):
    return [element for element in page.iter(tag) if style in element.get("class", "").split()]


def columns(table):
    return {title: cells for title, *cells in zip(*([text(cell) for cell in row] for row in table), strict=True)}


def pixels(image):
    content = base64.b64decode(image.get("src").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)


def mistake_cards(page):
    return list(having(page, "div", "mistakes")[0])


@pytest.fixture(scope="module")
def mislabelled(home):
    """Every seventh label is another's, so that even a perfect model makes mistakes."""
    y = home["y"].copy()
    y[::7] = np.random.default_rng(0).permutation(y[::7])
    return {**home, "y": y}


@pytest.fixture(scope="module")
def full(tmp_path_factory, lab, home, mislabelled, lab_model, home_model):
    """The findings and the page, with every input given."""
    path = tmp_path_factory.mktemp("report") / "report.html"
    return edgeda.report(home_model, lab, home, data=mislabelled, compare=[lab_model], out=path), parsed(path)


def test_labelled_parts_appear_only_with_labelled_data(cli, files, home, lab_model, home_model):
    command = ["report", files / "model.edgeda", "--source", files / "lab.npz", "--target", files / "home.npz"]
    plain = json.loads(cli(*command, "--json").out)
    page = text(parsed("report.html").find("body"))
    assert [(model["accuracy"], model["joint_error"]) for model in plain["models"]] == [(None, None)] * 2
    assert (plain["evaluation"], plain["confusions"], plain["mistakes"]) == (None, [], [])
    assert "Confusion matrix" not in page and "A-distance" in page and "not a measurement" not in page
    assert "not known" in plain["verdict"] and "--data" in plain["next_steps"][0]["command"]
    guessed = replace(home_model.summary, estimated_accuracy=0.8, estimated_range=[0.7, 0.9])
    edgeda.Model(replace(home_model.trained, summary=guessed)).save("guessed.edgeda")
    assert cli("report", "guessed.edgeda", "--target", files / "home.npz").code == 0
    assert "not a measurement" in text(parsed("report.html"))
    more = ["--data", files / "home.npz", "--compare", files / "lab.edgeda"]
    labelled = json.loads(cli(*command, *more, "--json").out)
    expected = [model.evaluate(home).accuracy for model in (lab_model, home_model, lab_model)]
    assert [model["accuracy"] for model in labelled["models"]] == expected and "helped" in labelled["verdict"]
    assert labelled["models"][1]["a_distance"] < labelled["models"][0]["a_distance"]
    assert "Confusion matrix" in text(parsed("report.html"))


def test_the_matrix_and_the_class_results_are_those_of_scikit_learn(full, mislabelled, lab_model, home_model):
    report, page = full
    truth = mislabelled["y"]
    before, now = (model.scores(mislabelled).argmax(1) for model in (lab_model, home_model))
    expected = confusion_matrix(truth, now)
    assert (expected != expected.T).any()
    rows = list(having(page, "table", "matrix")[0])[2:]
    assert [text(row[0]) for row in rows] == list(home_model.classes)
    assert [[int(text(cell) or 0) for cell in row[1:]] for row in rows] == expected.tolist()
    assert report.numbers()["evaluation"]["confusion"] == expected.tolist()
    table = columns(having(page, "table", "results")[0])
    order = [home_model.classes.index(name) for name in table["Class"]]
    for title, shares in {
        "Found": recall_score(truth, now, average=None),
        "Found before": recall_score(truth, before, average=None),
        "Right when predicted": precision_score(truth, now, average=None),
    }.items():
        assert table[title] == [f"{share:.0%}" for share in shares[order]]
    assert table["Found"] == sorted(table["Found"], key=lambda cell: int(cell[:-1]))


def test_each_mistake_is_where_the_page_says_and_is_drawn(full, mislabelled, home_model):
    report, page = full
    scores, names, cards = home_model.scores(mislabelled), home_model.classes, mistake_cards(page)
    wrong = scores.argmax(1) != mislabelled["y"]
    assert len(cards) == 6 and report.mistakes[0].confidence == pytest.approx(scores[wrong].max(), abs=2e-3)
    for card in cards:
        row = int(re.fullmatch(r"Found in the labelled data, index (\d+)", text(card.find("p")))[1])
        true, predicted = names[mislabelled["y"][row]], names[scores[row].argmax()]
        assert wrong[row] and text(card.find("h4")).startswith(f"“{true}” taken for “{predicted}”")
        assert list(map(text, card.iter("h5"))) == ["This window", f"A typical “{true}”", f"A typical “{predicted}”"]
        # Red above the mean and blue below it, with the first subcarrier at the bottom.
        red, _, blue = np.moveaxis(pixels(next(card.iter("img")))[::-1], -1, 0)
        level = mislabelled["x"][row] / mislabelled["x"][row].mean(0)
        assert np.corrcoef((red - blue).ravel(), (level - level.mean(1, keepdims=True)).ravel())[0, 1] > 0.8


def test_every_column_and_every_figure_is_explained(full):
    page, explained = full[1], 0
    for parent in page.iter():
        for box, following in pairwise(parent):
            if box.get("class") == "scrolls" and box[0].get("class") == "results":
                assert list(map(text, following.iter("dt"))) == list(columns(box[0]))
                assert all(len(text(meaning).split()) >= 5 for meaning in following.iter("dd"))
                explained += 1
    assert explained == len(list(page.iter("table"))) - 1 == 5
    figures = list(page.iter("figure"))
    assert all(len(text(figure.find("figcaption")).split()) >= 20 for figure in figures)
    for tag in ("img", "svg"):
        assert sum(len(list(figure.iter(tag))) for figure in figures) == len(list(page.iter(tag))) > 0


def test_the_verdict_comes_first_and_the_diagnostics_are_folded_away(full):
    report, page = full
    body, details = page.find("body"), page.find("body/details")
    assert text(body[1]).startswith(report.verdict) and "open" not in details.attrib
    for term in ("Singular values", "Corresponding angles", "A-distance", "Joint error", "t-SNE", "Training curves"):
        assert text(body).count(term) == text(details).count(term) > 0


def test_the_page_loads_nothing(full):
    page = full[1]
    assert not {element.tag for element in page.iter()} & {"script", "link", "iframe", "object"}
    links = [value for element in page.iter() for name, value in element.items() if name in ("src", "href")]
    assert links and all(link.startswith("data:image/png;base64,") for link in links)
    assert not re.search(r"url\(|@import", text(page.find("head/style")))


def test_the_exports_are_measured_on_the_labelled_data(full, files, mislabelled, home_model):
    exported = [files / "model.onnx", files / "model.tflite"]
    table = next(found for found in map(columns, having(full[1], "table", "results")) if "Runtime" in found)
    exact = home_model.evaluate(mislabelled).accuracy
    changes = [100 * (edgeda.load(file).evaluate(mislabelled).accuracy - exact) for file in exported]
    assert [float(cell.split()[0]) for cell in table["Change in accuracy"]] == pytest.approx(changes, abs=0.051)
    assert table["File size"] == [f"{file.stat().st_size / 1000:.0f} KB" for file in exported]


def test_names_stay_text_and_an_absent_class_comes_first(bars, tmp_path):
    x, y = bars
    names = np.array([r"$\nonsense$ {{ 6 * 7 }} 走る", '"><script>alert(1)</script>'])
    model, out = edgeda.train((x, names[y]), steps=150, network="cnn2d-tiny"), tmp_path / "page.html"
    found = edgeda.report(model, None, x[y == 0], out=out)
    page = out.read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;" in page and names[0] in page
    assert (found.risks[0].name, found.risks[0].signs) == (names[1], ["rarely predicted"])

    model.save(model_file := tmp_path / "R&D; $HOME's.edgeda")
    np.savez(data := tmp_path / "тест &amp; $x$.npz", x=x, y=names[np.r_[1 - y[:4], y[4:]]])
    found = edgeda.report(model_file, (x, names[y]), x, data=data, out=out)
    page = parsed(out)
    assert not list(page.iter("script")) and outputs.holds(out, outputs.REPORT)
    assert model_file.name in text(page.find("body/h1"))
    assert [text(row[0]) for row in list(having(page, "table", "matrix")[0])[2:]] == [
        f"{number}. {name}" for number, name in enumerate(model.classes, 1)
    ]
    assert list(model.classes) in [list(map(text, legend)) for legend in having(page, "span", "legend")]
    for card, mistake in zip(mistake_cards(page), found.mistakes, strict=True):
        assert text(card.find("p")) == f"Found in {data}, index {mistake.window}"
        assert [image.get("alt") for image in card.iter("img")][1] == f"A typical “{mistake.true}”"
        assert np.array_equal(pixels(next(card.iter("img")))[..., 0], x[mistake.window])


def test_an_imu_is_drawn_by_sensor_with_its_units_and_seconds(tmp_path):
    random, seconds = np.random.default_rng(0), np.arange(1500) / 50
    for name, hertz in (("slow", 1), ("fast", 5)):
        swing = np.sin(2 * np.pi * hertz * seconds)[:, None] * [0.2, 0.1, 0.1, 80, 40, 20]
        rows = np.c_[seconds, swing + random.normal([0, 0, 1, 0, 0, 0], 0.01, swing.shape)]
        for folder in (tmp_path / "lab" / name, tmp_path / "swapped" / {"slow": "fast", "fast": "slow"}[name]):
            folder.mkdir(parents=True)
            header = "time (s),ax (g),ay (g),az (g),gx (deg/s),gy (deg/s),gz (deg/s)"
            np.savetxt(folder / "take.csv", rows, "%.4f", ",", header=header, comments="")
    model = edgeda.train(tmp_path / "lab", steps=60, reading=edgeda.Reading(window=2))
    found = edgeda.report(model, None, tmp_path / "lab", data=tmp_path / "swapped", out=tmp_path / "page.html")
    card = mistake_cards(parsed(tmp_path / "page.html"))[0]
    acceleration, rotation = having(card, "div", "chart")[:2]
    assert [text(chart[0]) for chart in (acceleration, rotation)] == ["acceleration (g)x y z", "rotation (deg/s)x y z"]
    assert list(map(text, rotation[-1])) == ["0", "seconds", "2"] and 80 <= float(text(rotation[1][0])) <= 100
    assert len(list(rotation.iter("path"))) == 3 and found.conclusion.tone == "bad"
    for name in model.classes:
        starts = sorted(float(each.origin.split()[-4]) for each in found.mistakes if each.true == name)
        assert len(starts) == 3 and np.diff(starts).min() >= 1.5


def test_a_model_of_other_windows_is_not_compared(home, home_model, tmp_path):
    other = Model(home_model.trained, "other.edgeda")
    other.metadata = replace(other.metadata, layout=replace(other.metadata.layout, shape=(52, 10)))
    with pytest.raises(edgeda.InputError, match="other.edgeda: takes WiFi CSI, 52 channels × 10 time steps, but"):
        edgeda.report(home_model, None, home, compare=[other], out=tmp_path / "page.html")
