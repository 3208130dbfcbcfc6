import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastml._kernels import lasso

pytestmark = pytest.mark.kernel


def descent(rows, from_products):
    X, y = np.hsplit(np.random.default_rng(0).normal(1, 1, (rows, 51)), [50])
    y, weights = y.ravel(), np.zeros(50)
    form = (X.T @ X, X.T @ y) if from_products else (X.T.copy(), y.copy())
    squares = np.square(X).sum(axis=0)
    return lasso.Descent(*form, squares, y @ y, from_products, weights, lambda: None), weights


@pytest.mark.parametrize("rows", [1, 7, 32, 33, 67])
def test_columns_and_products_lead_to_the_same_weights(rows):
    (by_columns, first), (by_products, second) = descent(rows, False), descent(rows, True)
    for penalty in (1, 0.01):
        assert by_columns.solve(penalty, 1e-12, 1000)[0] <= 1e-12
        assert by_products.solve(penalty, 1e-12, 1000)[0] <= 1e-12
        assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize("from_products", [False, True])
def test_ctrl_c_ends_a_descent_that_nothing_else_would(from_products, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    solver, _ = descent(67, from_products)
    main = threading.main_thread().ident
    timer = threading.Timer(0.05, signal.pthread_kill, (main, signal.SIGINT))

    def solve_for_ever():
        timer.start()
        solver.solve(1, -1, 2**62)

    with pytest.raises(KeyboardInterrupt):
        solve_for_ever()
    timer.join()
    assert descent(67, from_products)[0].solve(1, 1e-9, 1000)[0] <= 1e-9
