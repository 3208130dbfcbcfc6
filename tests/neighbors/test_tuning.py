import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs
from sklearn.metrics import get_scorer, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, ShuffleSplit

from fastml._core.index import Index
from fastml.model_selection import KFold
from fastml.neighbors import KNeighborsClassifierCV, KNeighborsRegressorCV

import reference
from strategies import make_rows

KS = [4, 1, 2, 9]
X = make_rows("noise", 40, 3)
TARGETS = X[:, :2] + make_rows("noise", 40, 2, seed=1)
LABELS = np.array(["low", "middle", "high"])[np.digitize(TARGETS[:, 0], [-0.5, 0.5])]
PAIRS = list(ShuffleSplit(3, test_size=0.3, random_state=0).split(X))


def softened(distances):
    distances += 1  # in place, which must not reach the next k
    return 1 / distances


def on_shifted_rows(model, X, y):
    return model.score(X + 0.5, y)


def assert_like_a_grid_search(kind, X, y, cv=5, scoring=None, groups=None, **params):
    model = kind(KS, cv, scoring=scoring, **params).fit(X, y, groups)
    plain = getattr(theirs, kind.__name__.removesuffix("CV"))(**params)
    search = GridSearchCV(plain, {"n_neighbors": KS}, cv=cv, scoring=scoring)
    search.fit(X, y, groups=groups)
    assert model.n_neighbors_ == search.best_params_["n_neighbors"]
    assert model.best_score_ == pytest.approx(search.best_score_, abs=1e-12)
    assert_allclose(model.scores_, search.cv_results_["mean_test_score"], atol=1e-12)
    assert_array_equal(model.kneighbors()[1], search.best_estimator_.kneighbors()[1])
    return model.cv_results_, search.cv_results_


@pytest.mark.parametrize(
    ("kind", "y"), [(KNeighborsClassifierCV, LABELS), (KNeighborsRegressorCV, TARGETS)]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": KFold(3, shuffle=True, random_state=0), "weights": "distance", "p": 1},
        {"cv": GroupKFold(3), "groups": np.arange(40) % 7},
        {"cv": PAIRS, "weights": softened},
        {"cv": 2, "scoring": on_shifted_rows},
        {"cv": 3, "metric": "precomputed"},
    ],
    ids=["default", "shuffled", "groups", "pairs", "scorer", "precomputed"],
)
def test_the_results_equal_a_grid_searchs(kind, y, options):
    rows = reference.minkowski(X, X) if "metric" in options else X
    results, expected = assert_like_a_grid_search(kind, rows, y, **options)
    assert results.keys() >= {name for name in expected if name.endswith("test_score")}
    for name, values in results.items():
        assert_allclose(values, expected[name], atol=1e-12, err_msg=name)


@pytest.mark.parametrize("scoring", ["f1_macro", "roc_auc_ovr", get_scorer("neg_log_loss")])
def test_any_scorer_serves(scoring):
    assert_like_a_grid_search(KNeighborsClassifierCV, X, LABELS, 3, scoring)


def test_leave_one_out_equals_a_grid_search_for_a_mean_over_rows():
    assert_like_a_grid_search(KNeighborsClassifierCV, X[:15], LABELS[:15], LeaveOneOut())
    assert_like_a_grid_search(
        KNeighborsRegressorCV, X[:15], TARGETS[:15], LeaveOneOut(), "neg_mean_squared_error"
    )


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut(), KFold(40), 40])
def test_leave_one_out_scores_all_predictions_together(cv):
    expected = [
        r2_score(TARGETS, theirs.KNeighborsRegressor(k).fit(X, TARGETS).predict(None)) for k in KS
    ]
    assert_allclose(KNeighborsRegressorCV(KS, cv).fit(X, TARGETS).scores_, expected)


@pytest.mark.parametrize(("cv", "searches"), [(4, 4), ("loo", 1)])
def test_a_fold_takes_one_search(cv, searches, monkeypatch):
    calls, nearest = [], Index.nearest
    monkeypatch.setattr(Index, "nearest", lambda *given: calls.append(None) or nearest(*given))
    KNeighborsClassifierCV(range(1, 20), cv).fit(X, LABELS)
    assert len(calls) == searches


def test_of_equal_scores_the_first_wins_and_is_used_after_loading():
    model = KNeighborsClassifierCV([3, 1], 2).fit([[0]] * 6 + [[9]] * 6, [0] * 6 + [1] * 6)
    assert model.cv_results_["rank_test_score"].tolist() == [1, 1]
    assert pickle.loads(pickle.dumps(model)).kneighbors([[0]])[1].tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_neighbors": []}, "n_neighbors is empty"),
        ({"n_neighbors": [1, 0]}, "n_neighbors must"),
        ({"n_neighbors": [1, 33]}, "a fold trains on 32"),
        ({"n_neighbors": [40], "cv": "loo"}, "a fold trains on 39"),
        ({"cv": "all"}, "cv must"),
        ({"cv": []}, "cv"),
        ({"scoring": "luck"}, "scoring must"),
        ({"scoring": lambda *_: np.nan}, "no score"),
        ({"metric": "precomputed"}, "distances to 40 rows"),
    ],
)
def test_a_bad_parameter_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressorCV(**params).fit(X, TARGETS)
