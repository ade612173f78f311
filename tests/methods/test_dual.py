"""The exact properties of the dual distance, against a primal that SciPy solves."""

import math

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit

from edgeda.methods.dual import best_logits, dual_objective, gaussian_kernel, linear_kernel, signed

KERNELS = pytest.mark.parametrize("kernel", [linear_kernel, gaussian_kernel])


def points(count, seed):
    return torch.randn(count, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@KERNELS
@pytest.mark.parametrize("penalty", [0.1, 3.0])
def test_the_dual_is_minus_the_primal_and_its_weights_are_the_critics_errors(kernel, penalty):
    k, y = kernel(torch.cat([points(12, 0), points(9, 1) + 0.7])), np.r_[np.ones(12), -np.ones(9)]
    values, vectors = np.linalg.eigh(k.numpy())
    features = vectors * np.sqrt(values.clip(0))

    def primal(w):
        margins = y * (features @ w)
        return np.logaddexp(0, -margins).sum() + penalty / 2 * w @ w, penalty * w - features.T @ (y * expit(-margins))

    best = minimize(primal, np.zeros(21), jac=True, options={"gtol": 1e-10})
    logits = best_logits(q := signed(k, 12), penalty, steps=20)
    assert dual_objective(q, logits, penalty).item() == pytest.approx(-best.fun, abs=1e-8)
    np.testing.assert_allclose(logits.sigmoid(), expit(-y * (features @ best.x)), atol=1e-6)


@KERNELS
def test_identical_sets_give_weights_of_a_half(kernel):
    q = signed(kernel(points(10, 0).repeat(2, 1)), 10)
    logits = best_logits(q, 0.5)
    np.testing.assert_allclose(logits.sigmoid(), 0.5, atol=1e-9)
    assert dual_objective(q, logits, 0.5).item() == pytest.approx(-20 * math.log(2))
    assert dual_objective(q, points(20, 1)[:, 0], 0.5) > dual_objective(q, logits, 0.5)


@KERNELS
def test_the_default_steps_suffice_for_sets_that_are_far_apart(kernel):
    q = signed(kernel(torch.nn.functional.normalize(torch.cat([points(64, 0) + 3, points(64, 1) - 3]))), 64)
    torch.testing.assert_close(best_logits(q, 0.384).sigmoid(), best_logits(q, 0.384, 30).sigmoid(), atol=1e-3, rtol=0)
