"""Choosing k by cross-validation, from one search for each fold."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from fastml._core.metric import MetricLike, check_distances, is_precomputed
from fastml._core.parameters import check_integers, is_word
from fastml._core.types import Array, Data, Floats
from fastml._core.validation import check_rows
from fastml.model_selection._folds import check_cv, checked_splits
from fastml.model_selection._scoring import Scorer, check_scoring
from fastml.neighbors._models import KNeighborsClassifier, KNeighborsRegressor, NeighborsPredictor
from fastml.neighbors._voting import Weighting, check_weighting


class _Tuned(NeighborsPredictor):
    _plain: ClassVar[type[NeighborsPredictor]]
    n_neighbors_: int
    best_score_: float
    scores_: Floats
    cv_results_: dict[str, Array]

    def __init__(
        self,
        n_neighbors: Iterable[int] = (1, 3, 5, 7, 9),
        cv: Any = 5,
        *,
        scoring: str | Scorer | None = None,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: MetricLike = "minkowski",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.n_neighbors = n_neighbors
        self.cv = cv
        self.scoring = scoring

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Score every k, and fit all rows with the best. `groups` goes to the splitter."""
        ks = check_integers("n_neighbors", self.n_neighbors, minimum=1)
        scorer = check_scoring(self.scoring)
        check_weighting(self.weights)
        rows = check_rows(X)
        learned = self._learn(y, len(rows))
        y = learned["classes_"][learned["_y"]] if "classes_" in learned else learned["_y"]

        if precomputed := is_precomputed(self.metric):
            check_distances(rows, "X", len(rows))

        named = is_word(self.cv, "loo")
        splitter = None if named else check_cv(self.cv, y, classifier="classes_" in learned)
        if splitter is None or _leaves_one_out(splitter, len(rows)):
            folds = [self._score_fold(ks, scorer, rows, y, None, y)]
        else:
            folds = []
            for train, test in checked_splits(splitter, rows, y, groups):
                columns = train if precomputed else slice(None)
                known, new = rows[train][:, columns], rows[test][:, columns]
                folds.append(self._score_fold(ks, scorer, known, y[train], new, y[test]))
        scores = np.ascontiguousarray(np.transpose(folds))
        means = scores.mean(axis=1)
        if np.isnan(means).any():
            raise ValueError("A fold has no score, as R² has none for one row. Use larger folds.")
        results = {
            "param_n_neighbors": np.array(ks),
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": np.sort(-means).searchsorted(-means) + 1,
        }
        k = ks[means.argmax()]
        tuned = {"n_neighbors_": k, "best_score_": float(means.max()), "scores_": means}
        return self._fit_rows(X, rows, k, cv_results_=results, **tuned, **learned)

    def _usual_k(self) -> int:
        return self.n_neighbors_

    def _score_fold(
        self,
        ks: list[int],
        scorer: Scorer,
        X: Floats,
        y: Array,
        X_test: Floats | None,
        y_test: Array,
    ) -> list[float]:
        """The first k of the nearest max(ks) rows are the nearest k, so one search serves all."""
        if max(ks) > (known := len(X) - (X_test is None)):
            raise ValueError(
                f"n_neighbors goes up to {max(ks)}, but a fold trains on {known} sample(s). "
                "Try smaller values."
            )
        params = {name: getattr(self, name) for name in self._plain._defaults()}
        model = self._plain(**params).set_params(n_neighbors=max(ks)).fit(X, y)
        distances, indices = model.kneighbors(X_test)
        asked = X if X_test is None else X_test

        def score(k: int) -> float:
            candidate = copy.copy(model).set_params(n_neighbors=k)

            def voters(rows: Data) -> tuple[Array, Floats | None]:
                if rows is asked:
                    return model._voters_among(distances[:, :k], indices[:, :k])
                return model._voters_among(*model.kneighbors(rows, k))

            vars(candidate)["_voters"] = voters
            return scorer(candidate, asked, y_test)

        return list(map(score, ks))


def _leaves_one_out(splitter: Any, count: int) -> bool:
    kind = type(splitter).__name__
    return kind == "LeaveOneOut" or (kind == "KFold" and splitter.n_splits == count)


class KNeighborsClassifierCV(_Tuned, KNeighborsClassifier):
    """`KNeighborsClassifier` with the k that scores best in cross-validation.

    The scores equal those of `GridSearchCV`, and take one search for each fold.

    Parameters
    ----------
    n_neighbors : sequence of int
        The values to try. Of equally good ones, the first wins.
    cv : int, splitter, (train, test) pairs or "loo"
        A number gives stratified folds. Leave-one-out ("loo", `LeaveOneOut()` or `KFold(n)`)
        takes one search in all, and scores all its predictions together as one fold.
    scoring : str or callable, optional
        As for `cross_val_score`. The default is the model's `score`.
    weights, algorithm, leaf_size, p, metric, metric_params, n_jobs
        As for `KNeighborsClassifier`.

    Attributes
    ----------
    n_neighbors_ : int
        The best k, which the model then uses.
    best_score_ : float
        Its mean score.
    scores_ : array with the mean score of each k
    cv_results_ : dict of arrays, under the names that `GridSearchCV` gives them

    Examples
    --------
    >>> X, y = [[0], [1], [2], [2.5], [8], [9], [10]], [0, 0, 0, 1, 1, 1, 1]
    >>> model = KNeighborsClassifierCV([1, 3], cv="loo").fit(X, y)
    >>> model.n_neighbors_, model.scores_.round(2)
    (3, array([0.71, 0.86]))
    """

    _plain = KNeighborsClassifier


class KNeighborsRegressorCV(_Tuned, KNeighborsRegressor):
    """`KNeighborsRegressor` with the k that scores best in cross-validation.

    The parameters and attributes are those of `KNeighborsClassifierCV`, but folds are not
    stratified.

    Examples
    --------
    >>> X = [[x] for x in range(8)]
    >>> KNeighborsRegressorCV([1, 2, 4], cv="loo").fit(X, range(8)).n_neighbors_
    2
    """

    _plain = KNeighborsRegressor
