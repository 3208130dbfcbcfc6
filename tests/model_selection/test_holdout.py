import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.model_selection
from numpy.testing import assert_equal

from fastml.model_selection import train_test_split

ROWS = np.arange(90)
STRATA = {
    "none": None,
    "equal": ROWS % 6,
    "uneven": np.random.default_rng(0).choice(["x", "b", "m"], 90, p=[0.6, 0.3, 0.1]),
    "ratings": ROWS % 4 / 2,
    "one column": pd.DataFrame({"label": ROWS % 3 * 5}),
    "columns": np.column_stack([ROWS % 2, ROWS % 3 * 5]),
}


@pytest.mark.parametrize("strata", STRATA)
@pytest.mark.parametrize(
    "sizes",
    [{}, {"test_size": 0.3}, {"train_size": 0.7}, {"test_size": 11, "train_size": 0.45}],
    ids=str,
)
def test_a_seed_gives_scikit_learns_split(strata, sizes):
    for seed in range(5):
        options = {"stratify": STRATA[strata], "random_state": seed, **sizes}
        theirs = sklearn.model_selection.train_test_split(ROWS, -ROWS, **options)
        assert_equal(train_test_split(ROWS, -ROWS, **options), theirs)


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pl.DataFrame,
        scipy.sparse.csr_array,
        lambda X: pl.Series(X[:, 0]),
        lambda X: pd.DataFrame(X, index=ROWS[::-1]),
        lambda X: pd.Series(X[:, 0], index=ROWS[::-1]),
    ],
)
def test_each_part_keeps_its_container(container):
    data = container(np.column_stack([ROWS, ROWS]))
    _, rows, _, test = train_test_split(ROWS, data, random_state=0)
    assert type(test) is type(data)
    values = np.asarray(test.toarray() if scipy.sparse.issparse(test) else test)
    assert_equal(values.reshape(len(rows), -1)[:, 0], rows)


def test_without_shuffling_the_test_rows_follow():
    parts = train_test_split(range(6), train_size=2, test_size=3, shuffle=False)
    assert parts == [[0, 1], [2, 3, 4]]


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ([], {}, "at least one"),
        ([[1]], {}, "Each part needs a row"),
        ([ROWS, ROWS[1:]], {}, "array 1 has 89"),
        ([ROWS], {"test_size": 1.0}, "test_size"),
        ([ROWS], {"test_size": 90}, "Each part needs a row"),
        ([[1, 2, 3]], {"test_size": 0.6, "train_size": 0.6}, "over 1"),
        ([ROWS], {"stratify": ROWS % 2, "shuffle": False}, "shuffle=True"),
        ([ROWS], {"stratify": ROWS == 7}, "Row 7 is the only one"),
        ([ROWS], {"stratify": ROWS % 30}, "30 classes"),
        ([ROWS], {"stratify": np.where(ROWS, 1, np.nan)}, "stratify contains NaN"),
    ],
)
def test_bad_input_is_explained(arrays, options, message):
    with pytest.raises(ValueError, match=message):
        train_test_split(*arrays, **options)


@pytest.mark.parametrize("data", [{1, 2, 3}, {1: 2, 3: 4}, {1: 2, 3: 4}.values(), "abc"], ids=repr)
def test_what_has_no_rows_to_pick_is_refused(data):
    with pytest.raises(TypeError, match="must be an array, a list or a frame"):
        train_test_split(data)
