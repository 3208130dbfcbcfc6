import tracemalloc
import warnings

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastml.cluster import KMeans, _kmeans
from fastml.exceptions import ConvergenceWarning

import reference
from strategies import counts, dtypes, kinds, make_rows, seeds, widths

pytestmark = pytest.mark.kernel
T = 1.7e9


def column(values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


def fit_from(values, first, weights=None, dtype=np.float64, **params):
    model = KMeans(len(first), init=column(first, dtype), **params)
    return model.fit(column(values, dtype), sample_weight=weights)


def bits(model):
    arrays = model.cluster_centers_, model.labels_, model.restart_inertias_
    return [array.tobytes() for array in arrays], model.inertia_, model.n_iter_


def test_unix_times():
    values = [T, T + 1, T + 10, T + 11]
    model = fit_from(values, [T, T + 11])
    assert model.labels_.tolist() == model.predict(column(values)).tolist() == [0, 0, 1, 1]
    assert model.inertia_ == 1


def test_a_centre_that_starts_with_no_rows_gets_some():
    model = fit_from([0, 1, 10, 11], [0, 10, 500])
    assert set(model.labels_) == {0, 1, 2}
    assert model.inertia_ == 0.5


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_too_few_distinct_rows(init):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = KMeans(3, init=init, random_state=0).fit(column([1, 1, 1, 5, 5, 5]))
    assert model.inertia_ == 0
    assert np.isfinite(model.cluster_centers_).all()


def test_an_outlier_does_not_end_the_run_early():
    model = fit_from([0, 2, 3, 10, 1e4], [0, 3, 1e4])
    assert_allclose(model.cluster_centers_.ravel(), [5 / 3, 10, 1e4], rtol=1e-15)
    assert model.inertia_ == pytest.approx(14 / 3, rel=1e-14)


def test_float32_means_of_many_rows():
    model = fit_from(np.repeat([0.1, 0.3, 100.1, 100.3], 250_000), [0, 100], dtype=np.float32)
    assert model.cluster_centers_.dtype == np.float32
    assert_allclose(model.cluster_centers_.ravel(), [0.2, 100.2], rtol=1.2e-7)


def test_a_row_of_no_weight_holds_no_centre():
    model = fit_from([0, 1, 10, 11, 1000], [0, 900], [1, 1, 1, 1, 0])
    assert model.cluster_centers_.ravel().tolist() == [0.5, 10.5]


@pytest.mark.parametrize(
    ("X", "params"),
    [
        (np.mgrid[:60, :60].reshape(2, -1).T * 0.1, {"n_clusters": 4, "n_init": 10}),
        (make_rows("noise", 10_000, 4), {"n_clusters": 12, "n_init": 14, "max_iter": 4}),
        (make_rows("blobs", 60_000, 5), {"n_clusters": 30, "max_iter": 6}),
        (make_rows("blobs", 4000, 96, dtype=np.float32), {"n_clusters": 200, "max_iter": 3}),
    ],
    ids=["grid", "restarts", "tiers", "zones"],
)
def test_the_bits_do_not_depend_on_the_threads(X, params, threads):
    results = []
    for count in 1, 2, 3, 8:
        threads(count)
        results.append(bits(KMeans(random_state=0, **params).fit(X)))
    assert all(result == results[0] for result in results)


def test_restarts_side_by_side_are_those_in_turn(monkeypatch, threads):
    threads(3)
    waves, run = [], _kmeans.run
    monkeypatch.setattr(
        _kmeans, "run", lambda task, wave, count: waves.append(wave) or run(task, wave, count)
    )
    X, random = make_rows("noise", 10_000, 3), np.random.RandomState(1)
    together = KMeans(9, n_init=15, max_iter=5, random_state=1).fit(X)
    assert sum(map(len, waves)) == 15
    alone = [KMeans(9, max_iter=5, random_state=random).fit(X) for _ in range(15)]
    assert together.restart_inertias_.tolist() == [model.inertia_ for model in alone]
    best = min(alone, key=lambda model: model.inertia_)
    assert_array_equal(together.cluster_centers_, best.cluster_centers_)
    assert together.inertia_ == best.inertia_


@settings(max_examples=200)
@given(kinds, counts, widths, counts, dtypes, st.sampled_from([1, 2, 300]), st.booleans(), seeds)
def test_the_guarantees(kind, count, width, k, dtype, max_iter, weighted, seed):
    X, k, rng = (
        make_rows(kind, count, width, seed, dtype),
        min(k, count),
        np.random.default_rng(seed),
    )
    X.flags.writeable = False
    weights = np.append(1, rng.integers(3, size=count - 1)) if weighted else np.ones(count)
    init = ["k-means++", "random", np.zeros((k, width)), X[:k] + 50][seed % 4]
    model = KMeans(k, init=init, n_init=1, max_iter=max_iter, random_state=seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, sample_weight=weights if weighted else None)
    distinct = len({tuple(row) for row in X[weights > 0].tolist()})
    assert len(set(model.labels_[weights > 0])) == min(k, distinct)
    assert len(caught) == (distinct < k)
    assert_array_equal(model.labels_, model.predict(X))
    assert model.labels_[-1] == model.predict(X[-1:])[0]
    squares = ((X.astype(float) - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1)
    assert model.inertia_ == pytest.approx(squares @ weights, rel=1e-9, abs=0)


@pytest.mark.parametrize("max_iter", [1, 2, 3])
@pytest.mark.parametrize("place", ["subnormal", "small", "large"])
def test_predict_agrees_at_the_ends_of_the_range(place, max_iter, dtype, rng):
    limits = np.finfo(dtype)
    unit = {"subnormal": limits.smallest_subnormal, "small": limits.tiny, "large": limits.max / 32}
    for seed in range(5):
        X = (rng.integers(-30, 30, (300, 2)) * unit[place]).astype(dtype)
        model = KMeans(12, max_iter=max_iter, random_state=seed).fit(X)
        assert_array_equal(model.labels_, model.predict(X))
        assert len(set(model.labels_)) == 12


@pytest.mark.parametrize("share", [-0.8, -0.3, 0.3, 0.8])
def test_a_power_of_two_changes_only_the_unit(share, dtype):
    X, unit = make_rows("noise", 300, 3, dtype=dtype), 2.0 ** int(share * np.finfo(dtype).maxexp)
    usual, scaled = (KMeans(6, n_init=5, random_state=0).fit(rows) for rows in (X, X * unit))
    assert_array_equal(scaled.labels_, usual.labels_)
    assert_array_equal(scaled.cluster_centers_, usual.cluster_centers_ * unit)
    assert scaled.inertia_ == pytest.approx(usual.inertia_ * unit * unit, rel=1e-6, abs=0)


def test_a_marker_for_missing_values_leaves_the_other_clusters_alone(dtype):
    marker = np.finfo(dtype).max
    model = fit_from([*range(20), marker], [0, 1, marker], dtype=dtype)
    assert model.cluster_centers_.ravel().tolist() == [4.5, 14.5, marker]
    assert model.inertia_ == 165


@pytest.mark.parametrize("signs", [[1], [1, 1], [1, -1]], ids=str)
def test_first_centres_may_be_anywhere(signs, dtype):
    model = fit_from([0, 1, 2, 10, 11, 12], np.finfo(dtype).max * np.array(signs), dtype=dtype)
    assert sorted(model.cluster_centers_.ravel()) == ([6] if len(signs) == 1 else [1, 11])


@pytest.mark.parametrize("weight", [1e-320, 1e-200, 1e300])
def test_weights_may_have_any_size(weight):
    model = fit_from([0, 1, 10, 11], [0, 10], [1, 1, weight, weight])
    assert model.cluster_centers_.ravel().tolist() == [0.5, 10.5]
    assert model.inertia_ == pytest.approx((1 + weight) / 2)


def test_whole_weights_are_repeats(rng):
    X, weights = make_rows("blobs", 300, 4), rng.integers(4, size=300)
    weighted = KMeans(5, init=X[:5], tol=0).fit(X, sample_weight=weights)
    repeated = KMeans(5, init=X[:5], tol=0).fit(X.repeat(weights, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, rtol=1e-13)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_, rel=1e-13)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_init", [1, 4, "auto"])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_seed_gives_scikit_learns_clusters(init, n_init, weighted, seed, rng):
    X, weights = make_rows("blobs", 700, 5, seed), rng.random(700) if weighted else None
    ours, theirs = (
        kind(9, init=init, n_init=n_init, tol=0, random_state=np.random.RandomState(seed))
        for kind in (KMeans, sklearn.cluster.KMeans)
    )
    assert_array_equal(*(model.fit_predict(X, sample_weight=weights) for model in (ours, theirs)))
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.random_state.random() == theirs.random_state.random()


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_a_generator_is_followed_and_advanced(init):
    X, generator = make_rows("noise", 200, 2), np.random.default_rng(5)
    first, second, again = (
        bits(KMeans(7, init=init, random_state=random).fit(X))
        for random in (generator, generator, np.random.default_rng(5))
    )
    assert first == again != second


def test_a_callable_init_gets_the_rows_and_the_random_state():
    X, random, seen = make_rows("noise", 50, 2) * 1e200, np.random.RandomState(0), []

    def init(rows, k, random_state):
        seen.append(np.array_equal(rows, X) and random_state is random)
        return rows[:k]

    model = KMeans(3, init=init, random_state=random).fit(X)
    assert seen == [True] * 10
    assert_array_equal(model.labels_, KMeans(3, init=X[:3]).fit_predict(X))


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("kind", ["noise", "blobs", "outliers", "scales"])
def test_the_stopping_rule(kind, tol):
    X = make_rows(kind, 1500, 2)
    model = KMeans(5, init=X[:5], tol=tol).fit(X)

    def inertia(centres):
        return (reference.minkowski(X, centres).min(axis=1) ** 2).sum()

    centres, steps, ended = X[:5], 0, False
    while not ended:
        old, centres, steps = centres, reference.lloyd_step(X, centres), steps + 1
        ended = ((centres - old) ** 2).sum() <= tol * X.var(axis=0).mean()
        ended &= inertia(centres) >= inertia(old) * (1 - max(1e-3, 10 * tol))
    assert model.n_iter_ == steps
    assert_allclose(model.cluster_centers_, centres, rtol=1e-11)


def test_max_iter_counts_moves_and_verbose_prints_each(capsys):
    X = make_rows("noise", 500, 2)
    model = KMeans(5, init=X[:5], max_iter=2, verbose=1).fit(X)
    assert_allclose(model.cluster_centers_, reference.lloyd_step(X, reference.lloyd_step(X, X[:5])))
    assert model.n_iter_ == capsys.readouterr().out.count("inertia") == 2


def test_transform_and_score(dtype, rng):
    X, new = np.split(make_rows("offset", 230, 6, dtype=dtype), [200])
    weights = rng.random(30)
    model = KMeans(4, random_state=0)
    assert_array_equal(model.fit_transform(X), model.transform(X))
    expected = reference.minkowski(new, model.cluster_centers_)
    assert model.transform(new).dtype == dtype
    assert_allclose(model.transform(new), expected, rtol=reference.TOLERANCE[dtype])
    score = model.score(new, sample_weight=weights)
    assert score == pytest.approx(-weights @ expected.min(axis=1) ** 2, rel=1e-5)


def test_ties_go_to_the_first_centre():
    assert fit_from([0, 2], [2, 0]).predict(column([1] * 40)).tolist() == [0] * 40


def unit_rows(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def test_cosine_is_lloyd_on_the_sphere(dtype, rng):
    directions, weights = unit_rows(make_rows("blobs", 400, 6)), rng.random(400)
    X = (directions * 10 ** rng.uniform(-20, 20, (400, 1))).astype(dtype)
    model = KMeans(5, init=X[:5], tol=0, metric="cosine").fit(X, sample_weight=weights)
    centres = directions[:5]
    for _ in range(model.n_iter_ + 1):
        centres = unit_rows(reference.lloyd_step(directions, centres, weights))
    distances, tolerance = 1 - directions @ centres.T, reference.TOLERANCE[dtype]
    assert_allclose(model.cluster_centers_, centres, atol=tolerance)
    assert_allclose(model.transform(X), distances, atol=tolerance)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_array_equal(model.labels_, model.predict(X))
    for inertia in model.inertia_, -model.score(X, sample_weight=weights):
        assert inertia == pytest.approx(weights @ distances.min(axis=1), rel=10 * tolerance)


@pytest.mark.parametrize(("width", "k"), [(3, 4), (128, 140)])
def test_rows_of_zeros_cost_one_each_and_move_no_centre(width, k, dtype):
    X = make_rows("blobs", 300, width, dtype=dtype)
    padded = np.concatenate([X, np.zeros((7, width), dtype)])
    plain, model = (KMeans(k, metric="cosine", random_state=0).fit(rows) for rows in (X, padded))
    assert_allclose(model.cluster_centers_, plain.cluster_centers_, atol=1e-6)
    assert model.inertia_ == pytest.approx(plain.inertia_ + 7)
    assert model.labels_.tolist() == model.predict(padded).tolist() == [*plain.labels_, *[0] * 7]


def test_opposite_directions_keep_a_unit_centre():
    model = KMeans(1, init=[[0, 3]], metric="cosine").fit([[1, 0], [-1, 0]])
    assert model.cluster_centers_.tolist() == [[0, 1]]
    assert model.inertia_ == pytest.approx(2)


@pytest.mark.parametrize("seed", range(5))
def test_too_few_directions_end_the_run(seed, dtype):
    X = make_rows("noise", 3, 5, seed, dtype).repeat(4, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 3 distinct"):
        model = KMeans(5, metric="cosine", random_state=0).fit(X)
    assert model.n_iter_ < 10


@pytest.mark.filterwarnings("ignore::fastml.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("width", [3, 30, 3000])
def test_the_rounding_of_directions_does_not_prolong_a_run(width, scaled, rng):
    for seed in range(10):
        X = rng.choice([0.1, 0.3], (10, width)).repeat(8, axis=0)
        X *= rng.uniform(1, 9, (80, 1)) if scaled else 1
        model = KMeans(13, metric="cosine", init="random", tol=0, random_state=seed).fit(X)
        assert model.n_iter_ < 20
        assert model.inertia_ < 1e-20


def extra_bytes(model, X):
    """The most that a fit holds beyond X and the centres."""
    KMeans(2).fit(X[:9])  # loads the kernels
    tracemalloc.start()
    try:
        model.fit(X)
        return tracemalloc.get_traced_memory()[1] - model.cluster_centers_.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("width", "params"),
    [
        (2, {"n_clusters": 3, "n_init": 100}),
        (2, {"n_clusters": 2000}),
        (64, {"n_clusters": 1200}),
        (128, {"n_clusters": 150, "metric": "cosine"}),
        (128, {"n_clusters": 1500, "metric": "cosine"}),
        (64, {"n_clusters": 6000}),
        (64, {"n_clusters": 12_000, "n_init": 2, "init": "random"}),
        (128, {"n_clusters": 300, "metric": "cosine", "init": np.ones((300, 128))}),
    ],
    ids=["restarts", "short", "long", "cosine", "crowded cosine", "pairs", "singles", "empty"],
)
def test_memory_stays_under_two_copies_and_32_numbers_a_row(width, params, threads):
    threads(2)
    X = make_rows("noise", 12_000, width, dtype=np.float32)
    peak = extra_bytes(KMeans(max_iter=1, random_state=0, **params), X)
    assert peak < 2 * X.nbytes + 32 * len(X) * X.itemsize


def test_restarts_with_as_many_centres_as_rows_do_not_all_hold_them(threads):
    threads(2)
    X = make_rows("noise", 64, 1000, dtype=np.float32)
    model = KMeans(64, init="random", n_init=12, max_iter=1, random_state=0)
    assert extra_bytes(model, X) < 2 * X.nbytes + 500_000  # and a panel of scratch


SETUP = """
import os, signal, threading
import numpy as np, fastml
from fastml.cluster import KMeans

fastml.set_num_threads(2)
X = np.random.default_rng(0).normal(size=(10_000, 4))
fit = lambda: KMeans(9, n_init=4, max_iter=5, random_state=0).fit(X).cluster_centers_.tobytes()
before = fit()
"""

FORK = """
if not os.fork():
    signal.alarm(50)
    print(fit() == before, flush=True)
    os._exit(0)
os.wait()
"""

INTERRUPT = """
signal.signal(signal.SIGINT, signal.default_int_handler)
for rows in X, np.tile(X, (30, 1)):  # restarts side by side, and in turn
    model = KMeans(9, n_init=10**9, tol=0)
    try:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        model.fit(rows)
    except KeyboardInterrupt:
        print(not hasattr(model, "labels_") and fit() == before)
"""


def test_restarts_after_fork(python):
    assert python(SETUP + FORK).stdout.split() == ["True"]


def test_ctrl_c_abandons_a_fit_and_the_next_is_right(python):
    assert python(SETUP + INTERRUPT).stdout.split() == ["True"] * 2


@pytest.mark.parametrize(
    ("params", "error", "match"),
    [
        ({"n_clusters": 0}, ValueError, "n_clusters"),
        ({"n_clusters": 2.0}, TypeError, "n_clusters"),
        ({"n_clusters": 5}, ValueError, "n_samples=4 should be >= n_clusters=5"),
        ({"init": "kmeans++"}, ValueError, "init"),
        ({"init": [[0], [1], [2]]}, ValueError, "shape of the initial centers"),
        ({"init": [[0], [np.nan]]}, ValueError, "init contains NaN"),
        ({"init": [[0], [1]], "metric": "cosine"}, ValueError, "init has a row of zeros"),
        ({"n_init": 0}, ValueError, "n_init"),
        ({"n_init": "many"}, ValueError, "n_init"),
        ({"max_iter": 0}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"algorithm": "fast"}, ValueError, "algorithm"),
        ({"metric": "manhattan"}, ValueError, "metric"),
        ({"random_state": "0"}, TypeError, "random_state"),
        ({"n_jobs": 0}, ValueError, "n_jobs"),
    ],
    ids=str,
)
def test_a_bad_parameter_leaves_the_model_as_it_was(params, error, match):
    X = column([1, 2, 10, 11])
    model = KMeans(2, random_state=0).fit(X)
    before = bits(model)
    with pytest.raises(error, match=match):
        model.set_params(**params).fit(X)
    assert bits(model) == before


@pytest.mark.parametrize(
    ("X", "weights", "match"),
    [
        ([[1], [np.inf]], None, "infinity at row 1"),
        ([1, 2], None, "2D"),
        ([[1], [2]], [1], "sample_weight must have shape"),
        ([[1], [2]], [1, -1], "negative"),
        ([[1], [2]], [0, 0], "zero"),
        ([[0], [2]], [1, 0], "only rows of zeros"),
    ],
)
def test_bad_data(X, weights, match):
    with pytest.raises(ValueError, match=match):
        KMeans(1, metric="cosine").fit(X, sample_weight=weights)


def test_given_centres_run_once_and_are_not_changed():
    first = column([0, 10])
    with pytest.warns(RuntimeWarning, match="one run"):
        model = KMeans(2, init=first, n_init=3).fit(column([1, 2, 10, 11]))
    assert model.restart_inertias_.tolist() == [1]
    assert first.tolist() == [[0], [10]]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("width", "k"), [(3, 4), (65, 3), (200, 3), (200, 40), (1100, 2)])
def test_a_row_has_the_same_distances_alone_and_in_a_batch(width, k, metric, dtype):
    X = make_rows("blobs", 150, width, 0, dtype)
    model = KMeans(k, max_iter=1, metric=metric, random_state=0).fit(X)
    whole = model.transform(X)
    for count in 1, 2, 5, 7, 33:
        assert_array_equal(model.transform(X[-count:]), whole[-count:])


def test_districts_give_the_same_bits_on_any_threads(threads):
    X, results = make_rows("noise", 40_000, 2, dtype=np.float32), set()
    for count in 1, 2, 5:
        threads(count)
        model = KMeans(40, init=X[:40], max_iter=5).fit(X)
        results.add((model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_))
    assert len(results) == 1
