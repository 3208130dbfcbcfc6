import copy
import io
import pickle

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastml.cluster import MiniBatchKMeans, _mini_batch

from strategies import make_rows

pytestmark = pytest.mark.kernel
BATCHES = np.split(make_rows("blobs", 2000, 4), 20)


def both(k, **params):
    return [kind(k, **params) for kind in (MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"init": "random"},
        {"n_init": 3, "init_size": 100},
        {"tol": 1e-3, "max_no_improvement": None},
        {"max_iter": 2, "max_no_improvement": None},
        {"reassignment_ratio": 0.5},
        {"compute_labels": False},
    ],
    ids=str,
)
def test_a_seed_gives_scikit_learns_fit(params, weighted, rng):
    X, weights = np.concatenate(BATCHES), rng.uniform(0.5, 1.5, 2000) if weighted else None
    ours, theirs = both(9, batch_size=128, random_state=0, **params)
    for model in ours, theirs:
        model.fit(X, sample_weight=weights)
    assert (ours.n_steps_, ours.n_iter_) == (theirs.n_steps_, theirs.n_iter_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-11)
    assert_array_equal(ours.fit_predict(X, sample_weight=weights), theirs.predict(X))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("ratio", [0, 0.5])
def test_a_seed_gives_scikit_learns_stream(ratio, weighted, rng):
    ours, theirs = both(9, reassignment_ratio=ratio, random_state=0)
    for batch in BATCHES:
        weights = rng.random(100) * 10 ** rng.uniform(-1, 1) if weighted else None
        for model in ours, theirs:
            model.partial_fit(batch, sample_weight=weights)
        assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-11)
        assert_array_equal(ours.labels_, theirs.labels_)
        assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-11)
    assert ours.n_steps_ == 20


@pytest.mark.parametrize("first", [0, 1e20, -1e38])
def test_a_centre_is_the_mean_of_its_rows_wherever_it_began(first, dtype):
    model = MiniBatchKMeans(1, init=[[first]])
    model.partial_fit(np.array([[1], [2], [1e10]], dtype), sample_weight=[1, 1, 0])
    assert model.cluster_centers_.tolist() == [[1.5]]
    assert model.partial_fit(np.array([[6]], dtype)).cluster_centers_.tolist() == [[3]]
    assert model.cluster_centers_.dtype == dtype


def test_late_float32_batches_still_count():
    model = MiniBatchKMeans(1).partial_fit(np.float32([[1]]), sample_weight=[1e8])
    for _ in range(100):
        model.partial_fit(np.float32([[2]]))
    assert model.cluster_centers_[0, 0] == np.float32(1 + 100 / (1e8 + 100))


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_a_power_of_two_changes_only_the_unit(unit, capsys):
    usual, scaled = (MiniBatchKMeans(5, random_state=0, verbose=1) for _ in range(2))
    usual.fit(BATCHES[0]).partial_fit(BATCHES[1])
    scaled.fit(BATCHES[0] * unit).partial_fit(BATCHES[1] * unit)
    assert_array_equal(scaled.cluster_centers_, usual.cluster_centers_ * unit)
    assert_array_equal(scaled.labels_, usual.labels_)
    assert capsys.readouterr().out.count("step") == 2 * (usual.n_steps_ - 1)


def test_centres_that_the_user_sets_are_followed():
    model = MiniBatchKMeans(1).partial_fit([[0]])
    model.cluster_centers_ = np.array([[10.0]])
    assert model.partial_fit([[20]]).cluster_centers_.tolist() == [[15]]


def test_labels_never_describe_an_earlier_batch():
    model = MiniBatchKMeans(3).partial_fit(BATCHES[0]).set_params(compute_labels=False)
    assert not hasattr(model.partial_fit(BATCHES[1]), "labels_")


class PlainUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        assert name in {"MiniBatchKMeans", "ndarray", "dtype", "_reconstruct", "_frombuffer"}
        return super().find_class(module, name)


@pytest.mark.parametrize("seed", [None, 0])
def test_a_pickle_is_plain_data_and_resumes_the_stream(seed):
    model = MiniBatchKMeans(9, reassignment_ratio=0.9, random_state=seed).partial_fit(BATCHES[0])
    loaded = PlainUnpickler(io.BytesIO(pickle.dumps(model))).load()
    for batch in BATCHES:
        assert_array_equal(*(each.partial_fit(batch).cluster_centers_ for each in (model, loaded)))


@pytest.mark.parametrize(
    "make", [np.random.default_rng, lambda seed: np.random.RandomState(np.random.PCG64(seed))]
)
def test_any_generator_repeats_a_stream(make):
    def stream(seed):
        model = MiniBatchKMeans(9, reassignment_ratio=0.9, random_state=make(seed))
        return model.fit(BATCHES[0]).partial_fit(BATCHES[1]).cluster_centers_.tolist()

    assert stream(0) == stream(0) != stream(1)


def test_a_failed_partial_fit_leaves_the_model_as_it_was(monkeypatch):
    model = MiniBatchKMeans(9, reassignment_ratio=0.9, random_state=0).partial_fit(BATCHES[0])
    before, batch = copy.deepcopy(model), BATCHES[1]
    for X, weights, match in [
        (batch * np.nan, None, "NaN"),
        (batch[:, :2], None, "features"),
        (batch, -1, "negative"),
        (batch, 1e308, "sample_weight overflows"),
    ]:
        with pytest.raises(ValueError, match=match):
            model.partial_fit(X, sample_weight=weights)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:  # at the last moment, after reassigning
        patch.setattr(_mini_batch.MiniBatchKMeans, "_results", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.partial_fit(batch)
    assert_equal(vars(model), vars(before))


@pytest.mark.parametrize(
    "name",
    ["n_clusters", "batch_size", "init_size", "max_iter", "tol", "max_no_improvement", "n_init"],
)
def test_a_bad_parameter_is_named(name):
    with pytest.raises(ValueError, match=name):
        MiniBatchKMeans(**{name: -1}).fit(BATCHES[0])


def test_a_bad_parameter_is_noticed_in_the_middle_of_a_stream():
    model = MiniBatchKMeans().partial_fit(BATCHES[0])
    with pytest.raises(ValueError, match="reassignment_ratio"):
        model.set_params(reassignment_ratio=-1).partial_fit(BATCHES[1])


@pytest.mark.parametrize("convert", [list, np.array, np.asfortranarray])
def test_a_stream_goes_on_from_centres_in_any_form(convert):
    model = MiniBatchKMeans(2, init=[[0, 0], [9, 9]]).partial_fit([[0, 0], [9, 9]])
    model.cluster_centers_ = convert([[2, 0], [8, 8]])
    assert model.partial_fit([[4, 2], [6, 8]]).cluster_centers_.tolist() == [[3, 1], [7, 8]]
    model.cluster_centers_ = model.cluster_centers_[:1]
    with pytest.raises(ValueError, match="shape of cluster_centers_ was changed"):
        model.partial_fit([[4, 2]])
