"""`reproduce field`: its targets, what reaches `adapt`, its tables, and the command."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeda
from edgeda.data.window_spec import WindowSpec
from edgeda.reproduction.field import runs, splits
from edgeda.reproduction.field.pairs import PAIRS, SplicedData, chosen_pairs
from edgeda.reproduction.field.records import FieldRecord, FieldRun, FieldScores, class_shares
from edgeda.reproduction.field.shapes import IDLE_SHARES, SHAPES, shaped
from edgeda.reproduction.field.splits import Samples
from edgeda.reproduction.field.tables import markdown, tabulate
from edgeda.reproduction.library import ORIGINS, Library
from needs import real_data

seeds = st.integers(0, 2**32 - 1)
class_sizes = st.lists(st.integers(1, 5), min_size=2, max_size=12)


def numbered(sizes):
    """Windows whose channels hold their class and their row. The last two have no label."""
    y = np.repeat([*range(len(sizes)), -1], [*sizes, 2])
    return np.stack([y, np.arange(len(y))], 1)[:, :, None].repeat(8, 2).astype(np.float32), y


@given(class_sizes, st.sampled_from(SHAPES), seeds)
def test_a_shape_has_its_number_of_classes_and_labels_that_match_its_windows(sizes, shape, seed):
    x, y = shaped(*numbered(sizes), shape, seed)
    wanted = {
        "whole": len(sizes) + 1,
        "partial": [2, 2, 2, 2, 2, 3, 3, 4, 4, 4, 5][len(sizes) - 2],
        "home": [2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9][len(sizes) - 2],
        "single": 1,
    }
    assert len(set(y)) == wanted[shape] and (-1 in y) == (shape == "whole")
    assert (np.rint(x[:, 0, 0]) == y).all()
    assert (shaped(*numbered(sizes), shape, seed)[0] == x).all()


@given(class_sizes, st.sampled_from(["whole", "partial", "single"]), seeds)
def test_other_shapes_than_home_have_each_window_of_their_classes_once(sizes, shape, seed):
    all_x, all_y = numbered(sizes)
    x, y = shaped(all_x, all_y, shape, seed)
    assert sorted(x[:, 1, 0]) == np.flatnonzero(np.isin(all_y, y)).tolist()


@pytest.mark.parametrize(("per_class", "rare"), [(10, 20), (150, 200)])
@pytest.mark.parametrize(("window", "dtype"), [((3, 20), np.float32), ((6, 4, 3), np.uint8)])
def test_a_home_is_nine_tenths_one_class_with_no_exact_repeats(per_class, rare, window, dtype):
    originals = np.random.default_rng(0).integers(1, 255, (4 * per_class, *window), np.uint8)
    x, y = shaped(originals, np.arange(len(originals)) % 4, "home", 0)
    assert (len(y), np.bincount(y).max()) == (10 * rare, 9 * rare)
    assert x.dtype == dtype and len({each.tobytes() for each in x}) == len(x)
    assert np.count_nonzero(np.diff(y)) > rare, "the order must not give the classes away"


def takes():
    """Three takes of each of three classes. The channels hold each step's take and its place in the take."""
    take = np.arange(9).repeat(500)
    x = np.stack([take, np.arange(len(take)) % 500]).astype(np.float32)
    return {"x": x, "y": take // 3, "recording": take, "rate_hz": np.array(100.0), "classes": np.array(list("iab"))}


@pytest.mark.parametrize("shape", IDLE_SHARES)
def test_a_spliced_target_is_as_idle_as_it_says_and_shares_no_take_with_its_test(shape):
    data = SplicedData(takes(), takes())
    target, test = data.target(shape, 0), data.test(shape, 0, WindowSpec(steps=100, hop=10, rate_hz=50))
    take, place = target.data["x"]
    assert len(target.y) >= 60_000 and (take // 3 == target.y).all()
    assert 1 - np.mean(target.y == 0) == pytest.approx(1 - IDLE_SHARES[shape], rel=0.2)
    assert set(np.diff(np.flatnonzero(np.diff(target.y > 0, append=False)))[::2]) == {400}
    assert set(np.diff(place[target.y == 0])) == {1, -499}, "idle time goes on where it stopped"
    assert set(take % 3) == {0, 1} and set(np.unique(test.data["x"][:, 0] % 3)) == {2}
    assert test.data["x"].shape[1:] == (2, 200) and (test.data["x"][:, 0, 100] // 3 == test.y).all()
    assert (test.y[:2000] != target.y[100::20][:2000]).any(), "the test stream has a seed of its own"


def test_no_window_spans_two_recordings_and_each_has_its_middles_label():
    recording = np.repeat([0, 1], [7, 7])
    windows = splits.cut(
        {"x": np.arange(14)[None], "y": np.arange(14), "recording": recording, "group": recording}, 4, 2
    )
    assert windows.x[:, 0, 0].tolist() == [0, 2, 8, 10] and windows.y.tolist() == [2, 4, 10, 12]


@pytest.mark.parametrize(
    ("divide", "rows"),
    [
        (splits.by_alternate_groups, ([0, 1, 3, 4, 5, 6, 7], [0, 1, 2, 5], [3, 4, 6, 7])),
        (splits.by_halves, ([0, 1, 3, 4, 5, 6, 7], [0, 1, 3, 5, 6], [4, 7])),
        (splits.without_shared_people, ([0, 1], [0, 1, 2, 5], [3, 4, 6, 7])),
        (splits.by_people, ([0, 1, 3, 4], [5], [6, 7])),
    ],
)
def test_a_pair_is_divided_by_groups_and_only_the_target_keeps_unlabelled_windows(divide, rows):
    place = Samples(np.arange(8), np.array([0, 0, -1, 1, 1, 0, 1, 1]), np.array([2, 2, 2, 3, 3, 5, 8, 8]))
    source = replace(place, group=np.array([1, 1, 2, 3, 3, 5, 8, 8]))
    assert tuple(part.x.tolist() for part in divide(source, place)) == rows


def test_the_groups_of_pairs():
    sizes = {name: len(chosen_pairs([name])) for name in ("csi", "imu", "meters", "spliced", "confirmation")}
    assert sizes == {"csi": 8, "imu": 8, "meters": 3, "spliced": 1, "confirmation": 14}
    assert len({pair.name for pair in PAIRS}) == len({(pair.source, pair.place) for pair in PAIRS}) == 34
    assert all(set(pair.source + pair.place) <= ORIGINS.keys() and pair.place[0] not in pair.source for pair in PAIRS)


def test_a_pair_can_be_read_from_its_makers_files(monkeypatch, tmp_path):
    arrays = {"x": np.arange(96.0).reshape(4, 3, 8), "y": ["walk", "walk", "sit", "sit"], "group": list("qpqp")}
    (tmp_path / "Phones_accelerometer.csv").touch()
    for name in ("imu/hhar/subject_5", "imu/hhar/subject_0"):
        monkeypatch.setitem(ORIGINS, name, replace(ORIGINS[name], read=lambda path: arrays))
    data = chosen_pairs(["hhar_5_to_0"])[0].read(Library(tmp_path))
    test = data.test("whole", 0, WindowSpec())
    assert (test.data["x"] == arrays["x"][::2]).all() and [data.classes[k] for k in test.y] == ["walk", "sit"]


@pytest.fixture
def calls(monkeypatch, tmp_path):
    """Puts two small pairs into `tmp_path`, and notes the calls of `train` and `adapt`, which refuses every target."""
    x = np.random.default_rng(0).normal(size=(24, 3, 8))
    for name in ("hhar/subject_5", "hhar/subject_0", "esp32_gestures/stream_day1", "esp32_gestures/stream_day2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        windows = {"x": x, "y": np.arange(24) // 8, "classes": list("iab"), "rate_hz": 50}
        np.savez(tmp_path / name, **(windows if "hhar" in name else takes()))
    noted = SimpleNamespace(trained=[], adapted=[])
    model = SimpleNamespace(
        save=Path.touch,
        predict=lambda data: np.zeros(len(data["x"]), int),
        metadata=SimpleNamespace(window_spec=WindowSpec(200, 200, 100)),
    )

    def adapt(source, target, **settings):
        noted.adapted.append((source, target, settings))
        raise edgeda.InputError("Too <few>.")

    monkeypatch.setattr(runs, "train", lambda source, **settings: noted.trained.append(settings["seed"]) or model)
    monkeypatch.setattr(runs, "load", lambda path: model)
    monkeypatch.setattr(runs, "adapt", adapt)
    return noted


def test_the_targets_labels_do_not_reach_adapt(calls, tmp_path):
    def given_to_adapt(out):
        calls.adapted.clear()
        edgeda.reproduce("field", data=tmp_path, out=tmp_path / out, seeds=[0], shapes=["whole", "home", "idle70"])
        return list(calls.adapted)

    first = given_to_adapt("first")
    assert [(source is None, set(target)) for source, target, _ in first] == [
        (without, keys) for keys in ({"x"}, {"x"}, {"x", "rate_hz"}) for without in (False, True)
    ]
    assert set(first[0][0]) == {"x", "y", "group"} and [call[2]["kind"] for call in first] == ["imu"] * 4 + ["csi"] * 2
    assert set(first[0][2]) == {"model", "kind", "seed", "steps", "recipe", "device", "progress"}
    place = dict(np.load(tmp_path / "hhar/subject_0.npz"))
    np.savez(tmp_path / "hhar/subject_0.npz", **place | {"y": np.roll(place["y"], 5)})
    assert (given_to_adapt("second")[0][1]["x"] == first[0][1]["x"]).all()


def test_a_model_is_trained_once_per_seed_and_a_run_is_repeated_only_for_new_data(calls, tmp_path):
    def run(**choices):
        return edgeda.reproduce("field", data=tmp_path, out=tmp_path / "out", tasks=["imu"], **choices)

    assert run(tables_only=True).ran == 0 and not calls.trained
    assert run(shapes=["single"], with_source=False).ran == 3
    result = run()
    assert result.ran == 21 and calls.trained == [0, 1, 2] and run().ran == 0
    page = Path(result.table).read_text("utf-8")
    assert r"Refused, and scored as unadapted: hhar_5_to_0, home, seed 2, with the source. Too \<few\>." in page
    assert "Not run: wrist_young, wrist_elderly, wrist_reversed. weda_fall was not found." in page
    assert "Not run: spliced.\n" in page
    assert run(steps=5, seeds=[0], shapes=["whole"]).field_tables[0].runs == 1
    place = dict(np.load(tmp_path / "hhar/subject_0.npz"))
    np.savez(tmp_path / "hhar/subject_0.npz", **place | {"x": -place["x"]})
    assert run(seeds=[1]).ran == 8


def test_scores_weigh_the_recalls_by_the_targets_labelled_windows():
    shares = class_shares(np.array([0, 0, 0, 1, 3, -1]), "abcd")
    predicted, truth = np.array(list("aaabbac")), np.array(list("aaaabbc"))
    scores = FieldScores.of(predicted, truth, shares)
    assert shares == {"a": 0.6, "b": 0.2, "d": 0.2} and scores.recall == {"a": 0.75, "b": 0.5, "c": 1}
    assert [scores.balanced_accuracy, scores.accuracy, scores.accuracy_like_target] == pytest.approx(
        [0.75, 5 / 7, 0.6875]
    )
    assert FieldScores.of(predicted, truth, {"d": 1}).accuracy_like_target is None


def record(pair, shape, seed, before, after, with_source=True, estimate=None, lost=None):
    """A run from scores in %. Its plain accuracy is 10 over the balanced one, and that like the target 5 under it.

    With `lost`, the target lacks a class whose recall falls by that much.
    """

    def scores(balanced, recall):
        return FieldScores(balanced / 100, (balanced + 10) / 100, {"sit": recall / 100}, (balanced - 5) / 100)

    bounds = estimate and [(estimate - 8) / 100, (estimate + 8) / 100]
    summary = {"estimated_accuracy": estimate and estimate / 100, "estimated_range": bounds}
    run, absent = FieldRun(pair, shape, seed, with_source, {}), [] if lost is None else ["sit", "untested"]
    return FieldRecord(run, scores(before, 90), scores(after, 90 - (lost or 0)), {}, absent, summary, "", 1, 1, "")


def shown(records):
    """The page's cells after the first, by table and row."""
    sections = markdown(tabulate(records), []).split("\n## ")[1:]
    return {
        (section.splitlines()[0], cells[0]): cells[1:]
        for section in sections
        for line in section.splitlines()
        if (cells := [cell.strip() for cell in line.split("|")[1:-1]])
    }


RECORDS = [
    record("falls_chest", "whole", 0, 60, 70, estimate=69),
    record("falls_chest", "whole", 1, 64, 78, estimate=93),
    record("falls_wrist", "whole", 0, 20, 40, estimate=50),
    record("falls_wrist", "whole", 1, 20, 36),
    record("falls_chest", "home", 0, 60, 55, lost=30),
    record("falls_chest", "home", 1, 64, 57, lost=10),
    record("falls_wrist", "home", 0, 20, 21, lost=15),
    record("falls_chest", "whole", 0, 60, 68, with_source=False),
    record("falls_wrist", "whole", 0, 20, 30, with_source=False),
    record("falls_chest", "home", 0, 60, 60, with_source=False),
    record("uci_24_to_8", "whole", 0, 90, 10, estimate=99),
    record("spliced", "idle90", 0, 70, 74),
    record("spliced", "idle90", 1, 72, 80),
]
IMU = "Field IMU, 2 of 8 pairs"


def test_accuracy_is_averaged_over_pairs_and_then_over_the_seeds_that_have_them_all():
    page, title = shown(RECORDS), "Balanced accuracy, with the source"
    assert page[title, "Data"] == ["Seeds", "Runs", "Unadapted", "whole", "partial", "home", "single"]
    assert page[title, "falls_chest"] == ["2", "4", "62.0 ± 2.8", "74.0 ± 5.7", "not run", "56.0 ± 1.4", "not run"]
    assert page[title, IMU] == ["2", "7", "41.0 ± 1.4", "56.0 ± 1.4", "not run", "38.0 (n = 1)", "not run"]
    assert page[title, "uci_24_to_8 (confirmation)"] == page[title, "Confirmation IMU, 1 of 7 pairs"]
    assert page[title.replace("with", "without"), IMU][:6] == [
        "1",
        "3",
        "40.0",
        "49.0",
        "not run",
        "60.0 (1 of 2 pairs)",
    ]
    assert "From 8 runs of 2 seeds." in markdown(tabulate(RECORDS)[:1], [])


def test_the_gain_kept_compares_only_runs_that_were_made_both_ways():
    row = shown(RECORDS)["Gain kept without the source", IMU]
    assert row == ["1", "6", "60.0 (+9.0 of +15.0)", "not run", "– (+0.0 of -5.0)", "not run"]


def test_spliced_streams_have_both_accuracies():
    row = shown(RECORDS)["Spliced streams", "90% idle, with the source"]
    assert row == ["2", "2", "81.0 ± 1.4", "87.0 ± 4.2", "71.0 ± 1.4", "77.0 ± 4.2"]


def test_harm_is_the_worst_mean_and_a_loss_of_exactly_5_is_not_over_5():
    page, title = shown(RECORDS), "Harm, with the source"
    assert page[title, "Field, 2 of 19 pairs"] == [
        "2",
        "7",
        "-6.0 (falls_chest, home)",
        "14.3",
        "-20.0 (falls_chest, sit)",
    ]
    assert page[title, "falls_wrist"] == ["2", "3", "1.0 (home)", "0.0", "-15.0 (sit)"]
    assert page[title, "spliced"] == ["2", "2", "6.0 (idle90)", "0.0", "–"]


def test_the_estimate_is_scored_against_the_accuracy_like_the_target():
    # Three of seven runs give a number, too high by 4, 20 and 15.
    assert shown(RECORDS)["The estimate, with the source", IMU] == ["2", "7", "13.0", "14.3", "42.9", "33.3"]
    assert shown(RECORDS)["The estimate, without the source", IMU] == ["1", "3", "–", "0.0", "0.0", "–"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("field --pairs absent", "`absent` is not a pair or a group of pairs. Choose from csi, imu"),
        ("field --pairs spliced --shapes home", "Choose from idle70, idle90, idle97."),
        ("field --methods aada", "Leave out --methods"),
        ("field --out mine", "is not a table of the field pairs from edgeda"),
        ("field --out damaged --tables-only", "is not the record of a field run"),
        ("imu --without-source", "They are for `field`."),
    ],
)
def test_mistakes_are_refused(cli, arguments, message):
    for path in map(Path, ("mine/table.md", "damaged/records/run.json")):
        path.parent.mkdir(parents=True)
        path.write_text("{}")
    finished = cli("reproduce", *arguments.split(), "--data", ".")
    assert finished.code == 2 and message in finished.err


def test_the_command_adapts_a_real_pair_and_rebuilds_its_tables(cli, monkeypatch):
    monkeypatch.setenv("EDGEDA_DATA", str(real_data("imu/hhar").absolute().parents[1]))
    command = ["reproduce", "field", "--pairs", "hhar_5_to_0", "--shapes", "partial", "--seeds", 0, "--steps", 20]
    finished = cli(*command, "--json")
    assert finished.code == 0, finished.err
    result, (model,) = json.loads(finished.out), Path("results/field/models").glob("*.edgeda")
    first, second = (json.loads(path.read_text()) for path in sorted(Path("results/field/records").iterdir()))
    assert result["ran"] == 2 and [first["run"]["with_source"], second["run"]["with_source"]] == [True, False]
    assert len(first["absent"]) == 4 and first["summary"]["decision"] and second["summary"]["decision"]

    place = np.load(real_data("imu/hhar/subject_0.npz"))
    scored = edgeda.load(model).evaluate((place["x"][1::2], place["y"][1::2]))
    assert first["before"] == second["before"] and first["before"]["accuracy"] == pytest.approx(scored.accuracy)
    cells = result["field_tables"][0]["rows"][-1]["cells"]
    assert cells["Unadapted"]["mean"] == pytest.approx(np.mean(list(scored.recall.values())))
    assert cells["partial"]["mean"] == pytest.approx(first["after"]["balanced_accuracy"])

    page = Path(result["table"]).read_text("utf-8")
    Path(result["table"]).unlink()
    assert page in cli("reproduce", "field", "--tables-only", "--steps", 20).out
