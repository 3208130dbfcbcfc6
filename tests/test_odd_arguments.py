"""Every parameter of every public call, given what it was not meant for."""

import faulthandler
import warnings
import zlib
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

from fastml.model_selection import KFold

from public import CALLS, Example, answers, finish

EXAMPLE = Example()
X, y = EXAMPLE.X, EXAMPLE.y
TRIED = 12  # odd values for each parameter


def returning(value):
    return lambda *arguments, **keywords: value


ODD = [
    *(None, True, 0, -1, 1, 2**63, -(10**30), 10**400, np.int8(-128), np.uint64(2**64 - 1)),
    *(np.nan, np.inf, -np.inf, 0.5, 3.0, 1.7e308, 5e-324, np.float16(0.5), Fraction(1, 3), 1j),
    *("", "x", b"x", object(), [], [[]], {}, {"a": 1}, {1, 2}, (1, 2), [[1, 2], [3]], range(24)),
    *(np.array(3), np.empty(0), X[:0], X[:, :0], X[:1], X[:, :1], X[:, :, None], X @ X.T, y),
    *(X * 0, X * 1.4e308, X * 1e-320, X * np.nan, X + 1j, X.astype(str), X.astype(object), y > 0),
    *(y * 8e307, y * 5e-324, y.astype("M8[D]"), np.ma.masked_less(X, 0), pd.DataFrame(X), pd.NA),
    *map(returning, (None, "x", np.nan, np.inf, -1.0, 1j, np.array(1.0), np.ones((2, 2)))),
]


@pytest.fixture(autouse=True)
def no_hang():
    faulthandler.dump_traceback_later(600, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def attempt(call, **keywords):
    """Make the call, which may refuse its arguments or warn of them."""
    with warnings.catch_warnings(action="ignore"):
        try:
            finish(call(**keywords))
        except (TypeError, ValueError):
            pass
        except Exception as error:
            error.add_note(f"Given {keywords}")
            raise


@pytest.mark.parametrize("name", CALLS)
def test_an_odd_argument_is_used_or_refused_and_leaves_no_trace(name):
    call, expected = EXAMPLE.call(name), finish(EXAMPLE.call(name)())
    for parameter in call.keywords:
        rng = np.random.default_rng(zlib.crc32(f"{name} {parameter}".encode()))
        for place in rng.permutation(len(ODD))[:TRIED]:
            attempt(call, **{parameter: ODD[place]})
    assert_equal(finish(EXAMPLE.call(name)()), expected)
    assert_equal(X, Example().X)


def other_forms(value):
    """The same value, as users hold it."""
    if type(value) is int:
        return [np.int64(value), np.min_scalar_type(value).type(value)]
    if not isinstance(value, np.ndarray):
        return []
    unaligned = np.frombuffer(b" " + value.tobytes(), value.dtype, offset=1).reshape(value.shape)
    swapped, reversed_twice = value.astype(value.dtype.newbyteorder()), value[::-1].copy()[::-1]
    strided = np.asfortranarray(value.repeat(2, axis=-1))[..., ::2]
    return [unaligned, swapped, reversed_twice, strided, np.ma.array(value), value.tolist()]


@pytest.mark.parametrize("name", CALLS)
def test_the_form_of_an_argument_does_not_change_the_result(name):
    call = EXAMPLE.call(name)
    expected = finish(call())
    for parameter, value in call.keywords.items():
        for form in other_forms(value):
            found = finish(EXAMPLE.call(name)(**{parameter: form}))
            assert_equal(found, expected, err_msg=f"{parameter}={form!r}")


@pytest.mark.parametrize(
    "name", [name for name in CALLS if "n_jobs" in EXAMPLE.call(name).keywords]
)
def test_n_jobs_may_be_a_short_numpy_integer(name, threads):
    call = Example(600).call(name)
    threads(1)
    expected = finish(call())
    threads(3)
    assert_equal(finish(call(n_jobs=np.int8(2))), expected)


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("neighbors.NearestNeighbors", "n_features_in_"),
        ("neighbors.NearestNeighbors", "n_samples_fit_"),
        ("preprocessing.PolynomialFeatures", "n_features_in_"),
        ("preprocessing.PolynomialFeatures", "n_output_features_"),
    ],
)
@pytest.mark.parametrize("size", [1, 500])
def test_a_fitted_size_that_a_user_changed_never_reaches_a_kernel(name, attribute, size):
    model = EXAMPLE.instance(name)
    setattr(model, attribute, size)
    with pytest.raises(ValueError, match=f"{attribute} .*was changed after fit"):
        answers(model, np.ones((9, model.n_features_in_)), None)


class Splitter:
    def __init__(self, *splits):
        self.split = lambda *data: iter(splits)


@pytest.mark.parametrize(
    ("name", "changed", "match"),
    [
        ("linear_model.Lasso", {"max_iter": 2**63}, "max_iter must be at most"),
        ("linear_model.LassoCV", {"alphas": 2**62}, "alphas must be at most"),
        ("linear_model.LassoCV", {"cv": Splitter()}, "cv gave no splits"),
        ("linear_model.RidgeCV", {"cv": Splitter(([0], [99]))}, "cv must hold indices"),
        ("linear_model.RidgeCV", {"scoring": returning(None)}, "scoring must return one number"),
        ("linear_model.BayesianRidge", {"alpha_2": 1e308}, "alpha_2 must be at most"),
        ("decomposition.PCA.score", {"X": X * 1.4e308}, "outside the range"),
        ("model_selection.cross_val_score", {"cv": KFold}, "cv must be a number of folds"),
        ("model_selection.cross_val_score", {"cv": [0, 1]}, "Each split of cv must be a pair"),
        ("model_selection.cross_val_score", {"cv": Splitter()}, "cv gave no splits"),
        ("model_selection.cross_val_score", {"params": [1]}, "params must be a dict"),
        ("model_selection.cross_val_score", {"error_score": None}, "error_score must be"),
        ("model_selection.cross_val_score", {"scoring": returning("1")}, "scoring holds the text"),
        ("model_selection.train_test_split", {"stratify": X[:, :0]}, "stratify must have one"),
        ("model_selection.train_test_split", {"stratify": np.ones((24, 2, 2))}, "stratify must"),
        ("neighbors.KNeighborsClassifierCV", {"scoring": returning(y)}, "must return one number"),
        ("neighbors.KNeighborsClassifier", {"weights": lambda d: d + 1j}, "Complex.* of weights"),
        ("neighbors.KNeighborsClassifier", {"metric": X}, "Unknown metric"),
        (
            "neighbors.KNeighborsRegressor",
            {"metric": returning(-1), "weights": "distance"},
            "metric gave -1.0",
        ),
        ("neighbors.kneighbors_graph", {"include_self": y}, "include_self must be True or False"),
        ("metrics.pairwise_distances", {"metric": returning("1")}, "metric holds the text"),
        ("metrics.pairwise_distances_argmin", {"metric_kwargs": 3}, "metric_kwargs must be a dict"),
        ("metrics.pairwise_distances_chunked", {"reduce_func": 3}, "reduce_func must be a func"),
        ("metrics.pairwise_distances_chunked", {"reduce_func": returning(np.array(1))}, "and not"),
        ("metrics.classification_report", {"target_names": "ab"}, "target_names must be a list"),
        ("metrics.classification_report", {"digits": 2**40}, "digits must be at most"),
        ("metrics.accuracy_score", {"sample_weight": 1e308}, "total of sample_weight"),
        ("metrics.f1_score", {"sample_weight": 1e308}, "total of sample_weight"),
        ("metrics.expected_cost", {"cost": [[0, 1], [1]]}, "rows of cost differ"),
        ("cluster.sweep_k", {"ks": np.array(3)}, "ks must be an integer"),
        ("cluster.KMeans.get_feature_names_out", {"input_features": "abc"}, "must be a list"),
        ("feature_selection.SelectKBest", {"k": y}, "k must be an integer"),
        ("feature_selection.SelectKBest", {"score_func": returning("x")}, "score_func holds"),
        ("preprocessing.PolynomialFeatures", {"degree": (1, [2])}, "degree must be an integer"),
        ("preprocessing.MinMaxScaler", {"feature_range": (1, [2])}, "feature_range"),
    ],
)
def test_a_refusal_names_the_argument(name, changed, match):
    with pytest.raises((TypeError, ValueError), match=match):
        finish(EXAMPLE.call(name)(**changed))


@pytest.mark.parametrize(
    ("name", "odd", "plain"),
    [
        *(
            (f"metrics.{name}", {"sample_weight": weight}, {"sample_weight": 1})
            for name in ("roc_curve", "roc_auc_score", "average_precision_score", "best_threshold")
            for weight in (2.0**1023, 5e-324)
        ),
        ("metrics.best_threshold", {"cost": [[0, 1e308], [1e308, 0]]}, {}),
        ("metrics.pairwise_distances_chunked", {"working_memory": 1e308}, {}),
        (
            "model_selection.cross_val_score",
            {"cv": Splitter((y > 0, y == 0))},
            {"cv": [(np.flatnonzero(y), np.flatnonzero(y == 0))]},
        ),
    ],
)
def test_an_odd_argument_gives_the_result_of_a_plain_one(name, odd, plain):
    call = EXAMPLE.call(name)
    assert_equal(finish(call(**odd)), finish(call(**plain)))
