import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition
from numpy.testing import assert_allclose, assert_array_equal

from fastml.decomposition import PCA

CROSS = np.tile([[2, 2], [-2, -2], [1, -1], [-1, 1]], (10, 1))


def with_spectrum(rows, columns, values):
    """Centred rows that have these singular values, and their axes."""
    rng = np.random.default_rng(0)
    left = rng.standard_normal((rows, len(values)))
    left = np.linalg.qr(left - left.mean(axis=0))[0]
    axes = np.linalg.qr(rng.standard_normal((columns, len(values))))[0].T
    return left * values @ axes, axes


@pytest.mark.parametrize(("offset", "dtype"), [(1e4, "f4"), (2**24 - 4, "f4"), (1e15, "f8")])
@pytest.mark.parametrize("solver", ["auto", "randomized"])
def test_variances_far_from_zero(offset, dtype, solver):
    pca = PCA(svd_solver=solver).fit((CROSS + offset).astype(dtype))
    assert pca.explained_variance_.dtype == dtype
    assert_allclose(pca.explained_variance_, [160 / 39, 40 / 39], rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("offset", "dtype"), [(2**23, "f4"), (2**52, "f8")])
def test_scores_are_centred_where_no_float_holds_the_mean(offset, dtype):
    X = np.array([[0], [0], [1]], dtype) + offset
    pca = PCA().fit(X)
    assert_allclose(pca.transform(X), [[-1 / 3], [-1 / 3], [2 / 3]], rtol=1e-6)
    assert_array_equal(pca.inverse_transform(pca.transform(X)), X, strict=True)


@pytest.mark.parametrize("shape", [(300, 12), (13, 12), (12, 300)])
@pytest.mark.parametrize("wanted", [1, 5, 0.8, None])
@pytest.mark.parametrize("whiten", [False, True])
def test_agrees_with_scikit_learn(shape, wanted, whiten):
    X = np.random.default_rng(0).normal(3, 1, shape) * np.linspace(1, 3, shape[1])
    ours = PCA(wanted, whiten=whiten).fit(X)
    theirs = sklearn.decomposition.PCA(wanted, whiten=whiten, svd_solver="full").fit(X)
    for name, value in vars(theirs).items():
        if name.endswith("_") and name != "components_":
            assert_allclose(getattr(ours, name), value, atol=1e-10, err_msg=name)
    rank = len(X) - 1
    assert_allclose(ours.components_[:rank], theirs.components_[:rank], atol=1e-9)
    assert_allclose(ours.components_ @ ours.components_.T, np.eye(ours.n_components_), atol=1e-12)
    scores = theirs.transform(X)
    assert_allclose(ours.fit_transform(X)[:, :rank], scores[:, :rank], atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)


@pytest.mark.parametrize("wanted", [2, 6])
def test_the_gaussian_model_agrees_with_scikit_learn(wanted):
    X = np.random.default_rng(0).normal(3, np.arange(1, 7), (50, 6))
    ours, theirs = PCA(wanted).fit(X), sklearn.decomposition.PCA(wanted).fit(X)
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-12)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-12)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))
    assert ours.score(X) == pytest.approx(theirs.score(X))


@pytest.mark.parametrize("shape", [(200, 8), (8, 200)])
@pytest.mark.parametrize("wanted", [3, 6])
def test_small_variances_beside_large_ones(shape, wanted):
    values = np.logspace(0, -9, 7)
    X, axes = with_spectrum(*shape, values)
    pca = PCA(wanted).fit(X)
    assert_allclose(pca.singular_values_, values[:wanted], rtol=1e-7)
    assert_allclose(np.abs(np.vecdot(pca.components_, axes[:wanted])), 1)
    rest = np.square(values[wanted:]).sum() / (len(X) - 1) / (8 - wanted)
    assert_allclose(pca.noise_variance_, rest, rtol=1e-5)


@pytest.mark.parametrize("gap", [1, 0.1, 0.01, 1e-4])
def test_float32_is_accurate_at_every_condition(gap):
    rng = np.random.default_rng(0)
    X = np.float32(rng.standard_normal((20_000, 1)) + gap * rng.standard_normal((20_000, 6)))
    expected = np.linalg.svdvals(X - X.mean(axis=0, dtype=float))
    assert_allclose(PCA().fit(X).singular_values_, expected, rtol=5e-5)


@pytest.mark.parametrize("gap", [3, 0.5, 0.1, 1e-4])
@pytest.mark.parametrize("wanted", [3, 0.9])
def test_wide_float32_is_accurate_at_every_condition(gap, wanted, rng):
    X = np.float32(100 + rng.standard_normal((40, 1)) + gap * rng.standard_normal((40, 3000)))
    _, values, axes = np.linalg.svd(X - X.mean(axis=0, dtype=float), full_matrices=False)
    pca = PCA(wanted).fit(X)
    count = pca.n_components_
    assert_allclose(pca.singular_values_, values[:count], rtol=5e-6)
    assert_allclose(np.abs(pca.components_ @ axes[:count].T), np.eye(count), atol=2e-4)
    assert_allclose(pca.noise_variance_, np.mean(values[count:] ** 2) / 39, rtol=1e-4)


@pytest.mark.parametrize("columns", [3, 40])
def test_scores_and_points_do_not_depend_on_the_layout(columns, rng):
    X = rng.normal(3, 1, (100, columns))
    ours, theirs = PCA(2).fit(X), sklearn.decomposition.PCA(2, svd_solver="full").fit(X)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))
    assert_array_equal(ours.score_samples(np.asfortranarray(X)), ours.score_samples(X))
    assert_allclose(ours.inverse_transform(X[:, :2]), theirs.inverse_transform(X[:, :2]))
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 1"):
        ours.score(np.asfortranarray(X))


@pytest.mark.parametrize(("unit", "dtype"), [(1e200, "f8"), (1e-200, "f8"), (1e25, "f4")])
@pytest.mark.parametrize("shape", [(40, 30), (30, 40)])
@pytest.mark.parametrize("solver", ["auto", "randomized"])
def test_values_that_cannot_be_squared(unit, dtype, shape, solver):
    X = (with_spectrum(*shape, [4.0, 3.0])[0] * unit).astype(dtype)
    pca = PCA(2, svd_solver=solver, whiten=True, random_state=0).fit(X)
    assert_allclose(pca.explained_variance_ratio_, [0.64, 0.36], rtol=1e-5)
    assert_allclose(pca.transform(X).std(axis=0, ddof=1), 1, rtol=1e-5)


@pytest.mark.parametrize("shape", [(900, 450), (450, 900)])
@pytest.mark.parametrize("solver", ["auto", "randomized"])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_few_components_of_large_data(shape, solver, dtype):
    values = 1 / np.arange(1, 101)
    X, axes = with_spectrum(*shape, values)
    pca = PCA(4, svd_solver=solver, random_state=0).fit((X + 0.01).astype(dtype))
    tolerance = 1e-12 if (solver, dtype) == ("auto", "f8") else 1e-5
    assert pca.components_.dtype == dtype
    assert_allclose(pca.explained_variance_ratio_, values[:4] ** 2 / (values @ values), tolerance)
    assert_allclose(np.abs(np.vecdot(pca.components_, axes[:4])), 1, tolerance)


@pytest.mark.parametrize("shape", [(200, 150), (150, 200)])
@pytest.mark.parametrize(("dtype", "unit"), [("f4", 1e4), ("f8", 1e10)])
def test_the_randomized_noise_variance_survives_a_large_column(shape, dtype, unit, rng):
    X = rng.standard_normal(shape).astype(dtype)
    X[:, 0] *= unit
    pca = PCA(1, svd_solver="randomized", random_state=0).fit(X)
    assert_allclose(pca.noise_variance_, PCA(1).fit(X).noise_variance_, rtol=1e-5)


def test_the_randomized_solver_follows_its_seed_and_rounds():
    X = np.random.default_rng(0).standard_normal((100, 120))

    def held(rounds, seed):
        pca = PCA(3, svd_solver="randomized", iterated_power=rounds, random_state=seed)
        return pca.fit(X).explained_variance_.sum()

    assert held(0, 0) == held(0, 0) != held(0, 1)
    assert held(0, 0) < held(2, 0) < held(9, 0) < PCA(3).fit(X).explained_variance_.sum()


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_components_without_variance(shape, rank):
    X = with_spectrum(*shape, [2.0, 1.0][:rank])[0]
    pca = PCA(whiten=True).fit(X)
    assert_array_equal(pca.explained_variance_ratio_[rank:], 0)
    assert_array_equal(pca.transform(X)[:, rank:], 0)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(5), atol=1e-14)
    assert PCA(0.9).fit(X).n_components_ == max(rank, 1)
    with pytest.raises(ValueError, match="no variance in some direction"):
        pca.score(X)


def test_frames_in_and_out():
    frame = pd.DataFrame(CROSS, columns=["a", "b"])
    scores = PCA(1).set_output(transform="pandas").fit_transform(frame)
    assert list(scores) == ["pca0"]
    assert_array_equal(scores, PCA(1).fit_transform(CROSS.tolist()))
    with pytest.raises(ValueError, match="X contains NaN at row 2, column 'b'"):
        PCA().fit(frame.assign(b=frame.b.where(frame.index != 2)))


@pytest.mark.parametrize(
    ("pca", "message"),
    [
        (PCA(3), "n_components=3 must be at most"),
        (PCA(0), "n_components must be at least 1"),
        (PCA(1.0), "must be below 1"),
        (PCA("mle"), "must be a count, a share or None"),
        (PCA(0.5, svd_solver="randomized"), "needs a count"),
        (PCA(svd_solver="qr"), "svd_solver must be one of"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(pca, message):
    with pytest.raises(ValueError, match=message):
        pca.fit(CROSS)


@pytest.mark.parametrize("sharpness", [200, 800])
def test_nearly_dependent_columns_of_all_sizes_get_orthonormal_axes(sharpness):
    x = np.random.default_rng(2).random((300, 1))
    X = np.exp(-sharpness * (x - np.linspace(-1, 2, 130)) ** 2)
    pca = PCA().fit(X)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(130), atol=1e-8)
    assert_allclose(pca.singular_values_, np.linalg.svd(X - X.mean(axis=0))[1], atol=1e-7)
