"""Ordinary least squares."""

from typing import Any, Self

import numpy as np

from fastml._core.parameters import check_flag
from fastml._core.spectrum import column_norms
from fastml._core.threads import thread_count
from fastml._core.types import Data, Floats
from fastml.linear_model._base import LinearModel, one_or_each
from fastml.linear_model._squares import Decomposition


class LinearRegression(LinearModel):
    """Least squares whose fitted values and rank do not depend on the columns' units.

    Where several sets of weights fit equally well, it gives the one of smallest norm.

    Parameters
    ----------
    fit_intercept : bool
    copy_X, n_jobs
        No effect: X is never changed, and the threads are those of numpy's BLAS.

    Attributes
    ----------
    coef_, coef_stderr_ : array of shape (features,), or (targets, features) if y is a table
        The weights and their standard errors, which are NaN if no rows are left over to measure
        the noise. For them, a row's noise has a variance of 1 / `sample_weight` times a constant.
    intercept_, intercept_stderr_ : float, or array of shape (targets,)
    rank_ : int
        The rank of the centred X.
    singular_ : array of shape (min(rows, features),)
        Its singular values, with 0 beyond the rank.

    Examples
    --------
    >>> X = [[0e7, 0], [1e7, 1], [2e7, 0], [3e7, 1], [4e7, 1], [5e7, 0]]
    >>> model = LinearRegression().fit(X, [0, 6, 2, 8, 9, 5])
    >>> model.coef_, model.rank_
    (array([1.e-07, 5.e+00]), 2)
    """

    coef_stderr_: Floats
    intercept_stderr_: Any
    rank_: int
    singular_: Floats

    def __init__(
        self, *, fit_intercept: bool = True, copy_X: bool = True, n_jobs: int | None = None
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit X of shape (rows, features) to y of shape (rows,) or (rows, targets)."""
        check_flag("copy_X", self.copy_X)
        thread_count(self.n_jobs)
        data, is_table = self._check_data(X, y, sample_weight)
        problem = Decomposition(data, rounded=True)
        dtype, rank = data.rows.dtype, len(problem.values)
        coef_stderr, intercept_stderr = _standard_errors(problem)
        singular = np.zeros(min(data.rows.shape), dtype)
        singular[:rank] = problem.values
        return self._set_model(
            X,
            data,
            problem.least_squares,
            is_table,
            coef_stderr_=one_or_each(coef_stderr.astype(dtype), is_table),
            intercept_stderr_=one_or_each(intercept_stderr.astype(dtype), is_table),
            rank_=rank,
            singular_=singular,
        )

    def _keeps_rows(self, targets: int, is_table: bool) -> bool:
        return is_table


def _standard_errors(problem: Decomposition) -> tuple[Floats, Floats]:
    """Those of the weights, as a row for each target, and those of the intercepts."""
    data = problem.data
    spare_rows = data.freedom - len(problem.values)
    if not spare_rows:
        unknown = np.full((data.targets.shape[1], data.features), np.nan)
        return unknown, np.where(data.centre, unknown[:, 0], 0)
    noise = problem.misfit / np.sqrt(spare_rows)
    spectrum = problem.unpenalised
    response = spectrum.right() / spectrum.values[:, None]  # of the weights, to unit noise
    shifts = np.append(response @ data.mean[: data.features], data.centre / data.total_weight**0.5)
    return np.outer(noise, column_norms(response)), noise * column_norms(shifts[:, None])
