from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from fastml import _kernels
from fastml._kernels import SUPPORTED, TARGETS

LOADED = """
import sys
import fastml, fastml.cluster, fastml.distance, fastml.neighbors

X = [[0, 1], [3, 4], [5, 9]]
fastml.distance.pdist(X, "cosine")
fastml.cluster.KMeans(2).fit(X)
fastml.neighbors.NearestNeighbors(n_neighbors=1).fit(X).kneighbors(X)
fastml.show_config()
files = [module.__file__ for name, module in sys.modules.items() if ".float64." in name]
print(*{file.split("/")[-3] for file in files})
"""


@pytest.mark.parametrize("choice", [*SUPPORTED, ""])
def test_only_the_chosen_target_is_loaded(choice, python):
    target = choice or SUPPORTED[-1]
    _, shown, _, loaded = python(LOADED, FASTML_TARGET=choice).stdout.splitlines()
    assert shown.startswith(f"target: {target} ")
    assert loaded == target


@pytest.mark.parametrize("choice", sorted({"avx512", "neon", "fastest"} - set(SUPPORTED)))
def test_a_target_that_the_cpu_lacks_is_refused(choice, python):
    message = python("import fastml", check=False, FASTML_TARGET=choice).stderr.splitlines()[-1]
    assert message.startswith(f"ImportError: FASTML_TARGET={choice!r} is not a target")
    assert ", ".join(SUPPORTED) in message


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="needs Linux's list of CPU flags")
def test_the_supported_targets_match_the_cpu_flags():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {
        "avx2": {"avx2", "fma"},
        "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni"},
        "dotprod": {"asimddp"},
    }
    assert list(SUPPORTED) == [name for name in TARGETS if needs.get(name, set()) <= flags]


@pytest.mark.skipif("avx2" not in SUPPORTED, reason="needs a target with FMA and one without")
def test_each_target_runs_its_own_machine_code(rng):
    X, Y = rng.normal(size=(2, 50, 100))
    results = {target: np.empty(50) for target in ("baseline", "avx2")}
    for target, out in results.items():
        import_module(f"fastml._kernels.{target}.float64.matrix").paired(
            X, Y, None, 2, 0, out, 0, 50
        )
    assert 0 < np.abs(results["baseline"] - results["avx2"]).max() < 1e-13


@pytest.mark.kernel
def test_a_kernel_refuses_an_array_that_it_would_misread():
    X = np.ones((4, 4))
    for Y in (X.astype(np.float32), X.T):
        with pytest.raises(TypeError, match="wrong type or layout"):
            _kernels.matrix.paired(X, Y, None, 2, 0, np.empty(4), 0, 4)
