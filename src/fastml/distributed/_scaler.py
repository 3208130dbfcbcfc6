"""z-scaling from the merged moments of each chunk."""

from functools import partial
from typing import Any, Self

from fastml import preprocessing
from fastml._core.columns import Moments, column_moments
from fastml._core.parameters import check_flag
from fastml._core.types import Data
from fastml._core.validation import reject_infinity
from fastml.distributed._base import each_chunk, new_chunks, require_array_output
from fastml.distributed._chunks import Chunks
from fastml.distributed._layout import is_lazy, require_lazy
from fastml.distributed._tasks import Chunk

_InMemory = preprocessing.StandardScaler


class StandardScaler(_InMemory):
    """`fastml.preprocessing.StandardScaler`, fitted to a Dask array or frame in one pass.

    The transforms give a lazy Dask array for a Dask collection, and a numpy array for other data.

    Examples
    --------
    >>> import dask.array as da
    >>> X = da.from_array([[1e15, 7], [1e15 + 2, 7]], chunks=1)
    >>> StandardScaler().fit_transform(X).compute()
    array([[-1.,  0.],
           [ 1.,  0.]])
    """

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Measure the columns of X, a Dask array or frame."""
        require_lazy(X, "preprocessing")
        chunks = Chunks(X, "X", sample_weight)
        return self._set_fitted(X, chunks.shape[1], **self._measure_chunks(chunks, resume=False))

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add the rows of X, a Dask array or frame, to those measured so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        require_lazy(X, "preprocessing")
        vars(self).update(self._measure_chunks(new_chunks(self, X, sample_weight), resume=True))
        return self

    def fit_transform(self, X: Data, y: Data = None, **fit_params: Any) -> Any:
        """`fit(X).transform(X)`."""
        require_array_output(self)
        return self.fit(X, y, **fit_params).transform(X)

    def transform(self, X: Data, copy: bool | None = None) -> Any:
        """A scaled copy of X, whatever `copy` is."""
        if not is_lazy(X):
            return super().transform(X)
        require_array_output(self)
        return each_chunk(self, _InMemory.transform, new_chunks(self, X))

    def inverse_transform(self, X: Data, copy: bool | None = None) -> Any:
        """A copy of the scaled X in the original units."""
        if not is_lazy(X):
            return super().inverse_transform(X)
        return each_chunk(self, _InMemory.inverse_transform, new_chunks(self, X))

    def _measure_chunks(self, chunks: Chunks, resume: bool) -> dict[str, Any]:
        check_flag("copy", self.copy)
        moments = chunks.reduce(_moments, partial(Moments.merge, source=chunks.header))
        return self._describe(chunks.header, moments, chunks.weights is not None, resume)


def _moments(chunk: Chunk) -> Moments | None:
    if chunk.weightless:
        reject_infinity(chunk.rows, chunk)
        return None
    return column_moments(chunk.rows, chunk.weights, chunk)
