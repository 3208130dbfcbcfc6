import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from fastml import plot
from fastml.cluster import KMeans
from fastml.exceptions import NotFittedError
from fastml.neighbors import KNeighborsClassifier, KNeighborsRegressor


def labels_of(colours, ax):
    """What the legend says that these colours mean."""
    keys = [key for key in ax.get_legend().legend_handles if key.get_label() != "centres"]
    gaps, found = KDTree([to_rgb(key.get_color()) for key in keys]).query(colours[..., :3])
    assert gaps.max() < 1e-9
    return np.array([key.get_label() for key in keys])[found]


def dots(ax):
    return ax.collections[0].get_offsets().data, labels_of(ax.collections[0].get_facecolors(), ax)


def pixels(ax):
    """The middle of each pixel of the regions, and its label."""
    (image,) = ax.images
    assert image.origin == "lower"
    left, right, bottom, top = image.get_extent()
    size = len(image.get_array())
    up, across = (np.indices((size, size)).reshape(2, -1) + 0.5) / size
    middles = np.column_stack([left + across * (right - left), bottom + up * (top - bottom)])
    return middles, labels_of(image.get_array().data, ax).ravel()


@pytest.fixture
def data(rng):
    codes = rng.integers(3, size=90)
    X = rng.normal(size=(90, 4)) * [1, 2, 3, 4] + 3 * codes[:, None] + 50
    return X, np.array(["owl", "ant", "bee"])[codes]


def test_each_row_has_its_cluster_s_colour_and_each_mean_a_cross(data, ax):
    X, y = data[0][:, :2], data[1]
    points, labels = dots(plot.clusters(X, y, ax=ax))
    assert sorted(zip(*points.T, labels, strict=True)) == sorted(zip(*X.T, y, strict=True))
    assert_allclose(ax.collections[1].get_offsets(), pd.DataFrame(X).groupby(y).mean())


def test_wide_rows_and_centres_go_on_the_same_principal_components(data, ax):
    X, y = data
    pca = PCA(2).fit(X)
    points, _ = dots(plot.clusters(X, y, X[:3], ax=ax))
    assert_allclose(np.sort(points, axis=0), np.sort(pca.transform(X), axis=0))
    assert_allclose(ax.collections[1].get_offsets(), pca.transform(X[:3]))
    assert f"{pca.explained_variance_ratio_[1]:.0%}" in ax.get_ylabel()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize("columns", [("d", "b"), (3, 1), np.array([-1, 1])])
def test_columns_go_by_name_or_position(columns, frame, data, ax):
    X, y = data
    plot.clusters(frame(dict(zip("abcd", X.T, strict=True))), y, columns=columns, ax=ax)
    assert set(map(tuple, dots(ax)[0])) == set(map(tuple, X[:, [3, 1]]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("d", "b")


def test_of_a_million_rows_few_are_drawn_and_none_is_far_from_those(ax, rng):
    X = rng.standard_normal((1_000_000, 2), np.float32)
    X[123_456] = 9, -9
    points, labels = dots(plot.clusters(X, X[:, 0] == 9, ax=ax))
    assert len(points) < 400**2
    assert points[labels == "True"].tolist() == [[9, -9]]
    assert KDTree(points).query(X[::20])[0].max() < np.hypot(*np.ptp(X, axis=0)) / 350


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (6, 1), (6, 2), (6, 5), (30_000, 2)])
@pytest.mark.parametrize("value", [0, 1e20])
def test_equal_rows_make_one_dot_in_one_region(shape, value, ax, shown):
    X, y = np.full(shape, value), ["same"] * shape[0]
    plot.decision_regions(KNeighborsClassifier(1).fit(X[:1], y[:1]), X, resolution=4, ax=ax)
    assert len(np.unique(dots(ax)[0], axis=0)) == 1
    assert set(pixels(ax)[1]) == {"same"}
    assert "same" in shown(ax)


def test_a_region_has_the_label_of_the_nearest_row(data, ax):
    X, y = data[0][:, :2], data[1]
    plot.decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, resolution=50, ax=ax)
    middles, labels = pixels(ax)
    assert labels.tolist() == y[KDTree(X).query(middles)[1]].tolist()
    assert (middles.min(axis=0) < X.min(axis=0)).all()
    assert (middles.max(axis=0) > X.max(axis=0)).all()


def test_the_regions_of_wide_rows_lie_in_the_principal_plane(data, ax, monkeypatch):
    monkeypatch.setattr("fastml.plot._points._MOST_VALUES", 999)
    X, y = data
    plot.decision_regions(KNeighborsClassifier(1).fit(X, y), X, y, resolution=50, ax=ax)
    middles, labels = pixels(ax)
    rows = PCA(2).fit(X).inverse_transform(middles)
    assert labels.tolist() == y[KDTree(X).query(rows)[1]].tolist()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_another_library_s_model_gets_frames_with_the_other_columns_at_their_means(frame, data, ax):
    X, y = frame(dict(zip("abcd", data[0].T, strict=True))), data[1]
    model = LogisticRegression(solver="newton-cholesky").fit(X, y)
    plot.decision_regions(model, X, y, columns=["c", "a"], resolution=20, ax=ax)
    middles, labels = pixels(ax)
    rows = pd.DataFrame({"a": middles[:, 1], "b": X["b"].mean(), "c": middles[:, 0]})
    assert labels.tolist() == model.predict(rows.assign(d=X["d"].mean())).tolist()


def test_a_label_that_only_the_model_or_only_y_has_gets_its_own_colour(ax):
    model = KNeighborsClassifier(1).fit([[0], [10]], ["bee", "owl"])
    plot.decision_regions(model, [[0], [10]], ["ant", "owl"], resolution=2, ax=ax)
    assert pixels(ax)[1].tolist() == ["bee", "owl"] * 2
    assert sorted(dots(ax)[1]) == ["ant", "owl"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": [0, 1]}, "labels has 2, not 3"),
        ({"centers": [[0, 0]]}, "centers has 2 columns, but X has 3"),
        ({"X": [[0], [1], [np.nan]]}, "NaN at row 2"),
        ({"columns": (0, 3)}, "columns holds 3"),
        ({"columns": ("age", 0)}, "columns holds 'age'"),
        *(({"columns": bad}, "two different columns") for bad in [(0, -3), [0], 1, "ab"]),
    ],
)
def test_bad_clusters_are_refused_before_anything_is_drawn(arguments, message, ax):
    with pytest.raises(ValueError, match=message):
        plot.clusters(**{"X": np.eye(3), "labels": [0, 1, 1]} | arguments, ax=ax)
    assert not ax.has_data()


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (np.eye(2), TypeError, "must have a predict method"),
        (KMeans(2), NotFittedError, "Call fit"),
        (KNeighborsRegressor(2).fit(np.eye(2), [0, 1]), ValueError, "continuous"),
        (KNeighborsClassifier(1).fit(np.eye(2), ["a", "b"]), ValueError, "all text or all numbers"),
    ],
)
def test_a_model_without_such_labels_is_refused(model, error, message, ax):
    with pytest.raises(error, match=message):
        plot.decision_regions(model, np.eye(2), [0, 1], ax=ax)
