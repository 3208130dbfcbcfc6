"""k-means from small random batches, for streams and for data too large for many full passes."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml._core.base import changed_error
from fastml._core.clusters import SQUARES, ClusterSums
from fastml._core.metric import Metric
from fastml._core.parameters import (
    Random,
    Seed,
    check_flag,
    check_integer,
    check_number,
    check_random_state,
)
from fastml._core.threads import steps
from fastml._core.types import Data, Floats
from fastml._core.validation import check_rows
from fastml.cluster._base import CentresModel, distances_to_centres, inertia_of, nearest_centres
from fastml.cluster._sample import Sample
from fastml.cluster._screening import label_batch
from fastml.cluster._seeding import Init, count_restarts, pick_rows, plan_start


class MiniBatchKMeans(CentresModel):
    """Approximate k-means: each centre is the running mean of the rows that batches gave it.

    Parameters
    ----------
    n_clusters, init, verbose, random_state, n_jobs
        As for `KMeans`.
    max_iter : int
        The most passes over the data.
    batch_size : int
    compute_labels : bool
        Whether to end by labelling all of X. If not, `inertia_` is an estimate from the batches.
    tol : float
        If not 0, stop when the centres' squared moves add up to at most `tol` times the features'
        mean variance.
    max_no_improvement : int or None
        Stop after so many batches without a new low in the smoothed inertia.
    init_size : int, optional
        The rows drawn for `init`: by default 3 batches, and if that is under k, 3 k.
    n_init : int or "auto"
        How many first centres to try. Only the best are refined. "auto" is 3 for "random" and a
        callable, and otherwise 1.
    reassignment_ratio : float
        Now and then, centres with less than this share of the largest weight move to random rows.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As for `KMeans`. After `partial_fit`, the last two describe the latest batch.
    n_iter_, n_steps_ : int
        The passes begun, and the batches taken.

    Examples
    --------
    >>> model = MiniBatchKMeans(2, init=[[0], [10]])
    >>> for batch in [[1], [9]], [[3], [11]]:
    ...     model = model.partial_fit(batch)
    >>> model.cluster_centers_
    array([[ 2.],
           [10.]])
    """

    n_steps_: int
    _stream: dict[str, Any]  # what `_Stream` needs to go on, as plain data

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Init = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Cluster the rows of X, drawing them into batches in proportion to their weight."""
        max_iter = check_integer("max_iter", self.max_iter, minimum=1)
        tol = check_number("tol", self.tol, 0)
        ratio, patience = self._check_step(), math.inf
        if self.max_no_improvement is not None:
            patience = check_integer("max_no_improvement", self.max_no_improvement, minimum=0)
        sample = Sample(X, sample_weight, n_jobs=self.n_jobs)
        rows, weights, count = sample.rows, sample.weights, len(sample.rows)
        stream = self._start(sample, count_restarts(self.init, self.n_init, usual=3), judge=True)

        size, cumulative = stream.batch_size, None if weights is None else weights.cumsum()
        random = stream.generator()
        smoothing = min(2 * size / (count + 1), 1)
        lowest, since_lowest = math.inf, 0
        for step in steps(range(1, max_iter * count // size + 1)):
            batch = rows.take(pick_rows(count, cumulative, random.random(size)), axis=0)
            inertia, shift = stream.learn(batch, None, 1, ratio, self.n_jobs)
            if self.verbose:
                mean = inertia / size * sample.unit * sample.unit
                print(f"Minibatch step {step}: mean inertia {mean}.")
            if step <= 2:  # the first batch shows only how good the first centres were
                smoothed = inertia / size
            smoothed += smoothing * (inertia / size - smoothed)
            if step > 1:
                since_lowest = 0 if smoothed < lowest else since_lowest + 1
                lowest = min(lowest, smoothed)
                if since_lowest >= patience or (tol and shift <= tol * sample.variance):
                    break
        total = count if cumulative is None else float(cumulative[-1])
        fitted = self._results(sample, stream)
        fitted.setdefault("inertia_", sample.export_inertia(smoothed * total))
        return self._set_fitted(
            X, rows.shape[1], n_steps_=step, n_iter_=-(-step * size // count), **fitted
        )

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn from X as one batch. The first must have at least `n_clusters` rows."""
        ratio = self._check_step()
        if not self.__sklearn_is_fitted__():
            sample = Sample(X, sample_weight, n_jobs=self.n_jobs)
            count_restarts(self.init, self.n_init, usual=3)
            stream = self._start(sample, 1, judge=False)
        else:
            self._check_new_rows(X, finite=False)
            stream = _Stream(**self._stream)
            shown = check_rows(self.cluster_centers_, "cluster_centers_")  # users may assign it
            if shown.shape != stream.centres.shape:
                raise changed_error("The shape of cluster_centers_")
            sample = Sample(X, sample_weight, n_jobs=self.n_jobs, beside=shown)
            stream.counts = stream.counts.copy()
            stream.centres = _resumed(stream.centres, shown) / sample.unit
        weights, unit = sample.weights, sample.weight_unit
        if weights is not None and math.isinf(
            float(stream.counts.max()) + float(weights.sum()) * unit
        ):
            raise ValueError("The total of sample_weight overflows. Use smaller weights.")
        stream.learn(sample.rows, weights, unit, ratio, self.n_jobs)
        fitted = self._results(sample, stream)
        if not self.__sklearn_is_fitted__():
            return self._set_fitted(X, sample.rows.shape[1], n_steps_=1, **fitted)
        for name in "labels_", "inertia_":  # of an earlier batch
            vars(self).pop(name, None)
        vars(self).update(fitted, n_steps_=self.n_steps_ + 1)
        return self

    def _check_step(self) -> float:
        """Check the parameters that every call uses, and return `reassignment_ratio`."""
        check_flag("compute_labels", self.compute_labels)
        return check_number("reassignment_ratio", self.reassignment_ratio, 0)

    def _start(self, sample: Sample, tries: int, judge: bool) -> "_Stream":
        k = check_integer("n_clusters", self.n_clusters, minimum=1)
        sample.require_rows(k)
        count, random = len(sample.rows), check_random_state(self.random_state)
        batch_size = min(check_integer("batch_size", self.batch_size, minimum=1), count)
        size = 3 * batch_size
        if self.init_size is not None:
            size = check_integer("init_size", self.init_size, minimum=1)
        size = min(size if size >= k else 3 * k, count)
        draw = random.integers if isinstance(random, np.random.Generator) else random.randint
        trial = draw(0, count, size) if judge else None
        starts = [
            plan_start(
                sample, self.init, k, random, draw(0, count, size) if size < count else None
            )()
            for _ in range(tries)
        ]

        def inertia(centres: Floats) -> float:
            distances = nearest_centres(sample.rows[trial], centres, Metric(2), self.n_jobs)[0]
            return inertia_of(distances, None if sample.weights is None else sample.weights[trial])

        centres = min(starts, key=inertia) if tries > 1 else starts[0]
        return _Stream(centres.astype(np.float64), np.zeros(k), random, batch_size, 0)

    def _results(self, sample: Sample, stream: "_Stream") -> dict[str, Any]:
        centres = sample.export_centres(stream.centres.astype(sample.rows.dtype))
        state = vars(stream) | {
            "centres": stream.centres * sample.unit,
            "random": _saved(stream.random),
        }
        results = {"cluster_centers_": centres, "_stream": state}
        if self.compute_labels:
            labels = label_batch(sample.given, centres, self.n_jobs)
            distances = distances_to_centres(sample.given, centres, labels, self.n_jobs)
            inertia = inertia_of(distances, sample.weights) * sample.weight_unit
            results |= {"labels_": labels, "inertia_": inertia}
        return results


@dataclass
class _Stream:
    centres: Floats  # float64, or late batches would be lost to rounding
    counts: Floats  # the weight behind each centre
    random: Random | dict[str, Any]  # a saved state is slow to load, so it waits until needed
    batch_size: int
    since_reassigning: int  # rows

    def generator(self) -> Random:
        if isinstance(self.random, dict):
            state, self.random = self.random, np.random.RandomState(0)
            self.random.set_state(state)
        return self.random

    def learn(
        self, rows: Floats, weights: Floats | None, unit: float, ratio: float, n_jobs: int | None
    ) -> tuple[float, float]:
        """Take in a batch, whose weights are in this unit.

        Returns its inertia before that, and the centres' squared moves.
        """
        self.since_reassigning += self.batch_size
        anchors = self.centres.astype(rows.dtype)
        labels = label_batch(rows, anchors, n_jobs)
        inertia = None
        if unused := not self.counts.all():  # such a centre may be too far off to sum gaps from
            inertia = inertia_of(distances_to_centres(rows, anchors, labels, n_jobs), weights)
            first = (self.counts[labels] == 0) & (weights is None or weights > 0)
            anchors[labels[first]] = rows[first]
        sums = ClusterSums(rows, weights, labels, anchors, n_jobs)
        sums.tally(len(rows))
        if inertia is None:
            inertia = float(sums.kernel.table[:, SQUARES].sum())
        shift = sums.kernel.blend(self.centres, self.counts, unit)
        if unused or self.since_reassigning >= 10 * len(anchors):
            self.since_reassigning = 0
            shift += self._reassign(rows if weights is None else rows[weights > 0], ratio)
        return inertia, shift

    def _reassign(self, rows: Floats, ratio: float) -> float:
        """Move centres of little weight to at most half of the rows. Returns the squared moves."""
        weak = self.counts < min(ratio, 1) * self.counts.max()
        if np.count_nonzero(weak) > len(rows) / 2:
            weak[np.argsort(self.counts, kind="stable")[len(rows) // 2 :]] = False
        if not (moved := np.count_nonzero(weak)):
            return 0
        places = rows[self.generator().choice(len(rows), moved, replace=False)]
        moves = places - self.centres[weak]
        self.centres[weak] = places
        self.counts[weak] = self.counts[~weak].min()
        return float(np.einsum("ij,ij", moves, moves))


def _saved(random: Random | dict[str, Any]) -> dict[str, Any]:
    """The state of a plain `RandomState`: this one, or one that it seeds."""
    if isinstance(random, dict):
        return random
    if isinstance(random, np.random.RandomState):
        state: Any = random.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            return dict(state)
    return _saved(np.random.RandomState(int(random.random() * 2**32)))


def _resumed(precise: Floats, shown: Floats) -> Floats:
    """The float64 centres, except where the user has changed `cluster_centers_`."""
    return np.where(precise.astype(shown.dtype) == shown, precise, shown)
