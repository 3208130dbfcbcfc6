import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

from fastml._core.codes import byte_speedup
from fastml.cluster import kmeans_plusplus
from fastml.cluster._sample import Sample

from reference import TOLERANCE
from strategies import KINDS, make_rows

pytestmark = pytest.mark.kernel


def check_greedy(X, weights, chosen, seed):
    """Each row must be the best of those that the seed draws, given the rows before it."""
    slack, X = 4 * TOLERANCE[X.dtype.type], X.astype(float)
    random, trials = np.random.RandomState(seed), 2 + int(np.log(len(chosen)))
    assert chosen[0] == random.choice(len(X), p=weights / weights.sum())
    squares = cdist(X[chosen[:1]], X, "sqeuclidean")[0]
    for row in chosen[1:]:
        running = (squares * weights).cumsum()
        if not running[-1]:
            return
        targets = random.random(trials) * running[-1]
        # Rounding may move a draw to the next row, so only sure draws are rivals.
        low, high = (running.searchsorted(targets * (1 + error)) for error in (-slack, slack))
        assert ((low <= row) & (row <= high)).any()
        outcomes = np.minimum(squares, cdist(X[[row, *low[low == high]]], X, "sqeuclidean"))
        potentials = outcomes @ weights
        assert potentials[0] <= potentials.min() * (1 + slack)
        squares = outcomes[0]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("count", "width", "k"), [(37, 1, 20), (1025, 3, 60), (2100, 33, 30)])
def test_skipping_rows_changes_no_choice(kind, weighted, count, width, k, dtype, rng):
    X = make_rows(kind, count, width, 1, dtype)
    weights = rng.random(count) * (rng.random(count) < 0.7) if weighted else np.ones(count)
    screened = Sample(X, None).seeding_codes(k) is not None
    assert screened == (width == 33 and byte_speedup(X) > 0)
    centres, chosen = kmeans_plusplus(
        X, k, sample_weight=weights if weighted else None, random_state=3
    )
    assert_array_equal(centres, X[chosen], strict=True)
    assert weights[chosen].all()
    check_greedy(X, weights, chosen, 3)


@pytest.mark.parametrize("trials", [None, 1, 7, 100])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("count", "width"), [(600, 2), (2500, 16)])
def test_a_seed_picks_scikit_learns_rows(count, width, weighted, trials, rng):
    X, weights = make_rows("blobs", count, width), rng.random(count) if weighted else None
    params = {"sample_weight": weights, "n_local_trials": trials, "random_state": 4}
    expected = sklearn.cluster.kmeans_plusplus(X, 20, **params)[1]
    assert_array_equal(kmeans_plusplus(X, 20, **params)[1], expected)


@pytest.mark.parametrize("share", [-0.8, 0.8])
def test_the_unit_changes_no_choice(share, dtype):
    X, unit = make_rows("blobs", 2100, 32, dtype=dtype), 2.0 ** int(share * np.finfo(dtype).maxexp)
    assert_array_equal(*(kmeans_plusplus(rows, 20, random_state=0)[1] for rows in (X, X * unit)))


@pytest.mark.parametrize(
    ("k", "params", "match"),
    [
        (3, {}, "n_samples=2"),
        (0, {}, "n_clusters"),
        (2, {"n_local_trials": 0}, "n_local_trials"),
        (2, {"n_local_trials": 1001}, "n_local_trials"),
        (2, {"x_squared_norms": [1]}, "x_squared_norms"),
    ],
)
def test_bad_input(k, params, match):
    with pytest.raises(ValueError, match=match):
        kmeans_plusplus([[0], [1]], k, **params)
