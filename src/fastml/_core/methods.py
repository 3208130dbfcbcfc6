"""Chooses how to search, from the data: each method's cost, and which structures to build.

Every method gives the same results, so a wrong estimate costs only time. Costs are nanoseconds on
one AVX-512 core, fitted to timings, and scaled by the vector width elsewhere.
"""

import math
from contextlib import suppress

from fastml._core.codes import WIDEST, build_codes, byte_speedup, encoding_cost
from fastml._core.lazy import Turns, cached_property
from fastml._core.metric import Metric
from fastml._core.threads import LONGEST_CHUNK
from fastml._core.tree import Tree, build_tree
from fastml._core.trials import Method, Work, foresee_work, is_extreme, measure_work, screen_works
from fastml._core.types import Floats, Indices
from fastml._kernels import partition, search

TEAM = 512  # queries that walk the tree together, at most
_RUNGS = 32  # the largest k of a ladder
_MANY = 256  # queries, over which a pass through the rows costs nothing extra
_SHORT_ROW = 15  # features, up to which scikit-learn too builds a tree in `fit`
_FEW_ROWS = 4000  # their tree takes too little time to matter when it is built
_USUAL_WORK = 300.0  # of a query in a tree of few columns


ALGORITHMS = {
    "auto": (Method.SCAN, Method.TREE, Method.SCREEN),
    "brute": (Method.SCAN, Method.SCREEN),
    "kd_tree": (Method.TREE,),
    "ball_tree": (Method.TREE,),
    "scan": (Method.SCAN,),
    "screen": (Method.SCREEN,),
}


def labelling_cost(rows: Floats, k: int, metric: Metric, careful: bool = False) -> float:
    """Of finding the nearest of k centres for a row like these, with the rows in the lanes."""
    terms: int = (k + 6) * (rows.shape[1] + 5 + 10 * careful)
    return 3 + terms * metric.term_cost * 8 / partition.lanes(rows)


class Methods:
    """Those of an algorithm's methods that are worth having for these rows, and their structures.

    A tree or byte codes are built once searches repay them. With a usual `k`, which promises
    searches to come, a tree of many short rows is built at once. The scan stands in for a method
    that does not serve the metric.
    """

    def __init__(
        self,
        rows: Floats,
        metric: Metric,
        algorithm: str,
        k: int | None,
        n_jobs: int | None,
        names: Indices | None = None,
    ) -> None:
        self.metric, self._rows = metric, rows
        self._count: int = rows.shape[0]
        self._width: int = rows.shape[1]
        self._itemsize: int = rows.itemsize
        self._lanes = lanes = partition.lanes(rows)
        self._term = metric.term_cost * 8 / lanes
        self._byte: float = 0.009 * 64 / (lanes * rows.itemsize) / (byte_speedup(rows) or 0.1)
        self._work = Work(_USUAL_WORK, 10)
        # Powers are not monotonic to the last bit, so they rank by distance, as extreme data must.
        self.careful = metric.p not in (1, 2, math.inf) or is_extreme(rows, metric)
        self.kernel = search.Rows(rows, metric.p, metric.final, names)
        self.available = [Method.SCAN]
        self._forgone: dict[Method, float] = {}  # what each unbuilt method would have saved
        self._searched = self._foreseen = False
        self._turns = Turns()

        wanted = ALGORITHMS[algorithm]
        walks = Method.TREE in wanted and metric.p >= 1
        screens = metric.p == 2 and not self.careful and self._width <= WIDEST
        if wanted == (Method.TREE,) and walks:
            self.kernel.take_tree(self._plant(k or 10, n_jobs))
            self.available = [Method.TREE]
        elif wanted == (Method.SCREEN,) and screens:
            self.kernel.take_codes(build_codes(rows, n_jobs))
            self.available = [Method.SCREEN]
        elif Method.SCREEN in wanted and screens:
            self._forgone[Method.SCREEN] = 0
        if algorithm == "auto" and walks and self._count >= 32 * self._width + 200:
            self._forgone[Method.TREE] = 0
            if k and self._width <= _SHORT_ROW and self._count > _FEW_ROWS:
                self._foresee(k, n_jobs)
                if any(self._saving(Method.TREE, k, size) for size in (1, _MANY)):
                    self._build(Method.TREE, k, 1, n_jobs)

    def invest(self, k: int, queries: int, n_jobs: int | None, rival: float = math.inf) -> bool:
        """Before a search, build what repays it. Returns whether its method is settled for good.

        A query can also be had at the cost `rival`. A second search is a sign of many more. Other
        threads wait for a build, since without it their searches could take far longer.
        """
        if not self._forgone:
            return True
        weight, self._searched = 30 if self._searched else 1, True
        if weight == 1 and queries * self._count * self._width < 100_000:  # nothing can repay
            return False
        settled = True
        with self._turns.take():
            for method in sorted(self._forgone):
                saving = weight * self._saving(method, k, queries, rival)
                forgone, cost = self._forgone[method] + saving, self._building_cost(method)
                if method is Method.TREE and not self._foreseen and forgone > cost:
                    self._foresee(k, n_jobs)
                    forgone = saving = weight * self._saving(method, k, queries, rival)
                if forgone > cost:
                    self._build(method, k, queries, n_jobs)
                elif saving:
                    self._forgone[method], settled = forgone, False
        return settled

    def best(self, k: int, queries: int) -> tuple[float, Method]:
        """The cheapest method for so many queries at once, after its cost for each."""
        methods = self.available
        if Method.SCAN in methods and self._suit_ladders(k, queries):
            methods = [*methods, Method.LADDERS]
        return min((self.cost(method, k, queries), method) for method in methods)

    def cost(self, method: Method, k: int, queries: int) -> float:
        count, width = self._count, self._width
        k = min(k, count)
        pair = self._term * (width + 10 * self.careful)
        insertions = k * (1 + math.log(count / k))
        sorting = 2.5 * k * math.log2(k)
        if method is Method.LADDERS:
            padding = 1 + -queries % (4 * self._lanes) / queries
            return 20 + padding * (count * (pair + 8 * self._term) + 4 * insertions)
        if method is Method.TREE and self.flock(k, queries):
            return 50 + k * (4 + 3 * width) * (1 + 0.6 * count / queries)
        if method is Method.TREE:
            growth = math.sqrt(max(k, 10) / max(self._work.k, 10))
            work = min(count, self._work.rows * growth + 2 * k)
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

    def flock(self, k: int, queries: int) -> bool:
        """Whether the queries are dense enough, among short rows, to share whole walks."""
        dense = queries > 2 * TEAM and queries * (k + 4) > self._count
        euclidean = self.metric.p == 2 and not self.careful
        return dense and euclidean and self._width <= 4 and k <= _RUNGS and self._lanes >= 4

    def team_size(self, k: int, queries: int) -> int:
        """How many queries may walk the tree together, or 0 if they are better off alone.

        A team cannot be interrupted, and may have to read every row.
        """
        if queries < 100 or k > 512:  # for so many neighbours, the order of visits matters more
            return 0
        return int(min(TEAM, 10 * LONGEST_CHUNK // self.cost(Method.SCAN, k, queries)))

    def assignment_cost(self, queries: int) -> float:
        """Of a query's one nearest row, if the queries fill the lanes, as in k-means."""
        if queries < 16 or Method.SCAN not in self.available:
            return math.inf
        idle = max(1, 128 / queries)  # lanes and threads
        return idle * labelling_cost(self._rows, self._count, self.metric, self.careful)

    def _suit_ladders(self, k: int, queries: int) -> bool:
        """Each panel of queries reads all rows, so they must stay in the cache."""
        few = self._count <= 8192 and self._rows.nbytes <= 1 << 20
        return queries >= 8 and few and k <= _RUNGS and self._lanes >= 4

    def _saving(self, method: Method, k: int, queries: int, rival: float = math.inf) -> float:
        """Over the other methods, built or not, if that is clear."""
        cost, rival = 1.1 * self.cost(method, k, queries), min(rival, self.best(k, queries)[0])
        if cost < rival and method is Method.TREE and Method.SCREEN in self._forgone:
            screen = self.cost(Method.SCREEN, k, queries)
            if screen < rival and (screen > 2 * cost or self._screen_works):
                rival = screen
        return queries * max(0, rival - cost)

    def _building_cost(self, method: Method) -> float:
        if method is Method.SCREEN:
            return 20_000 + (self._count + 300) * encoding_cost(self._rows)
        return 80_000 + self._count * (40 + self._width * self._itemsize / 4)

    def _build(self, method: Method, k: int, queries: int, n_jobs: int | None) -> None:
        """Build a structure, and keep it if it fits in memory and a trial shows that it works.

        After Ctrl-C or a fork in mid-build, a later search starts again.
        """
        with suppress(MemoryError):
            if method is Method.TREE:
                tree = self._plant(k, n_jobs)
                if any(self._saving(method, k, size) for size in (1, _MANY, queries)):
                    self.kernel.take_tree(tree)
                    self.available = [*self.available, method]
            elif self._screen_works:
                self.kernel.take_codes(build_codes(self._rows, n_jobs))
                self.available = [*self.available, method]
        del self._forgone[method]

    def _plant(self, k: int, n_jobs: int | None) -> Tree:
        tree = build_tree(self._rows, n_jobs)
        if self._width > 3 and self._count > _USUAL_WORK:
            self._work = measure_work(self._rows, tree, self.metric, self.careful, k)
        return tree

    def _foresee(self, k: int, n_jobs: int | None) -> None:
        self._work = foresee_work(self._rows, self.metric, self.careful, k, n_jobs) or self._work
        self._foreseen = True

    @cached_property
    def _screen_works(self) -> bool:
        return screen_works(self._rows)
