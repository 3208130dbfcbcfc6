import numpy as np
import pytest
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal

import fastml
from fastml.exceptions import ConvergenceWarning
from fastml.linear_model import LassoCV

pytestmark = pytest.mark.kernel


def problem(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(1, 1, (rows, columns))
    return X, X[:, :4] @ [3, -2, 1, 0.5] + rng.standard_normal(rows)


@pytest.fixture
def three_threads():
    fastml.set_num_threads(3)
    yield
    fastml.set_num_threads(None)


@pytest.mark.parametrize("shape", [(90, 20), (30, 60)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_agrees_with_scikit_learn(shape, intercept, weighted):
    X, y = problem(*shape)
    weights = 1 + np.arange(len(X)) % 4 if weighted else None
    options = {"alphas": 12, "eps": 0.01, "cv": 3, "fit_intercept": intercept, "tol": 1e-12}
    ours = LassoCV(**options).fit(X, y, weights)
    theirs = sklearn.linear_model.LassoCV(**options, max_iter=10**5).fit(X, y, weights)
    for name in ("alphas_", "mse_path_", "alpha_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-8, strict=True)


@pytest.mark.usefixtures("three_threads")
def test_the_result_does_not_depend_on_the_threads():
    X, y = problem(300, 80)
    one, three = (LassoCV(n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    assert_array_equal(one.mse_path_, three.mse_path_)


def test_all_the_folds_give_one_warning():
    with pytest.warns(ConvergenceWarning) as caught:
        LassoCV(max_iter=1, tol=1e-12).fit(*problem(40, 30))
    assert len(caught) == 1


def test_a_fold_without_weight_is_refused():
    with pytest.raises(ValueError, match="A fold has no rows with any weight"):
        LassoCV(cv=2).fit(*problem(20, 5), sample_weight=np.arange(20) < 10)
