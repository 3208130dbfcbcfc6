"""Scorers: functions of a fitted model, X and y, for which higher is better."""

from collections.abc import Callable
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


def _predictions(model: Any, X: Data) -> Any:
    return model.predict(X)


def _probabilities(model: Any, X: Data, positive: int = 1) -> Any:
    """A column for each class, or of two classes only that of the positive one."""
    probabilities = model.predict_proba(X)
    return probabilities[:, positive] if probabilities.shape[1] == 2 else probabilities


def _ranking(model: Any, X: Data, positive: int = 1) -> Any:
    if not hasattr(model, "decision_function"):
        return _probabilities(model, X, positive)
    return model.decision_function(X) * (1 if positive else -1)


def _scorer(metric: Scorer, ask: Scorer = _predictions, sign: int = 1, **options: Any) -> Scorer:
    """`metric` between y and what `ask` gets from the model."""
    return lambda model, X, y, **weights: sign * metric(y, ask(model, X), **options, **weights)


def _average_precision(model: Any, X: Data, y: Data) -> float:
    """Of two classes, the positive one is 1, as in the metric, or failing that the greater."""
    classes = list(model.classes_)
    if len(classes) != 2:
        return float(metrics.average_precision_score(y, _ranking(model, X)))
    positive = 0 if classes[0] == 1 else 1
    scores = _ranking(model, X, positive)
    return float(metrics.average_precision_score(y, scores, pos_label=classes[positive]))


_SCORERS: dict[str, Scorer] = {
    "accuracy": _scorer(metrics.accuracy_score),
    **{
        name if average == "binary" else f"{name}_{average}": _scorer(
            getattr(metrics, f"{name}_score"), average=average
        )
        for name in ("precision", "recall", "f1")
        for average in ("binary", "micro", "macro", "weighted")
    },
    "average_precision": _average_precision,
    "roc_auc": _scorer(metrics.roc_auc_score, _ranking),
    **{
        f"roc_auc_{scheme}{suffix}": _scorer(
            metrics.roc_auc_score, _probabilities, multi_class=scheme, average=average
        )
        for scheme in ("ovr", "ovo")
        for suffix, average in (("", "macro"), ("_weighted", "weighted"))
    },
    "r2": _scorer(metrics.r2_score),
    "neg_mean_absolute_error": _scorer(metrics.mean_absolute_error, sign=-1),
    "neg_mean_squared_error": _scorer(metrics.mean_squared_error, sign=-1),
    "neg_root_mean_squared_error": _scorer(metrics.root_mean_squared_error, sign=-1),
}
