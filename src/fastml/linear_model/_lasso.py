"""The lasso, for one alpha or a path of them."""

from typing import Any, Self

import numpy as np

from fastml._core.parameters import Seed, check_choice, check_flag, check_number, check_random_state
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows
from fastml.linear_model._base import LinearModel, one_or_each, training_data
from fastml.linear_model._descent import LassoProblem, Path, Stopping, warn_unless_converged


class LassoModel(LinearModel):
    """The parameters that `Lasso` and `LassoCV` share."""

    max_iter: int
    tol: float
    precompute: bool | str
    copy_X: bool
    random_state: Seed
    selection: str

    dual_gap_: Any
    n_iter_: Any

    def _check_solver(self) -> Stopping:
        if not isinstance(self.precompute, bool):
            check_choice("precompute", self.precompute, ("auto", True, False))
        check_flag("copy_X", self.copy_X)
        check_random_state(self.random_state)
        check_choice("selection", self.selection, ("cyclic", "random"))
        return Stopping.check(self.max_iter, self.tol)


class Lasso(LassoModel):
    """Minimises `|y - Xw|² / (2 * rows) + alpha * |w|₁`, which sets many weights to 0.

    Parameters
    ----------
    alpha : float, at least 0
    fit_intercept : bool
    max_iter : int
        The most sweeps over the working set. Running out of them gives a `ConvergenceWarning`.
    tol : float
        Stop once the objective is provably within `tol` times the variance of y of its least.
    warm_start : bool
        Whether to start from the `coef_` of the last fit.
    precompute, copy_X, random_state, selection
        No effect: the solver chooses its own way to the minimum, the same at every fit.

    Attributes
    ----------
    coef_ : array of shape (features,), or (targets, features) for several targets
    intercept_ : float, or array of shape (targets,) if y is a table
    dual_gap_, n_iter_ : a number, or one for each of several targets
        The bound on the objective's excess, and the sweeps that reached it.

    Examples
    --------
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    >>> Lasso(alpha=0.5).fit(X, [-2.1, -1.9, 1.9, 2.1]).coef_
    array([1.5, 0. ])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | str = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit X of shape (rows, features) to y of shape (rows,) or (rows, targets)."""
        alphas = np.array([check_number("alpha", self.alpha, 0)])
        stopping = self._check_solver()
        start = getattr(self, "coef_", None) if check_flag("warm_start", self.warm_start) else None
        data, is_table = self._check_data(X, y, sample_weight)
        starts = _check_start(start, "With warm_start, coef_", data.targets.shape[1], data.features)
        paths = _solve_each(LassoProblem(data, many_alphas=False), alphas, stopping, starts)
        several = len(paths) > 1
        return self._set_model(
            X,
            data,
            np.column_stack([path.coefs[0] for path in paths]),
            is_table,
            dual_gap_=one_or_each(np.array([path.gaps[0] for path in paths]), several),
            n_iter_=one_or_each(np.array([path.sweeps[0] for path in paths]), several),
        )


def lasso_path(
    X: Data,
    y: Data,
    *,
    eps: float = 1e-3,
    alphas: Data = 100,
    coef_init: Data = None,
    return_n_iter: bool = False,
    max_iter: int = 1000,
    tol: float = 1e-4,
    sample_weight: Data = None,
) -> tuple[Array, ...]:
    """The weights of `Lasso` for many alphas. There is no intercept, so centre X and y first.

    Parameters
    ----------
    X : array of shape (rows, features)
    y : array of shape (rows,)
    eps : float
        The smallest of the chosen alphas over the largest.
    alphas : int, or sequence of floats
        A count chooses them, in equal ratios down from the least that sets every weight to 0.
    coef_init : array of shape (features,)
        The weights to start from.
    return_n_iter : bool
    max_iter, tol, sample_weight
        As in `Lasso`.

    Returns
    -------
    alphas : array, from the largest down
    coefs : array of shape (features, alphas)
    dual_gaps : array of shape (alphas,)
    n_iters : array of shape (alphas,), only with `return_n_iter`

    Examples
    --------
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    >>> alphas, coefs, gaps = lasso_path(X, [-5, -3, 3, 5], alphas=[0.5, 2, 4])
    >>> coefs
    array([[0. , 2. , 3.5],
           [0. , 0. , 0.5]])
    """
    stopping = Stopping.check(max_iter, tol)
    data, is_table = training_data(X, y, sample_weight, centre=False)
    if (targets := data.targets.shape[1]) > 1:
        raise ValueError(f"lasso_path takes one target, but y has {targets}. Call it for each.")
    starts = _check_start(coef_init, "coef_init", 1, data.features)
    problem = LassoProblem(data, many_alphas=True)
    chosen = problem.choose_alphas(100 if alphas is None else alphas, eps)
    (path,) = _solve_each(problem, chosen, stopping, starts)
    coefs = path.coefs.T.astype(data.rows.dtype, copy=False)
    results = (chosen, coefs[None] if is_table else coefs, path.gaps)
    return (*results, path.sweeps) if check_flag("return_n_iter", return_n_iter) else results


def _check_start(start: Data, name: str, targets: int, features: int) -> Floats:
    """The weights to start from, as a row for each target."""
    if start is None:
        return np.zeros((targets, features))
    rows = check_rows(np.atleast_2d(start), name)
    if rows.shape != (targets, features):
        raise ValueError(
            f"{name} must have {features} weights for each of {targets} target(s), but has shape "
            f"{np.shape(start)}. Start afresh, or pass the same columns."
        )
    return rows


def _solve_each(
    problem: LassoProblem, alphas: Floats, stopping: Stopping, starts: Floats
) -> list[Path]:
    paths = [problem.solve(alphas, stopping, target, start) for target, start in enumerate(starts)]
    warn_unless_converged([path.shortfall for path in paths], stopping)
    return paths
