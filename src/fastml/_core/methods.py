"""Chooses how to search, from the data: which method to take, and which structures to build."""

import math
from contextlib import suppress

from fastml._core.codes import WIDEST, build_codes
from fastml._core.costs import USUAL_WORK, Costs
from fastml._core.lazy import Turns, cached_property
from fastml._core.metric import Metric
from fastml._core.tree import Tree, build_tree
from fastml._core.trials import Method, foresee_work, is_extreme, measure_work, screen_works
from fastml._core.types import Floats, Indices
from fastml._kernels import search

_SHORT_ROW = 9  # features, up to which a tree prunes well on any data
_MANY = 256  # queries, over which a pass through the rows costs nothing extra

ALGORITHMS = {
    "auto": (Method.SCAN, Method.TREE, Method.SCREEN),
    "brute": (Method.SCAN, Method.SCREEN),
    "kd_tree": (Method.TREE,),
    "ball_tree": (Method.TREE,),
    "scan": (Method.SCAN,),
    "screen": (Method.SCREEN,),
}


class Methods:
    """Those of an algorithm's methods that are worth having for these rows, and their structures.

    Unless the algorithm names one, a tree or byte codes are built once searches repay them. The
    scan stands in for a method that does not serve the metric.
    """

    def __init__(
        self,
        rows: Floats,
        metric: Metric,
        algorithm: str,
        n_jobs: int | None,
        names: Indices | None = None,
        careful: bool | None = None,
    ) -> None:
        self.metric, self._rows = metric, rows
        self._count: int = rows.shape[0]
        self._width: int = rows.shape[1]
        # Powers are not monotonic to the last bit, so they rank by distance, as extreme data must.
        if careful is None:
            careful = metric.p not in (1, 2, math.inf) or is_extreme(rows, metric)
        self.careful = careful
        self.costs = Costs(rows, metric, self.careful)
        self.kernel = search.Rows(rows, metric.p, metric.final, names)
        self.available = [Method.SCAN]
        self._forgone: dict[Method, float] = {}  # what each unbuilt method would have saved
        self._searched = self._foreseen = False
        self._turns = Turns()

        wanted = ALGORITHMS[algorithm]
        walks = Method.TREE in wanted and metric.p >= 1
        screens = metric.p == 2 and not self.careful and self._width <= WIDEST
        if wanted == (Method.TREE,) and walks:
            self.kernel.take_tree(self._plant(USUAL_WORK.k, n_jobs))
            self.available = [Method.TREE]
        elif wanted == (Method.SCREEN,) and screens:
            self.kernel.take_codes(build_codes(rows, n_jobs))
            self.available = [Method.SCREEN]
        elif Method.SCREEN in wanted and screens:
            self._forgone[Method.SCREEN] = 0
        if algorithm == "auto" and walks and self._count >= 32 * self._width + 200:
            self._forgone[Method.TREE] = 0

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
                forgone, cost = self._forgone[method] + saving, self.costs.of_building(method)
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
        if Method.SCAN in methods and self.costs.may_use_ladders(k, queries):
            methods = [*methods, Method.LADDERS]
        return min((self.costs.of(method, k, queries), method) for method in methods)

    def labelling_cost(self, queries: int) -> float:
        """Of a query's one nearest row by k-means' kernel, where that may stand in for the scan."""
        possible = queries >= 16 and Method.SCAN in self.available
        return self.costs.of_labelling(queries) if possible else math.inf

    def _saving(self, method: Method, k: int, queries: int, rival: float = math.inf) -> float:
        """Over the other methods, built or not, if that is clear."""
        cost, rival = 1.1 * self.costs.of(method, k, queries), min(rival, self.best(k, queries)[0])
        if cost < rival and len(self._forgone) == 2:
            tree, screen = (self.costs.of(each, k, queries) for each in sorted(self._forgone))
            if self._width <= _SHORT_ROW and 2 * tree < screen:  # bytes would only be a stopgap
                rival = rival if method is Method.TREE else 0
            elif method is Method.TREE and screen < rival:
                rival = screen if screen > 2 * cost or self._screen_works else rival
        return queries * max(0, rival - cost)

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
        if self._width > 3 and self._count > USUAL_WORK.rows:
            self.costs.work = measure_work(self._rows, tree, self.metric, self.careful, k)
        return tree

    def _foresee(self, k: int, n_jobs: int | None) -> None:
        if work := foresee_work(self._rows, self.metric, self.careful, k, n_jobs):
            self.costs.work = work
        self._foreseen = True

    @cached_property
    def _screen_works(self) -> bool:
        return screen_works(self._rows)
