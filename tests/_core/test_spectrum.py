import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._core.spectrum import arithmetic_noise, column_norms, decompose


@pytest.mark.parametrize("orders", [0, 4, 30, 140])
@pytest.mark.parametrize(("rows", "columns", "rank"), [(40, 40, 40), (40, 40, 9), (30, 70, 30)])
def test_every_column_is_reproduced_to_its_own_size(rows, columns, rank, orders):
    rng = np.random.default_rng(0)
    plain = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns))
    units = 10 ** rng.uniform(-orders, orders, columns)
    matrix = plain * units
    spectrum = decompose(matrix, arithmetic_noise(column_norms(matrix), rows), rows)
    left, values, right = spectrum.left, spectrum.values, spectrum.right()
    assert len(values) == rank
    assert (np.diff(values) <= 0).all()
    assert_allclose(left * values @ right / units, plain, atol=1e-9)
    assert_allclose(left.T @ left, np.eye(rank), atol=1e-12)
    assert_allclose(right @ right.T, np.eye(rank), atol=1e-9)
    if rank == columns:  # the determinant checks the small values, which LAPACK's SVD cannot
        expected = np.linalg.slogdet(plain)[1] + np.log(units).sum()
        assert_allclose(np.log(values).sum(), expected, atol=1e-9)


def test_a_value_near_the_noise_has_a_vector_clear_of_the_strong_ones():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        matrix = rng.standard_normal((4, 4))
        matrix[:, 3] = matrix[:, :3].sum(axis=1) + 1e-12 * matrix[:, 3]
        matrix *= [100, 1, 0.1, 1]
        spectrum = decompose(matrix, arithmetic_noise(column_norms(matrix), 4), 4)
        assert np.linalg.norm(matrix @ spectrum.right()[-1]) < 1.1 * spectrum.values[-1]


def test_norms_of_any_size():
    assert_allclose(column_norms(np.outer([3, 4], [0, 1e-200, 1, 1e200])), [0, 5e-200, 5, 5e200])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_that_overflow_are_refused():
    matrix = np.random.default_rng(0).uniform(-1, 1, (9, 9)) * 1.7e308
    with pytest.raises(ValueError, match="outside the range of float64"):
        decompose(matrix, arithmetic_noise(column_norms(matrix), 9), 9)


def test_columns_that_have_nearly_underflowed_are_noise_beside_the_others():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((40, 40)) * np.repeat([1, 5e-324], 20)
    spectrum = decompose(matrix, arithmetic_noise(column_norms(matrix), 40), 40)
    assert_allclose(spectrum.values, np.linalg.svd(matrix[:, :20], compute_uv=False))
