"""Input that another thread writes to during a call. Any answer will do, but a crash will not."""

import pytest

SCRIPT = """
import itertools, sys, warnings
import numpy as np, fastml
from fastml._kernels import values
from fastml.cluster import *
from fastml.metrics import *
from fastml.neighbors import *

fastml.set_num_threads(1)
warnings.simplefilter("ignore")
clean = np.random.default_rng(0).random((6000, {width}), np.float32)
model = KNeighborsClassifier(algorithm="kd_tree").fit(clean, clean[:, 0] > 0.5)

def spoil_at(moment, value):
    '''Another thread gets its turn when a kernel starts.'''
    starts = itertools.count()

    def watch(frame, event, _):
        if event == "call" and frame.f_code is values.largest.__code__ and next(starts) == moment:
            X[::3] = value

    return watch

refused = 0
for moment, value in itertools.product(range(12), [np.nan, np.inf]):
    X = clean.copy()
    sys.setprofile(spoil_at(moment, value))
    try:
        {call}
    except ValueError:
        refused += 1
    sys.setprofile(None)
print(refused)
"""


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("call", "width"),
    [
        ("model.predict(X[:300])", 8),
        ("pairwise_distances_argmin(X[:3000], X)", 3),
        ("pairwise_distances_argmin(X[:1000], X)", 40),
        ("KMeans(64, init=clean[:64], max_iter=3).fit(X)", 3),
    ],
)
def test_values_that_stop_being_finite_give_an_answer_or_an_error(call, width, python):
    assert int(python(SCRIPT.format(call=call, width=width)).stdout) > 0
