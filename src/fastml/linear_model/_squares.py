"""Solvers of |y - Xw|² + alpha |w|². Weights come as a column for each target."""

from collections.abc import Callable
from math import sqrt

import numpy as np

from fastml._core.centred import Centred, Products, check_side
from fastml._core.cholesky import Cholesky
from fastml._core.lazy import cached_property
from fastml._core.reduction import WORST_CONDITION, reduce_rows
from fastml._core.spectrum import (
    Spectrum,
    arithmetic_noise,
    column_norms,
    decompose,
    decompose_balanced,
    decompose_damped,
    is_clear_of_noise,
)
from fastml._core.types import Floats

_GOOD_CONDITION = 100  # below this, cross-products lose under a digit more than QR does
_REFINABLE_CONDITION = 1e9  # one step of refinement squares an error of 1e-7
_ROW_SPAN = 1e6  # of the rows' squares; beyond, small rows' weights blur a large row's fit
_WORSE_FIT = 1e-3  # a rise in the residuals' norm that counts, as a share of the targets' norm
_MARGIN = 30  # a direction this far above its bound on errors is fitted to about 1%


class Decomposition:
    """One factorisation of the data, which serves every alpha that `withstands_errors`.

    With `rounded`, a direction counts as absent if the rounding of X's own values could explain it,
    as it does for columns x and 3x. A penalty makes that decision needless.
    """

    def __init__(self, data: Centred, *, rounded: bool = False, leverages: bool = False) -> None:
        self.data, self.reduced = data, reduce_rows(data, leverages=leverages)
        norms = column_norms(self.reduced.columns)
        noise = arithmetic_noise(norms, data.count)
        if rounded:
            sizes = np.hypot(norms, data.origin[: data.features] * np.sqrt(data.total_weight))
            # The cap keeps a column that varies only in its last bits, as 1e15 + (0, 2) does.
            noise += np.minimum(np.finfo(data.rows.dtype).eps * sizes, norms / 100)
        self.spectrum = decompose(self.reduced.columns, noise, data.largest_rank)
        self.values, self.norms, self.noise = self.spectrum.values, norms, noise
        self.coordinates = self.spectrum.left.T @ self.reduced.targets
        self._has_full_rank = len(self.values) == np.count_nonzero(noise)
        self._rounding = np.finfo(data.rows.dtype).eps * norms

    def solve(self, alpha: Floats | float) -> Floats:
        """The weights for one alpha, or one for each target. Of equal fits, the smallest."""
        if self.withstands_errors(float(np.min(alpha))):
            return self.solve_with(self.spectrum, alpha)
        coef = np.zeros((self.data.features, self.data.targets.shape[1]))
        for value in np.unique(alpha):
            spectrum = self.spectrum_for(value) if value else self.unpenalised
            np.copyto(coef, self.solve_with(spectrum, value), where=alpha == value)
        return coef

    def withstands_errors(self, alpha: float) -> bool:
        """Whether the weights that `spectrum` gives for this alpha fit as well as it promises.

        They are rounded to the type of X, and they meet the noise that a lower rank left out. If
        columns of very different sizes nearly depend on each other, as high powers do, they are
        large enough for either to ruin the fit.
        """
        left_out = self.noise * (not self._has_full_rank)
        damped = self.spectrum._replace(values=np.hypot(self.values, sqrt(alpha)))
        if is_clear_of_noise(damped, _MARGIN * (self._rounding + left_out)):
            return True
        return is_clear_of_noise(damped, _MARGIN * left_out) and self._rounds_harmlessly(alpha)

    def _rounds_harmlessly(self, alpha: float) -> bool:
        """Whether these targets' weights are small enough for the residuals to hide their rounding.

        So they are beside a float32 column that is the sum of two others.
        """
        if self.data.is_wide or not (products := self.data.products):
            return False
        values = self.values[:, None]
        coef = self.spectrum.expand(self.coordinates / (values + alpha / values))
        harm = column_norms(self._rounding[:, None] * coef)
        return bool((harm <= np.sqrt(self._unexplained(products).clip(0))).all())

    def _unexplained(self, products: Products) -> Floats:
        """Each target's sum of squared residuals from least squares, found by subtraction."""
        explained: Floats = np.square(self.coordinates).sum(axis=0)
        return products.squares[self.data.features :] - explained

    def spectrum_for(self, alpha: float) -> Spectrum:
        """`spectrum`, or if need be one that adds each column's squared error to its penalty."""
        if self.withstands_errors(alpha):
            return self.spectrum
        data, units = self.data, self.units(alpha)
        empty = data.constant if data.is_wide else None
        return decompose_damped(self.reduced.columns, units, sqrt(alpha), data.largest_rank, empty)

    def units(self, alpha: float) -> Floats:
        """The root of each column's penalty over alpha, once its squared error is added."""
        return np.hypot(1, (self._rounding + self.noise) / sqrt(alpha))

    @cached_property
    def unpenalised(self) -> Spectrum:
        """That for an alpha of 0: `spectrum`, unless weights in units of the noise fit better."""
        if self._has_full_rank or self.withstands_errors(0):
            return self.spectrum
        balanced = decompose_balanced(self.reduced.columns, self.noise)
        allowed = self._rounded_misfit(balanced) + _WORSE_FIT * column_norms(self.reduced.targets)
        return self.spectrum if (self._rounded_misfit(self.spectrum) <= allowed).all() else balanced

    def _rounded_misfit(self, spectrum: Spectrum) -> Floats:
        """The norms of the residuals without a penalty, with what rounding the weights may add."""
        (columns, targets, _), coef = self.reduced, self.solve_with(spectrum, 0.0)
        return column_norms(np.vstack([targets - columns @ coef, self._rounding[:, None] * coef]))

    def solve_with(self, spectrum: Spectrum, alpha: Floats | float) -> Floats:
        """The weights along the right vectors of one of these spectra."""
        columns, targets, condition = self.reduced
        values = spectrum.values[:, None]
        penalty = alpha / values
        position = spectrum.left.T @ targets / (values + penalty)
        coef = spectrum.expand(position)
        for _ in range(2):  # these steps win back the digits that the spectrum lacks
            misfit = spectrum.left.T @ (targets - columns @ coef)
            step = (misfit - penalty * position) / (values + penalty)
            position += step
            coef += spectrum.expand(step)

        def newton_step(gradient: Floats) -> Floats:
            return spectrum.expand(spectrum.right() @ gradient / (np.square(values) + alpha))

        if condition is not None and spectrum is self.spectrum:
            _refine(self.data, coef, alpha, condition, newton_step)
        return coef

    @cached_property
    def least_squares(self) -> Floats:
        return self.solve_with(self.unpenalised, 0.0)

    @cached_property
    def misfit(self) -> Floats:
        """The norm of each target's residuals from `least_squares`."""
        data, condition = self.data, self.reduced.condition
        if len(self.values) == data.freedom:
            return np.zeros(data.targets.shape[1])
        if condition is not None and data.products is not None:
            total = data.products.squares[data.features :]
            unexplained = self._unexplained(data.products)
            if (unexplained >= total * condition / WORST_CONDITION).all():
                return np.sqrt(unexplained)
        if condition is not None and data.has_few_targets:  # so squares are in range
            return np.sqrt(_residual_products(data, self.least_squares)[1].diagonal())
        parts = [column_norms(residuals(block, self.least_squares)) for _, block in data.blocks()]
        return column_norms(np.array(parts))


def solve_ridge(data: Centred, alphas: Floats) -> Floats:
    """The weights for one alpha, or one for each target: by Cholesky alone where that is safe."""
    if alphas.min() == alphas.max() > 0:
        coef = (_solve_wide if data.is_wide else _solve_tall)(data, alphas[0])
        if coef is not None:
            return coef
    return Decomposition(data, rounded=not alphas.all()).solve(alphas)


def residuals(block: Floats, coef: Floats) -> Floats:
    """What `coef` leaves of the targets in one of `Centred.blocks`."""
    return block[:, len(coef) :] - block[:, : len(coef)] @ coef


def _solve_tall(data: Centred, alpha: float) -> Floats | None:
    products = data.products
    if not products or not (cholesky := Cholesky.of(products.gram, _REFINABLE_CONDITION, alpha)):
        return None
    coef = cholesky.solve(products.moments)
    _refine(data, coef, alpha, cholesky.condition, cholesky.solve)
    return coef


def _solve_wide(data: Centred, alpha: float) -> Floats | None:
    check_side(data.count, "rows")
    columns, targets = np.hsplit(data.whole(), [data.features])
    with np.errstate(all="ignore"):
        gram = columns @ columns.T
        # Centring empties one direction, which would spoil the condition. The targets have no part
        # along it, so filling it changes nothing else.
        gram += np.outer(data.constant * gram.diagonal().mean(), data.constant)
    if not (cholesky := Cholesky.of(gram, WORST_CONDITION, alpha)):
        return None
    coef = columns.T @ (shares := cholesky.solve(targets))
    if gram.diagonal().max() / _ROW_SPAN > gram.diagonal().min() + alpha:
        coef += columns.T @ cholesky.solve(targets - columns @ coef - alpha * shares)
    return coef


def _refine(
    data: Centred,
    coef: Floats,
    alpha: Floats | float,
    condition: float,
    newton_step: Callable[[Floats], Floats],
) -> None:
    """Correct weights that came from cross-products, by their residuals on the data itself."""
    if condition <= _GOOD_CONDITION:
        return
    gradient = -alpha * coef
    if data.has_few_targets:
        gradient += _residual_products(data, coef)[0][: len(coef)]
    else:
        for _, block in data.blocks():
            gradient += block[:, : len(coef)].T @ residuals(block, coef)
    coef += newton_step(gradient)


def _residual_products(data: Centred, coef: Floats) -> tuple[Floats, Floats]:
    return data.mixed_products(np.vstack([-coef, np.eye(coef.shape[1])]))
