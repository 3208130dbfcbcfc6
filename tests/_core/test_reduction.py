import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._core.centred import Centred
from fastml._core.reduction import reduce_rows
from fastml.linear_model import LinearRegression

import rational

pytestmark = pytest.mark.kernel


def one_hot(rng, X):
    return [np.eye(size)[rng.integers(size, size=len(X))] for size in (3, 4)]


def nearly_repeated(rng, X):
    return [X[:, :2] + 1e-7 * rng.standard_normal((len(X), 2))]


def on_two_scales(rng, X):
    return [X[:, :2] + [1e-4, 1e-11] * rng.standard_normal((len(X), 2))]


def design(extra, rng):
    X = rng.standard_normal((300, 3)) * [1, 1e6, 1e-6]
    X = np.hstack([X, *extra(rng, X / X.std(axis=0))])
    return X, X[:, :1] + X[:, -1:] + rng.standard_normal((300, 1)) / 1000


@pytest.mark.parametrize(
    ("extra", "by_products"), [(one_hot, True), (nearly_repeated, True), (on_two_scales, False)]
)
def test_weak_directions_keep_their_singular_values(extra, by_products, rng):
    X, y = design(extra, rng)
    reduced = reduce_rows(Centred(X, y))
    assert (reduced.condition is not None) == by_products
    X -= X.mean(axis=0)
    norms = np.linalg.norm(X, axis=0)
    values = [np.linalg.svd(table / norms, compute_uv=False) for table in (reduced.columns, X)]
    assert_allclose(*values, rtol=1e-9, atol=1e-14)
    assert_allclose(reduced.columns.T @ reduced.targets, X.T @ y, rtol=1e-9)


def test_two_passes_solve_nearly_repeated_columns_as_well_as_qr(rng):
    lost_digits = []
    for _ in range(12):  # either may be lucky on one sample
        X, y = design(nearly_repeated, rng)
        exact = rational.Fit(X, y[:, 0]).coef
        basis, triangle = np.linalg.qr(X - X.mean(axis=0))
        by_qr = np.linalg.solve(triangle, basis.T @ (y - y.mean()))[:, 0]
        ours = LinearRegression().fit(X, y[:, 0]).coef_
        errors = np.abs([ours, by_qr] / exact - 1).max(axis=1)
        lost_digits.append(np.log10(errors[0] / errors[1]))
    assert np.mean(lost_digits) < 0.6, lost_digits
