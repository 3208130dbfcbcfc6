"""Ridge regression."""

from typing import Self

from fastml._core.parameters import Seed, check_choice, check_flag, check_number, check_random_state
from fastml._core.types import Data
from fastml.linear_model._base import LinearModel, check_penalties
from fastml.linear_model._squares import solve_ridge


class Ridge(LinearModel):
    """Minimises `|y - Xw|² + alpha * |w|²`, on tall or wide data.

    Parameters
    ----------
    alpha : float, or one for each target
        At least 0, which gives the weights of `LinearRegression`.
    fit_intercept : bool
    solver : "auto", "cholesky" or "svd"
        All mean the exact solution, by the method that the data's condition calls for.
    copy_X, tol, random_state
        No effect: X is never changed, and nothing is approximate or random.

    Attributes
    ----------
    coef_ : array of shape (features,), or (targets, features) for several targets
    intercept_ : float, or array of shape (targets,) if y is a table

    Examples
    --------
    >>> Ridge(alpha=2).fit([[-1], [0], [1]], [0, 3, 6]).predict([[0], [2]])
    array([3., 6.])
    """

    def __init__(
        self,
        alpha: Data = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-4,
        solver: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit X of shape (rows, features) to y of shape (rows,) or (rows, targets)."""
        alphas = check_penalties("alpha", self.alpha)
        check_flag("copy_X", self.copy_X)
        check_number("tol", self.tol, 0)
        check_choice("solver", self.solver, ("auto", "cholesky", "svd"))
        check_random_state(self.random_state)
        data, is_table = self._check_data(X, y, sample_weight)
        if len(alphas) not in (1, targets := data.targets.shape[1]):
            raise ValueError(
                f"alpha holds {len(alphas)} numbers, but y has {targets} target(s). "
                "Pass one number, or one for each target."
            )
        return self._set_model(X, data, solve_ridge(data, alphas), is_table)
