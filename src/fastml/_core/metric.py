"""Every metric, defined once: a row transform, an order p and a final map.

To add one, write a function like those below and enter it in `DEFINITIONS`. Matrices, every search
and the silhouette then serve it.
"""

import math
import operator
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastml._core.columns import Moments, column_moments
from fastml._core.parameters import check_flag, check_number
from fastml._core.threads import run_chunks
from fastml._core.totals import Samples, total
from fastml._core.types import Data, Floats
from fastml._core.validation import as_floats, check_rows, check_vector, check_weights
from fastml._kernels import transform

MetricLike: TypeAlias = str | Callable[..., float]


class Final(IntEnum):
    """From the sum of |gap|^p to the distance."""

    ROOT = 0
    SUM = 1
    HALF = 2  # one minus the cosine, for unit vectors
    ARC = 3  # the angle, for unit vectors
    RANK = 4  # the sum as ROOT and ARC form it, which orders the rows that they report as equal


class Transform(NamedTuple):
    kernel: Callable[..., bool]
    arguments: tuple[Floats | None, ...]
    width: int  # of a transformed row
    cost: float  # of transforming one


class Metric(NamedTuple):
    """A metric that the kernels compute."""

    p: float
    final: Final = Final.ROOT
    transform: Transform | None = None

    def prepare(self, rows: Floats, name: str, n_jobs: int | None = None) -> Floats:
        """The rows as the kernels take them."""
        if self.transform is None:
            return rows
        if self.final is Final.ARC:
            rows = _check_radians(rows, name)
        kernel, arguments, width, cost = self.transform
        out = np.empty((len(rows), width), rows.dtype)
        if not all(run_chunks(partial(kernel, rows, *arguments, out), len(rows), cost, n_jobs)):
            raise ValueError(f"{name} overflows {rows.dtype} once weighted. Use smaller units.")
        return out

    @property
    def term_cost(self) -> float:
        """Rough nanoseconds for one float64 feature of one pair of rows."""
        p = self.p
        return 0.018 if p in (1, 2, math.inf) else 0.15 if p <= 12 and 2 * p % 1 == 0 else 1.2

    def cost(self, rows: Floats) -> float:
        """Rough nanoseconds for one distance between prepared rows like these."""
        terms: float = (rows.shape[1] + 20) * rows.itemsize / 8
        return terms * self.term_cost + 8 * (self.final is Final.ARC)


class PythonMetric(NamedTuple):
    """A user's function of two rows."""

    function: Callable[[Floats, Floats], float]

    def between(self, row: Floats, others: Floats) -> Floats:
        row = row.copy()  # the function is free to write to its arguments
        results = [self.function(row.copy(), other) for other in others.copy()]
        values = as_floats(results, "The result of metric").astype(row.dtype, copy=False)
        if values.size != len(others) or np.isnan(values).any():
            raise ValueError("metric must return one number for two rows, and never NaN.")
        return values.ravel()


class Precomputed(NamedTuple):
    """The rows are the distances."""


AnyMetric: TypeAlias = Metric | PythonMetric | Precomputed


def resolve_metric(
    metric: MetricLike | Metric, params: Mapping[str, Any], samples: Samples
) -> AnyMetric:
    """The metric that a user named, for rows like the finite samples, which give its defaults."""
    if isinstance(metric, Metric):
        return metric
    if callable(metric):
        return PythonMetric(partial(metric, **params))
    check_metric(metric)
    define = DEFINITIONS[metric.lower()]
    for name in params:
        if name not in (known := define.__kwdefaults__ or ()):
            raise TypeError(
                f"metric={metric!r} has no parameter {name!r}. "
                f"It takes {', '.join(known) or 'none'}."
            )
    return define(samples, **params)


def check_metric(metric: MetricLike | Metric) -> None:
    named = isinstance(metric, str) and metric.lower() in DEFINITIONS
    if not (named or callable(metric) or isinstance(metric, Metric)):
        raise ValueError(
            f"Unknown metric {metric!r}. Pass a function of two rows, or one of: "
            f"{', '.join(DEFINITIONS)}."
        )


def is_precomputed(metric: object) -> bool:
    return isinstance(metric, str) and metric.lower() == "precomputed"


def check_distances(distances: Floats, name: str, columns: int) -> Floats:
    """A matrix given as `metric="precomputed"`."""
    check_distance_shape(distances.shape, name, columns)
    if distances.min() < 0:
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        raise ValueError(
            f"Negative values in data: {name} has one at row {row}, column {column}, "
            "but with metric='precomputed' it must hold distances."
        )
    return distances


def check_distance_shape(shape: tuple[int, ...], name: str, columns: int) -> None:
    if shape[1] != columns:
        raise ValueError(
            f"With metric='precomputed', {name} must hold distances to {columns} rows, "
            f"but has shape {shape}."
        )


def minkowski(samples: Samples, *, p: float = 2, w: Data = None) -> Metric:
    return _weighted(samples, check_number("p", p, 0, exclusive=True, infinite=True), w)


def manhattan(samples: Samples, *, w: Data = None) -> Metric:
    return _weighted(samples, 1, w)


def euclidean(samples: Samples, *, w: Data = None, squared: bool = False) -> Metric:
    metric = _weighted(samples, 2, w)
    return metric._replace(final=Final.SUM) if check_flag("squared", squared) else metric


def sqeuclidean(samples: Samples, *, w: Data = None) -> Metric:
    return euclidean(samples, w=w, squared=True)


def chebyshev(samples: Samples, *, w: Data = None) -> Metric:
    return _weighted(samples, math.inf, w)


def seuclidean(samples: Samples, *, V: Data = None) -> Metric:
    if V is None:
        return Metric(2, transform=_stretch(samples, 1 / _means_and_deviations(samples, "V")[1]))
    variances = check_vector(V, "V", samples[0].shape[1])
    if variances.min() <= 0:
        raise ValueError(f"V[{variances.argmin()}] is {variances.min()}, but must be above 0.")
    return Metric(2, transform=_stretch(samples, 1 / np.sqrt(variances)))


def mahalanobis(samples: Samples, *, VI: Data = None) -> Metric:
    factor = _whitening(samples) if VI is None else _factor(VI, samples[0].shape[1])
    width, rank = factor.shape
    padded = np.zeros((width, rank + -rank % 16))
    padded[:, :rank] = factor
    arguments = (_centre(samples), padded)
    return Metric(2, transform=Transform(transform.project, arguments, rank, padded.size / 10))


def cosine(samples: Samples, *, w: Data = None) -> Metric:
    return _angular(samples, w, centred=False)


def correlation(samples: Samples, *, w: Data = None) -> Metric:
    return _angular(samples, w, centred=True)


def haversine(samples: Samples) -> Metric:
    return Metric(2, Final.ARC, Transform(transform.sphere, (), 3, 40))


def precomputed(samples: Samples) -> Precomputed:
    return Precomputed()


DEFINITIONS: dict[str, Callable[..., AnyMetric]] = {
    **dict.fromkeys(["minkowski", "p"], minkowski),
    **dict.fromkeys(["euclidean", "l2"], euclidean),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], manhattan),
    **dict.fromkeys(["chebyshev", "chebychev", "infinity"], chebyshev),
    "sqeuclidean": sqeuclidean,
    "seuclidean": seuclidean,
    "mahalanobis": mahalanobis,
    "cosine": cosine,
    "correlation": correlation,
    "haversine": haversine,
    "precomputed": precomputed,
}


def _weighted(samples: Samples, p: float, w: Data) -> Metric:
    weights = check_weights(w, samples[0].shape[1], "w")
    if weights is None:
        return Metric(p)
    with np.errstate(over="ignore", under="ignore"):
        factors = np.where(weights > 0, weights ** (1 / p), 0)
    if p < 1:  # a factor may then leave the range though its weight still counts
        limits = np.finfo(samples[0].dtype)
        lost = (weights > 0) & ((factors < limits.tiny) | (factors > limits.max))
        if lost.any():
            raise ValueError(
                f"With p={p}, w[{lost.argmax()}] ** (1 / p) is outside the range of "
                f"{limits.dtype}. Use a larger p, or weights nearer to 1."
            )
    return Metric(p, transform=_stretch(samples, factors))


def _stretch(samples: Samples, factors: Floats) -> Transform:
    centre = np.where(factors > 0, _centre(samples), 0)  # an ignored column must not overflow
    return Transform(transform.stretch, (centre, factors), len(factors), len(factors))


def _angular(samples: Samples, w: Data, centred: bool) -> Metric:
    width = samples[0].shape[1]
    weights = check_weights(w, width, "w")
    factors = None if weights is None else np.sqrt(weights / weights.max())
    shares = None
    if centred:
        shares = np.full(width, 1 / width) if factors is None else factors**2 / (factors**2).sum()
    directions = Transform(transform.directions, (shares, factors), width + 1, width + 30)
    return Metric(2, Final.HALF, directions)


def _centre(samples: Samples) -> Floats:
    """A typical value of each column. A transform's rounding grows with the distance from it."""
    few = np.concatenate([rows[:: len(rows) // 32 + 1] for rows in samples], dtype=np.float64)
    centre: Floats = np.partition(few, len(few) // 2, axis=0)[len(few) // 2]
    return centre


def _means_and_deviations(samples: Samples, parameter: str) -> tuple[Floats, Floats]:
    """Of the columns of all the rows together."""
    moments = total(samples, column_moments, Moments.merge)
    if not moments.deviation.all():
        raise ValueError(
            f"Column {moments.deviation.argmin()} is constant, so {parameter} cannot be estimated "
            f"from the data. Drop the column, or pass {parameter}."
        )
    return moments.mean, moments.deviation * np.sqrt(moments.weight / (moments.weight - 1))


def _whitening(samples: Samples) -> Floats:
    """F such that F Fᵀ is the inverse of the samples' covariance."""
    means, deviations = _means_and_deviations(samples, "VI")
    measure = partial(_standard_products, means, deviations)
    table: Floats = total(samples, measure, operator.add, least_height=8 * len(means))
    count, sums = sum(map(len, samples)), table[-1]  # not 0, because the means were rounded
    values, vectors = np.linalg.eigh((table[:-1] - np.outer(sums, sums) / count) / (count - 1))
    if values[0] <= values[-1] * len(values) * np.finfo(float).eps:
        raise ValueError(
            "The covariance of the data is singular: there are too few rows, or some columns "
            "follow from others. Pass VI, such as np.linalg.pinv(np.cov(X.T))."
        )
    factor: Floats = vectors / np.sqrt(values) / deviations[:, None]
    return factor


def _standard_products(means: Floats, deviations: Floats, rows: Floats) -> Floats:
    """The products of the standardised columns, and below them, their sums."""
    scores = rows - means
    scores /= deviations
    return np.vstack([scores.T @ scores, scores.sum(axis=0)])


def _factor(VI: Data, width: int) -> Floats:
    """F such that F Fᵀ is the symmetric part of VI, which alone affects a distance."""
    given = check_rows(VI, "VI")
    if given.shape != (width, width):
        raise ValueError(f"VI must have shape {(width, width)}, but has shape {given.shape}.")
    halved = given.astype(np.float64) / 2
    matrix, rounding = halved + halved.T, float(np.finfo(given.dtype).eps)
    # With a unit diagonal, the eigenvalues do not depend on the columns' units. But that magnifies
    # the noise that a pseudo-inverse has in place of a zero row, so try the matrix as it is, too.
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = 1
    for units, allowance in ((sizes, math.sqrt(rounding)), (np.ones(width), width * rounding)):
        values, vectors = np.linalg.eigh(matrix / units / units[:, None])
        if values[0] >= -allowance * values[-1]:
            kept = values >= values[-1] * width * np.finfo(float).eps
            factor: Floats = vectors[:, kept] * np.sqrt(values[kept]) * units[:, None]
            return factor
    raise ValueError(
        "VI is indefinite, so some squared distances would be negative. "
        "It must be positive semi-definite, as the inverse of a covariance matrix is."
    )


def _check_radians(rows: Floats, name: str) -> Floats:
    if rows.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' takes 2 columns, latitude and longitude, but {name} has "
            f"{rows.shape[1]}."
        )
    for column, angle, limit in ((0, "latitude", math.pi / 2), (1, "longitude", 2 * math.pi)):
        row = np.abs(rows[:, column]).argmax()
        if abs(rows[row, column]) > limit * (1 + 1e-6):
            raise ValueError(
                f"{name} has the {angle} {rows[row, column]} at row {row}, which looks like "
                "degrees. metric='haversine' takes (latitude, longitude) in radians: "
                f"np.radians({name})."
            )
    return rows.astype(np.float64, copy=False)
