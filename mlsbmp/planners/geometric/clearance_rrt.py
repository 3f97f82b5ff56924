"""``clearance-rrt``: plan on a learned proxy, and prove afterwards (CN-RRT, Kew et al. 2020).

Trees are grown and the path is shortened on the proxy alone. Only the finished path meets the true
geometry. Where it fails, gradient steps bend it away, and then a local search on exact checks
replaces the edge. Searches on the proxy alternate with searches on exact checks, both ever longer,
so a proxy that blocks the only passage cannot hide it.

We depart from the paper by growing two trees, and by relaxing the proxy around the start and goal
before the search, where the paper lowers one threshold after a failure.
"""

from typing import Any, Self

from mlsbmp.collision.query_proxy import QueryProxy, query_proxy_of
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.repair import verified
from mlsbmp.planners.core.request import SearchAids
from mlsbmp.planners.core.tree_search import GUIDED_KERNELS, LOCAL_SHARE, STEP, TreeSearch
from mlsbmp.planners.geometric.rrt_connect import RRTConnectPlanner
from mlsbmp.planners.geometric.sliding_search import SlidingSearch, connect_sliding
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Proxy


class ClearanceRRTPlanner(RRTConnectPlanner):
    """Plans on a learned collision proxy, then proves and repairs the path. The default in 3-D.

    It has the fields of ``rrt-connect``, and three more.

    Attributes:
        proxy: By default one that is fitted to the robot. Without any, it is ``rrt-connect``.
        slides: Whether blocked extensions slide along the obstacles, if the proxy can propose such
            steps. That of a rigid body can.
        guided: Whether an arm's search follows the shipped ``arm-guide`` once it has stalled.
            A ``GuidedSampler`` takes its place, and with a given proxy there is none.
    """

    name = "clearance-rrt"
    needs = "proxy"

    proxy: Proxy | None = None
    slides: bool = True
    guided: bool = True
    _guide = None  # The shipped one, once it is bound.

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if guide := self._shipped_guide(problem):
            guide.prepare_for(problem)
            load(*GUIDED_KERNELS)
        if self.experience is not None and (recall := problem.default_component("recall")):
            recall.prepare_for(problem)
        if self.proxy is not None:
            load(ask_python)
        if self.slides and problem.space.rotations:
            load(connect_sliding)

    def bind(self, problem: Problem) -> Self:
        ready = super().bind(problem)
        ready._guide = (guide := self._shipped_guide(problem)) and guide.bind(problem)
        return ready

    def _shipped_guide(self, problem: Problem) -> Any:
        return problem.default_component("guide") if self.guided and self.proxy is None else None

    def search_aids(self, problem: Problem) -> SearchAids | None:
        if self.proxy is self.manifold is self.step is None and self.local_share == LOCAL_SHARE:
            return SearchAids(self._shipped_guide(problem), self.sampler, self.experience)
        return None

    def solve(self, query: Query) -> None:
        if self.proxy is None:
            query.fallbacks += 1
            super().solve(query)
            return
        proxy = query_proxy_of(self.proxy, query.space, query.endpoints.states)
        if self.slides and proxy.slider:
            settings = self.step or STEP, self.local_share
            trees: TreeSearch = SlidingSearch(query, proxy.slider(query.space.bounds), *settings)
        else:
            trees = self._trees(query)
            if trees.guide is None and query.space.flat and query.problem.constraint is None:
                trees.guide = self._guide
        search_on(trees, proxy)
        first, experience = query.first_path, self.experience
        recall = query.problem.default_component("recall") if experience is not None else None
        if first is not None:
            verified(trees, proxy, first)
        elif recall:
            recall.offer_recalled(query, experience)
        if not query.solution:
            _search(trees, proxy)
        if recall and query.solution:
            recall.remember(query, experience)
        query.proxy_checks += proxy.motion_check.calls


def _search(trees: TreeSearch, proxy: QueryProxy) -> None:
    """Search on the proxy and on exact checks in turn, until the query is solved or done."""
    query, samples = trees.query, proxy.patience
    while not (_proxy_attempt(trees, proxy, samples) or query.done):
        query.fallbacks += 1
        if trees.exact_attempt(int(samples / proxy.advantage)):
            break
        samples = min(2 * samples, 2**40)


def search_on(trees: TreeSearch, proxy: QueryProxy) -> None:
    """Tell a search which motion check is a proxy's, and how to relax that around new goals."""
    trees.proxy_check, trees.relax = proxy.motion_check, proxy.relax
    trees.query.lap("prepare")


def _proxy_attempt(trees: TreeSearch, proxy: QueryProxy, samples: int) -> bool:
    """Search once on the proxy, offer what is found, and say whether that was valid."""
    # Half of what is left, so that a limit on the samples leaves some for the fallback.
    samples = min(samples, trees.query.samples_left // 2)
    if (path := trees.search(proxy.motion_check, samples)) is None:
        return False
    return verified(trees, proxy, trees.improved(proxy.motion_check, path)) is not None
