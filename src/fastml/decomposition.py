"""Principal component analysis."""

from math import sqrt
from numbers import Integral
from typing import Any, Self

import numpy as np

from fastml._core.base import Transformer
from fastml._core.centred import Centred, check_side, row_squares, shifted_blocks
from fastml._core.components import Components, exact_components, random_components
from fastml._core.parameters import (
    Seed,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from fastml._core.projection import project
from fastml._core.types import Data, Floats
from fastml._core.validation import check_rows

__all__ = ["PCA"]

_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


class PCA(Transformer):
    """The orthogonal axes along which the rows vary most.

    Parameters
    ----------
    n_components : int, float between 0 and 1, or None
        A count; the fewest that hold more than this share of the variance; or all of them.
    whiten : bool
        Whether `transform` scales each component to a variance of 1. One without variance gives 0.
    svd_solver : "auto", "full", "covariance_eigh", "arpack" or "randomized"
        All but the last mean the exact answer, by the method that the data calls for.
    iterated_power : int or "auto"
        The rounds of the randomized solver: "auto" is 7 for few components, and 4 for many.
    n_oversamples : int
        The vectors that it carries beyond `n_components`.
    random_state : int, RandomState, Generator or None
        Its source of vectors.
    copy : bool
        No effect: X is never changed.

    Attributes
    ----------
    components_ : array of shape (components, features)
        The axes. In each, the entry of largest magnitude is positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : array of shape (components,)
    mean_ : array of shape (features,)
    noise_variance_ : float
        The mean variance of the components that were left out.
    n_components_, n_samples_ : int

    Examples
    --------
    >>> pca = PCA(1).fit([[-3, -4], [0, 0], [3, 4]])
    >>> pca.components_, pca.explained_variance_
    (array([[0.6, 0.8]]), array([25.]))
    >>> pca.transform([[6, 8]])
    array([[10.]])
    """

    components_: Floats
    explained_variance_: Floats
    explained_variance_ratio_: Floats
    singular_values_: Floats
    mean_: Floats
    noise_variance_: float
    n_components_: int
    n_samples_: int

    _lost: Floats  # the true mean less `mean_`

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.random_state = random_state

    def fit(self, X: Data, y: Data = None) -> Self:
        """Find the components of X, of shape (rows, features). y is not used."""
        check_flag("copy", self.copy)
        check_flag("whiten", self.whiten)
        data = Centred(check_rows(X, finite=False), source=X)
        if data.count < 2:
            raise ValueError("PCA needs at least 2 rows to measure variance, but X has 1 sample.")
        axes, values, rest = self._find_components(data)
        dtype, count = data.rows.dtype, len(axes)
        axes = np.ascontiguousarray(axes, dtype)
        axes *= np.sign(axes[np.arange(count), np.abs(axes).argmax(axis=1)])[:, None]
        total = np.hypot.reduce(values, initial=rest)
        left_out = max(min(data.rows.shape) - count, 1)
        mean = data.mean.astype(dtype)
        with np.errstate(over="ignore"):  # the axes and the shares are right even so
            variances = np.square(np.append(values, rest / left_out**0.5) / data.freedom**0.5)
            variances = variances.astype(dtype)
        return self._set_fitted(
            X,
            data.features,
            components_=axes,
            explained_variance_=variances[:-1],
            explained_variance_ratio_=np.square(values / (total or 1)).astype(dtype),
            singular_values_=values.astype(dtype),
            mean_=mean,
            noise_variance_=variances[-1],
            n_components_=count,
            n_samples_=data.count,
            _lost=((data.origin - mean) + data.remainder).astype(dtype),
        )

    def transform(self, X: Data) -> Any:
        """The rows' coordinates along the components."""
        rows = self._check_new_rows(X, finite=False, columns=True)
        scores = project(rows, self.mean_, self.components_, -(self.components_ @ self._lost), X)
        if self.whiten:
            scores /= np.where(self.singular_values_ > 0, self._deviations(), np.inf)
        return self._output(scores, X)

    def inverse_transform(self, X: Data) -> Floats:
        """The points that have these coordinates and lie in the span of the components."""
        self._require_fit()
        scores = check_rows(X)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but must have one for each of the "
                f"{self.n_components_} components."
            )
        if self.whiten:
            scores = scores * self._deviations()
        if 4 * (self.n_components_ + 2) < min(len(scores), self.n_features_in_):
            # Two more terms in the product cost less than two more passes over its result.
            ones = np.ones((len(scores), 2), scores.dtype)
            terms = np.vstack([self.components_, self._lost, self.mean_])
            rows: Floats = np.hstack([scores, ones]) @ terms
        else:
            rows = np.dot(scores, self.components_)
            rows += self._lost
            rows += self.mean_
        return rows

    def get_covariance(self) -> Floats:
        """The covariance of the model: the components' variances, and the noise's elsewhere."""
        self._require_fit()
        return self._matrix(self.explained_variance_, self.noise_variance_)

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`."""
        return self._matrix(*self._precisions())

    def score_samples(self, X: Data) -> Floats:
        """The log density of each row under the Gaussian with `mean_` and `get_covariance()`."""
        rows = self._check_new_rows(X, finite=False, columns=True)
        along, across = self._precisions()
        distances: Floats = np.empty(len(rows), np.result_type(rows, along))
        with np.errstate(over="ignore", invalid="ignore"):
            for span, block in shifted_blocks(rows, self.mean_):
                block -= self._lost
                scores = self.components_ @ block.T
                block -= _product_like(block, scores.T, self.components_)
                distances[span] = np.dot(along, np.square(scores)) + row_squares(block) * across
        others = [across] * (self.n_features_in_ - self.n_components_)
        log_scale = float(np.log(np.append(along, others) / (2 * np.pi)).sum())
        distances -= log_scale
        distances /= -2
        if not np.isfinite(distances).all():
            check_rows(rows, source=X)
            raise ValueError(f"The squares of X are outside the range of {rows.dtype}. Rescale it.")
        return distances

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of `score_samples`. y is not used."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def _find_components(self, data: Centred) -> Components:
        most = min(data.rows.shape)
        wanted = _check_wanted(self.n_components, most)
        solver = check_choice("svd_solver", self.svd_solver, _SOLVERS)
        extra = check_integer("n_oversamples", self.n_oversamples, minimum=1)
        random = check_random_state(self.random_state)
        if self.iterated_power == "auto":
            iterations = 7 if wanted < most / 10 else 4
        else:
            iterations = check_integer("iterated_power", self.iterated_power, minimum=0)
        if solver != "randomized":
            return exact_components(data, wanted)
        if isinstance(wanted, float):
            raise ValueError("svd_solver='randomized' needs a count as n_components, not a share.")
        return random_components(data, wanted, min(wanted + extra, most), iterations, random)

    def _deviations(self) -> Floats:
        return self.singular_values_ / sqrt(self.n_samples_ - 1)

    def _precisions(self) -> tuple[Floats, float]:
        """Those along the components, and that across them."""
        self._require_fit()
        has_noise = self.n_components_ < self.n_features_in_
        if not (self.noise_variance_ if has_noise else self.explained_variance_[-1]):
            raise ValueError(
                "The model has no variance in some direction, so it has no density or precision. "
                "Fit fewer components than the rank of X."
            )
        return 1 / self.explained_variance_, 1 / self.noise_variance_ if has_noise else 0.0

    def _matrix(self, along: Floats, across: float) -> Floats:
        """The symmetric matrix with these eigenvalues along the components and across them."""
        check_side(self.n_features_in_, "columns")
        matrix: Floats = (self.components_.T * (along - across)) @ self.components_
        matrix[np.diag_indices_from(matrix)] += across
        return matrix

    def _output_names(self, names: list[str]) -> list[str]:
        return self._numbered_names(self.n_components_)


def _product_like(block: Floats, left: Floats, right: Floats) -> Floats:
    """`left @ right`, laid out as `block` is. `np.dot` is the quicker for a single term."""
    product: Floats = np.dot(left, right) if block.flags.c_contiguous else np.dot(right.T, left.T).T
    return product


def _check_wanted(wanted: Any, most: int) -> int | float:
    if wanted is None:
        return most
    if isinstance(wanted, str):
        raise ValueError(f"n_components must be a count, a share or None, not {wanted!r}.")
    if not isinstance(wanted, Integral):
        return check_number("n_components, as a share of variance,", wanted, 0, 1, exclusive=True)
    if (count := check_integer("n_components", wanted, minimum=1)) > most:
        raise ValueError(
            f"n_components={count} must be at most min(n_samples, n_features)={most}. Lower it."
        )
    return count
