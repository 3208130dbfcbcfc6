import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone

from fastml import cluster
from fastml.cluster._lloyd import Lloyd, _State
from fastml.cluster._sample import Sample
from fastml.distributed import KMeans
from fastml.distributed._chunks import Chunks
from fastml.distributed._kmeans import _same_clusters
from fastml.distributed._lloyd import ChunkedState
from fastml.distributed._sample import ChunkedSample
from fastml.distributed._seeding import _draw, _far_and_lucky, _luck
from fastml.distributed._tasks import Chunk
from fastml.exceptions import ConvergenceWarning, NotFittedError

from reference import assign, lloyd_step

T = 1.7e9


def blobs(rng, count=600, width=4, k=5, gap=4):
    return (
        rng.standard_normal((count, width))
        + gap * rng.standard_normal((k, width))[rng.integers(k, size=count)]
    )


def column(values, dtype=float):
    return np.array(values, dtype)[:, None]


def in_thirds(X):
    return da.from_array(X, (len(X) // 3 + 1, -1))


def fit_both(X, init, weights=None, spread=in_thirds, **params):
    """The distributed model, once it has been checked against one machine's."""
    ours = KMeans(len(init), init=init, **params).fit(spread(X), sample_weight=weights)
    theirs = cluster.KMeans(len(init), init=init, **params).fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_.compute(), theirs.labels_, strict=True)
    assert ours.n_iter_ == theirs.n_iter_
    rounding = 1e-6 if X.dtype == np.float32 else 1e-12
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rounding, strict=True)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=rounding, abs=0)
    return ours


def test_steps_are_lloyds_in_any_layout(spread, rng):
    X, weights = blobs(rng), rng.random(600)
    centres = X[:6]
    model = fit_both(X, centres, weights, spread, max_iter=3)
    for _ in range(3):
        centres = lloyd_step(X, centres, weights)
    assert_allclose(model.cluster_centers_, centres, 1e-12)
    assert_array_equal(model.labels_.compute(), assign(X, centres))


@pytest.mark.parametrize("tol", [0, 1e-4, 0.03])
def test_a_run_stops_where_one_machines_does(tol, dtype, rng):
    X = blobs(rng, gap=1).astype(dtype)
    assert 2 < fit_both(X, X[:7], tol=tol).n_iter_ < 300


@pytest.mark.parametrize("seed", range(4))
def test_ties_among_whole_numbers_fall_as_on_one_machine(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(9, size=(40, 1 + seed % 2), dtype=np.uint8)
    fit_both(X, X[:4], tol=0)


def test_whole_numbers_give_one_machines_bits_at_every_step(rng):
    X = rng.integers(-30, 30, (300, 3)).astype(float)
    ours = ChunkedState(ChunkedSample(Chunks(in_thirds(X)), spherical=False), X[:6].copy())
    theirs = _State(Lloyd(Sample(X, None), 6, 4, 0, False), X[:6].copy())
    for _ in range(4):
        ours.move()
        theirs.move()
        assert_array_equal(ours.centres, theirs.centres)


def test_long_rows_and_many_centres_which_are_screened_in_bytes(rng):
    X = blobs(rng, 3000, 128, 40).astype(np.float32)
    fit_both(X, X[:100], max_iter=2)


@pytest.mark.parametrize(
    ("values", "init", "weights", "centres", "inertia"),
    [
        ([T, T + 1, T + 10, T + 11], [T, T + 11], None, [T + 0.5, T + 10.5], 1),
        ([0, 1, 10, 11], [0, 10, 500], None, [0, 10.5, 1], 0.5),
        ([0, 2, 3, 10, 1e4], [0, 3, 1e4], None, [5 / 3, 10, 1e4], 14 / 3),
        ([0, 1, 10, 11, 1000], [0, 900], [1, 1, 1, 1, 0], [0.5, 10.5], 1),
        ([0, 1, 10, 11], [-1e300, 1e300], None, [10.5, 0.5], 1),
        ([0, 2e150, 8e150, 10e150], [0, 9e150], None, [1e150, 9e150], 4e300),
        ([0, 2e-150, 8e-150, 10e-150], [0, 9e-150], None, [1e-150, 9e-150], 4e-300),
        ([0, 1, 10, 11], [0, 9], [1e300, 1e300, 1e-5, 1e-5], [0.5, 10.5], 5e299),
    ],
    ids=["offset", "empty", "outlier", "weightless", "far start", "huge", "tiny", "heavy"],
)
def test_hard_cases(values, init, weights, centres, inertia):
    model = fit_both(column(values), column(init), weights, lambda X: da.from_array(X, 1))
    assert_allclose(model.cluster_centers_.ravel(), centres, 1e-15)
    assert model.inertia_ == pytest.approx(inertia, rel=1e-12, abs=0)


def test_float32_means_lose_no_digits():
    X = column(np.repeat([0.1, 0.3, 100.1, 100.3], 50_000), np.float32)
    assert_allclose(fit_both(X, [[0], [100]]).cluster_centers_.ravel(), [0.2, 100.2], 1e-7)


@pytest.mark.parametrize("max_iter", [1, 2, 50])
def test_empty_clusters_take_the_rows_that_they_take_on_one_machine(max_iter, rng):
    X, weights = rng.integers(-5, 6, (300, 2)), rng.integers(2, size=300)
    weights[:101] = 0  # a whole chunk
    init = [[900, 0], [0, 0], *([901 + place, 0] for place in range(5))]
    labels = fit_both(X, init, weights, max_iter=max_iter).labels_.compute()
    assert len(np.unique(labels[weights > 0])) == 7


def test_a_cluster_that_the_last_move_empties_jumps_to_a_row():
    X = column([0, 3, 4, 16, 17, 20])
    model = fit_both(X, column([-3, 10, 23]), max_iter=1)
    assert len(np.unique(model.labels_.compute())) == 3


@pytest.mark.parametrize("init", ["k-means||", "random", [[0], [2], [9]]], ids=str)
def test_too_few_distinct_rows_warn(init):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = KMeans(3, init=init, n_init=1, random_state=0).fit(in_thirds(column([1, 5] * 3)))
    assert model.inertia_ == 0
    assert set(model.cluster_centers_.ravel()) >= {1, 5}


def test_cosine_with_rows_of_zeros(dtype, rng):
    X = blobs(rng).astype(dtype)
    X[:201] = X[400] = 0
    model = fit_both(X, X[-4:], metric="cosine")
    distances = np.nan_to_num(cdist(X, model.cluster_centers_, "cosine"), nan=1)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum(), rel=1e-5)
    assert_allclose(model.transform(in_thirds(X)).compute(), distances, atol=1e-6)


@pytest.mark.parametrize("init", ["k-means||", "random"])
def test_a_seed_gives_the_same_clusters_in_any_layout(init, spread, rng):
    X = blobs(rng)
    model = KMeans(6, init=init, n_init=1, max_iter=1, random_state=3)
    centres = model.fit(spread(X)).cluster_centers_
    assert_allclose(model.fit(da.from_array(X, (301, -1))).cluster_centers_, centres, 1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("seed", range(3))
def test_seeding_finds_small_clusters_and_skips_weightless_ones(seed, metric, rng):
    truth = np.repeat(np.arange(13), [2000, *[3] * 11, 500])
    X = 1000 * np.eye(13)[truth] + rng.standard_normal((len(truth), 13))
    model = KMeans(12, max_iter=1, random_state=seed, metric=metric)
    labels = model.fit_predict(in_thirds(X), sample_weight=truth < 12).compute()[truth < 12]
    assert len(set(labels)) == len(set(zip(labels, truth, strict=False))) == 12


def test_a_draw_follows_the_weights_and_the_squared_distances():
    """Each group has a share of the chances that is far from its share of the rows."""
    X = column(np.tile([0, 1, 2, -1], 50_000))
    weights = np.tile([9, 1, 1, 3], 50_000)
    sample = ChunkedSample(Chunks(in_thirds(X), "X", weights), spherical=False)
    drawn = _draw(sample, 4000, np.random.default_rng(0), taken=column([0])).ravel()
    assert_allclose([(drawn == x).mean() for x in X[:4, 0]], [0, 1 / 8, 4 / 8, 3 / 8], atol=0.025)


def test_skipping_hopeless_rows_changes_no_winner(rng):
    X = blobs(rng, 5000, gap=2)
    chunk = Chunk(X, rng.random(5000), 77, None)
    scores, plain = _far_and_lucky(5, X[:9], 12, chunk), _luck(5, chunk) * cdist(X, X[:9]).min(1)
    assert_array_equal(np.argsort(-scores)[:12], np.argsort(-plain)[:12])
    assert np.count_nonzero(scores) < 2500


def test_the_best_restart_wins_and_finding_it_again_is_a_draw():
    X = np.array([[0, 0], [0, 2], [10, 0], [10, 2], [20, 0], [20, 2]])
    starts = iter([[0, 1, 2], [4, 2, 0], [0, 2, 4]])
    model = KMeans(3, init=lambda rows, k, random_state: rows[next(starts)], n_init=3)
    model.fit(in_thirds(X))
    assert model.restart_inertias_.tolist() == [104, 6, 6]
    assert model.labels_.compute().tolist() == [2, 2, 1, 1, 0, 0]


def test_clusters_are_the_same_only_if_every_chunk_renames_them_alike():
    labels = da.from_array([0, 1, 2, 0, 1, 2], 3)
    assert _same_clusters(3, labels, (labels + 1) % 3)
    assert not _same_clusters(3, labels, da.from_array([1, 2, 0, 2, 1, 0], 3))


def test_new_rows_on_dask_and_in_memory(spread, dtype, rng):
    X, weights = blobs(rng, 90).astype(dtype), rng.random(90)
    model = KMeans(4, init=X[:4], max_iter=1).fit(in_thirds(X))
    distances = cdist(X, model.cluster_centers_).astype(dtype)
    labels, matrix = model.predict(spread(X)), model.transform(spread(X))
    assert (labels.dtype, matrix.dtype, matrix.shape) == (np.int32, dtype, (90, 4))
    assert_array_equal(labels.compute(), distances.argmin(axis=1))
    assert_array_equal(model.predict(X), labels.compute(), strict=True)
    assert_allclose(matrix.compute(), distances, 1e-6, strict=True)
    assert_array_equal(model.transform(X), matrix.compute())
    for rows in X, spread(X):
        expected = -weights @ distances.min(axis=1) ** 2
        assert model.score(rows, sample_weight=weights) == pytest.approx(expected, rel=1e-6)


def test_transform_keeps_to_dasks_chunk_size(rng):
    X = da.from_array(rng.random((100, 1)))
    model = KMeans(10, init=X[:10], max_iter=1).fit(X)
    with dask.config.set({"array.chunk-size": "2000B"}):
        assert model.transform(X).chunksize == (25, 10)


def test_lazy_results_outlive_a_refit_and_a_change_to_x():
    X = in_thirds(column([0, 1, 10, 11]))
    model = KMeans(2, init=[[0], [9]]).fit(X)
    fitted, predicted = model.labels_, model.predict(X)
    X[0] = 12
    model.set_params(init=[[9], [0]]).fit(X)
    assert fitted.compute().tolist() == predicted.compute().tolist() == [0, 0, 1, 1]


def test_a_pickle_and_a_clone_hold_no_rows(rng):
    X = blobs(rng, 5000)
    model = KMeans(3, max_iter=1, random_state=0).fit(in_thirds(X))
    saved = pickle.dumps(model)
    assert len(saved) < 2000
    assert_array_equal(pickle.loads(saved).predict(in_thirds(X)), model.labels_)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(in_thirds(X))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 5}, "n_samples=4 should be >= n_clusters=5"),
        ({"init": "k-means++"}, r"init must be one of 'k-means\|\|', 'random'"),
        ({"init": [[0, 0], [1, 1]]}, "shape of the initial centers"),
        ({"max_iter": 0}, "max_iter must be at least 1"),
        ({"tol": -1}, "tol must be at least 0"),
        ({"metric": "manhattan"}, "metric must be one of"),
        ({"metric": "cosine"}, "only rows of zeros"),
    ],
    ids=str,
)
def test_a_bad_parameter_leaves_the_model_as_it_was(params, message):
    model = KMeans(2, init=[[0], [9]]).fit(in_thirds(column([0, 1, 10, 11])))
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(da.zeros((4, 1), chunks=2))
    assert model.cluster_centers_.tolist() == [[0.5], [10.5]]
