import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_equal

from fastml import metrics
from fastml.exceptions import UndefinedMetricWarning

pytestmark = pytest.mark.kernel

NAMES = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2_score"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(30,), (30, 1), (30, 3), (50_000, 3)])
def test_matches_scikit_learn(name, shape):
    random = np.random.default_rng(0)
    true, predicted = random.normal(size=(2, *shape)) * np.arange(1, shape[-1] + 1)
    ways = ["uniform_average", "raw_values"] + [[1, 0, 5]] * (shape[-1] == 3)
    for multioutput in ways + ["variance_weighted"] * (name == "r2_score"):
        for weights in None, random.integers(0, 3, len(true)):
            options = {"multioutput": multioutput, "sample_weight": weights}
            ours, theirs = (
                getattr(m, name)(true, predicted, **options) for m in (metrics, sklearn.metrics)
            )
            assert_allclose(ours, theirs, rtol=1e-11)


def test_unsigned_integers_do_not_wrap():
    true, predicted = np.uint8([5, 250]), np.uint8([25, 10])
    assert metrics.mean_squared_error(true, predicted) == 29000
    assert metrics.mean_absolute_error(true, predicted) == 130


@pytest.mark.parametrize(
    ("predicted", "finite", "raw"), [([0.1, 0.1, 0.2], 0, -np.inf), ([0.1] * 3, 1, np.nan)]
)
def test_r2_against_a_constant(predicted, finite, raw):
    assert metrics.r2_score([0.1] * 3, predicted) == finite
    assert metrics.r2_score([0.1] * 3, predicted, multioutput="variance_weighted") == finite
    assert metrics.r2_score([9, *[0.1] * 3], [0, *predicted], sample_weight=[0, 1, 2, 3]) == finite
    assert_equal(metrics.r2_score([0.1] * 3, predicted, force_finite=False), raw)


@pytest.mark.parametrize(("offset", "unit"), [(2.0**52, 1), (0, 2.0**700), (0, 2.0**-700)])
def test_offset_and_unit_cost_no_digits(offset, unit):
    true, predicted = np.array([[0, 1, 4, 5], [1, 0, 3, 6]]) * unit + offset
    assert metrics.r2_score(true, predicted) == pytest.approx(1 - 4 / 17, rel=1e-15)
    assert metrics.root_mean_squared_error(true, predicted) == unit


def test_float32_is_summed_in_float64():
    true = np.full(200_000, 0.1, np.float32)
    assert metrics.mean_absolute_error(true, 0 * true) == pytest.approx(float(true[0]), rel=1e-13)


def test_a_column_is_not_broadcast_against_a_vector():
    assert metrics.mean_squared_error([[1], [2]], [1, 2]) == 0


def test_r2_of_one_sample_is_undefined():
    with pytest.warns(UndefinedMetricWarning):
        assert np.isnan(metrics.r2_score([1], [2]))


@pytest.mark.parametrize(
    ("predicted", "options", "message"),
    [
        ([1, np.nan], {}, "y_pred contains NaN at index 1"),
        ([1], {}, "y_pred has 1, not 2"),
        (np.eye(2), {}, "y_pred has 2"),
        ([1, 2], {"multioutput": "variance_weighted"}, "multioutput must be"),
        ([1, 2], {"multioutput": [1, 1]}, "multioutput must have shape"),
    ],
)
def test_bad_input_is_explained(predicted, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.mean_squared_error([1, 2], predicted, **options)


def test_a_mean_absolute_error_that_fits_is_finite():
    true, predicted = [[1e308, 1e308, 5e-324], [1e308, 0, 5e-324]], [[0, -1e308, 0], [0, 0, 0]]
    errors = metrics.mean_absolute_error(true, predicted, multioutput="raw_values")
    assert errors.tolist() == [1e308, 1e308, 5e-324]
