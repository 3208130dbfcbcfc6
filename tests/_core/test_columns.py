from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastml
from fastml._core.columns import (
    Moments,
    column_extremes,
    column_moments,
    column_quantiles,
    rescale,
)

pytestmark = pytest.mark.kernel

# Around the vector, the fold of short rows, the strip, the pilot and both ways to cut for threads.
SHAPES = [(h, w) for h in (3, 17, 129, 300) for w in (1, 3, 8, 17, 127, 128, 513)]
SHAPES += [(400_001, 1), (50_003, 7), (700, 600), (5, 70_001)]


@pytest.fixture(params=[(s, t) for s in SHAPES for t in ("float32", "float64")], ids=str)
def X(request):
    shape, dtype = request.param
    random = np.random.default_rng(shape)
    X = random.normal(random.normal(size=shape[1]), size=shape).astype(dtype)
    X[:-1][random.random(X[:-1].shape) < 0.1] = np.nan
    return X


def exact_moments(column, weights):
    values, weights = [*map(Fraction, column.tolist())], [*map(Fraction, weights.tolist())]
    mean = sum(w * x for w, x in zip(weights, values, strict=True)) / sum(weights)
    squares = sum(w * (x - mean) ** 2 for w, x in zip(weights, values, strict=True))
    return mean, squares / sum(weights)


def test_moments_match_numpy(X):
    present = ~np.isnan(X)
    for weights in None, np.random.default_rng(0).uniform(0.1, 9, len(X)):
        each = present * (1.0 if weights is None else weights[:, None])
        mean = np.nansum(each * X, axis=0) / each.sum(axis=0)
        variance = np.nansum(each * (X - mean) ** 2, axis=0) / each.sum(axis=0)
        found = column_moments(X, weights)
        assert_allclose(found.weight, each.sum(axis=0), rtol=1e-12)
        assert_allclose(found.mean, mean, atol=1e-12)
        assert_allclose(found.variance, variance, rtol=1e-11, atol=1e-28)


def test_extremes_and_rescaling_match_numpy_to_the_bit(X):
    assert_array_equal(column_extremes(X), [np.nanmin(X, axis=0), np.nanmax(X, axis=0)])
    a, b, c, d = np.random.default_rng(0).uniform(1, 2, (4, X.shape[1]))
    assert_array_equal(
        rescale(X, (a, b), (c, d)), ((X - a) / b * d + c).astype(X.dtype), strict=True
    )


@pytest.mark.parametrize("shape", [(1, 2), (2, 3), (101, 4), (30_000, 5)])
def test_quantiles_match_numpy(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X[1::3, 1] = np.nan
    shares = np.array([0, 0.1, 0.5, 1])
    assert_allclose(column_quantiles(X, shares)[0], np.nanquantile(X, shares, axis=0), atol=1e-15)


@pytest.mark.parametrize("batches", [1, 7])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1), (1.7e9, 1e-3), (2.0**52, 1), (0, 1e200), (1e-190, 1e-200)]
)
def test_moments_are_accurate_wherever_the_data_sits(offset, unit, weighted, batches):
    random = np.random.default_rng(0)
    X = offset + unit * random.normal(size=(300, 2))
    X[0, 1] += 1e6 * unit  # the first guess at the mean is far off
    weights = random.uniform(size=300) ** 8 if weighted else np.ones(300)
    weights[0] *= 1e-12 if weighted else 1
    parts = np.array_split(np.arange(300), batches)
    found = reduce(Moments.merge, (column_moments(X[part], weights[part]) for part in parts))
    for column in range(2):
        mean, variance = exact_moments(X[:, column], weights)
        found_mean = Fraction(found.mean[column]) + Fraction(found.remainder[column])
        assert (found_mean - mean) ** 2 / variance < 1e-26
        assert abs(Fraction(found.deviation[column]) ** 2 / variance - 1) < 1e-12


@pytest.mark.parametrize("value", [0, 0.1, 1e9 + 0.1, -1e300, 5e-324])
@pytest.mark.parametrize("weight", [None, 0.3, 1e-320, 1e300])
def test_a_constant_column_has_no_variance(value, weight):
    X = np.full((1000, 2), float(value))
    X[:100, 1] = np.nan
    found = column_moments(X, None if weight is None else np.linspace(1, 2, 1000) * weight)
    for moments in found, found.merge(found):
        assert moments.mean.tolist() == [value, value]
        assert not moments.remainder.any()
        assert not moments.deviation.any()


def test_a_row_without_weight_does_not_count():
    found = column_moments(np.array([[1e300], [1], [3]]), np.array([0.0, 1, 1]))
    assert (found.mean, found.variance) == (2, 1)


@pytest.mark.parametrize("shape", [(40_000, 9), (9, 40_000)])
def test_the_bits_do_not_depend_on_the_threads(shape):
    X = np.random.default_rng(0).normal(5, size=shape)
    results = []
    try:
        for count in 1, 3:
            fastml.set_num_threads(count)
            results.append(column_moments(X))
    finally:
        fastml.set_num_threads(None)
    assert_array_equal(*results)


@pytest.mark.parametrize("place", [(0, 0), (20_000, 4), (39_999, 8)])
@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_every_pass_finds_infinity_among_nan(place, infinity):
    X = np.full((40_000, 9), np.nan)
    X[place] = infinity
    for call in column_moments, column_extremes, lambda X: rescale(X, (0, 1), (0, 1)):
        with pytest.raises(ValueError, match="infinity at row {}, column {}".format(*place)):
            call(X)
