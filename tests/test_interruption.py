"""Ctrl-C in each family of long calls. Left alone, each would run for a minute or for ever."""

import pytest

SCRIPT = """
import os, signal, threading, time
import numpy as np, fastml
from fastml.cluster import *
from fastml.distance import *
from fastml.linear_model import *
from fastml.metrics import *
from fastml.model_selection import *
from fastml.neighbors import *

fastml.set_num_threads(3)
rng = np.random.default_rng(0)
X, wide = rng.random((500_000, 32), np.float32), rng.random((16_000, 1000), np.float32)
collinear, y = np.exp(-30 * (rng.random((300, 1)) - rng.random(600)) ** 2), rng.normal(size=300)
slow, endless = dict(metric="minkowski", p=2.7), dict(tol=0, max_iter=10**15)
stream = MiniBatchKMeans(batch_size=32, max_no_improvement=None, max_iter=10**9)

def answers():
    rows = X[:3000]
    found = NearestNeighbors().fit(rows).kneighbors()[1]
    return found.tobytes(), KMeans(max_iter=2, random_state=0).fit(rows).inertia_

def interrupt(start):
    while time.process_time() < start + 0.25:
        time.sleep(0.005)
    signal.setitimer(signal.ITIMER_PROF, 15)  # ends a process that works on regardless
    os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
before = answers()
{setup}
try:
    threading.Thread(target=interrupt, args=[time.process_time()], daemon=True).start()
    {call}
except KeyboardInterrupt:
    print("interrupted", answers() == before)
"""

SEARCH = "model = NearestNeighbors(algorithm={!r}).fit(X)"
FAMILIES = {
    "matrix": ("", "pairwise_distances(wide, wide[1:], **slow)"),
    "condensed": ("", "pdist(wide, **slow)"),
    "strips": ("", "sum(map(len, pairwise_distances_chunked(X, working_memory=64, **slow)))"),
    "argmin": ("", "pairwise_distances_argmin(X, X[1:], metric='manhattan')"),
    "silhouette": ("", "silhouette_score(X, X[:, 0] > 0.5)"),
    "slow silhouette": ("", "silhouette_score(wide, wide[:, 0] > 0.5, **slow)"),
    "scan": (SEARCH.format("scan"), "model.kneighbors()"),
    "screen": (SEARCH.format("screen"), "model.kneighbors()"),
    "tree": (SEARCH.format("kd_tree"), "model.kneighbors()"),
    "radius": (SEARCH.format("scan"), "model.radius_neighbors(radius=0.5)"),
    "python metric": ("", "kneighbors_graph(X, 1, metric=lambda a, b: abs(a - b).sum())"),
    "lloyd": ("", "KMeans(50_000, init=X[:50_000], **endless).fit(X)"),
    "seeding": ("", "kmeans_plusplus(X, 100_000)"),
    "mini-batch": ("", "stream.fit(X)"),
    "lasso": ("", "Lasso(0, **endless).fit(collinear, y)"),
    "lasso folds": ("", "LassoCV(alphas=[0], **endless).fit(collinear, y)"),
    "folds of a lasso": ("", "cross_val_score(Lasso(0, **endless), collinear, y, n_jobs=-1)"),
    "folds of a stream": ("", "cross_val_score(stream, collinear[:, :2], n_jobs=-1)"),
    "folds of restarts": ("", "cross_val_score(KMeans(n_init=10**12), X[:99], n_jobs=-1)"),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_ctrl_c_ends_the_call_on_every_thread_and_the_next_is_right(family, python):
    setup, call = FAMILIES[family]
    script = SCRIPT.format(setup=setup, call=call)
    assert python(script, OPENBLAS_NUM_THREADS="1").stdout.split() == ["interrupted", "True"]
