"""Products of features."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import combinations, combinations_with_replacement
from math import comb, inf
from typing import Any, Self

import numpy as np

from fastml._core.base import Transformer, changed_error
from fastml._core.parameters import check_choice, check_flag, check_integer, is_several
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Indices
from fastml._core.validation import check_rows, copy_as
from fastml._kernels import columns

MOST_FACTORS = 50_000_000  # output columns times the highest degree


class PolynomialFeatures(Transformer):
    """Every product of the features up to a degree: a, b become 1, a, b, a², ab, b².

    Parameters
    ----------
    degree : int or (lowest, highest)
        The output's columns times the highest degree may be at most 50 million.
    interaction_only : bool
        Whether to leave out the products that use a feature twice.
    include_bias : bool
        Whether to start with a column of ones.
    order : "C" or "F"
        The memory layout of the output.

    Attributes
    ----------
    n_output_features_ : int
    powers_ : array of shape (n_output_features_, n_features_in_)
        The exponent of each feature in each product.

    Examples
    --------
    >>> PolynomialFeatures(2).fit_transform([[2, 3]])
    array([[1., 2., 3., 4., 6., 9.]])
    """

    n_output_features_: int
    _runs: Indices  # as `columns.products` takes them
    _bias: bool
    _sizes: tuple[int, int]  # the columns that the runs read and write

    def __init__(
        self,
        degree: int | tuple[int, int] = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: str = "C",
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.order = order

    def fit(self, X: Data, y: Data = None) -> Self:
        """List the products for X, of shape (n_samples, n_features)."""
        check_choice("order", self.order, ("C", "F"))
        distinct = check_flag("interaction_only", self.interaction_only)
        bias = check_flag("include_bias", self.include_bias)
        width = check_rows(X).shape[1]
        lowest, highest = self._check_degree()
        degrees = range(max(lowest, 1), (min(highest, width) if distinct else highest) + 1)
        count = bias + _count_products(width, degrees, distinct)
        if not count:
            raise ValueError(
                f"degree={self.degree} leaves no products of {width} feature(s), and "
                "include_bias=False no column of ones. Change either."
            )
        runs = _list_runs(width, degrees, distinct)
        return self._set_fitted(
            X, width, n_output_features_=count, _runs=runs, _bias=bias, _sizes=(width, count)
        )

    def transform(self, X: Data) -> Any:
        """The products, of shape (n_samples, n_output_features_)."""
        rows = self._check_new_rows(X)
        if self._sizes != (self.n_features_in_, self.n_output_features_):
            raise changed_error("n_features_in_ or n_output_features_")
        out = np.empty((len(rows), self.n_output_features_), rows.dtype)
        task = partial(columns.products, rows, self._runs, self._bias, out)
        run_chunks(task, len(rows), out.shape[1] + self._runs.size)
        return self._output(copy_as(out.T, out.dtype).T if self.order == "F" else out, X)

    @property
    def powers_(self) -> Array:
        self._require_fit()
        powers = np.zeros((self.n_output_features_, self.n_features_in_), np.int64)
        for row, product in zip(powers, self._products(), strict=True):
            row[list(product)] = list(product.values())
        return powers

    def _output_names(self, names: list[str]) -> list[str]:
        def name(column: int, power: int) -> str:
            return f"{names[column]}^{power}" if power > 1 else str(names[column])

        return [" ".join(map(name, each, each.values())) or "1" for each in self._products()]

    def _products(self) -> Iterator[Counter[int]]:
        """For each output column, the power of each feature in it."""
        if self._bias:
            yield Counter()
        for first, *padded in self._runs.tolist():
            shared = padded[: padded.index(-1)]
            yield from (Counter([*shared, last]) for last in range(first, self.n_features_in_))

    def _check_degree(self) -> tuple[int, int]:
        ends: Any = self.degree if is_several(self.degree) else (0, self.degree)
        degrees = [check_integer("degree", end, 0, inf) for end in ends]
        if len(degrees) != 2 or degrees[0] > degrees[1]:
            raise ValueError(f"degree must be an integer or (lowest, highest), not {self.degree}.")
        return degrees[0], degrees[1]


def _count_products(width: int, degrees: range, distinct: bool) -> int:
    count, highest = 0, degrees.stop - 1
    for degree in degrees:
        if highest <= MOST_FACTORS:
            count += comb(width if distinct else width + degree - 1, degree)
        if max(count, 1) * highest > MOST_FACTORS:
            raise ValueError(
                f"Products of {width} feature(s) up to degree {highest} are too many: columns "
                f"times degree may be at most {MOST_FACTORS:,}. Lower the degree, or select "
                "features first."
            )
    return count


def _list_runs(width: int, degrees: range, distinct: bool) -> Indices:
    """A run is the products that differ only in their last factor, which is their highest."""
    choose = combinations if distinct else combinations_with_replacement
    size = degrees.stop if degrees else 1
    runs = (
        (shared[-1] + distinct if shared else 0, *shared, *[-1] * (size - degree))
        for degree in degrees
        for shared in choose(range(width - distinct), degree - 1)
    )
    return np.fromiter(runs, np.dtype((np.intp, (size,))))
