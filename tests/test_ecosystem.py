"""Every public estimator, found through `__all__`, against scikit-learn's protocol."""

import pickle
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, estimator_html_repr, get_tags

from fastml._core.base import Classifier, Clusterer, Estimator, Regressor, Transformer
from fastml.preprocessing import StandardScaler

import public

# Where the defaults do not suit the checks' tiny data.
ARGUMENTS = {
    "KMeans": {"n_clusters": 2},
    "KNeighborsClassifierCV": {"n_neighbors": (1, 3)},
    "KNeighborsRegressorCV": {"n_neighbors": (1, 3)},
    "SelectKBest": {"k": 1},
}

# Estimator name -> check name -> why it fails. A check that starts to pass must leave the table.
EXPECTED_FAILURES = {
    name: {
        "check_sample_weight_equivalence_on_dense_data": (
            "A seed draws other rows from shuffled, weighted data than from repeated data."
        )
    }
    for name in ("KMeans", "MiniBatchKMeans")
}

# scikit-learn runs these only on its own estimators, or only on its own bases' subclasses.
UNLISTED_CHECKS = {
    Estimator: [estimator_checks.check_dataframe_column_names_consistency],
    Clusterer: [
        estimator_checks.check_clusterer_compute_labels_predict,
        estimator_checks.check_clustering,
        partial(estimator_checks.check_clustering, readonly_memmap=True),
    ],
    Transformer: [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_global_set_output_transform_polars,
    ],
}

ESTIMATORS = {kind.__name__: kind for kind in public.ESTIMATORS.values()}


def make(name):
    return ESTIMATORS[name](**ARGUMENTS.get(name, {}))


def every(*bases):
    names = [name for name, kind in ESTIMATORS.items() if issubclass(kind, bases)]
    return pytest.mark.parametrize("name", names)


def checks(name):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not inherit from")
        found = [check for _, check in estimator_checks.estimator_checks_generator(make(name))]
    for base, unlisted in UNLISTED_CHECKS.items():
        if issubclass(ESTIMATORS[name], base):
            found += [partial(check, name) for check in unlisted]
    for check in found:
        reason = EXPECTED_FAILURES.get(name, {}).get(check.func.__name__)
        marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
        yield pytest.param(name, check, marks=marks, id=f"{name}-{check.func.__name__}")


@pytest.fixture
def table():
    """Sorted by class, so that folds which are not stratified differ from those that are."""
    y = np.repeat([0, 1, 2], 30)
    X = np.random.default_rng(0).normal(size=(90, 3)) + 3 * y[:, None]
    return dict(zip(["age", "height", "weight"], X.T, strict=True)), y


def apply(model, X):
    method = next(filter(partial(hasattr, model), ["predict", "transform", "kneighbors"]))
    result = getattr(model, method)(X)
    return result.toarray() if hasattr(result, "toarray") else result


@pytest.mark.parametrize(("name", "check"), [case for name in ESTIMATORS for case in checks(name)])
def test_scikit_learns_check(name, check):
    check(make(name))


def test_the_search_for_estimators_finds_them():
    assert {"StandardScaler", "SelectKBest"} <= ESTIMATORS.keys()


def test_importing_loads_no_optional_library():
    script = f"import sys, {', '.join(public.CORE)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn", "scipy", "pandas", "polars", "matplotlib"} & set(loaded)


@every(Estimator)
def test_scikit_learn_recognises_the_kind(name):
    model = make(name)
    assert is_classifier(model) == isinstance(model, Classifier)
    assert is_regressor(model) == isinstance(model, Regressor)
    assert is_clusterer(model) == isinstance(model, Clusterer)
    assert isinstance(model, Transformer) == hasattr(model, "transform")
    assert name in estimator_html_repr(make_pipeline(model))


@every(Estimator)
def test_a_pickle_answers_alike_and_a_clone_is_unfitted(name, table):
    X, y = pd.DataFrame(table[0]), table[1]
    model = make(name).fit(X, y)
    saved = pickle.dumps(model)
    assert b"sklearn" not in saved
    np.testing.assert_equal(apply(pickle.loads(saved), X), apply(model, X))
    if get_tags(model).requires_fit:
        with pytest.raises(NotFittedError):
            apply(clone(model), X)


@every(Estimator)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_a_fault_in_a_frame_names_its_column(name, frame, table):
    columns, y = table
    model = make(name).fit(frame(columns), y)
    assert model.feature_names_in_.tolist() == list(columns)
    before = apply(model, frame(columns))
    np.testing.assert_equal(before, apply(model, np.column_stack(list(columns.values()))))

    for order in ["age", "weight", "height"], ["age", "weight"]:
        with pytest.raises(ValueError, match="height"):
            apply(model, frame(columns)[order])
    faults = [["tall"] * len(y), [*columns["height"][1:], np.inf]]
    if not get_tags(model).input_tags.allow_nan:
        faults.append([*columns["height"][1:], None])
    for fault in faults:
        faulty = frame({**columns, "height": fault})
        for call in partial(apply, model), partial(model.fit, y=y):
            with pytest.raises(ValueError, match="column 'height'"):
                call(faulty)
    np.testing.assert_equal(apply(model, frame(columns)), before)


@every(Transformer)
def test_frames_pass_through_a_column_transformer(name, table):
    X, y = pd.DataFrame(table[0], index=range(100, 190)), table[1]
    alone = make(name).fit(X[["age", "weight"]], y)
    expected = alone.transform(X[["age", "weight"]])
    if not isinstance(expected, np.ndarray):
        pytest.skip("a sparse graph has no frame")
    steps = make_column_transformer(
        (make(name), ["age", "weight"]), verbose_feature_names_out=False
    )
    result = clone(steps.set_output(transform="pandas")).fit_transform(X, y)
    assert result.columns.tolist() == alone.get_feature_names_out().tolist()
    assert result.index.equals(X.index)
    assert result.shape == expected.shape


@every(Classifier, Regressor)
def test_only_classifiers_get_stratified_folds(name, table):
    X, y = pd.DataFrame(table[0]), table[1]
    found = cross_validate(make(name), X, y, cv=3, return_indices=True)["indices"]["test"]
    folds = StratifiedKFold(3) if issubclass(ESTIMATORS[name], Classifier) else KFold(3)
    np.testing.assert_equal(list(found), [test for _, test in folds.split(X, y)])


@every(Classifier, Regressor, Transformer)
def test_a_search_scores_alike_with_metadata_routing(name, table):
    X, y = pd.DataFrame(table[0]), table[1]
    last = [] if hasattr(make(name), "predict") else [Ridge()]
    pipeline = make_pipeline("passthrough", make(name), *last)
    grid = {"passthrough": ["passthrough", StandardScaler()]}
    search = GridSearchCV(pipeline, grid, cv=KFold(3, shuffle=True, random_state=0))
    scores = []
    for routing in False, True:
        with sklearn.config_context(enable_metadata_routing=routing):
            scores.append(search.fit(X, y).cv_results_["mean_test_score"])
    assert np.isfinite(scores).all()
    if "random_state" not in make(name).get_params():
        np.testing.assert_equal(*scores)
