"""What the estimators share: checks of new rows, and lazy calls of their own methods."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

from fastml._core.base import Estimator, Transformer
from fastml._core.frames import global_container
from fastml._core.types import Data
from fastml.distributed._chunks import Chunks
from fastml.distributed._layout import Lazy


def new_chunks(model: Estimator, X: Data, sample_weight: Data = None) -> Chunks:
    """X, which must have the columns that the model was fitted to."""
    model._require_fit()
    chunks = Chunks(X, "X", sample_weight)
    model._check_new_rows(chunks.header)
    return chunks


def each_chunk(model: Estimator, method: Callable[..., Any], chunks: Chunks) -> Lazy:
    """A method for rows in memory, applied lazily by a copy of the model that no refit changes."""
    frozen = copy.deepcopy(model)
    vars(frozen)["_container"] = "default"
    task = partial(method, frozen)
    sample = task(chunks.header)
    return chunks.map(task, sample.dtype, *sample.shape[1:])


def require_array_output(model: Transformer) -> None:
    if (container := model._container or global_container()) != "default":
        raise ValueError(
            f"A Dask array cannot be returned as a {container} frame. "
            "Call set_output(transform='default') on this step."
        )
