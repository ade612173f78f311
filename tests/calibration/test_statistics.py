"""Class-matched levels, and evening out a target, on made-up classes whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeda.calibration.density import Density, resampled, thinned
from edgeda.calibration.levels import Levels, match_levels
from edgeda.calibration.votes import Votes
from edgeda.graph.execution import softmax

CENTRES = 4.0 * np.eye(4, 6)


def windows(counts, seed=0):
    y = np.repeat(np.arange(len(counts)), counts)
    return (CENTRES[y][:, :, None] + np.random.default_rng(seed).normal(size=(len(y), 6, 30))).astype(np.float32), y


def classify(x):
    return softmax(-np.square(x.mean(2)[:, None] - CENTRES).sum(2))


def correction_for(x):
    source, y = windows([100] * 4, seed=1)
    return match_levels(x, classify, np.ones(len(x)), Levels.of(source, Votes.of_labels(y, 4)))


@pytest.mark.parametrize("counts", [[100] * 4, [900, 40, 40, 40], [200, 200, 0, 0]])
def test_a_shift_is_undone_whatever_the_class_shares(counts):
    x, shift = windows(counts)[0], np.linspace(-0.8, 0.8, 6)
    correction, changes = correction_for(x + shift[:, None])
    np.testing.assert_allclose(changes, shift, atol=0.06)
    assert np.abs(correction.after_front_end(x + shift[:, None]) - x).mean() < 0.3 * np.abs(shift).mean()


def test_class_shares_alone_change_nothing_although_they_move_the_plain_mean():
    x = windows([900, 40, 0, 0])[0]
    assert np.abs(x.mean((0, 2)) - CENTRES.mean(0)).max() > 2
    assert np.abs(correction_for(x)[0].after_front_end(x) - x).max() < 0.1


def test_a_change_of_gain_is_undone():
    assert correction_for(0.7 * windows([100] * 4)[0])[0].gain == pytest.approx(np.full(6, 1 / 0.7), rel=0.06)


def test_what_the_classes_disagree_on_is_left_alone():
    x, y = windows([100] * 4)
    x[y == 0, 5] += 1.6
    assert abs(correction_for(x)[0].offset[5]) < 0.5 * 1.6 / 4


def test_a_common_class_weighs_about_as_much_as_a_rare_one():
    (source, labels), (target, y) = windows([100] * 4, seed=1), windows([3000, 60, 60, 60])
    density = Density.of(source.mean(2), labels, 4)
    weights = density.weights(target.mean(2))
    totals = np.bincount(y, weights)
    assert totals.max() < 3 * totals.min() and density.crowding(weights) > 3
    assert density.crowding(density.weights(windows([50] * 4)[0].mean(2))) == pytest.approx(1, abs=0.2)


@given(st.lists(st.floats(1e-3, 1), min_size=1, max_size=50), st.integers(1, 200))
def test_resampling_gives_each_row_its_share_to_within_one(weights, count):
    drawn = np.bincount(resampled(np.array(weights), count), minlength=len(weights))
    assert np.abs(drawn - count * np.array(weights) / sum(weights)).max() <= 1 + 1e-9


def test_thinning_keeps_the_rare_windows_and_the_total_weight():
    weights = np.r_[np.full(5000, 0.002), np.ones(40)]
    rows, kept = thinned(weights, 300)
    assert set(range(5000, 5040)) <= set(rows) and 250 < len(rows) < 350
    assert kept.sum() == pytest.approx(weights.sum(), rel=0.05)
