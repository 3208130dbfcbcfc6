from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from fastml import plot


def names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


@pytest.mark.parametrize("normalize", [None, "true"])
@pytest.mark.parametrize("labels", [None, ["owl", "ant"]])
def test_each_cell_has_scikit_learn_s_value_under_its_labels(labels, normalize, ax, rng):
    true, predicted = rng.choice(["ant", "owl"], 99), rng.choice(["ant", "bee", "owl"], 99)
    options = {"labels": labels, "normalize": normalize, "sample_weight": rng.integers(9, size=99)}
    plot.confusion_matrix(true, predicted, **options, ax=ax)
    expected = metrics.confusion_matrix(true, predicted, **options)
    assert_allclose(ax.images[0].get_array(), expected)
    assert names(ax.xaxis) == names(ax.yaxis) == (labels or ["ant", "bee", "owl"])
    written = {text.get_position()[::-1]: float(text.get_text()) for text in ax.texts}
    assert written == pytest.approx(dict(np.ndenumerate(expected)), abs=0.006)


def test_numbers_stand_out_from_their_cells(ax):
    plot.distance_matrix([[0, 1234567.8]], ax=ax)  # viridis runs from dark to light
    written = [(text.get_text(), text.get_color()) for text in ax.texts]
    assert written == [("0", "white"), ("1,234,568", "black")]


@pytest.mark.parametrize("count", [3, 12, 25, 40, 500])
def test_no_two_names_or_numbers_overlap(count, ax, rng):
    plot.distance_matrix(100 * rng.random((count, count)), ax=ax)
    ax.figure.draw_without_rendering()
    assert bool(ax.texts) == (count <= 12)
    for texts in ax.get_yticklabels(), ax.texts[:count], ax.texts[::count]:
        boxes = [text.get_window_extent() for text in texts]
        assert not any(one.overlaps(other) for one, other in pairwise(boxes))
    assert names(ax.yaxis) == [str(place) for place in ax.get_yticks()]


def test_a_large_matrix_is_shrunk_without_moving_its_rows(ax):
    rows, columns = np.indices((1500, 2700))
    pixels = plot.distance_matrix(rows + columns, ax=ax).images[0].get_array()
    up, across = np.indices((1000, 1000)) + 0.5
    assert_allclose(pixels, 1.5 * up + 2.7 * across - 1, atol=2)


@pytest.mark.parametrize(
    ("arguments", "rows", "columns"),
    [
        ([np.eye(2)], "01", "01"),
        ([np.eye(2), ["a", "b"]], "ab", "ab"),
        ([np.eye(2, 3), ["a", "b"]], "ab", "012"),
        ([np.eye(2), ["a", "b"], ["x", "y"]], "ab", "xy"),
        ([pd.DataFrame(np.eye(2), ["a", "b"], ["x", "y"])], "ab", "xy"),
        ([pd.DataFrame(np.eye(2)), ["a", "b"]], "ab", "ab"),
    ],
)
def test_where_the_names_come_from(arguments, rows, columns, ax):
    plot.distance_matrix(*arguments, ax=ax)
    assert (names(ax.yaxis), names(ax.xaxis)) == (list(rows), list(columns))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[1, 2, 3]], "pass squareform"),
        ([[[0, np.inf]]], "infinity at row 0, column 1"),
        ([np.eye(2), ["a"]], "labels must have 2 names"),
        ([np.eye(2), None, ["a"]], "column_labels must have 2 names"),
    ],
)
def test_a_bad_matrix_is_refused(arguments, message, ax):
    with pytest.raises(ValueError, match=message):
        plot.distance_matrix(*arguments, ax=ax)
