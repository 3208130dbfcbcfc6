import numpy as np
import pandas as pd
import pytest
import sklearn.model_selection
from numpy.testing import assert_allclose, assert_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from fastml.model_selection import cross_val_score
from fastml.model_selection._scoring import _SCORERS
from fastml.preprocessing import StandardScaler

Y = np.repeat([0, 1, 2], [20, 25, 30])
X = np.random.default_rng(0).normal(Y[:, None], size=(75, 3))


def assert_agree(*arguments, **options):
    theirs = sklearn.model_selection.cross_val_score(*arguments, error_score="raise", **options)
    assert_allclose(cross_val_score(*arguments, **options), theirs, rtol=1e-12)


@pytest.mark.parametrize("scoring", [None, *_SCORERS])
def test_each_scorer_matches_scikit_learns(scoring):
    binary = scoring in ("precision", "recall", "f1", "roc_auc", "average_precision")
    for model in GaussianNB(), LinearDiscriminantAnalysis():  # without and with decision_function
        assert_agree(model, X, Y // 2 if binary else Y, scoring=scoring, cv=2)


@pytest.mark.parametrize("model", [GaussianNB(), LinearDiscriminantAnalysis()], ids=str)
def test_average_precision_is_of_class_1_or_else_of_the_greater(model):
    for labels in [-1, 1], [1, 2]:
        assert_agree(model, X, np.take(labels, Y // 2), scoring="average_precision")
    found = cross_val_score(model, X, np.where(Y < 2, "no", "yes"), scoring="average_precision")
    assert_equal(found, cross_val_score(model, X, Y // 2, scoring="average_precision"))


def test_a_pipeline_on_a_frame_is_stratified_and_left_unfitted():
    model = make_pipeline(StandardScaler(), GaussianNB())
    assert_agree(model, pd.DataFrame(X, index=range(75, 0, -1)), pd.Series(Y).astype(str))
    assert not hasattr(model[0], "mean_")


def test_weights_are_split_and_groups_reach_the_splitter():
    cv, weights = sklearn.model_selection.GroupKFold(3), list(range(75))
    assert_agree(Ridge(), X, Y, cv=cv, groups=np.arange(75) % 7, params={"sample_weight": weights})


def test_a_precomputed_matrix_is_split_both_ways():
    assert_agree(SVC(kernel="precomputed"), X @ X.T, Y)
    with pytest.raises(ValueError, match="square"):
        cross_val_score(SVC(kernel="precomputed"), X, Y)


def test_a_model_without_targets():
    assert_agree(GaussianMixture(init_params="random", random_state=0), X, cv=2)


def test_threads_keep_the_order_of_the_folds():
    scores = cross_val_score(GaussianNB(), X, Y, n_jobs=2, scoring=lambda model, X, y: X[0, 0])
    assert_equal(scores, X[0:20:4, 0])


def test_a_failing_fold_raises_unless_it_has_a_score():
    model = make_pipeline(StandardScaler(with_mean="yes"), Ridge())
    with pytest.raises(TypeError, match="with_mean"):
        cross_val_score(model, X, Y)
    with pytest.warns(UserWarning, match="with_mean"):
        assert cross_val_score(model, X, Y, cv=2, error_score=-1).tolist() == [-1, -1]


def test_bad_arguments_are_explained():
    with pytest.raises(ValueError, match="get_scorer"):
        cross_val_score(Ridge(), X, Y, scoring="max_error")
    with pytest.raises(ValueError, match="Pass y"):
        cross_val_score(GaussianMixture(), X, scoring="accuracy")
    with pytest.raises(ValueError, match="error_score"):
        cross_val_score(Ridge(), X, Y, error_score="ignore")
    with pytest.raises(TypeError, match="instance"):
        cross_val_score(Ridge, X, Y)
