import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.centred import LARGEST_SIDE, Centred


@pytest.mark.parametrize("shape", [(7, 3), (50_000, 2), (9000, 20)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("targets", [1, 12])
def test_blocks_and_products_are_those_of_the_centred_data(shape, weighted, targets):
    rng = np.random.default_rng(0)
    table = np.sort(rng.integers(100, size=(shape[0], shape[1] + targets)), axis=0).astype(float)
    weights = rng.random(len(table)) ** 8 if weighted else None
    expected = table - np.average(table, axis=0, weights=weights)
    expected *= np.sqrt(weights)[:, None] if weighted else 1
    X, y = np.hsplit(table + 1e15, [shape[1]])
    assert_allclose(Centred(X, y, weights).whole(), expected, atol=1e-11)
    assert_allclose(Centred(X, y, weights).whole(by_column=True), expected, atol=1e-11)
    gram, moments, squares = Centred(X, y, weights).products
    assert_allclose(np.hstack([gram, moments]), expected.T[: shape[1]] @ expected, rtol=1e-12)
    assert_allclose(squares, np.square(expected).sum(axis=0), rtol=1e-12)


def test_a_constant_column_is_exactly_zero():
    data = Centred(np.full((1000, 2), 1e9 + 0.1), weights=np.linspace(0, 1, 1000))
    assert_array_equal(data.products.gram, np.zeros((2, 2)))
    assert not data.whole().any()


@pytest.mark.parametrize("value", [1e200, 1e-200])
def test_squares_out_of_range_give_no_products(value):
    assert Centred(np.array([[1, 0], [2, value], [4, 0]])).products is None


def test_sums_out_of_range_are_refused():
    with pytest.raises(ValueError, match="overflow"):
        Centred(np.array([[1.7e308], [-1.7e308], [1.7e308]])).whole()


def test_products_hold_no_copy_of_the_rows():
    X = np.zeros((100_000, 50)) + np.arange(100_000)[:, None]
    tracemalloc.start()
    try:
        assert Centred(X).products is not None
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 10
    finally:
        tracemalloc.stop()


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="the limit is 32,768"):
        _ = Centred(np.zeros((2, LARGEST_SIDE + 1))).products
