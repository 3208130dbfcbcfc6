"""The split of a regressor's squared error into bias and variance."""

from typing import Any, NamedTuple

import numpy as np

from fastml._core.base import clone
from fastml._core.parameters import Seed, check_integer, check_random_state
from fastml._core.running import RunningMoments
from fastml._core.samples import count_samples, take_samples
from fastml._core.targets import check_targets
from fastml._core.types import Data


class BiasVariance(NamedTuple):
    """Means over the test rows and the targets. `error` is `bias_squared + variance`."""

    error: float
    bias_squared: float
    variance: float


def bias_variance(
    estimator: Any,
    X_train: Data,
    y_train: Data,
    X_test: Data,
    y_test: Data,
    *,
    n_rounds: int = 200,
    random_state: Seed = None,
) -> BiasVariance:
    """Fit copies of a regressor to bootstrap samples, and split their squared error on test rows.

    Parameters
    ----------
    estimator : any library's regressor or pipeline
        It is left as it is.
    X_train, y_train, X_test, y_test
        X goes to the estimator in the container that it came in.
    n_rounds : int, at least 2
        The number of samples, each of as many rows as X_train, drawn with replacement.
    random_state : int, RandomState, Generator or None

    Returns
    -------
    error : float
        The mean squared error of the fitted copies.
    bias_squared : float
        That of their mean prediction. It includes the noise in y_test.
    variance : float
        The mean squared distance of a prediction from that mean.

    Examples
    --------
    >>> from fastml.linear_model import LinearRegression
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> y = X[:, 0] ** 2
    >>> split = bias_variance(LinearRegression(), X[::2], y[::2], X[1::2], y[1::2], random_state=0)
    >>> round(split.bias_squared, 2), round(split.variance, 2)
    (0.09, 0.0)
    """
    rounds = check_integer("n_rounds", n_rounds, minimum=2)
    random = check_random_state(random_state)
    if isinstance(estimator, type) or not all(hasattr(estimator, m) for m in ("fit", "predict")):
        raise TypeError(f"estimator must be an object with fit and predict, not {estimator!r}.")
    count = count_samples(X_train=X_train, y_train=y_train)
    check_targets(y_train, count, "y_train")
    true = check_targets(y_test, count_samples(X_test=X_test), "y_test")
    true = true.reshape(len(true), -1)
    errors = RunningMoments()
    for _ in range(rounds):
        rows = random.choice(count, count)
        model = clone(estimator)
        model.fit(take_samples(X_train, rows), take_samples(y_train, rows))
        predicted = check_targets(model.predict(X_test), len(true), "the prediction")
        if predicted.size != true.size:
            raise ValueError(
                f"y_test has {true.shape[1]} target(s), but the prediction has shape "
                f"{predicted.shape}. y_train and y_test must have the same columns."
            )
        errors.add(np.subtract(predicted.reshape(true.shape), true, dtype=np.float64))
    bias_squared, variance = float(np.square(errors.mean).mean()), float(errors.variance.mean())
    return BiasVariance(bias_squared + variance, bias_squared, variance)
