import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline

from fastml import neighbors as ours
from fastml.neighbors import KNeighborsTransformer, NearestNeighbors

import reference
from strategies import make_rows

pytestmark = pytest.mark.kernel

X = make_rows("noise", 80, 3)
modes = pytest.mark.parametrize("mode", ["connectivity", "distance"])


def assert_same_graph(graph, expected):
    assert graph.format == "csr"
    assert_array_equal(graph.indptr, expected.indptr)
    assert_allclose(graph.toarray(), expected.toarray(), rtol=1e-12)


def test_equally_long_neighbourhoods_are_still_an_array_of_arrays():
    distances, indices = NearestNeighbors().fit([[0], [1], [5]]).radius_neighbors([[0], [1]])
    assert distances.shape == indices.shape == (2,)
    assert [row.tolist() for row in indices] == [[0, 1], [1, 0]]


def test_a_mask_of_no_rows_leaves_empty_neighbourhoods():
    model, nothing = NearestNeighbors().fit(X), np.zeros(80, bool)
    assert [row.size for row in model.radius_neighbors(X[:2], 9, where=nothing)[1]] == [0, 0]
    assert model.radius_neighbors_graph(radius=9, where=nothing).nnz == 0


@pytest.mark.parametrize("radius", [-1, np.nan, [1, -1], [1, 2, 3], [[1, 2]], "wide"])
def test_a_bad_radius_is_refused(radius):
    with pytest.raises(ValueError, match="radius"):
        NearestNeighbors().fit(X).radius_neighbors(X[:2], radius)


@modes
@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize(("name", "size"), [("kneighbors_graph", 4), ("radius_neighbors_graph", 1)])
def test_graphs_equal_scikit_learns(name, size, include_self, mode):
    graphs = (
        getattr(module, name)(X, size, mode=mode, include_self=include_self, p=1)
        for module in (ours, theirs)
    )
    assert_same_graph(*graphs)


def test_a_radius_graph_keeps_its_rows_in_order_when_some_queries_are_searched_twice():
    rows = np.array([[0], [5], [1e-200], [6], [3e-200]])
    radii = np.array([2e-200, 1, 1, 0.5, 2.5e-200])
    graph = NearestNeighbors().fit(rows).radius_neighbors_graph(rows, radii, "distance")
    truth = reference.minkowski(rows, rows)
    assert_allclose(graph.toarray(), np.where(truth <= radii[:, None], truth, 0), rtol=1e-13)


@modes
def test_the_transformer_equals_scikit_learns(mode):
    models = [module.KNeighborsTransformer(mode=mode).fit(X[:60]) for module in (ours, theirs)]
    assert_same_graph(*(model.transform(X) for model in models))
    assert_array_equal(*(model.get_feature_names_out() for model in models))


def test_a_bad_mode_or_container_is_refused():
    with pytest.raises(ValueError, match="mode"):
        KNeighborsTransformer(mode="weight").fit(X)
    with pytest.raises(ValueError, match="mode"):
        ours.radius_neighbors_graph(X, 1, mode="weight")
    with pytest.raises(TypeError, match="include_self"):
        ours.kneighbors_graph(X, 1, include_self="no")
    with pytest.raises(ValueError, match="sparse"):
        KNeighborsTransformer().set_output(transform="pandas").fit_transform(X)


def test_isomap_can_use_the_graph():
    options = {"n_neighbors": 10, "eigen_solver": "dense"}
    chain = make_pipeline(
        KNeighborsTransformer(n_neighbors=10), Isomap(metric="precomputed", **options)
    )
    expected = Isomap(**options).fit(X[:60]).transform(X[60:])
    assert_allclose(chain.fit(X[:60]).transform(X[60:]), expected, atol=1e-9)


def test_tsne_can_use_the_graph():
    options = {"perplexity": 5, "init": "random", "max_iter": 250, "random_state": 0}
    chain = make_pipeline(
        KNeighborsTransformer(n_neighbors=16), TSNE(metric="precomputed", **options)
    )
    assert_allclose(chain.fit_transform(X[:40]), TSNE(**options).fit_transform(X[:40]), atol=1e-4)


@pytest.mark.parametrize("metric", ["precomputed", "Precomputed", "euclidean"])
def test_the_pairwise_tag_reads_the_metric_as_fit_does(metric):
    tags = NearestNeighbors(metric=metric).__sklearn_tags__()
    assert tags.input_tags.pairwise == (metric != "euclidean")
