"""Bayesian linear regression."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from fastml._core.centred import block_height, check_side, spans
from fastml._core.parameters import (
    Seed,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from fastml._core.running import RunningMoments
from fastml._core.types import Data, Floats
from fastml._core.validation import as_floats
from fastml._core.warn import warn
from fastml.exceptions import ConvergenceWarning
from fastml.linear_model._base import LinearModel
from fastml.linear_model._evidence import Precision, maximise_evidence
from fastml.linear_model._posterior import RelatedSpread, Spread, find_spread
from fastml.linear_model._squares import Decomposition


class Expectation(NamedTuple):
    """A Monte Carlo mean and its standard error."""

    mean: Any
    error: Any


class BayesianRidge(LinearModel):
    """The Gaussian posterior over the weights of `y = Xw + noise`.

    The noise has precision (1 / variance) alpha, each weight has a prior of mean 0 and precision
    lambda, and the intercept's prior is flat. Unless fixed, the precisions maximise the evidence.

    Parameters
    ----------
    max_iter : int
        The most updates of the precisions. Running out of them gives a `ConvergenceWarning`.
    tol : float
        Stop once an update moves the weights by less than this, both in sum and relatively.
    alpha_1, alpha_2, lambda_1, lambda_2 : float
        The shapes and rates of the Gamma priors on alpha and on lambda.
    alpha_init, lambda_init : float or None
        Where the search starts.
    alpha_fixed, lambda_fixed : float or None
        A known precision, which is then not learned.
    compute_score : bool
        Whether to keep `scores_`.
    fit_intercept : bool
    copy_X : bool
        No effect: X is never changed.

    Attributes
    ----------
    coef_ : array of shape (features,)
        The posterior mean. `sigma_` is the covariance.
    intercept_, alpha_, lambda_ : float
    X_offset_ : array of shape (features,)
        The mean row, or zeros without an intercept.
    n_iter_ : int
    scores_ : array of shape (n_iter_ + 1,)
        The log evidence plus the log of the Gamma priors, at the start and after each update.

    Examples
    --------
    >>> model = BayesianRidge(alpha_fixed=1, lambda_fixed=2).fit([[-1], [0], [1]], [0, 4, 8])
    >>> model.coef_, model.sigma_
    (array([2.]), array([[0.25]]))
    >>> chance, error = model.expectation(lambda w: w[0] > 1.5, random_state=0)
    >>> print(f"{chance:.2f} ± {error:.3f}")
    0.84 ± 0.004
    """

    alpha_: float
    lambda_: float
    X_offset_: Floats
    n_iter_: int
    scores_: Floats

    _several_targets = False
    _factors: tuple[Any, ...]  # the fields of `_spread`, since a pickle holds only plain values
    _has_relations: bool
    _mean_row: Floats
    _least_variance: float  # that of a prediction at the mean row

    def __init__(
        self,
        *,
        max_iter: int = 300,
        tol: float = 1e-3,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        alpha_fixed: float | None = None,
        lambda_fixed: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        copy_X: bool = True,
    ) -> None:
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_1 = alpha_1
        self.alpha_2 = alpha_2
        self.lambda_1 = lambda_1
        self.lambda_2 = lambda_2
        self.alpha_init = alpha_init
        self.lambda_init = lambda_init
        self.alpha_fixed = alpha_fixed
        self.lambda_fixed = lambda_fixed
        self.compute_score = compute_score
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit X of shape (rows, features) to y of shape (rows,). A weight counts as repeats."""
        max_iter = check_integer("max_iter", self.max_iter, minimum=1)
        tol = check_number("tol", self.tol, 0)
        noise, prior = self._check_precision("alpha"), self._check_precision("lambda")
        keep_scores = check_flag("compute_score", self.compute_score)
        check_flag("copy_X", self.copy_X)
        data, _ = self._check_data(X, y, sample_weight)
        problem = Decomposition(data)
        best = maximise_evidence(problem, noise, prior, max_iter, tol)
        if not best.converged and not (noise.fixed and prior.fixed):
            message = f"The precisions still move after max_iter={max_iter} updates. Raise it."
            warn(ConvergenceWarning(message))
        spread = find_spread(problem, best.noise, best.prior)
        mean_row = data.mean[: data.features]
        return self._set_model(
            X,
            data,
            problem.solve(best.prior / best.noise),
            False,
            alpha_=float(best.noise),
            lambda_=float(best.prior),
            X_offset_=mean_row.astype(data.rows.dtype),
            n_iter_=len(best.scores) - 1,
            scores_=np.array(best.scores if keep_scores else []),
            _factors=tuple(spread),
            _has_relations=isinstance(spread, RelatedSpread),
            _mean_row=mean_row,
            _least_variance=(1 + data.centre / data.total_weight) / best.noise,
        )

    @property
    def sigma_(self) -> Floats:
        """The posterior covariance of the weights, formed anew at each use."""
        self._require_fit()
        check_side(self.n_features_in_, "columns")
        return self._spread.covariance().astype(self.coef_.dtype, copy=False)

    def predict(self, X: Data, return_std: bool = False) -> Any:
        """The mean of a new y at each row, and with `return_std` its standard deviation.

        That includes the noise, whose variance is `1 / alpha_`, and the doubt in the intercept.
        """
        rows = self._check_new_rows(X, finite=False, columns=True)
        mean = self._predict(rows, X)
        if not check_flag("return_std", return_std):
            return mean
        variances = self._spread.variances(rows, self._mean_row)
        variances += self._least_variance
        return mean, np.sqrt(variances, out=variances).astype(mean.dtype, copy=False)

    def sample_posterior(self, n: int = 1, random_state: Seed = None) -> Floats:
        """Independent draws of the weights, in an array of shape (n, features)."""
        self._require_fit()
        count, random = check_integer("n", n, minimum=1), check_random_state(random_state)
        draws = self._spread.departures(random.standard_normal((count, self.n_features_in_)))
        draws += self.coef_
        return draws.astype(self.coef_.dtype, copy=False)

    def expectation(
        self, f: Callable[[Floats], Data], n: int = 10_000, random_state: Seed = None
    ) -> Expectation:
        """The posterior mean of `f(weights)` over n draws, and the standard error of that mean.

        `f` takes one vector of weights, and returns a number, a truth value or an array.
        """
        self._require_fit()
        count, random = check_integer("n", n, minimum=2), check_random_state(random_state)
        if not callable(f):
            raise TypeError(f"f must be a function of the weights, not {f!r}.")
        moments = RunningMoments()
        for span in spans(count, block_height(self.n_features_in_)):
            for weights in self.sample_posterior(span.stop - span.start, random):
                if not np.isfinite(value := as_floats(f(weights), "f(weights)")).all():
                    raise ValueError(f"f returned NaN or infinity for the weights {weights}.")
                moments.add(value)
        return Expectation(moments.mean, np.sqrt(moments.variance / (count - 1)))

    @property
    def _spread(self) -> Spread | RelatedSpread:
        return (RelatedSpread if self._has_relations else Spread)(*self._factors)

    def _check_precision(self, name: str) -> Precision:
        """What is known of "alpha" or "lambda"."""
        shape, rate = (
            check_number(key, getattr(self, key), 0, 1e100) for key in (f"{name}_1", f"{name}_2")
        )
        start, fixed = (
            None
            if (value := getattr(self, key)) is None
            else check_number(key, value, 0, exclusive=True)
            for key in (f"{name}_init", f"{name}_fixed")
        )
        if start and fixed:
            raise ValueError(f"{name}_init has no effect beside {name}_fixed. Pass only one.")
        return Precision(shape, rate, fixed, start or fixed)
