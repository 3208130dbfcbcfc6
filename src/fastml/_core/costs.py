"""What each method of search would cost on some rows.

Every method gives the same results, so a wrong estimate costs only time. Costs are nanoseconds on
one AVX-512 core, fitted to timings, and scaled by the vector width elsewhere.
"""

import math

from fastml._core.codes import byte_speedup, encoding_cost
from fastml._core.metric import Metric
from fastml._core.threads import LONGEST_CHUNK
from fastml._core.trials import Method, Work
from fastml._core.types import Floats
from fastml._kernels import values

TEAM = 512  # queries that walk the tree together, at most
USUAL_WORK = Work(300, 10)  # in a tree of few columns
_RUNGS, _WIDEST_FLOCK = 32, 4  # the limits of ladder.pxd and flock.pxd, which check them too


def labelling_cost(rows: Floats, k: int, metric: Metric, careful: bool = False) -> float:
    """Of finding the nearest of k centres for a row like these, with the rows in the lanes."""
    terms: int = (k + 6) * (rows.shape[1] + 5 + 10 * careful)
    return 3 + terms * metric.term_cost * 8 / values.lanes(rows)


class Costs:
    """Each is that of one query for k neighbours, among so many `queries` at once."""

    def __init__(self, rows: Floats, metric: Metric, careful: bool) -> None:
        self.work = USUAL_WORK  # until a trial tells
        self._rows, self._metric, self._careful = rows, metric, careful
        self._count: int = rows.shape[0]
        self._width: int = rows.shape[1]
        self._size: int = rows.itemsize * self._width  # of a row, in bytes
        self._lanes: int = values.lanes(rows)
        self._term: float = metric.term_cost * 8 / self._lanes
        self._pair: float = self._term * (self._width + 10 * careful)

    def of(self, method: Method, k: int, queries: int) -> float:
        k = min(k, self._count)
        insertions = k * (1 + math.log(self._count / k))
        if method is Method.LADDERS:
            return self._by_ladders(insertions, queries)
        if method is Method.TREE and self.may_flock(k, queries):
            return 50 + k * (4 + 3 * self._width) * (1 + 0.6 * self._count / queries)
        sorting = 2.5 * k * math.log2(k)
        if method is Method.TREE:
            return sorting + self._by_tree(k, insertions, queries)
        if method is Method.SCREEN:
            return sorting + self._by_screen(k, insertions, queries)
        return sorting + self._by_scan(insertions, queries)

    def of_labelling(self, queries: int) -> float:
        """Of the one nearest row, if the queries fill the lanes, as in k-means."""
        idle = max(1, 128 / queries)  # lanes and threads
        return idle * labelling_cost(self._rows, self._count, self._metric, self._careful)

    def of_building(self, method: Method) -> float:
        """Of the tree, or of the screen's codes, in all."""
        if method is Method.SCREEN:
            return 20_000 + (self._count + 300) * encoding_cost(self._rows)
        return 80_000 + self._count * (40 + self._size / 4)

    def may_use_ladders(self, k: int, queries: int) -> bool:
        """Each panel of queries reads all rows, so they must stay in the cache."""
        few = self._count <= 8192 and self._count * self._size <= 1 << 20
        return queries >= 8 and few and self._ladders_pay(k)

    def may_flock(self, k: int, queries: int) -> bool:
        """Whether the queries are dense enough, among short rows, to share whole walks."""
        dense = queries > 2 * TEAM and queries * (k + 4) > self._count
        euclidean = self._metric.p == 2 and not self._careful
        return dense and euclidean and self._width <= _WIDEST_FLOCK and self._ladders_pay(k)

    def team_size(self, k: int, queries: int) -> int:
        """How many queries may walk the tree together, or 0 if they are better off alone.

        A team cannot be interrupted, and may have to read every row.
        """
        if queries < 100 or k > 512:  # for so many neighbours, the order of visits matters more
            return 0
        return int(min(TEAM, 10 * LONGEST_CHUNK // self.of(Method.SCAN, k, queries)))

    def _ladders_pay(self, k: int) -> bool:
        return k <= _RUNGS and self._lanes >= 4

    def _by_scan(self, insertions: float, queries: int) -> float:
        padded = self._count + -self._count % (4 * self._lanes)  # the tile takes whole panels
        packing = 0.03 * self._size / queries
        return 20 + padded * (self._pair + 4 * self._term + packing) + 12 * insertions

    def _by_ladders(self, insertions: float, queries: int) -> float:
        padding = 1 + -queries % (4 * self._lanes) / queries
        return 20 + padding * (self._count * (self._pair + 8 * self._term) + 4 * insertions)

    def _by_tree(self, k: int, insertions: float, queries: int) -> float:
        growth = math.sqrt(max(k, 10) / max(self.work.k, 10))
        work = min(self._count, self.work.rows * growth + 2 * k)
        if self.team_size(k, queries):  # long rows crowd each other out of the cache
            row = 1.4 * self._pair + 0.25 + 0.005 * max(0, self._size - 500)
        else:
            read = work * self._size  # from the second-level cache, the third, or memory
            byte = 0.0065 if read < 1e6 else 0.011 if read < 1e7 else 0.025
            row = self._pair + self._size * byte + 0.2
        return 100 + 20 * k + work * (row + 12 * insertions / self._count)

    def _by_screen(self, k: int, insertions: float, queries: int) -> float:
        vector: int = self._lanes * self._rows.itemsize
        byte = 0.009 * 64 / vector / (byte_speedup(self._rows) or 0.1)
        passing = self._count * (byte * (self._width + 20) + 0.013 * self._width / queries)
        deciding = (2 * k + 8) * self._size / 16
        return 200 + passing + (18 + k / self._lanes / 2) * insertions + deciding
