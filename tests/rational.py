"""Linear regression in exact rational arithmetic: the oracle for the linear models."""

from fractions import Fraction

import numpy as np

exact = np.frompyfunc(lambda value: Fraction(float(value)), 1, 1)


def solve(matrix, right):
    """Gauss-Jordan elimination, for a positive definite matrix."""
    table = np.column_stack([matrix, right])
    for pivot in range(len(table)):
        row = table[pivot] / table[pivot, pivot]
        table -= np.outer(table[:, pivot], row)
        table[pivot] = row
    return table[:, len(table) :]


class Fit:
    """Ridge regression on exactly the given floats. `inverse` is that of X'X + alpha."""

    def __init__(self, X, y, alpha=0, weights=None, intercept=True):
        X, y = exact(X), exact(y)
        weights = exact(np.ones(len(X)) if weights is None else weights)
        self._mean = weights @ X / weights.sum() * intercept
        self._level = weights @ y / weights.sum() * intercept
        X, y = X - self._mean, y - self._level
        identity = exact(np.eye(X.shape[1]))
        gram = (X.T * weights) @ X + Fraction(alpha) * identity
        solution = solve(gram, np.column_stack([(X.T * weights) @ y, identity]))
        self._coef = solution[:, 0]
        self._inverse = solution[:, 1:]
        self.coef, self.inverse = self._coef.astype(float), self._inverse.astype(float)
        self.intercept = float(self._level - self._mean @ self._coef)
        self.residual_square = float(weights @ (y - X @ self._coef) ** 2)

    def predict(self, X):
        return ((exact(X) - self._mean) @ self._coef + self._level).astype(float)

    def leverages(self, X):
        """`row @ inverse @ row` for each centred row."""
        rows = exact(X) - self._mean
        return (rows @ self._inverse * rows).sum(axis=1).astype(float)
