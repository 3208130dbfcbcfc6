import os

import numpy as np
import pytest

import fastml
from fastml._core import machine


@pytest.fixture
def container(tmp_path, monkeypatch, threads):
    """Lays out control groups on a machine of 64 cores."""

    def lay_out(membership, files):
        paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
        for name, text in {"proc/self/cgroup": membership, **paths}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threads(None)
    return lay_out


def version_1(quota):
    return {"cpu/cpu.cfs_quota_us": quota, "cpu/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "800000 100000"}, 4),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 64),
        ("5:cpuset:/\n4:cpu,cpuacct:/docker/1f", version_1(300000), 3),
        ("4:cpu,cpuacct:/", version_1(-1), 64),
        ("0::/", {"cpu.max": ""}, 64),
        ("", {}, 64),
    ],
)
def test_the_quota_limits_the_threads(membership, files, cores, container):
    container(membership, files)
    assert fastml.get_num_threads() == cores


@pytest.mark.parametrize(
    ("value", "cores"), [("3", 3), ("4,2", 4), ("99", 64), ("0", 64), ("", 64), ("many", 64)]
)
@pytest.mark.usefixtures("container")
def test_omp_num_threads_limits_the_threads(value, cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert fastml.get_num_threads() == cores


@pytest.mark.parametrize(
    ("membership", "file"), [("0::/", "memory.max"), ("7:memory:/", "memory/memory.limit_in_bytes")]
)
def test_a_result_over_the_memory_limit_fails_at_once(membership, file, container):
    container(membership, {file: 400_000_000})
    assert machine.allocate((300, 1000, 1000), np.dtype("u1"), "").shape == (300, 1000, 1000)
    with pytest.raises(MemoryError, match=r"10,000 x 10,000 float64 .* 0\.8 GB.* Ask for less\."):
        machine.allocate((10_000, 10_000), np.dtype(float), "Ask for less.")


@pytest.mark.parametrize("shape", [(1,), (3, 5), (1000, 7)])
def test_aligned_arrays_start_on_a_cache_line(shape, dtype):
    array = machine.aligned(shape, np.dtype(dtype))
    assert (array.shape, array.dtype, array.ctypes.data % 64) == (shape, dtype, 0)
