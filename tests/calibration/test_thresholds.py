import numpy as np
import pytest

from edgeda.calibration.thresholds import Thresholds, novelty_thresholds


def test_thresholds_let_the_most_novel_set_pass_and_never_fall_below_earlier_ones():
    low, high = np.linspace(0, 1, 1001), np.linspace(0, 10, 1001)
    assert novelty_thresholds([low, high]) == pytest.approx((9.8 + 0.5 * 10 / 12**0.5, 9), abs=0.01)
    assert novelty_thresholds([low], Thresholds(5, 0.5)) == pytest.approx((5, 0.9), abs=0.01)
