"""Equal terms for every library, and a record of what they ran on."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import fastml
from fastml._kernels import TARGET

# A library's module, its name in the docs, and its distribution.
PEERS = {
    "scipy": ("SciPy", "scipy"),
    "sklearn": ("scikit-learn", "scikit-learn"),
    "faiss": ("faiss", "faiss-cpu"),
    "pykdtree": ("pykdtree", "pykdtree"),
}
NAMES = {"fastml": "fastml"} | {module: name for module, (name, _) in PEERS.items()}

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # what scikit-learn takes n_jobs=-1 to mean
)


def environment() -> dict[str, str]:
    """This process's variables, with fastml's thread count for all and the best OpenBLAS kernel.

    The kernel is named, because an OpenBLAS that is older than the CPU falls back on a slow one.
    If `FASTML_TARGET` holds fastml to AVX2, it holds OpenBLAS and faiss too.
    """
    variables = {name: text for name, text in os.environ.items() if "OPENBLAS_" not in name}
    variables |= dict.fromkeys(_THREAD_LIMITS, str(fastml.get_num_threads()))
    flags = _cpu_fact("flags").split()
    if "avx2" in flags:
        wide = "avx512vl" in flags and os.environ.get("FASTML_TARGET") != "avx2"
        variables["OPENBLAS_CORETYPE"] = "SkylakeX" if wide else "Haswell"
        if not wide:
            variables["FAISS_SIMD_LEVEL"] = "AVX2"
    return variables


def describe(kernels: set[str]) -> str:
    """The CPU, the threads and the versions, given the BLAS kernels that were seen in use."""
    cpu = _cpu_fact("model name") or platform.machine()
    blas = f" OpenBLAS kernel: {', '.join(sorted(kernels))}." if kernels else ""
    packages = [("numpy", "numpy"), *PEERS.values()]
    versions = ", ".join(f"{name} {version(package)}" for name, package in packages)
    return (
        f"CPU: {cpu}. Threads: {fastml.get_num_threads()}. Target: `{TARGET}`.{blas} "
        f"Versions: fastml {fastml.__version__}, Python {platform.python_version()}, {versions}."
    )


def _cpu_fact(name: str) -> str:
    """What Linux says of the CPU. Other systems give nothing."""
    source = Path("/proc/cpuinfo")
    lines = source.read_text().splitlines() if source.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")
