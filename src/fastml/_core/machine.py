"""The cores and the memory that this process may really use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import numpy as np

from fastml._core.types import Array

_ROOT = Path("/")
_HUGE_PAGE = 1 << 21
_LARGE = 1 << 28  # bytes; asking the system would slow a smaller result noticeably


def usable_cores() -> int:
    """The least of the CPU affinity, the container's quota and `OMP_NUM_THREADS`."""
    affinity = getattr(os, "sched_getaffinity", None)
    quotas = _group_limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    limits = [math.ceil(quota / period) for quota, period in quotas]
    limits.append(len(affinity(0)) if affinity else os.cpu_count() or 1)
    with suppress(ValueError):  # OpenMP allows a list, whose first number is the outer level's
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    return min(limit for limit in limits if limit > 0)


def usable_memory() -> int:
    """The least of the machine's memory and the container's limit, in bytes."""
    limits = [limit for (limit,) in _group_limits("memory", ["memory.limit_in_bytes"])]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def allocate(shape: tuple[int, ...], dtype: np.dtype[np.generic], remedy: str) -> Array:
    """`np.empty`, but failing now where the system would grant the memory and kill us later."""
    size = math.prod(shape) * dtype.itemsize
    if size < _LARGE:
        return np.empty(shape, dtype)
    if size <= usable_memory():
        with suppress(MemoryError):
            return np.empty(shape, dtype)
    raise MemoryError(
        f"A result of {' x '.join(f'{n:,}' for n in shape)} {dtype} values takes "
        f"{size / 1e9:,.1f} GB, which is more memory than there is. {remedy}"
    )


def aligned(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """`np.empty`, starting on a cache line, and if numpy gives it huge pages, on one of those."""
    size = math.prod(shape) * dtype.itemsize
    unit = 64 if size < 2 * _HUGE_PAGE else _HUGE_PAGE
    block = np.empty(size + -size % unit + unit, np.uint8)
    start = -block.__array_interface__["data"][0] % unit
    return block[start : start + size].view(dtype).reshape(shape)


def _group_limits(controller: str, version_1_files: list[str]) -> Iterator[list[int]]:
    """The numbers that limit each control group around this process."""
    try:
        memberships = (_ROOT / "proc/self/cgroup").read_text()
    except OSError:
        return
    for controllers, name in re.findall(r"^\d+:([^:\n]*):(.*)$", memberships, re.MULTILINE):
        if not controllers:
            mount, files = _ROOT / "sys/fs/cgroup", [f"{controller}.max"]
        elif controller in controllers.split(","):
            mount, files = _ROOT / "sys/fs/cgroup" / controller, version_1_files
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such group in this namespace, or "max"
                text = " ".join((mount / folder / file).read_text() for file in files)
                if len(words := text.split()) == len(version_1_files):
                    yield [int(word) for word in words]
