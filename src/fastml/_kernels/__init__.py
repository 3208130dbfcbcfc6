"""Picks the CPU target, and loads its build of each kernel.

Kernels take native C-ordered arrays and a range of rows, trust their shapes, and release the GIL.
The first argument of every function and constructor is a float array, whose type picks the build:
`values.largest(X, 0, 9)` runs `values.pyx` as compiled for this CPU with `real` as X's type.
"""

import os
import platform
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from fastml._kernels import cpu

TARGETS = ("baseline", "avx2", "avx512") if platform.machine() == "x86_64" else ("neon", "dotprod")
SUPPORTED = TARGETS[: cpu.level() + 1]
TARGET = os.environ.get("FASTML_TARGET") or SUPPORTED[-1]

if TARGET not in SUPPORTED:
    raise ImportError(
        f"FASTML_TARGET={TARGET!r} is not a target that this CPU runs. "
        f"Unset it, or set it to one of: {', '.join(SUPPORTED)}."
    )

BATCH, PANEL = 48, 64  # multiples of these rows fill whole tiles and panels on every target
FLOAT_TYPES = {np.dtype(name): name for name in ("float32", "float64")}


class _Builds:
    """Stands for a compiled module, whose two builds are loaded on first use."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        builds = {
            dtype: getattr(import_module(f"{__name__}.{TARGET}.{folder}.{self._module}"), name)
            for dtype, folder in FLOAT_TYPES.items()
        }

        def call(*arguments: Any) -> Any:
            return builds[arguments[0].dtype](*arguments)

        call.__qualname__ = f"{self._module}.{name}"  # so it is pickled by name, for any CPU
        setattr(self, name, call)
        return call


if not TYPE_CHECKING:  # type checkers read each module's stub instead
    assignment = _Builds("assignment")
    centring = _Builds("centring")
    columns = _Builds("columns")
    condensed = _Builds("condensed")
    encoding = _Builds("encoding")
    lasso = _Builds("lasso")
    matrix = _Builds("matrix")
    partition = _Builds("partition")
    plain = _Builds("plain")
    projection = _Builds("projection")
    search = _Builds("search")
    seeding = _Builds("seeding")
    silhouette = _Builds("silhouette")
    sums = _Builds("sums")
    transform = _Builds("transform")
    values = _Builds("values")
