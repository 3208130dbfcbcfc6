"""Chooses how to search, from the data: each method's cost, and which structures to build.

Every method gives the same results, so a wrong estimate costs only time. Costs are nanoseconds on
one AVX-512 core, fitted to timings, and scaled by the vector width elsewhere.
"""

import math
from enum import IntEnum
from functools import cached_property

import numpy as np

from fastml._core.codes import WIDEST, build_codes, byte_speedup, encoding_cost
from fastml._core.metric import Final, Metric
from fastml._core.threads import LONGEST_CHUNK
from fastml._core.tree import Tree, build_tree
from fastml._core.types import Floats, Indices
from fastml._kernels import partition, search

TEAM = 512  # queries that walk the tree together, at most
_MANY = 256  # queries, over which a pass through the rows costs nothing extra
_PROBES = 12
_USUAL_WORK = 300.0  # of a query in a tree of few columns


class Method(IntEnum):
    SCAN = 0
    TREE = 1
    SCREEN = 2
    GIVEN = 3  # a query is its distances to the rows


ALGORITHMS = {
    "auto": (Method.SCAN, Method.TREE, Method.SCREEN),
    "brute": (Method.SCAN, Method.SCREEN),
    "kd_tree": (Method.TREE,),
    "ball_tree": (Method.TREE,),
    "scan": (Method.SCAN,),
    "screen": (Method.SCREEN,),
}


class Methods:
    """Those of an algorithm's methods that are worth having for these rows.

    The scan stands in for a method that does not serve the metric.

    `k` is the usual number of neighbours, and `queries` how many will come, if that is known.
    """

    def __init__(
        self,
        rows: Floats,
        metric: Metric,
        algorithm: str,
        k: int,
        queries: float,
        n_jobs: int | None,
        names: Indices | None = None,
    ) -> None:
        self._count: int = rows.shape[0]
        self._width: int = rows.shape[1]
        self.metric, self._usual_k = metric, min(k, len(rows))
        self._lanes = lanes = partition.lanes(rows)
        self._term = metric.term_cost * 8 / lanes
        self._byte: float = 0.009 * 64 / (lanes * rows.itemsize) / (byte_speedup(rows) or 0.1)
        self._itemsize: int = rows.itemsize
        self._tree_work = _USUAL_WORK  # rows and boxes measured for a query with the usual k
        # Powers are not monotonic to the last bit, so they rank by distance, as extreme data must.
        self.careful = metric.p not in (1, 2, math.inf) or _is_extreme(rows, metric)
        self.tree: Tree | None = None
        self._rows, self._forgone = rows, 0.0
        wanted = ALGORITHMS[algorithm]
        walks = Method.TREE in wanted and metric.p >= 1
        self._may_screen = (
            Method.SCREEN in wanted and metric.p == 2 and not self.careful and self._width <= WIDEST
        )
        self.available = [Method.SCAN]
        if len(wanted) > 1:
            if walks and queries > 200 and len(rows) >= 32 * self._width + 200:
                self._try_tree((1, _MANY) if queries == math.inf else (int(queries),), n_jobs)
        elif walks:
            self._plant(n_jobs)
            self.available = [Method.TREE]
        self.kernel = search.Rows(rows, metric.p, metric.final, self.tree, names)
        if len(wanted) == 1 and self._may_screen:
            self._encode(n_jobs)
            self.available = [Method.SCREEN]

    def misses_codes(self, k: int, queries: int) -> float:
        """What byte codes that are not built yet would save on these queries."""
        if not self._may_screen:
            return 0
        return queries * max(
            0, self.best(k, queries)[0] - 1.1 * self.cost(Method.SCREEN, k, queries)
        )

    def earn_codes(self, saving: float, n_jobs: int | None) -> None:
        """Build the codes once such savings repay it. A second search is a sign of many more."""
        self._forgone += saving * (30 if self._forgone else 1)
        if self._forgone > 20_000 + (self._count + 300) * encoding_cost(self._rows):
            self._may_screen = False
            if self._screen_works:
                self._encode(n_jobs)

    def best(self, k: int, queries: int) -> tuple[float, Method]:
        """The cheapest method for so many queries at once, after its cost for each."""
        return min((self.cost(method, k, queries), method) for method in self.available)

    def cost(self, method: Method, k: int, queries: int) -> float:
        count, width = self._count, self._width
        k = min(k, count)
        pair = self._term * (width + 10 * self.careful)
        insertions = k * (1 + math.log(count / k))
        sorting = 2.5 * k * math.log2(k)
        if method is Method.TREE:
            growth = math.sqrt(max(k, 10) / max(self._usual_k, 10))
            work = min(count, self._tree_work * growth + 2 * k)
            size = self._itemsize * width
            read = work * size  # from the second-level cache, the third, or memory
            reading = size * (0.0065 if read < 1e6 else 0.011 if read < 1e7 else 0.025)
            row = pair + reading + 0.2
            if self.team_size(k, queries):  # long rows crowd each other out of the cache
                row = 1.4 * pair + 0.25 + 0.005 * max(0, size - 500)
            return 100 + sorting + 20 * k + work * (row + 12 * insertions / count)
        if method is Method.SCREEN:
            passing = count * (self._byte * (width + 20) + 0.013 * width / queries)
            deciding = (2 * k + 8) * width * self._itemsize / 16
            return 200 + sorting + passing + (18 + k / self._lanes / 2) * insertions + deciding
        packing = 0.03 * self._itemsize * width / queries
        count += -count % (4 * self._lanes)  # the tile takes whole panels
        return 20 + sorting + count * (pair + 4 * self._term + packing) + 12 * insertions

    def team_size(self, k: int, queries: int) -> int:
        """How many queries may walk the tree together, or 0 if they are better off alone.

        A team cannot be interrupted, and may have to read every row.
        """
        if queries < 100 or k > 512:  # for so many neighbours, the order of visits matters more
            return 0
        return int(min(TEAM, 10 * LONGEST_CHUNK // self.cost(Method.SCAN, k, queries)))

    def assignment_cost(self) -> float:
        """Of a query's one nearest row, if the queries fill the lanes, as in k-means."""
        if Method.SCAN not in self.available:
            return math.inf
        return 3 + (self._count + 6) * self._term * (self._width + 5 + 10 * self.careful)

    def _try_tree(self, batches: tuple[int, ...], n_jobs: int | None) -> None:
        """Keep a tree if trial queries show that it pays, as a sample's tree must first suggest."""
        if self._width > 8 and self._count > 8192 and _spread_columns(self._rows) >= 6:
            self._tree_work = self._foresee_work(n_jobs)
        if any(self._tree_wins(size, 1.15) for size in batches):
            self._plant(n_jobs)
            if any(self._tree_wins(size, 1) for size in batches):
                self.available.append(Method.TREE)
            else:
                self.tree = None

    def _tree_wins(self, queries: int, margin: float) -> bool:
        tree, scan, screen = (
            self.cost(method, self._usual_k, queries)
            for method in (Method.TREE, Method.SCAN, Method.SCREEN)
        )
        if margin * tree >= scan:
            return False
        return margin * tree < screen or not (self._may_screen and self._screen_works)

    def _foresee_work(self, n_jobs: int | None) -> float:
        """A low estimate of a query's work in the tree, from the tree of a sample."""
        sample = self._rows[:: min(16, self._count // 2048)].copy()
        work = self._probe(sample, build_tree(sample, n_jobs))
        # The larger the share of its rows that a query reads, the faster its work grows with them.
        return float(work * (self._count / len(sample)) ** (0.7 * min(1, work / len(sample))))

    @cached_property
    def _screen_works(self) -> bool:
        """Whether bytes tell the rows of a sample apart. A search also watches for itself."""
        if self._count < 8192:
            return True
        sample = self._rows[:: self._count // 1024].copy()
        indexed = search.Rows(sample, 2, Final.ROOT, None, None)
        indexed.take_codes(build_codes(sample, 1))
        trial = search.Search(sample[::200].copy(), indexed, None, 2, None, False, None, False)
        trial.run(Method.SCREEN, 0, len(sample))
        return not trial.screen_failed

    def _encode(self, n_jobs: int | None) -> None:
        self._may_screen = False
        self.kernel.take_codes(build_codes(self._rows, n_jobs))
        self.available = [*self.available, Method.SCREEN]

    def _plant(self, n_jobs: int | None) -> None:
        self.tree = build_tree(self._rows, n_jobs)
        if self._width > 3 and self._count > _USUAL_WORK:
            self._tree_work = self._probe(self._rows, self.tree)

    def _probe(self, rows: Floats, tree: Tree) -> float:
        queries = rows[len(rows) // (2 * _PROBES) :: len(rows) // _PROBES].copy()
        indexed = search.Rows(rows, self.metric.p, Final.ROOT, tree, None)
        k = min(self._usual_k + 1, len(rows))
        trial = search.Search(queries, indexed, None, k, None, self.careful, None, False)
        trial.run(Method.TREE, 0, len(rows))
        return trial.work / len(queries)


def _spread_columns(rows: Floats) -> float:
    """About how many columns hold the rows' spread."""
    sample = np.sort(rows[:: len(rows) // 32], axis=0) / 2
    spreads = sample[-len(sample) // 4] - sample[len(sample) // 4]
    return float((spreads / spreads.max()).sum()) if spreads.any() else math.inf


def _is_extreme(rows: Floats, metric: Metric) -> bool:
    """Whether typical squared distances are out of range, so that sums would prune nothing."""
    if len(rows) < 1000 or metric.p != 2 or metric.final is not Final.ROOT:
        return False
    halves = rows[:: len(rows) // 8] / 2
    gap = float(np.sort(np.abs(halves[1:] - halves[:-1]).max(axis=1))[len(halves) // 2])
    limit = math.sqrt(np.finfo(rows.dtype).max) / 100
    return gap > limit or 0 < gap < 1e6 / limit
