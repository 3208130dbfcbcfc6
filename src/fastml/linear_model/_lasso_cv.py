"""The lasso that chooses its own penalty."""

from functools import partial
from typing import Any, Self

import numpy as np

from fastml._core.centred import Centred
from fastml._core.parameters import Seed
from fastml._core.threads import run, thread_count
from fastml._core.types import Data, Floats
from fastml.linear_model._descent import LassoProblem, Stopping, warn_unless_converged
from fastml.linear_model._lasso import LassoModel
from fastml.linear_model._squares import residuals
from fastml.model_selection._folds import check_cv, checked_splits

_SMALL = 20_000  # with fewer values in X, the folds' threads only queue for the GIL


class LassoCV(LassoModel):
    """`Lasso` with the alpha that has the least mean squared error on unseen folds.

    Parameters
    ----------
    eps, alphas
        The candidates, as in `lasso_path`. Of equal errors the largest alpha wins.
    cv : None, a number of folds, a splitter, or (train, test) pairs
        None is 5 folds.
    n_jobs : int or None
        The most folds to solve at once. None is one for each of fastml's threads.
    fit_intercept, max_iter, tol, precompute, copy_X, random_state, selection
        As in `Lasso`.

    Attributes
    ----------
    alpha_ : float
    alphas_ : array, from the largest down
    mse_path_ : array of shape (alphas, folds)
    coef_, intercept_, dual_gap_, n_iter_
        Those of `Lasso` with `alpha_`, on all the rows.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 200))
    >>> y = 3 * X[:, 7] - 2 * X[:, 40] + rng.standard_normal(60) / 10
    >>> np.flatnonzero(np.abs(LassoCV().fit(X, y).coef_) > 0.1)
    array([ 7, 40])
    """

    alpha_: float
    alphas_: Floats
    mse_path_: Floats

    _several_targets = False

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Data = 100,
        fit_intercept: bool = True,
        precompute: bool | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Fit X of shape (rows, features) to y of shape (rows,). `groups` goes to the splitter."""
        stopping, threads = self._check_solver(), thread_count(self.n_jobs)
        data, _ = self._check_data(X, y, sample_weight)
        splits = list(checked_splits(check_cv(self.cv), X, y, groups))
        problem = LassoProblem(data, many_alphas=True)
        alphas = problem.choose_alphas(self.alphas, self.eps)
        test = partial(_test_fold, data, alphas, stopping)
        folds = run(test, splits, threads if data.rows.size > _SMALL else 1)
        errors = np.column_stack([errors for errors, _ in folds])
        best = int(errors.mean(axis=1).argmin())
        path = problem.solve(alphas[: best + 1], stopping)
        warn_unless_converged([path.shortfall, *(shortfall for _, shortfall in folds)], stopping)
        return self._set_model(
            X,
            data,
            path.coefs[-1][:, None],
            False,
            alpha_=float(alphas[best]),
            alphas_=alphas,
            mse_path_=errors,
            dual_gap_=path.gaps[-1],
            n_iter_=int(path.sweeps[-1]),
        )


def _test_fold(
    data: Centred, alphas: Floats, stopping: Stopping, split: Any
) -> tuple[Floats, tuple[float, float]]:
    """The mean squared error for each alpha, and the path's shortfall."""
    seen, unseen = map(data.subset, split)
    path = LassoProblem(seen, many_alphas=True).solve(alphas, stopping)
    coefs = path.coefs.T
    # The error is the spread of the residuals plus the square of their mean.
    offset = (unseen.origin - seen.origin) + (unseen.remainder - seen.remainder)
    squares = sum(np.square(residuals(block, coefs)).sum(axis=0) for _, block in unseen.blocks())
    bias = residuals(offset[None], coefs)[0]
    return squares / unseen.total_weight + np.square(bias), path.shortfall
