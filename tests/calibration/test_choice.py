"""The diagnostics, and the choice and the estimate that are made from them."""

from dataclasses import replace

import numpy as np
import pytest

from edgeda.calibration import estimate
from edgeda.calibration.choice import Tier, choose, objection_to_alignment
from edgeda.calibration.diagnostics import Predictions, ShiftDiagnostics, classes_in_use
from edgeda.calibration.estimate import HeldOutLabels, estimate_accuracy
from edgeda.calibration.source import SourceStatistics

EVEN, SKEWED, ONE = [20] * 5, [60, 10, 10, 10, 10], [96, 1, 1, 1, 1]
NAMES = [f"class {k}" for k in range(31)]


def scores(counts):
    """Of a confident network that predicts each class so many times."""
    return 0.9 * np.eye(len(counts)).repeat(counts, 0) + 0.1 / len(counts)


def diagnostics(calibrated, pooled=None, evened=None, support=None, accuracy=0.9, **changes):
    source = SourceStatistics(np.full(len(calibrated), 1 / len(calibrated)), 0.9, accuracy)

    def summary(counts):
        found = Predictions.of(scores(counts or calibrated), source.class_prior, source)
        return replace(found, support=np.array(support or [1.0] * len(calibrated)))

    found = ShiftDiagnostics(source, 500, 1.0, 1.0, 0.0, *map(summary, (calibrated, pooled, calibrated, evened)))
    return replace(found, **changes)


def tier(found, any_shares=True):
    return choose(found, NAMES[: len(found.source.class_prior)], any_shares).tier


def test_predictions_are_summarised_against_the_sources_shares():
    prior = np.array([0.5, 0.25, 0.25])
    found = Predictions.of(scores([70, 30, 0]), prior, SourceStatistics(prior, 0.9, None))
    assert (*found.shares, found.skew, found.dominance) == pytest.approx((0.7, 0.3, 0, 0.25, 0.4))
    assert found.support[2] < 0.05 < 0.85 < found.support[0]
    assert classes_in_use(np.array([0.5, 0.5, 0])) == pytest.approx(2)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (diagnostics(EVEN), Tier.EVEN_SHARES),
        (diagnostics(EVEN, idle_surplus=0.3), Tier.ANY_SHARES),
        (diagnostics(EVEN, accuracy=0.6, windows=124), Tier.ANY_SHARES),
        (diagnostics(EVEN, accuracy=0.6, windows=125), Tier.EVEN_SHARES),
        (diagnostics(EVEN, windows=39), Tier.CALIBRATION),
        (diagnostics(EVEN, windows=19), Tier.NOTHING),
        (diagnostics(SKEWED, EVEN, EVEN), Tier.ANY_SHARES),
        (diagnostics(EVEN, SKEWED), Tier.ANY_SHARES),
        (diagnostics([44, 14, 14, 14, 14], EVEN), Tier.EVEN_SHARES),
        (diagnostics([44, 14, 14, 14, 14], EVEN, crowding=3.0), Tier.ANY_SHARES),
        (diagnostics(ONE, EVEN, EVEN), Tier.ANY_SHARES),
        (diagnostics(ONE, EVEN, ONE), Tier.CALIBRATION),
    ],
)
def test_the_tier_follows_the_evidence(found, expected):
    assert tier(found) is expected
    assert tier(found, any_shares=False) is (Tier.CALIBRATION if expected is Tier.ANY_SHARES else expected)


def test_skew_is_forgiven_in_a_confused_network_and_a_loss_of_confidence_never():
    skewed, even = diagnostics(SKEWED, EVEN, EVEN), diagnostics(EVEN)
    assert tier(replace(skewed, calibrated=replace(skewed.calibrated, confidence=0.4))) is Tier.EVEN_SHARES
    assert tier(replace(skewed, calibrated=replace(skewed.calibrated, confidence=0.9))) is Tier.EVEN_SHARES
    assert tier(replace(even, pooled=replace(even.pooled, confidence=0.9))) is Tier.ANY_SHARES


@pytest.mark.parametrize(("classes", "hard", "absent"), [(11, 1, True), (31, 1, False), (31, 2, True)])
def test_one_hard_class_in_twenty_is_not_called_absent(classes, hard, absent):
    found = diagnostics([10] * classes, support=[0.1] * hard + [1.0] * (classes - hard))
    assert (tier(found) is not Tier.EVEN_SHARES) == absent


@pytest.mark.parametrize(
    ("pooled", "accuracy", "refused"), [(SKEWED, 0.9, True), ([24, 19, 19, 19, 19], 0.9, False), (SKEWED, 0.3, False)]
)
def test_an_unsure_network_shows_one_class_by_a_skew_that_statistics_leave(pooled, accuracy, refused):
    found = diagnostics(ONE, pooled, accuracy=accuracy)
    found = replace(found, calibrated=replace(found.calibrated, certainty=0.3))
    assert bool(objection_to_alignment(found, NAMES)) == refused


def test_the_estimate_falls_where_the_source_model_disagrees():
    found, even = diagnostics([50, 50], accuracy=1.0), scores([50, 50])
    agreed, disputed = (estimate_accuracy(even, opinion, found) for opinion in (even, scores([80, 20])))
    assert (agreed.support, disputed.support) == pytest.approx((0.95 / 0.9, (0.7 * 0.95 + 0.3 * 0.05) / 0.9))
    assert disputed.accuracy < 0.75 < agreed.range[0]


@pytest.mark.parametrize("changes", [{"distance": 3.0}, {"windows": 30}])
def test_where_it_cannot_be_told_it_asks_for_labels(changes):
    found = estimate_accuracy(scores(EVEN), scores(EVEN), diagnostics(EVEN, **changes))
    assert (found.accuracy, found.range) == (None, None) and "About 50 labelled" in found.advice


def test_labels_count_by_their_classes_share_of_the_target():
    """A fifth of the rare class is missed, so a target with a tenth of it is predicted to have 8%."""
    final, y = scores([92, 8]), np.arange(2000) % 2
    labels = HeldOutLabels(y, np.where(np.arange(2000) < 400, 0, y))
    found = estimate_accuracy(final, final, diagnostics([50, 50], distance=9.0), labels)
    assert found.accuracy == pytest.approx(0.98, abs=0.005)


def test_labels_show_up_a_model_that_always_says_one_class():
    final, y = scores([100, 0, 0, 0]), np.arange(400) % 4
    found = estimate_accuracy(final, final, diagnostics([25] * 4, distance=9.0), HeldOutLabels(y, 0 * y))
    assert found.accuracy == pytest.approx(0.25, abs=0.01)


def test_the_labels_asked_for_give_the_range_promised():
    y, final = np.arange(50) % 2, scores([50, 50])
    half_right = HeldOutLabels(y, np.where(np.arange(50) < 25, y, 1 - y))
    low, high = estimate_accuracy(final, final, diagnostics([50, 50], distance=3.0), half_right).range
    assert 0.8 * estimate.SETTLED < (high - low) / 2 <= estimate.SETTLED
