"""Shapes around every tile and vector edge, and the kinds of data that break shortcuts."""

import numpy as np
from hypothesis import strategies as st


def around(*sizes):
    return st.sampled_from(sorted({1} | {size + step for size in sizes for step in (-1, 0, 1)}))


# Vectors have 2 to 16 lanes, tiles 2 to 6 rows, panels 4 to 64 rows, and batches 48.
counts = around(2, 4, 6, 8, 12, 16, 32, 48, 64, 96, 128, 192)
# Sums are cut into blocks of 24, 48 or 128 features, and spans of 8 blocks.
widths = around(2, 4, 8, 16, 24, 32, 48, 64, 128, 192, 384, 1024)
dtypes = st.sampled_from([np.float32, np.float64])
seeds = st.integers(0, 2**32 - 1)

KINDS = ("noise", "blobs", "grid", "duplicates", "outliers", "offset", "scales", "sorted")
kinds = st.sampled_from(KINDS)


def make_rows(kind, count, width, seed=0, dtype=np.float64):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((count, width))
    if kind == "blobs":
        rows += 4 * rng.standard_normal((7, width))[rng.integers(7, size=count)]
    elif kind == "grid":  # every sum is exact, and many tie
        rows = np.rint(rows)
    elif kind == "duplicates":
        rows = rows[rng.integers(min(count, 5), size=count)]
    elif kind == "outliers":
        rows[rng.integers(count, size=3)] *= 1e6
    elif kind == "offset":
        rows += 1e4 if dtype == np.float32 else 1e12
    elif kind == "scales":
        rows *= 10.0 ** rng.uniform(-4, 4, width)
    elif kind == "sorted":
        rows.sort(axis=0)
    return rows.astype(dtype)
