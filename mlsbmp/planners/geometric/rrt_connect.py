"""RRT-Connect (Kuffner and LaValle 2000) on exact checks: ours, and the paper's as a control."""

from typing import Any

from mlsbmp._support.values import instance
from mlsbmp.collision.online.check import tests_states
from mlsbmp.collision.online.experience import Experience
from mlsbmp.errors import InputError
from mlsbmp.native.kernels import load
from mlsbmp.planners.core import lazy_search, tree_search
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Sampler


class RRTConnectPlanner(Planner):
    """RRT-Connect that draws most samples around its own nodes, and checks a black box lazily.

    Attributes:
        sampler: Takes the place of the uniform samples. A ``GuidedSampler`` also extends the trees.
        manifold: For a problem with a constraint, charts of it to sample on and to step along.
        experience: What a black-box checker has taught in earlier queries. This one adds to it.
        step: The longest extension, as a share of the space's extent. By default 1/13; on
            lazy checks in R^n, 1/20.
        local_share: The share of the samples that is drawn around a node.
        lazy: Whether a black-box checker is asked only about the states that are in doubt, until
            there is a finished path.
    """

    name = "rrt-connect"
    follows_constraints = takes_more_goals = True
    kernels = tree_search.KERNELS

    sampler: Sampler | None = None
    manifold: Any = None
    experience: Experience | None = None
    step: float | None = parameter(None, 1e-4, 1, kind=float)
    local_share: float = parameter(tree_search.LOCAL_SHARE, 0, 0.99)
    lazy: bool = True

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if self.lazy and problem.is_black_box:
            load(*lazy_search.KERNELS)
        if self.sampler is not None:  # Which search it gets is known only once it is bound.
            load(*tree_search.GUIDED_KERNELS)
        if problem.constraint is not None:
            from mlsbmp.local_planners.constrained.search import KERNELS

            load(*KERNELS)
        if self.manifold is not None:
            from mlsbmp.local_planners.constrained.manifold import Manifold

            if problem.constraint is None:
                raise InputError("a manifold is for a problem with a constraint; give it that too")
            manifold = instance(self.manifold, Manifold, "manifold")
            manifold.check_fits(problem.space.dimension, problem.robot)

    def solve(self, query: Query) -> None:
        if self.lazy and tests_states(query.validator, query.space):
            trees = self._trees(query, lazy_search.step_in(query.space))
            lazy_search.LazySearch(query, self.experience, trees).solve()
        else:
            self._trees(query).solve()

    def _trees(self, query: Query, usual_step: float = tree_search.STEP) -> TreeSearch:
        step = self.step or usual_step
        if (constraint := query.problem.constraint) is None:
            return TreeSearch(query, step, self.local_share)
        from mlsbmp.local_planners.constrained.search import ConstrainedSearch

        return ConstrainedSearch(query, constraint, self.manifold, step, self.local_share)


class TextbookRRTConnectPlanner(Planner):
    """RRT-Connect as it was published: the control against which to measure a sampler.

    The trees take turns, and every sample is uniform or the sampler's. Unlike ``rrt-connect``, it
    draws none around its nodes, does not try the straight line first, and makes no second search.

    Attributes:
        sampler: Takes the place of the uniform samples.
        step: The longest extension, as a share of the space's extent. The default is OMPL's.
        uniform_share: The share of the samples that stays uniform; by default the sampler's own.
    """

    name = "textbook-rrt-connect"
    kernels = tree_search.KERNELS

    sampler: Sampler | None = None
    step: float = parameter(0.2, 1e-4, 1)
    uniform_share: float | None = parameter(None, 0.01, 0.99, kind=float)

    def solve(self, query: Query) -> None:
        trees = TreeSearch(query, self.step, 0.0, textbook=True)
        check = query.validator.motion_check
        query.lap("prepare")
        while not (query.solution or query.done):  # It starts afresh only if a tree is full.
            if (path := trees.search(check, query.samples_left)) is not None:
                query.offer_shortened(trees.shortened(check, path), path)
