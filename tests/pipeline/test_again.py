"""Adapting a model that is already adapted."""

from dataclasses import replace

import numpy as np
import pytest

import edgeda


def test_a_second_adaptation_is_the_one_that_the_source_model_would_get(home, lab_model, home_model, tmp_path):
    for name, start in (("first", lab_model), ("second", home_model)):
        edgeda.adapt(None, home, model=start).save(tmp_path / name)
    assert edgeda.load(tmp_path / "second").summary.adapted
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


@pytest.mark.parametrize(("with_source", "method"), [(False, "auto"), (True, "auto"), (True, "mobileda")])
def test_a_refusal_keeps_the_adaptation_and_its_source_model(lab, home, lab_model, home_model, with_source, method):
    model = edgeda.adapt(lab if with_source else None, home["x"][:19], model=home_model, method=method, steps=20)
    assert model.summary.decision.startswith("Kept the earlier adaptation") and not model.summary.adapted
    for found, expected in zip(model.outputs(home), home_model.outputs(home), strict=True):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_equal(
        model.trained.network.constants | model.trained.unadapted, lab_model.trained.network.constants
    )


def test_the_method_source_gives_the_source_model_back(lab, home, lab_model, home_model):
    model = edgeda.adapt(lab, home, model=home_model, method="source")
    np.testing.assert_array_equal(model.scores(home), lab_model.scores(home))
    assert not model.trained.unadapted and model.trained.curves.keys() == lab_model.trained.curves.keys()


def test_an_adapted_model_without_its_source_model_is_warned_of(cli, files, lab_model):
    edgeda.Model(replace(lab_model.trained, summary=replace(lab_model.summary, adapted=True))).save("old.edgeda")
    finished = cli("adapt", "--model", "old.edgeda", "--target", files / "home.npz", "--steps", 4)
    assert finished.code == 0 and "the estimate will be too high" in finished.err
