"""Scorers: functions of a fitted model, X and y, for which higher is better."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from fastml import metrics
from fastml._core.types import Data
from fastml._core.validation import as_floats

Scorer: TypeAlias = Callable[..., float]


def check_scoring(scoring: str | Scorer | None) -> Scorer:
    """The scorer with one of scikit-learn's names. None is the model's own `score`."""
    if scoring is None:
        return lambda model, *data: model.score(*data)
    if callable(scoring):
        return lambda *data, **weights: _check_score(scoring(*data, **weights))
    if not isinstance(scoring, str) or scoring not in _SCORERS:
        raise ValueError(
            f"scoring must be a function of (model, X, y) or one of {', '.join(_SCORERS)}, not "
            f"{scoring!r}. sklearn.metrics.get_scorer(name) makes such a function for other names."
        )
    return _SCORERS[scoring]


def _check_score(score: Any) -> float:
    value = as_floats(score, "The result of scoring")
    if score is None or value.size != 1:
        raise ValueError(f"scoring must return one number, not {score!r}.")
    return value.item()


def _of_predictions(metric: Scorer, sign: int = 1, **options: Any) -> Scorer:
    return lambda model, X, y, **weights: sign * metric(y, model.predict(X), **options, **weights)


def _of_ranking(metric: Scorer, model: Any, X: Data, y: Data) -> float:
    """Of two classes the greater is the positive one, as in `decision_function`."""
    if hasattr(model, "decision_function"):
        return metric(y, model.decision_function(X))
    return _of_probabilities(metric, model, X, y)


def _of_probabilities(metric: Scorer, model: Any, X: Data, y: Data) -> float:
    probabilities = model.predict_proba(X)
    return metric(y, probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities)


def _average_precision(model: Any, X: Data, y: Data) -> float:
    pos_label = model.classes_[1] if len(model.classes_) == 2 else 1
    return _of_ranking(partial(metrics.average_precision_score, pos_label=pos_label), model, X, y)


_SCORERS: dict[str, Scorer] = {
    "accuracy": _of_predictions(metrics.accuracy_score),
    **{
        name if average == "binary" else f"{name}_{average}": _of_predictions(
            getattr(metrics, f"{name}_score"), average=average
        )
        for name in ("precision", "recall", "f1")
        for average in ("binary", "micro", "macro", "weighted")
    },
    "average_precision": _average_precision,
    "roc_auc": partial(_of_ranking, metrics.roc_auc_score),
    **{
        f"roc_auc_{scheme}{suffix}": partial(
            _of_probabilities, partial(metrics.roc_auc_score, multi_class=scheme, average=average)
        )
        for scheme in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    "r2": _of_predictions(metrics.r2_score),
    "neg_mean_absolute_error": _of_predictions(metrics.mean_absolute_error, -1),
    "neg_mean_squared_error": _of_predictions(metrics.mean_squared_error, -1),
    "neg_root_mean_squared_error": _of_predictions(metrics.root_mean_squared_error, -1),
}
