import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from fastml.cluster import KMeans, sweep_k

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("sample_size", [None, 50])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_silhouette_finds_the_true_k(metric, sample_size, rng):
    X = 10 * np.eye(4).repeat(30, axis=0) + rng.standard_normal((120, 4))
    params = {"metric": metric, "n_init": 3, "random_state": 0}
    sweep = sweep_k(X, iter([6, 2, 4]), sample_size=sample_size, **params)
    assert sweep.ks.tolist() == [6, 2, 4]
    assert sweep.best is sweep.models[2]
    for k, model, dissimilarity, silhouette in zip(*sweep, strict=True):
        assert dissimilarity == model.inertia_ == KMeans(k, **params).fit(X).inertia_
        assert silhouette == pytest.approx(
            silhouette_score(
                X, model.labels_, metric=metric, sample_size=sample_size, random_state=0
            )
        )


def test_one_cluster_and_one_for_each_row_have_no_silhouette():
    sweep = sweep_k([[0], [1], [5]], [1, 3])
    assert np.isnan(sweep.silhouette).all()
    with pytest.raises(ValueError, match="No k has a silhouette"):
        _ = sweep.best


def test_a_sample_within_one_cluster_has_no_silhouette():
    X = np.append(np.tile([0, 1, 100, 101], 100), 1e6)[:, None]
    sweep = sweep_k(X, [2, 3], sample_size=20, random_state=0)
    assert np.isnan(sweep.silhouette[0])
    assert sweep.best.n_clusters == 3


@pytest.mark.parametrize("ks", [[], [2, 0]])
def test_bad_ks(ks):
    with pytest.raises(ValueError, match="ks"):
        sweep_k([[0], [1], [5]], ks)
