import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastml._core.centred import LARGEST_SIDE, Centred

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("shape", [(7, 3), (50_000, 2), (9000, 20)])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("targets", [1, 12])
def test_blocks_and_products_are_those_of_the_centred_data(shape, weighted, targets):
    rng = np.random.default_rng(0)
    table = np.sort(rng.integers(100, size=(shape[0], shape[1] + targets)), axis=0).astype(float)
    weights = rng.random(len(table)) ** 8 if weighted else None
    expected = table - np.average(table, axis=0, weights=weights)
    expected *= np.sqrt(weights)[:, None] if weighted else 1
    X, y = map(np.ascontiguousarray, np.hsplit(table + 1e15, [shape[1]]))
    assert_allclose(Centred(X, y, weights).whole(), expected, atol=1e-11)
    assert_allclose(Centred(X, y, weights).whole(by_column=True), expected, atol=1e-11)
    gram, moments, squares = Centred(X, y, weights).products
    assert_allclose(np.hstack([gram, moments]), expected.T[: shape[1]] @ expected, rtol=1e-12)
    assert_allclose(squares, np.square(expected).sum(axis=0), rtol=1e-12)


@pytest.mark.parametrize("width", [*range(1, 20), 31, 32, 33, 47, 63, 64, 65, 130, 513, 1030])
def test_products_of_every_width_are_exact_on_integers(width, dtype, rng):
    X = rng.integers(-9, 10, (263, width))
    y, roots = rng.integers(-9, 10, (263, width % 3)), rng.integers(3, size=263)
    data = Centred(X.astype(dtype), 1.0 * y, 1.0 * roots**2, centre=False)
    table = np.hstack([X, y]) * 1.0 * roots[:, None]
    for arithmetic in {dtype, np.float64}:
        gram, moments, squares = data.products_in(arithmetic)
        assert_array_equal(np.hstack([gram, moments]), table.T[:width] @ table)
        assert_array_equal(squares, np.square(table).sum(axis=0))
    for count in 1, 5, 17:
        mixing = 1.0 * rng.integers(-3, 4, (data.width, count))
        across, within = data.mixed_products(mixing)
        assert_array_equal(across, table.T @ (table @ mixing))
        assert_array_equal(within, mixing.T @ across)


def test_products_have_the_same_bits_on_any_number_of_threads(threads, rng):
    X, grams = rng.standard_normal((40_000, 23)), set()
    for count in 1, 2, 5:
        threads(count)
        grams.add(Centred(X).products.gram.tobytes())
    assert len(grams) == 1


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
