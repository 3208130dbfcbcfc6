"""Builds the byte codes that _kernels/screen.pxd searches."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fastml._core.machine import aligned
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Floats, Indices
from fastml._kernels import encoding

WIDEST = 1 << 16  # features; a longer dot product of bytes could overflow


class Codes(NamedTuple):
    centre: Floats
    unit: float
    panels: Array


def byte_speedup(rows: Floats) -> int:
    """About how many float32 terms cost as much as a byte term, or 0 if bytes are of no use."""
    return encoding.byte_speedup(rows) if rows.shape[1] <= WIDEST else 0


def encoding_cost(rows: Floats) -> float:
    """Rough nanoseconds to round one row to bytes."""
    return float(20 + rows.shape[1] / 4)


def build_codes(rows: Floats, n_jobs: int | None) -> Codes:
    centre, unit = choose_frame(rows)
    return Codes(centre, unit, encode_panels(rows, centre, unit, n_jobs))


def encode_panels(
    rows: Floats, centre: Floats, unit: float, n_jobs: int | None, order: Indices | None = None
) -> Array:
    """The codes of the rows, or of `rows[order]`."""
    panels = aligned((encoding.code_bytes(rows),), np.dtype(np.uint8))
    encode = partial(encoding.encode_panels, rows, order, centre, unit, panels)
    run_chunks(encode, len(rows), encoding_cost(rows), n_jobs, multiple=64)
    return panels


def choose_frame(rows: Floats) -> tuple[Floats, float]:
    """A centre among the rows, and a power of two that brings a typical row's reach near 1.

    Any frame gives exact results; a good one lets fewer rows through the screen.
    """
    sample = np.sort(rows[:: len(rows) // 64 + 1], axis=0) / 2
    quarter = len(sample) // 4
    centre = (sample[quarter : len(sample) - quarter] / (len(sample) - 2 * quarter)).sum(axis=0)
    reach = np.abs(sample - centre).max(axis=1)
    exponent = math.frexp(np.sort(reach)[-quarter - 1])[1]
    limit = np.finfo(rows.dtype).maxexp - 2
    return 2 * centre, math.ldexp(1, min(max(-exponent, -limit), limit))
