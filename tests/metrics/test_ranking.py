import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from scipy.stats import mannwhitneyu

from fastml import metrics
from fastml.exceptions import UndefinedMetricWarning


@pytest.fixture(params=[(d, w) for d in (0, 1, 9) for w in (False, True)], ids=str)
def binary(request):
    """Labels, scores and weights, from mostly tied scores to distinct ones."""
    decimals, weighted = request.param
    random = np.random.default_rng(decimals)
    y = random.integers(0, 2, 300)
    return y, random.normal(y).round(decimals), random.integers(0, 4, 300) if weighted else None


@pytest.fixture
def several():
    random = np.random.default_rng(0)
    y = random.choice(4, 200, p=[0.1, 0.2, 0.3, 0.4])
    votes = random.integers(1, 6, (200, 4)) + 2 * np.eye(4)[y]
    return y, votes / votes.sum(axis=1, keepdims=True), random.random(200)


def both(name, y, scores, weights, **options):
    libraries = metrics, sklearn.metrics
    return [getattr(m, name)(y, scores, sample_weight=weights, **options) for m in libraries]


def test_a_tie_counts_half():
    y, scores = [0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9]
    assert metrics.roc_auc_score(y, scores) == 7 / 8
    assert metrics.average_precision_score(y, scores) == pytest.approx(5 / 6, rel=1e-15)


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
@pytest.mark.parametrize("drop", [False, True])
def test_curves_match_scikit_learn(binary, name, drop):
    for ours, theirs in zip(*both(name, *binary, drop_intermediate=drop), strict=True):
        assert_allclose(ours, theirs, rtol=1e-14)


def test_areas_match_scikit_learn(binary):
    for max_fpr in None, 0.01, 0.5, 1:
        assert_allclose(*both("roc_auc_score", *binary, max_fpr=max_fpr), rtol=1e-13)
    for pos_label in 0, 1:
        assert_allclose(*both("average_precision_score", *binary, pos_label=pos_label), rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_the_area_is_the_mann_whitney_statistic(dtype):
    random = np.random.default_rng(0)
    y = random.random(50_000) < 0.3
    scores = random.normal(10 * y, 10).astype(dtype)
    wins = mannwhitneyu(scores[y].astype(float), scores[~y].astype(float)).statistic
    expected = pytest.approx(wins / y.sum() / (~y).sum(), rel=1e-14)
    assert metrics.roc_auc_score(np.where(y, "yes", "no"), scores) == expected
    assert metrics.auc(*metrics.roc_curve(y, scores)[:2]) == expected


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_each_class_against_the_rest(several, average):
    y, scores, weights = several
    for truth in y, np.eye(4)[y]:
        options = {"average": average}
        assert_allclose(*both("average_precision_score", truth, scores, weights, **options))
        assert_allclose(
            *both("roc_auc_score", truth, scores, weights, multi_class="ovr", **options)
        )


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_classes_in_pairs(several, average):
    y, scores, _ = several
    options = {"multi_class": "ovo", "average": average}
    assert_allclose(*both("roc_auc_score", y, scores, None, **options))
    repeats = np.arange(200) % 3
    assert_allclose(
        metrics.roc_auc_score(y, scores, sample_weight=repeats, **options),
        metrics.roc_auc_score(y.repeat(repeats), scores.repeat(repeats, axis=0), **options),
    )


def test_labels_name_the_columns(several):
    y, scores, _ = several
    options = {"multi_class": "ovr", "average": None}
    reordered = metrics.roc_auc_score(y, scores[:, ::-1], labels=[3, 2, 1, 0], **options)
    assert reordered[::-1].tolist() == metrics.roc_auc_score(y, scores, **options).tolist()


def test_large_integer_scores_are_not_tied():
    assert metrics.roc_auc_score([0, 1], [2**60, 2**60 + 1]) == 1


def test_one_class_has_no_area():
    with pytest.warns(UndefinedMetricWarning, match="one class"):
        assert np.isnan(metrics.roc_auc_score([1, 1], [0.1, 0.2]))
    with pytest.warns(UndefinedMetricWarning, match="one class"):
        assert np.isnan(
            metrics.roc_auc_score([1], [[1, 2, 3]], multi_class="ovo", labels=[0, 1, 2])
        )
    with pytest.warns(UndefinedMetricWarning, match="No negative"):
        assert np.isnan(metrics.roc_curve([1, 1], [0.1, 0.2])[0]).all()
    with pytest.warns(UndefinedMetricWarning, match="No positive"):
        assert metrics.average_precision_score([0, 0], [0.1, 0.2]) == 0


def test_auc_goes_either_way_but_not_both():
    assert metrics.auc([3, 1, 0], [0, 2, 2]) == 4
    with pytest.raises(ValueError, match="Sort the points"):
        metrics.auc([0, 2, 1], [1, 1, 1])
    with pytest.raises(ValueError, match="at least 2"):
        metrics.auc([0], [1])


@pytest.mark.parametrize(
    ("name", "y", "scores", "options", "message"),
    [
        ("roc_curve", ["a", "b"], [1, 2], {}, "pos_label is not specified"),
        ("roc_curve", [0, 1], [1, 2], {"pos_label": "1"}, "not a valid label"),
        ("roc_curve", [0, 1], [1, np.nan], {}, "y_score contains NaN at index 1"),
        ("roc_auc_score", [0, 1], np.eye(2), {}, r"y_score\[:, 1\]"),
        ("roc_auc_score", [0, 1], [1, 2], {"max_fpr": 0}, "max_fpr"),
        ("roc_auc_score", [0, 1, 2], np.eye(3), {}, "multi_class must be"),
        ("roc_auc_score", [0, 1, 2], [1, 2, 3], {"multi_class": "ovr"}, "each of the 3 classes"),
        ("roc_auc_score", [0, 1, 5], np.eye(3), {"multi_class": "ovr", "labels": [0, 1, 2]}, "5"),
        ("average_precision_score", 2 * np.eye(2), np.eye(2), {}, "only 0 and 1"),
        ("average_precision_score", [0, 1, 2], np.eye(3), {"pos_label": 2}, "pos_label"),
    ],
)
def test_bad_input_is_explained(name, y, scores, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(y, scores, **options)
