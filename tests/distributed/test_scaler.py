import pickle

import dask.array as da
import numpy as np
import pytest
import sklearn.preprocessing
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from fastml.distributed import KMeans, StandardScaler


def assert_like_scikit_learns(model, X, weights=None):
    theirs = sklearn.preprocessing.StandardScaler(**model.get_params())
    theirs.fit(X.astype(float), sample_weight=weights)
    for name in "mean_", "var_", "scale_", "n_samples_seen_":
        if getattr(theirs, name) is None:
            assert getattr(model, name) is None
        else:
            assert_allclose(getattr(model, name), getattr(theirs, name), 1e-12)
    return theirs.transform(X.astype(float))


def test_any_layout_with_gaps(spread, dtype, rng):
    X = rng.normal(5, 3, (60, 3)).astype(dtype)
    X[:30, 0] = X[44, 2] = np.nan
    model = StandardScaler()
    lazy = model.fit_transform(spread(X))
    scaled = lazy.compute()
    assert lazy.dtype == scaled.dtype == dtype
    assert_allclose(scaled, assert_like_scikit_learns(model, X), 1e-6)
    assert_array_equal(model.transform(X), scaled, strict=True)
    assert_allclose(model.inverse_transform(lazy).compute(), X, atol=1e-5)
    assert_allclose(model.inverse_transform(scaled), X, atol=1e-5)


@pytest.mark.parametrize(("with_mean", "with_std"), [(True, True), (True, False), (False, True)])
def test_batches_and_weights_that_are_zero_for_a_whole_chunk(with_mean, with_std, rng):
    X, weights = rng.integers(99, size=(60, 3)), rng.random(60) * (np.arange(60) >= 10)
    rows, model = da.from_array(X, (10, -1)), StandardScaler(with_mean=with_mean, with_std=with_std)
    for part in slice(25), slice(25, 60):
        model.partial_fit(rows[part], sample_weight=weights[part])
    assert_allclose(model.transform(rows), assert_like_scikit_learns(model, X, weights), 1e-12)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1e9 + 0.1] * 100, [0] * 100), ([1e15] * 50 + [1e15 + 2] * 50, [-1] * 50 + [1] * 50)],
    ids=["constant", "offset"],
)
def test_merging_loses_no_digits(values, expected):
    scaled = StandardScaler().fit_transform(da.from_array(values, 25)[:, None])
    assert scaled.compute().ravel().tolist() == expected


@pytest.mark.parametrize("weights", [None, [1, 1, 0, 0]])
def test_infinity_is_refused(weights):
    X = da.from_array([[np.nan], [1], [2], [np.inf]], 2)
    with pytest.raises(ValueError, match="infinity at row 3, column 0"):
        StandardScaler().fit(X, sample_weight=weights)


def test_in_a_pipeline_that_is_cloned_and_pickled():
    X = da.from_array([[0, 0], [0, 900], [0, 1000], [1, 0], [1, 100], [1, 1000]], (4, 2))
    steps = clone(make_pipeline(StandardScaler(), KMeans(2, init=[[-1, -0.1], [1, 0.1]]))).fit(X)
    assert pickle.loads(pickle.dumps(steps)).predict(X).compute().tolist() == [0, 0, 0, 1, 1, 1]


def test_a_frame_as_output_is_refused_for_dask_alone():
    X = da.ones((4, 2), chunks=2)
    model = StandardScaler().fit(X).set_output(transform="pandas")
    assert list(model.transform(np.ones((1, 2))).columns) == ["x0", "x1"]
    with pytest.raises(ValueError, match="cannot be returned as a pandas frame"):
        model.transform(X)
