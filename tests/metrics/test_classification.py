from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal

from fastml import metrics
from fastml.exceptions import UndefinedMetricWarning

LABELS = {
    "binary": np.array([0, 1]),
    "flags": np.array([False, True]),
    "bytes": np.array([-128, -100, -90], np.int8),
    "floats": np.array([1.0, 2.0, 5.0], np.float32),
    "scattered": np.array([-5, 1, 10**12]),
    "many": np.arange(90),
    "text": np.array(["ant", "bee", "cat", "dog"]),
}


@pytest.fixture(params=[(k, w) for k in LABELS for w in (False, True)], ids=str)
def case(request):
    """True labels, predictions and weights. Of over two labels, the last is never predicted."""
    kind, weighted = request.param
    labels, random = LABELS[kind], np.random.default_rng(0)
    true, guess = random.choice(labels, 400), random.choice(labels[: max(len(labels) - 1, 2)], 400)
    predicted = np.where((random.random(400) < 0.5) & (true != labels[-1]), true, guess)
    return true, predicted, random.integers(0, 4, 400) / 3 if weighted else None


def assert_agree(name, true, predicted, weights, **options):
    ours, theirs = (
        getattr(library, name)(true, predicted, sample_weight=weights, **options)
        for library in (metrics, sklearn.metrics)
    )
    assert_allclose(np.array(ours, float), np.array(theirs, float), rtol=1e-12)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@pytest.mark.parametrize("zero_division", [0, 1, np.nan])
def test_scores_match_scikit_learn(case, average, zero_division):
    for labels in None, np.unique(case[0])[:0:-1]:
        options = {"average": average, "zero_division": zero_division, "labels": labels}
        assert_agree("precision_recall_fscore_support", *case, beta=0.5, **options)


def test_each_named_score_matches_scikit_learn(case):
    classes = np.unique(case[0])
    options = {"pos_label": classes[0]} if len(classes) == 2 else {"average": "macro"}
    for name in "precision_score", "recall_score", "f1_score":
        assert_agree(name, *case, zero_division=0, **options)
    assert_agree("fbeta_score", *case, beta=3, zero_division=0, **options)
    for normalize in True, False:
        assert_agree("accuracy_score", *case, normalize=normalize)


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_the_matrix_matches_scikit_learn(case, normalize):
    assert_agree("confusion_matrix", *case, normalize=normalize)
    assert_agree(
        "confusion_matrix", *case, normalize=normalize, labels=np.unique(case[0])[::-1][:2]
    )


def test_many_samples_are_counted_exactly():
    true, predicted = np.random.default_rng(0).integers(-1, 3, (2, 100_001))
    pairs = Counter(zip(true.tolist(), predicted.tolist(), strict=True))
    expected = np.array([[pairs[i, j] for j in range(-1, 3)] for i in range(-1, 3)])
    assert_array_equal(metrics.confusion_matrix(true, predicted), expected, strict=True)
    doubled = metrics.confusion_matrix(true, predicted, sample_weight=np.full(len(true), 2))
    assert_array_equal(doubled, 2 * expected, strict=True)


def test_many_labels_need_no_matrix():
    labels = np.arange(100_000)
    assert metrics.f1_score(labels, labels, average="macro") == 1
    with pytest.raises(ValueError, match="may have 20,000 labels"):
        metrics.confusion_matrix(labels, labels)


def test_a_label_without_weight_keeps_its_place():
    matrix = metrics.confusion_matrix([0, 1], [0, 1], sample_weight=[0, 1])
    assert matrix.tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series, pd.Categorical])
def test_containers_may_differ(container):
    assert metrics.recall_score(container(["n", "y", "y"]), ["n", "n", "y"], pos_label="y") == 0.5


def test_zero_over_zero_warns_only_for_the_score_that_it_affects():
    assert metrics.recall_score([1, 0], [0, 0]) == metrics.f1_score([1, 0], [0, 0]) == 0
    with pytest.warns(UndefinedMetricWarning, match="Precision .* no predicted"):
        assert metrics.precision_score([1, 0], [0, 0]) == 0
    assert metrics.f1_score([0, 0], [0, 0], zero_division=1) == 1


def test_an_extreme_beta_tends_to_recall():
    assert metrics.fbeta_score([1, 1, 0], [1, 0, 0], beta=1e200) == 0.5


@pytest.mark.parametrize(
    ("true", "predicted", "options", "message"),
    [
        ([0, 1], ["0", "1"], {}, "y_true holds numbers but y_pred holds text"),
        ([0, 1], [0.2, 0.9], {}, r"y_pred\[0\] is 0.2"),
        ([0, 1], [0], {}, "y_pred has 1, not 2"),
        ([], [], {}, "empty"),
        ([0, 1], [0, 2], {}, "needs two classes"),
        (["a", "b"], ["a", "b"], {}, "pos_label=1"),
        ([0, 1], [0, 1], {"average": "samples"}, "average must be"),
        ([0, 1], [0, 1], {"average": None, "labels": [1, 1]}, "unique"),
        ([0, 1], [0, 1], {"average": None, "labels": ["1"]}, "labels holds text"),
        ([0, 1], [0, 1], {"zero_division": 2}, "zero_division"),
        ([0, 1], [0, 1], {"sample_weight": [1, -1]}, "negative"),
    ],
)
def test_bad_input_is_explained(true, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.f1_score(true, predicted, **options)


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
@pytest.mark.parametrize("other", ["D", "s", "ns"])
def test_dates_match_whatever_their_unit(unit, other):
    days = np.array(["2020-01-01", "2020-01-02"], "M8[D]")
    true, listed = days[[0, 1, 1]].astype(f"M8[{unit}]"), days[::-1].astype(f"M8[{other}]")
    predicted = listed[[1, 1, 0]]
    assert metrics.recall_score(true, predicted, labels=listed, average=None).tolist() == [0.5, 1]
    assert metrics.recall_score(true, predicted, pos_label=listed[0]) == 0.5
    assert metrics.roc_auc_score(true, [1, 0, 2]) == 0.5


def test_numpys_dates_are_not_compared_with_objects():
    true = pd.Series(np.array(["2020-01-01", "2020-01-02"], "M8[ns]"))
    with pytest.raises(ValueError, match="datetime64 values but y_pred holds objects"):
        metrics.accuracy_score(true, true.tolist())


@pytest.mark.parametrize("box", [list, tuple, lambda labels: np.array(labels, object)])
def test_hashes_of_64_bits_are_not_rounded(box):
    true, predicted = box([5, 2**63 + 1, 2**63 + 2]), box([5, 2**63 + 2, 2**63 + 2])
    assert metrics.confusion_matrix(true, predicted).tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]
    assert metrics.accuracy_score(true, predicted) == 2 / 3


def test_signed_and_unsigned_labels_are_joined_exactly():
    true = np.array([2**60, 2**60 + 1])
    assert metrics.confusion_matrix(true, true.astype(np.uint64)).tolist() == [[1, 0], [0, 1]]
