"""``lazy-prm`` and ``stroll``: LazySP with a fixed rule, or with a learned policy."""

import functools
import json
from typing import Any

import numpy as np

from mlsbmp._support import first_use
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.lazy import loop
from mlsbmp.lazy.policy import EdgePolicy
from mlsbmp.lazy.roadmap import MAX_NODES, LazyRoadmap
from mlsbmp.lazy.search import LazySPSearch
from mlsbmp.models.network import kind_of
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem

LAZY_PRM = {"selector": Parameter.among(*loop.RULES)}
_DEFAULT_RULE = "alternating"
_TREES_FROM, _TREES_SAMPLES = 2048, 4  # A size of the next growth; and samples for each node of it.


def robot_in(problem: Problem | None) -> str | None:
    """Return what a roadmap remembers of an arm."""
    return problem.robot.signature if isinstance(problem, ArmProblem) else None


@functools.lru_cache(maxsize=8)
def _laid_out(description: str) -> LazyRoadmap:
    (roadmap := LazyRoadmap()).lay_out(Space.described(json.loads(description)), None, 0)
    return roadmap


def equipment(
    space: Space, robot: str | None, roadmap: Any, selector: Any
) -> tuple[LazyRoadmap, bool, Any]:
    """Return a query's roadmap, whether that is the user's to keep, and its selector.

    Args:
        space: The query's.
        robot: From ``robot_in``.
        roadmap: The user's, if any.
        selector: A rule, an object with ``score``, or None for the shipped policy.
    """
    selector = EdgePolicy.shipped() if selector is None else selector
    scores = callable(getattr(selector, "score", None)) and not isinstance(selector, type)
    if not (scores or (isinstance(selector, str) and selector in loop.RULES)):
        raise InputError(
            "an edge selector is a model of stroll, an object with score(features), or one of "
            f"{', '.join(loop.RULES)}; got {kind_of(selector)}"
        )
    if not isinstance(roadmap, LazyRoadmap | None):
        raise InputError(f"roadmap must be an mlsbmp.LazyRoadmap, got {kind_of(roadmap)}")
    trained = selector.own_roadmap if isinstance(selector, EdgePolicy) else None
    with first_use.working():
        import scipy.spatial  # noqa: F401  Growing needs it, and must not wait for it.

        if roadmap is not None and not len(roadmap.nodes):
            if trained is None or roadmap.size:
                roadmap.lay_out(space, robot, 0)
            else:
                trained.check_fits(space, robot)
                vars(roadmap).update(vars(trained))
        own = roadmap or trained or _laid_out(json.dumps(space.description()))
        own.check_fits(space, robot)
        if not space.flat:
            own.lengths(space, own.nodes, own.edges)
    if selector in ("prior", "posterior") and not own.blocked.shape[1]:
        raise InputError(
            f"the {selector} selector needs a roadmap that has seen some worlds: "
            "give roadmap=mlsbmp.train('stroll', problems).roadmap"
        )
    return own, roadmap is not None, selector


def rule_in(parameters: Any) -> str:
    return parameters.get("selector", _DEFAULT_RULE)


def lazy_search(query: Query) -> None:
    """An iteration is an edge's check or a tree's sample. A limit also holds for added nodes."""
    roadmap, keeps, selector = query.lazy
    rng, check = (
        np.random.default_rng([query.seed, len(roadmap.nodes)]),
        query.validator.motion_check,
    )
    trial = LazySPSearch(roadmap, query.space, query.ends, query.starts, selector)
    query.lap("prepare")
    added = 0
    while not query.solution:
        before, trial.selector.fallbacks = trial.selector.checks, 0
        outcome = trial.run(check, query.clock, query.samples_left)
        query.count_sample(trial.selector.checks - before)
        query.fallbacks += trial.selector.fallbacks
        query.lap("search")
        if outcome == loop.SOLVED:
            _offer(query, trial)
        if not query.solution and (query.exhausted or outcome == loop.STOPPED):
            break
        if outcome == loop.NO_PATH and not _bridged(query, trial):
            if len(trial.nodes) > 4 * MAX_NODES:  # Other nodes, since memory forbids more.
                trial = LazySPSearch(roadmap, query.space, query.ends, query.starts, selector)
            if (added := added + trial.growth) > query.budget.iterations:
                query.count_sample(query.samples_left)
                break
            trial.grow(rng, query.budget.spent)
            query.lap("grow")
    query.vertices = len(trial.nodes)
    if query.keeps_tree:
        query.tree = trial.free_edges()
    if keeps and query.solution:
        trial.keep()


def _bridged(query: Query, trial: LazySPSearch) -> bool:
    """Once more nodes have not helped, add a path that trees find. They are better at gaps."""
    if trial.growth < _TREES_FROM:
        return False
    query.fallbacks += 1
    check = query.validator.motion_check
    if (path := query.search(check, _TREES_SAMPLES * trial.growth)) is None:
        return False
    trial.add_path(path)
    return True


def _offer(query: Query, trial: LazySPSearch) -> None:
    """Offer the search's path and then a shortened one; or block the edge that is at fault."""
    states = trial.states_of(arcs := trial.arcs)
    path = np.concatenate([states[:1, 0], states[:, 1]])
    moves = np.flatnonzero((path[1:] != path[:-1]).any(axis=1))  # An end may be a node too.
    moves = moves if len(moves) else np.array([0])
    path = path[np.append(0, moves + 1)]
    if fault := query.offer(path):  # An edge that was checked the other way round, say.
        trial.block(arcs[moves[min(fault.edge, len(moves) - 1)]])
    elif (short := query.polished(path)) is not path:
        query.offer(short)
