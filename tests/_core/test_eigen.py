import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._core.eigen import leading_eigenpairs

SIZE = 420
SPECTRA = {
    "decaying": 1 / np.arange(1, SIZE + 1) ** 2,
    "pair": np.r_[[2.0] * 2, 1 / np.arange(1, SIZE - 1) ** 2],
    "five equal": np.r_[[2.0] * 5, 1.99, np.linspace(1.5, 0, SIZE - 6)],
    "flat": np.linspace(1, 0.5, SIZE),
    "equal": np.ones(SIZE),
    "low rank": np.r_[3.0, 2.0, np.zeros(SIZE - 2)],
    "zero": np.zeros(SIZE),
}


@pytest.mark.parametrize("name", SPECTRA)
def test_the_leading_pairs_are_exact(name):
    basis = np.linalg.qr(np.random.default_rng(1).standard_normal((SIZE, SIZE)))[0]
    matrix = basis * SPECTRA[name] @ basis.T
    values, vectors = leading_eigenpairs(matrix, 4)
    assert_allclose(values[:4], SPECTRA[name][:4], atol=1e-13)
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-12)
    assert len(values) == 4 or name not in ("decaying", "pair")  # Lanczos served these
