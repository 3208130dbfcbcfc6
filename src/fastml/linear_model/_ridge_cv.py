"""Ridge regression that chooses its own penalty."""

from typing import Any, Self

import numpy as np

from fastml._core.base import Regressor
from fastml._core.centred import Centred
from fastml._core.parameters import check_choice, check_flag
from fastml._core.types import Data, Floats, Indices
from fastml.linear_model._base import LinearModel, check_penalties, one_or_each
from fastml.linear_model._leave_one_out import leave_one_out
from fastml.linear_model._ridge import Ridge
from fastml.linear_model._squares import Decomposition, solve_ridge
from fastml.model_selection._folds import check_cv, checked_splits
from fastml.model_selection._scoring import Scorer, check_scoring


class RidgeCV(LinearModel):
    """`Ridge` with the alpha that predicts unseen rows best.

    One factorisation gives the exact leave-one-out errors for every alpha.

    Parameters
    ----------
    alphas : sequence of floats
        The candidates. Leaving one out needs them above 0. Of equal scores the first wins.
    fit_intercept : bool
    scoring : None, the name of a score, or a function of (model, X, y)
        None is the negative mean squared error when leaving one out, and R² on folds.
    cv : None, a number of folds, a splitter, or (train, test) pairs
        None leaves out each row in turn.
    gcv_mode : None, "auto", "svd" or "eigen"
        No effect: the data's shape and condition choose the factorisation.
    store_cv_results : bool
        Whether to keep `cv_results_`. It needs `cv=None`.
    alpha_per_target : bool
        Whether each target chooses its own alpha. It needs `cv=None`.

    Attributes
    ----------
    alpha_, best_score_ : float, or array of shape (targets,) with `alpha_per_target`
    coef_, intercept_
        As in `Ridge`.
    cv_results_ : array of shape (rows, alphas), or (rows, targets, alphas) if y is a table
        Each row's squared error times its weight, or with `scoring` its prediction.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 1], [4, 0], [5, 1]]
    >>> RidgeCV(alphas=[0.01, 1, 100]).fit(X, [0, 2, 1, 4, 3, 5]).alpha_
    1.0
    """

    alpha_: Any
    best_score_: Any
    cv_results_: Floats

    def __init__(
        self,
        alphas: Data = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: str | Scorer | None = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Fit X to y of shape (rows,) or (rows, targets). `groups` goes to the splitter."""
        alphas = check_penalties("alphas", self.alphas)
        check_choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        for name in ("store_cv_results", "alpha_per_target"):
            if check_flag(name, getattr(self, name)) and self.cv is not None:
                raise ValueError(f"{name}=True works only when leaving one out. Set cv=None.")
        if self.cv is None and groups is not None:
            raise ValueError("groups has no effect when leaving one out. Pass a splitter as cv.")
        scorer = None if self.scoring is None else check_scoring(self.scoring)
        data, is_table = self._check_data(X, y, sample_weight)
        kept = {}
        if self.cv is None:
            _check_leave_one_out(data, alphas)
            problem = Decomposition(data, leverages=True)
            scores, results = self._score_rows(problem, alphas, scorer)
            if self.store_cv_results:
                results = results if is_table else results[:, 0]
                kept["cv_results_"] = results.astype(data.rows.dtype)
        else:
            splits = checked_splits(check_cv(self.cv), X, y, groups)
            by_fold = [_score_fold(data, train, test, alphas, scorer) for train, test in splits]
            scores = np.mean(by_fold, axis=0, keepdims=True)
        if np.isnan(scores).all(axis=1).any():
            raise ValueError(
                "The score of every alpha is NaN. Use larger folds or another scoring."
            )
        best = alphas[np.nanargmax(scores, axis=1)]
        return self._set_model(
            X,
            data,
            problem.solve(best) if self.cv is None else solve_ridge(data, best),
            is_table,
            alpha_=one_or_each(best, len(best) > 1),
            best_score_=one_or_each(np.nanmax(scores, axis=1), len(best) > 1),
            **kept,
        )

    def _score_rows(
        self, problem: Decomposition, alphas: Floats, scorer: Scorer | None
    ) -> tuple[Floats, Floats]:
        """A row of scores for each choice of alpha to be made, and `cv_results_` if needed."""
        data = problem.data
        targets = data.targets.shape[1]
        keep = self.store_cv_results or scorer is not None
        errors = np.empty((data.count if keep else 0, targets, len(alphas)))
        squares = np.zeros(errors.shape[1:])
        for rows, some_targets, some_alphas, block in leave_one_out(problem, alphas):
            squares[some_targets, some_alphas] += np.einsum("ijk,ijk->jk", block, block)
            if keep:
                errors[rows, some_targets, some_alphas] = block
        choices = np.split(np.arange(targets), targets if self.alpha_per_target else 1)
        if scorer is None:
            scores = [-squares[choice].mean(axis=0) / data.count for choice in choices]
            return np.array(scores), np.square(errors, out=errors)
        errors /= np.where(data.roots > 0, data.roots, 1)[:, None, None]
        predictions = np.subtract(data.targets[:, :, None], errors, out=errors)
        scores = [
            [
                _score(scorer, _Echo(), _flat(predicted), data.targets[:, choice], data.weights)
                for predicted in np.moveaxis(predictions[:, choice], 2, 0)
            ]
            for choice in choices
        ]
        return np.array(scores), predictions


class _Echo(Regressor):
    """Shows a scorer predictions that no single model made: they are its X."""

    def predict(self, X: Floats) -> Floats:
        return X


def _check_leave_one_out(data: Centred, alphas: Floats) -> None:
    if not alphas.all():
        raise ValueError("alphas must be above 0 to leave one out. Drop the 0, or pass cv=5.")
    if not data.freedom:
        raise ValueError("Leaving one out needs 2 rows with some weight, but X has 1 sample.")


def _score_fold(
    data: Centred, train: Indices, test: Indices, alphas: Floats, scorer: Scorer | None
) -> list[float]:
    seen, unseen = data.subset(train), data.subset(test)
    problem = Decomposition(seen, rounded=not alphas.all())
    scores = []
    for alpha in alphas:
        model = Ridge(alpha, fit_intercept=data.centre)
        model._set_model(None, seen, problem.solve(alpha), data.targets.shape[1] > 1)
        scores.append(
            _score(scorer or Ridge.score, model, unseen.rows, unseen.targets, unseen.weights)
        )
    return scores


def _score(
    scorer: Scorer, model: Regressor, rows: Floats, targets: Floats, weights: Floats | None
) -> float:
    weighted = {} if weights is None else {"sample_weight": weights}
    return scorer(model, rows, _flat(targets), **weighted)


def _flat(table: Floats) -> Floats:
    return table if table.shape[1] > 1 else table[:, 0]
