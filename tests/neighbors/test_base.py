"""`kneighbors`, and the life of a fitted index."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from fastml._core.methods import ALGORITHMS
from fastml._core.metric import DEFINITIONS
from fastml.exceptions import NotFittedError
from fastml.neighbors import KNeighborsRegressor, NearestNeighbors

import reference
from strategies import make_rows

pytestmark = pytest.mark.kernel

T = 1.7e9
WEIGHTS = np.array([0.5, 2, 0, 1, 3])
METRICS = [
    *[(name, {}) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev")],
    *[(name, {}) for name in ("cosine", "correlation", "seuclidean", "mahalanobis", "haversine")],
    *[(name, {"w": WEIGHTS}) for name in ("euclidean", "cityblock", "cosine", "correlation")],
    *[("minkowski", {"p": p}) for p in (0.5, 1.5, 3, 7.3)],
    ("minkowski", {"p": 3, "w": WEIGHTS}),
    ("seuclidean", {"V": WEIGHTS + 1}),
    ("mahalanobis", {"VI": np.eye(5) + np.outer(WEIGHTS, WEIGHTS)}),
]


@pytest.fixture(params=ALGORITHMS)
def fit(request):
    return lambda X, **params: NearestNeighbors(algorithm=request.param, **params).fit(X)


def column(*values):
    return np.array(values)[:, None]


def true_distances(queries, X, metric, params):
    """A metric's defaults come from the fitted rows alone."""
    queries, X = queries.astype(float), X.astype(float)
    if metric == "haversine":
        return haversine_distances(queries, X)
    defaults = {
        "seuclidean": {"V": X.var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
    }
    return cdist(queries, X, metric, **params or defaults.get(metric, {}))


def test_every_metric_is_tried():
    tried = {DEFINITIONS[name] for name, _ in METRICS} | {DEFINITIONS["precomputed"]}
    assert tried == set(DEFINITIONS.values())


@pytest.mark.parametrize(("metric", "params"), METRICS, ids=[f"{m}{[*p]}" for m, p in METRICS])
def test_every_algorithm_serves_every_metric_with_the_same_bits(metric, params, rng, dtype):
    both = rng.uniform(-1.5, 1.5, (1540, 2 if metric == "haversine" else 5)).astype(dtype)
    X, queries = both[:1500], both[1500:]
    X[700:710] = X[0]
    truth = true_distances(queries, X, metric, params)
    close = {"rtol": 10 * reference.TOLERANCE[dtype], "atol": reference.TOLERANCE[dtype]}
    few = np.arange(1500) % 50 == 0
    results = []
    for algorithm in ALGORITHMS:
        model = NearestNeighbors(algorithm=algorithm, metric=metric, metric_params=params).fit(X)
        distances, indices = model.kneighbors(queries, 1500)
        assert distances.dtype == dtype
        assert_allclose(distances, np.sort(truth), **close)
        assert_allclose(distances, np.take_along_axis(truth, indices, 1), **close)
        for size, k in (40, 1), (40, 9), (1, 1), (1, 9):
            expected = distances[:size, :k], indices[:size, :k]
            assert_equal(model.kneighbors(queries[:size], k), expected)
        marked = indices[few[indices]].reshape(40, -1)
        assert_array_equal(model.kneighbors(queries, 3, False, where=few), marked[:, :3])
        for radii in distances[:, 4], distances[:, 1200]:
            within = model.radius_neighbors(queries, radii, return_distance=False)
            assert_array_equal(np.concatenate(within), indices[distances <= radii[:, None]])
        alone = model.kneighbors()
        assert alone[0][0].tolist() == [0] * 5
        assert alone[1][0].tolist() == [700, 701, 702, 703, 704]
        results.append((distances, indices, *alone))
    assert_equal(results[1:], results[:-1])


@pytest.mark.parametrize("copies", [1, 40])
def test_a_row_of_zeros_is_at_cosine_distance_one(fit, copies, dtype):
    X = np.array([[-1, 0], [0, 0], [0, 1], [1, 0]], dtype)
    model, queries = fit(X, metric="cosine"), np.tile(X[3], (copies, 1))
    distances, indices = model.kneighbors(queries, 4)
    assert (distances[-1].tolist(), indices[-1].tolist()) == ([0, 1, 1, 2], [3, 1, 2, 0])
    assert model.radius_neighbors(queries, 1)[1][-1].tolist() == [3, 1, 2]
    assert (fit(X[:2], metric="cosine").kneighbors(queries, 1)[1] == 1).all()


def test_a_function_or_a_matrix_can_give_the_distances(fit, dtype):
    X = make_rows("grid", 90, 3, dtype=dtype)
    truth, odd = reference.minkowski(X, X, 1).astype(dtype), np.arange(90) % 2 == 1
    others = np.where(np.eye(90), np.inf, truth)
    function = fit(X, metric=lambda a, b, unit: abs(a - b).sum() / unit, metric_params={"unit": 1})
    for model, queries in (function, X[:7]), (fit(truth, metric="precomputed"), truth[:7]):
        assert_equal(model.kneighbors(queries), reference.nearest(truth[:7], 5))
        expected = reference.nearest(np.where(odd, others, np.inf), 5)
        assert_equal(model.kneighbors(where=odd), expected)
        assert list(map(len, model.radius_neighbors(queries, 2)[1])) == [*(truth[:7] <= 2).sum(1)]


@pytest.mark.parametrize("copies", [1, 1024])
def test_small_gaps_far_from_zero(fit, copies):
    X = np.full((3, 128), 20000, np.float32)
    queries = np.tile(X[0], (copies, 1))
    X[:, 0] += [3, 2, 1]
    distances, indices = fit(X).kneighbors(queries, 3)
    assert (indices == [2, 1, 0]).all()
    assert (distances == [1, 2, 3]).all()


def test_a_high_order_does_not_overflow(fit):
    distances, indices = fit([[90, 0], [50, 0], [30, 40]], p=250).kneighbors([[0, 0]], 2)
    assert indices.tolist() == [[2, 1]]
    assert_allclose(distances, [[40, 50]], rtol=1e-13)


def test_ties_go_to_the_lowest_index(fit):
    grid = [(x, y) for x in range(-3, 4) for y in range(-3, 4) if x or y]
    assert fit(grid).kneighbors([[0, 0]], 4)[1].tolist() == [[17, 23, 24, 30]]


def test_a_row_is_left_out_by_its_index(fit):
    indices = fit(column(0, 0, 0, 0, 9), n_neighbors=1).kneighbors(return_distance=False)
    assert_array_equal(indices, column(1, 0, 0, 0, 0))


def test_exact_matches_far_from_zero_take_all_the_weight(fit):
    model = KNeighborsRegressor(3, weights="distance", algorithm=fit([[0]]).algorithm)
    assert model.fit(column(T, T, T + 3), [10, 20, 90]).predict([[T]]).tolist() == [15]


def test_a_reported_distance_is_within_itself(fit, dtype):
    model, origin = fit(np.array([[1, 1, 1], [5, 5, 5]], dtype)), np.zeros((1, 3), dtype)
    radius = model.kneighbors(origin, 1)[0].item()
    assert model.radius_neighbors(origin, radius)[1][0].tolist() == [0]


def test_a_million_equal_rows_give_the_first(fit):
    model = fit(np.ones((10**6, 2), np.float32))
    assert (model.kneighbors(np.float32([[1, 1], [0, 3]]))[1] == np.arange(5)).all()


def test_eight_threads_query_one_model(fit, threads):
    """A loaded model has no index yet, so they also race to build it."""
    threads(2)
    X, batches = make_rows("blobs", 4000, 8), np.split(make_rows("blobs", 800, 8, 1), 16)
    model = fit(X)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(pickle.loads(pickle.dumps(model)).kneighbors, batches))
    assert_equal(found, list(map(model.kneighbors, batches)))


@pytest.mark.parametrize("metric", ["minkowski", "mahalanobis", "cosine"])
def test_a_saved_model_holds_only_its_rows_and_can_be_mapped(fit, metric, dtype, tmp_path):
    X, path = make_rows("blobs", 2000, 6, dtype=dtype), tmp_path / "model"
    model = fit(X, metric=metric, p=3)
    joblib.dump(model, path)
    assert path.stat().st_size < X.nbytes + 2000
    for loaded in joblib.load(path, mmap_mode="r"), pickle.loads(pickle.dumps(model)):
        for queries in X[:9].astype(float), X[:9], None:
            assert_equal(loaded.kneighbors(queries), model.kneighbors(queries))


def test_the_wider_float_type_is_used(fit):
    narrow, wide = np.float32([[1], [2]]), np.array([[1.5 + 2**-40]])
    distances, indices = fit(narrow).kneighbors(wide, 1)
    assert (distances.item(), indices.item()) == (0.5 - 2**-40, 1)
    assert fit(wide).kneighbors(narrow, 1)[0].tolist() == [[0.5 + 2**-40], [0.5 - 2**-40]]


def test_changing_the_arguments_after_fit_changes_nothing(fit):
    X, w = make_rows("noise", 500, 3), np.array([1.0, 2, 3])
    queries = X[:5].copy()
    models = fit(X), fit(X, metric_params={"w": w})
    before = [model.kneighbors(queries) for model in models]
    X[:], w[0] = 0, 100
    assert_equal([model.kneighbors(queries) for model in models], before)
    assert_equal([m.kneighbors(queries) for m in pickle.loads(pickle.dumps(models))], before)


def test_any_layout_gives_the_same_result(fit):
    X, mask = make_rows("noise", 300, 3), np.arange(300) % 3 > 0
    expected = fit(X).kneighbors(X, where=mask)
    for same in np.asfortranarray(X), X.astype(">f8"), X.repeat(2, axis=1)[:, ::2], X.tolist():
        for where in mask.tolist(), mask.repeat(2)[::2]:
            assert_equal(fit(same).kneighbors(same, where=where), expected)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"n_neighbors": 0}, ValueError, "n_neighbors"),
        ({"n_neighbors": 2.0}, TypeError, "n_neighbors"),
        ({"radius": -1}, ValueError, "radius"),
        ({"algorithm": "hash"}, ValueError, "algorithm"),
        ({"leaf_size": 0}, ValueError, "leaf_size"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
        ({"p": 0}, ValueError, "p must"),
        ({"metric": "nearness"}, ValueError, "metric"),
        ({"metric": "precomputed"}, ValueError, "precomputed"),
        ({"metric_params": [1]}, TypeError, "metric_params"),
        ({"metric_params": {"V": 1}}, TypeError, "'V'"),
    ],
)
def test_a_bad_parameter_leaves_the_fitted_model_as_it_was(params, error, message):
    model = NearestNeighbors().fit(column(0, 1, 5))
    with pytest.raises(error, match=message):
        model.set_params(**params).fit(column(7, 8))
    assert model.set_params(n_jobs=None).kneighbors([[4]], 1)[1].item() == 2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"X": [[np.nan]]}, ValueError, "NaN at row 0"),
        ({"X": [[0], [np.inf]]}, ValueError, "infinity at row 1"),
        ({"X": [[0, 1]]}, ValueError, "2 features"),
        ({"X": [0]}, ValueError, "2D"),
        ({"X": np.empty((0, 1))}, ValueError, "0 sample"),
        ({"X": sparse.csr_matrix([[1]])}, TypeError, "sparse"),
        ({"X": [[0]], "n_neighbors": 4}, ValueError, "n_neighbors <= n_samples_fit"),
        ({"n_neighbors": 3}, ValueError, "n_neighbors < n_samples_fit"),
        ({"n_neighbors": 0}, ValueError, "n_neighbors"),
        ({"n_neighbors": True}, TypeError, "n_neighbors"),
        ({"X": [[0]], "where": [False] * 3}, ValueError, "rows in where"),
        ({"where": [True, False, False]}, ValueError, "rows in where"),
        ({"where": [0, 1, 2]}, ValueError, "True or False"),
        ({"where": [True, True]}, ValueError, "3 fitted rows"),
    ],
)
def test_a_bad_query_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        NearestNeighbors(n_neighbors=1).fit(column(0, 1, 5)).kneighbors(**arguments)


def test_an_unfitted_model_says_so():
    for X in None, [[0]]:
        with pytest.raises(NotFittedError):
            NearestNeighbors().kneighbors(X)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_repeated_small_query_is_still_checked_and_converted(metric, rng):
    X = rng.random((5000, 3))
    model = NearestNeighbors(n_neighbors=1, metric=metric).fit(X)
    for _ in range(20):
        assert model.kneighbors(X[7:9], return_distance=False).tolist() == [[7], [8]]
    for same in np.asfortranarray(X[7:9]), X[7:9].astype(">f8"), X[7:9].astype(np.float32):
        assert model.kneighbors(same)[1].tolist() == [[7], [8]]
    with pytest.raises(ValueError, match="NaN at row 1, column 2"):
        model.kneighbors(X[7:9] * [[1, 1, 1], [1, 1, np.nan]])
    with pytest.raises(TypeError, match="must be an integer"):
        model.kneighbors(X[7:9], True)
