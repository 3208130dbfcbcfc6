"""Linear functions of new rows: predictions, and coordinates along principal axes."""

from functools import partial
from typing import Any

import numpy as np

from fastml._core.centred import shifted_blocks
from fastml._core.threads import run_chunks
from fastml._core.types import Data, Floats
from fastml._core.validation import check_rows
from fastml._kernels import projection

_FEW_ROWS = 48  # they would leave most lanes empty
_MOST_FUNCTIONS = 32  # with more, the product outweighs the centring, and BLAS has the rest


def project(
    rows: Floats, origin: Floats | None, weights: Floats, offsets: Any, source: Data
) -> Floats:
    """`(rows - origin) @ weights.T + offsets`, without a centred copy of the rows.

    They may lie by column and hold NaN or infinity, whose place in `source` an error then names.
    """
    weights = np.asarray(weights)  # users may assign their own, of any type or shape
    dtype, shape = np.result_type(rows, weights), (len(rows), *weights.shape[:-1])
    functions = np.atleast_2d(weights)
    fits = functions.shape[1:] == rows.shape[1:] and len(functions) > 0
    fits = fits and (origin is None or np.can_cast(origin.dtype, dtype))
    if len(rows) < _FEW_ROWS or len(functions) > _MOST_FUNCTIONS or dtype != rows.dtype or not fits:
        rows = check_rows(rows, source=source)
        if origin is None:
            out: Floats = rows @ weights.T
        else:
            out = np.empty(shape, dtype)
            for span, block in shifted_blocks(rows, origin):
                np.matmul(block, weights.T, out=out[span])
        out += offsets
        return out

    by_column, width = not rows.flags.c_contiguous, rows.shape[1]
    out = np.empty((len(rows), len(functions)), dtype)
    constants = (
        np.full(width, 0 if origin is None else origin, dtype),
        np.array(functions, dtype, order="C"),
        np.full(len(functions), offsets, dtype),
    )
    task = partial(projection.project, rows.T if by_column else rows, by_column, *constants, out)
    cost = rows.itemsize * (width + 4) * (len(functions) + 16) / 400
    if not all(run_chunks(task, len(rows), cost, multiple=64)):
        check_rows(rows, source=source)
    return out.reshape(shape)
