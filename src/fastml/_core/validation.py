"""The one input validator: whatever a user holds becomes a clean array, or a clear error."""

import mmap
from contextlib import suppress
from functools import partial
from math import isnan
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastml._core.machine import aligned
from fastml._core.threads import run_chunks
from fastml._core.types import Array, Data, Floats
from fastml._kernels import FLOAT_TYPES, values

_SHORT = 100_000  # values that one thread checks faster than two
_FEW = 5000  # cells, which take little time even as objects
_CACHED = 32_768  # values that fit the L2 cache twice


def check_rows(
    data: Data, name: str = "X", *, finite: bool = True, columns: bool = False, source: Data = None
) -> Floats:
    """A non-empty matrix as `as_floats` gives it. It may be `data` itself, so never write to it.

    With `finite=False` the caller deals with NaN and infinity, and if `columns` too, with floats
    that lie by column. An error names places as `source` does, if `data` was made from that.
    """
    rows = as_floats(data, name, columns)
    if rows.ndim != 2 or not rows.size:
        raise ValueError(shape_problem(rows, name))
    if finite and isnan(largest_magnitude(rows)):
        raise not_finite_error(rows, name, data if source is None else source)
    return rows


def check_vector(data: Data, name: str, length: int | None = None) -> Floats:
    """Finite float64 numbers in one dimension."""
    vector = as_floats(data, name).astype(np.float64, copy=False)
    if vector.ndim != 1 or length not in (None, len(vector)):
        wanted = "one dimension" if length is None else f"shape ({length},)"
        raise ValueError(f"{name} must have {wanted}, but has shape {vector.shape}.")
    if isnan(largest_magnitude(vector)):
        raise not_finite_error(vector, name)
    return vector


def check_weights(weights: Data, count: int, name: str = "sample_weight") -> Floats | None:
    """None, or `count` float64 weights that are not negative and not all zero."""
    if weights is None:
        return None
    vector = check_vector(np.full(count, weights) if np.isscalar(weights) else weights, name, count)
    if vector.min() < 0:
        place = int(vector.argmin())
        raise ValueError(f"{name}[{place}] is {vector[place]}, but weights must not be negative.")
    if not vector.any():
        raise ValueError(f"Every weight in {name} is zero. At least one must be above zero.")
    return vector


def as_floats(data: Data, name: str, columns: bool = False) -> Floats:
    """A native, aligned, C-ordered array: float32 if `data` is, and otherwise float64.

    With `columns`, it may be in Fortran's order instead.
    """
    if type(data) is np.ndarray and data.dtype in FLOAT_TYPES:
        flags = data.flags
        if flags.c_contiguous and flags.aligned:
            return data
    _reject_dates(data, name)
    array = as_array(_unboxed(data), name)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: pass the real or absolute value of {name}.")
    if array.dtype.kind not in "biuf":
        array = _numbers_in(array, name, data)
    dtype = np.float32 if array.dtype.kind == "f" and array.dtype.itemsize == 4 else np.float64
    ordered = array.flags.c_contiguous or (columns and array.flags.f_contiguous)
    clean = array.dtype == dtype and ordered and array.flags.aligned
    return array if clean else copy_as(array, dtype)


def as_array(data: Data, name: str) -> Array:
    """`np.asarray`, but for what that would misread: sparse, masked and ragged data."""
    if hasattr(type(data), "nnz"):  # of the type, since a frame's columns are attributes too
        raise TypeError(f"{name} is sparse, but dense data is required. Pass {name}.toarray().")
    if hasattr(data, "_mask") and hasattr(data, "filled") and np.ma.is_masked(data):
        raise ValueError(f"{name} has masked values. Fill them in or drop their rows first.")
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length: {error}") from None


def column_names(data: Data) -> list[Any] | None:
    """The names of a pandas or polars frame's columns."""
    columns = getattr(data, "columns", None)
    if columns is None:
        return None
    return columns.tolist() if hasattr(columns, "tolist") else list(columns)


def largest_magnitude(array: Floats) -> float:
    """NaN if any value is NaN or infinite."""
    size = array.size
    if size < _SHORT:
        return values.largest(array, 0, size)
    return float(np.max(run_chunks(partial(values.largest, array), size, array.itemsize / 40)))


def not_finite_error(array: Floats, name: str, source: Data = None) -> ValueError:
    """The error for the first NaN or infinity in `array`, which was made from `source`."""
    position = np.unravel_index(np.isfinite(array).argmin(), array.shape)
    kind = "NaN" if np.isnan(array[position]) else "infinity"
    return ValueError(
        f"{name} contains {kind} at {_place(position, source)}. Drop or fill in such values first."
    )


def reject_infinity(rows: Floats, source: Data) -> None:
    """The check of X for an estimator that lets NaN through."""
    if isnan(largest_magnitude(rows)) and np.isinf(rows).any():
        raise not_finite_error(np.where(np.isnan(rows), 0, rows), "X", source)


def private_copy(array: Floats, source: Data) -> Floats:
    """`array`, made from `source`, in memory that the user's later writes do not reach."""
    if isinstance(source, list | tuple) or _is_read_only(array):
        return array
    if isinstance(source, np.ndarray) and not np.may_share_memory(array, source):
        return array
    return copy_as(array, array.dtype)


def copy_as(array: Array, dtype: DTypeLike) -> Array:
    """A C-ordered copy."""
    if array.size < (_SHORT if array.flags.c_contiguous else _SHORT // 10):
        return array.astype(dtype, order="C")
    copy = aligned(array.shape, np.dtype(dtype))
    if array.flags.c_contiguous:
        array, target = array.reshape(-1), copy.reshape(-1)
    else:
        target = copy
    width = array[0].size
    by_column = array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1])  # as in a frame
    is_clean = array.dtype == dtype and array.flags.f_contiguous and array.flags.aligned
    height = max(_CACHED // width, 64)

    def copy_rows(start: int, stop: int) -> None:
        if not by_column:
            target[start:stop] = array[start:stop]
        elif is_clean:
            values.turn(array.T, target[start:stop], start)
        else:
            for at in range(start, stop, height):
                rows = slice(at, min(at + height, stop))
                values.turn(array[rows].T.astype(dtype, order="C"), target[rows], 0)

    run_chunks(copy_rows, len(array), width / 2, multiple=16)
    return copy


def _is_read_only(array: Array) -> bool:
    """A read-only view does not count if it looks into memory that something else can write."""
    owner: object = array
    while isinstance(owner, np.ndarray):
        if owner.flags.writeable:
            return False
        owner = owner.base
    return owner is None or (isinstance(owner, bytes | mmap.mmap) and memoryview(owner).readonly)


def _reject_dates(data: Data, name: str) -> None:
    """Beside a column of numbers, polars would silently give a date as a count of days."""
    if hasattr(type(data), "iter_columns"):
        for column in data.iter_columns():
            if column.dtype.is_temporal():
                raise TypeError(
                    f"{name} holds {column.dtype} values in column {column.name!r}. "
                    "Convert them to numbers first."
                )


def _unboxed(data: Data) -> Data:
    """numpy would make an object of each cell of a pandas frame with flags or nullable columns."""
    if hasattr(data, "iloc") and hasattr(type(data), "to_numpy") and data.ndim == 2:
        with np.errstate(invalid="ignore"):  # pandas casts a missing category to an integer
            kind = (data if data.size < _FEW else data.iloc[:0]).to_numpy().dtype.kind
        if kind in "biuf":  # which was quicker to learn than the columns' types are
            return data.to_numpy(None if kind == "f" else np.float64)
        types = [getattr(dtype, "numpy_dtype", dtype) for dtype in set(data.dtypes)]
        if types and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in types):
            return data.to_numpy(np.float32 if np.result_type(*types) == np.float32 else np.float64)
    return data


def _numbers_in(array: Array, name: str, source: Data) -> Floats:
    """The numbers in an array of Python objects, with missing values as NaN."""
    if array.dtype.kind not in "OUST":
        raise TypeError(f"{name} holds {array.dtype} values. Convert them to numbers first.")
    # numpy turns every cell of a list into text if one is, so look at the cells as they were.
    cells = np.array(source if isinstance(source, list | tuple) else array, dtype=object)
    if not cells.ndim and not isinstance(source, str | bytes | Number | None):
        raise TypeError(
            f"{name} must be an array, a list or a frame, not {type(source).__name__}. "
            "If it is lazy, collect its values first."
        )
    if set(map(type, cells.flat)) <= {float, int, bool}:
        with suppress(OverflowError):
            return cells.astype(np.float64)
    numbers = np.empty(cells.shape)
    for position, cell in np.ndenumerate(cells):
        if isinstance(cell, str | bytes):
            raise ValueError(
                f"{name} holds the text {cell!r} at {_place(position, source)}: "
                "could not convert string to float. Encode text as numbers first."
            )
        if isinstance(cell, list | tuple | np.ndarray) and getattr(cell, "shape", None) != ():
            raise TypeError(
                f"{name} holds a sequence at {_place(position, source)}. "
                "If a column holds one row in each cell, pass np.stack(column)."
            )
        if isinstance(cell, np.complexfloating):  # numpy's would only warn, and lose a part
            cell = complex(cell)
        try:
            numbers[position] = np.nan if type(cell).__name__ == "NAType" else cell
        except (TypeError, ValueError, OverflowError) as error:
            raise TypeError(
                f"{name} holds {cell!r} at {_place(position, source)}, which is no float: {error}"
            ) from None
    return numbers


def _place(position: tuple[Any, ...], source: Data) -> str:
    if len(position) != 2:
        return f"index {', '.join(map(str, position)) or 0}"
    row, column = position
    names = column_names(source)
    return f"row {row}, column {repr(names[column]) if names else column}"


def shape_problem(array: Array, name: str) -> str:
    if array.ndim == 2:
        missing = "feature(s)" if len(array) else "sample(s)"
        return f"{name} has 0 {missing} (shape={array.shape}) while a minimum of 1 is required."
    problem = f"{name} must be a 2D array with a row for each sample, but has shape {array.shape}."
    if array.ndim > 2:
        return f"{problem} Flatten each sample with {name}.reshape(len({name}), -1)."
    return (
        f"{problem} Reshape your data with {name}.reshape(-1, 1) if it is one feature, "
        f"or {name}.reshape(1, -1) if it is one sample."
    )
