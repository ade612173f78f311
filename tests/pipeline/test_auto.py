from types import SimpleNamespace

import numpy as np
import pytest
import torch

import edgeda
from edgeda.data import simulation
from edgeda.methods import Method
from edgeda.pipeline import source_training


def same_network(a, b):
    return all(
        np.array_equal(value, b.trained.network.constants[k]) for k, value in a.trained.network.constants.items()
    )


def test_adapting_helps_in_the_new_room(home, lab_model, home_model):
    assert home_model.evaluate(home).accuracy > max(0.9, lab_model.evaluate(home).accuracy + 0.1)


def test_adapting_without_the_source_helps_too(home, lab_model):
    adapted = edgeda.adapt(None, home, model=lab_model)
    assert adapted.evaluate(home).accuracy > lab_model.evaluate(home).accuracy + 0.1


@pytest.fixture(scope="module")
def more():
    return simulation.home().recordings(60)


def recalls(model, data):
    right = model.predict(data["x"]) == data["classes"][data["y"]]
    return np.bincount(data["y"], right) / np.bincount(data["y"])


@pytest.mark.parametrize("with_source", [True, False])
@pytest.mark.parametrize(
    "rows",
    [lambda y: y == 0, lambda y: y < 2, lambda y: (y == 0) | (np.arange(len(y)) % 16 == 0)],
    ids=["motionless", "two classes", "mostly idle"],
)
def test_an_uneven_target_is_not_taken_for_an_even_one_and_does_no_harm(lab, home, more, lab_model, with_source, rows):
    model = edgeda.adapt(lab if with_source else None, more["x"][rows(more["y"])], model=lab_model)
    assert "about the source's" not in model.summary.decision and "To gain more" in model.summary.advice
    assert recalls(model, home).mean() >= recalls(lab_model, home).mean() - 0.02


@pytest.mark.parametrize("with_source", [True, False])
def test_a_missing_class_is_named_and_left_intact(lab, lab_model, with_source):
    same_room = simulation.lab().recordings(60)
    model = edgeda.adapt(lab if with_source else None, same_room["x"][same_room["y"] != 2], model=lab_model)
    assert "seems to hold no wave" in model.summary.decision
    assert (recalls(model, same_room) >= recalls(lab_model, same_room) - 0.05).all()


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_handful_of_windows_leaves_the_model_alone(lab, more, lab_model, repeats):
    model = edgeda.adapt(lab, more["x"][::16].repeat(repeats, 0), model=lab_model)
    np.testing.assert_array_equal(model.scores(lab), lab_model.scores(lab))
    assert not model.summary.adapted and "Record at least 40" in model.summary.advice


def test_an_uncut_and_mostly_idle_take_helps(lab, home, lab_model, tmp_path):
    (tmp_path / "home.csv").write_bytes(simulation.home().everyday_capture(4))
    model = edgeda.adapt(lab, tmp_path / "home.csv", model=lab_model)
    assert "with care" in model.summary.decision and "noise floor is +" in model.summary.decision
    assert recalls(model, home).mean() > recalls(lab_model, home).mean() + 0.1


@pytest.mark.parametrize("with_source", [True, False])
@pytest.mark.parametrize("rows", [slice(60), slice(None, None, 16)], ids=["idle alone", "a handful"])
def test_too_little_does_not_silence_unknown_or_drift(lab, more, lab_model, with_source, rows):
    model = edgeda.adapt(lab if with_source else None, more["x"][rows], model=lab_model)
    assert model.metadata.unknown_above <= 1.1 * lab_model.metadata.unknown_above
    assert model.metadata.drift_above <= 1.1 * lab_model.metadata.drift_above
    assert np.mean(model.outputs(noise(lab))[1] > model.metadata.unknown_above) > 0.9


def noise(like):
    return np.random.default_rng(0).uniform(0, 50, like["x"].shape).astype(np.float32)


def test_a_target_like_nothing_known_gets_no_estimate_until_it_has_labels(lab, lab_model):
    summary = edgeda.adapt(lab, noise(lab), model=lab_model, steps=100).summary
    assert (summary.estimated_accuracy, summary.estimated_range) == (None, None)
    assert "unlike anything" in summary.advice and "About 50 labelled windows" in summary.advice
    few = {**lab, "x": noise(lab)[::3], "y": lab["y"][::3]}
    low, high = edgeda.adapt(lab, noise(lab), model=lab_model, labelled=few, steps=400).summary.estimated_range
    assert low < high < 0.5  # it can learn these labels by heart, but only guess those that it is scored on


def test_a_few_labels_overrule_the_source(lab, home, lab_model):
    swapped = {**home, "y": np.array([0, 2, 1, 3, 4])[home["y"]]}
    few = {**swapped, "x": home["x"][::6], "y": swapped["y"][::6]}
    model = edgeda.adapt(lab, home, model=lab_model, labelled=few, steps=800)
    assert model.evaluate(few).accuracy > 0.9


class Collapsing(Method):
    def model_loss(self, step):
        return self.cross_entropy(step.target.logits, 0 * step.labels) + step.source.logits.square().mean()


class Exploding(Method):
    def model_loss(self, step):
        return step.target.logits.sum() * torch.nan


@pytest.mark.parametrize("method", [Collapsing, Exploding])
def test_a_method_that_wrecks_the_network_is_noticed(lab, home, lab_model, method):
    model = edgeda.adapt(lab, home, model=lab_model, method=method, steps=200, recipe={"adaptation_rate": 0.03})
    assert same_network(model, lab_model)
    assert "diverged" in model.summary.decision or "collapsed" in model.summary.decision


def test_a_hundred_times_the_adversarial_weight_leaves_a_sound_model(lab, home, lab_model):
    model = edgeda.adapt(lab, home, model=lab_model, method="aada", steps=200, recipe={"gamma": 10})
    assert model.evaluate(lab).accuracy > 0.8


@pytest.mark.parametrize("seed", range(4))
def test_a_front_end_that_loses_the_classes_gives_way(seed):
    random, y = np.random.default_rng(0), np.arange(120) % 3
    postures = random.uniform(10, 30, (3, 30, 1))[y] + random.normal(size=(120, 30, 40)) * random.random((120, 1, 1))
    model = edgeda.train((postures, y), steps=300, seed=seed)
    assert model.summary.front_end == "profile" and model.summary.source_accuracy > 0.9


@pytest.mark.parametrize(("right", "luck"), [(0, True), (12, True), (14, True), (15, False)])
def test_a_pilot_must_beat_chance_by_more_than_luck(right, luck):
    """Guessing among three classes gets 14 or more of 24 right with a probability of 0.0103, and 15 with 0.0032."""
    assert source_training._may_be_luck(SimpleNamespace(accuracy=right / 24, held_out=24), 1 / 3) == luck
