"""``plan``."""

import inspect
from collections.abc import Mapping
from typing import Any

from mlsbmp._support.values import instance, non_negative
from mlsbmp.collision.online.experience import Experience
from mlsbmp.models.model import Model
from mlsbmp.planners.core.choice import Entry, choose, is_default
from mlsbmp.planners.core.components import ROLES
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.solving import solve
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import CostToGo, EdgeSelector, Proxy, Sampler, Steering, Stop
from mlsbmp.result import Result

_REQUESTED = "time_limit", "seed", "iterations", "target_cost", "simplify", "margin", "keep_tree"


def plan(
    problem: Problem,
    planner: Any = None,
    time_limit: float = 5.0,
    seed: int = 0,
    *,
    iterations: int | None = None,
    target_cost: float | None = None,
    simplify: bool | None = None,
    sampler: Sampler | Model | None = None,
    proxy: Proxy | Model | None = None,
    cost_to_go: CostToGo | Model | None = None,
    steering: Steering | Model | None = None,
    heuristic: Any = None,
    suboptimality: float | None = None,
    stop: Stop | None = None,
    selector: Any = None,
    edge_selector: EdgeSelector | None = None,
    roadmap: Any = None,
    manifold: Any = None,
    latent: Any = None,
    experience: Experience | None = None,
    confidence: float | None = None,
    fallback: bool | None = None,
    margin: float = 0.0,
    clearance: float | None = None,
    keep_tree: bool = False,
    parameters: Mapping[str, Any] | None = None,
) -> Result:
    """Find a path, and prove it free on the true geometry.

    Any component may have ``bind(problem)``, and what that returns is then used for this query.

    Args:
        problem: What to solve.
        planner: A name from ``mlsbmp list``; a ``Planner`` or its class; a function
            ``(problem, time_limit, seed)`` that returns waypoints; a subclass of
            ``ompl.base.Planner``; or a mapping of those with options, as in an ``Experiment``.
            An optimal planner uses its whole budget. The default is ``clearance-rrt`` for an arm,
            ``costmap-astar`` on a map (``neural-rrtstar`` with a sampler, or in cells without
            costs), ``rogue`` for a vehicle (``kino-rrt`` without a model), and otherwise
            ``rrt-connect``. It stops once its cost has converged.
        time_limit: In seconds. Compiling and fitting on first use come on top.
        seed: The same seed gives the same path, unless the time limit cuts in.
        iterations: The most samples to draw.
        target_cost: An optimal planner stops as soon as its path costs no more.
        simplify: Whether to shorten the path. By default it does, unless a roadmap is given.
        sampler: Any object with ``sample(n, rng)``, or a trained model of that role.
        proxy: Any object with ``clearance(q)``, in place of the one fitted to the robot.
        cost_to_go: Any object with ``estimate(q, goal)``, or a trained model of that role.
        steering: For a vehicle, a controller or policy in place of the shipped one.
        heuristic: For ``neural-astar``, ``learned-astar`` or ``loha``, a model in place of the
            shipped one; for the first two also any object with ``guidance`` or ``table``.
        suboptimality: For those three, a bound on the cost over the best on their lattice.
        stop: For an optimal planner, any object with ``should_stop``, such as a trained rule.
        selector: For ``ensemble``, a model in place of the shipped one.
        edge_selector: For ``stroll``, a model or any object with ``score(features)``.
        roadmap: One to use and add to: a ``LazyRoadmap`` for ``lazy-prm`` and ``stroll``, or a
            ``Roadmap`` for ``prm-rl`` and ``rogue``. Those two then stop at their first
            trajectory, unless ``iterations`` or ``target_cost`` is given.
        manifold: For a problem with a constraint, charts of it to sample on and to step along.
        latent: For ``l2rrt``, a model in place of the shipped one.
        experience: For a black-box checker, an ``Experience`` to use and add to.
        confidence: The threshold of ``l2rrt``'s classifier, in place of the calibrated one.
        fallback: False keeps ``l2rrt`` from planning on the true states, and ``chomp`` from
            sampling, when all else fails.
        margin: The clearance to keep from obstacles, and between an arm's links: in metres, or the
            map's units.
        clearance: For an arm, the metres to keep wherever the ends and the passage allow. By
            default 0.01; but 0 for a path that is not shortened, or is an optimal planner's. On a
            map, what ``costmap-astar`` prefers; by default 0.3 m, unless the costs say how much.
        keep_tree: Whether the result holds the tree of our optimal planners, or of ``l2rrt``.
        parameters: The planner's own, such as ``{"range": 0.5}``; see ``mlsbmp list NAME``.
    """
    return solve(*task_of(locals()))


DEFAULTS = {name: x.default for name, x in list(inspect.signature(plan).parameters.items())[1:]}
"""The options of ``plan``."""


def task_of(
    arguments: Mapping[str, Any], prefers_room: bool = False
) -> tuple[Any, Planner, Request]:
    """Check all the arguments of ``plan``, given by name, and return what ``solve`` takes.

    With ``prefers_room``, the clearance has its usual default whatever the planner.
    """
    if isinstance(planner := arguments["planner"], Mapping):
        options = Entry.of({key: value for key, value in planner.items() if key != "name"}).options
        return task_of({**arguments, **options}, prefers_room)
    components = {role: arguments[role] for role in ROLES if arguments[role] is not None}
    request = Request(*[arguments[name] for name in _REQUESTED])
    request.converges = is_default(planner)
    problem = instance(arguments["problem"], Problem, "problem")
    chosen = choose(planner, components, arguments["parameters"], problem)
    if (clearance := arguments["clearance"]) is not None:
        clearance = non_negative(clearance, "clearance")
    shortens = not chosen.keeps_roadmap if request.simplify is None else request.simplify
    prefers_room |= shortens and chosen.uses_endpoints and not chosen.optimal
    if prefers_room or clearance is not None:
        problem, request.finish = problem.with_comfort(clearance), problem.finisher()
    return problem, chosen, request
