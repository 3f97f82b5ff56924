"""``costmap-astar``: A* over blocks of a map, and then a path that one would drive.

It works on a layer of weights whose tiles are filled as it comes to them, so its time follows the
route and not the map. ``search.costmap`` has the stages. Where they find nothing, a complete
planner goes on, under the same weights.
"""

import math
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support.values import shallow_copy
from mlsbmp.maps.cost_tiles import fill
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.solving import run_within
from mlsbmp.planners.grid.astar import GridPlanner
from mlsbmp.problem import map_cost
from mlsbmp.problem.base import Problem
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.registry import PLANNERS
from mlsbmp.result import Status
from mlsbmp.search.costmap import car_path, route
from mlsbmp.search.costmap.car_path import CarSearch
from mlsbmp.search.costmap.route import RouteSearch
from mlsbmp.verify.map_verifier import MapVerifier

_REGIONS_A_SAMPLE = 32  # Expanding so many takes as long as a sample of RRT*, and counts as one.
_AS_GOOD = 1.05  # What is left of the previous path is kept if it costs at most so many times more.
_DETOUR = 1.3  # Room is not worth a path that is so many times as long.
_FAR_BACK = 4.5  # Metres. A car that has room to turn reverses no farther at a stretch.
_SHORTEST_LEG = 0.15  # In turning radii, but at least a cell.


class CostmapAStarPlanner(GridPlanner):
    """A* over blocks of cells, refined on their costs. The default on maps in metres."""

    name = "costmap-astar"
    takes_headings = keeps_clearance = True
    surveys = False
    kernels = (fill, *route.KERNELS, *map_cost.KERNELS)

    def prepare_for(self, problem: Problem) -> None:
        super().prepare_for(problem)
        if problem.modelled.robot.car:
            load(*car_path.KERNELS)

    def solve(self, query: Query) -> None:
        problem: MapProblem = query.problem.modelled
        verifier = query.validator
        if not (problem is query.problem and isinstance(verifier, MapVerifier)):
            verifier = MapVerifier(problem.robot, problem.map, problem.space)
        layer, query.records_offers = problem.layer(problem.preferred_clearance), True
        with RouteSearch.borrow(layer, verifier.model, query.budget.spent) as search:
            query.lap("prepare")
            rest = _rest_of_previous(problem, verifier, search)
            for path in _candidates(query, problem, search):
                if not query.offer(_better_of(path, rest, problem, verifier)):
                    break
            if not (query.solution or query.done):
                _fall_back(query, problem, verifier)
        if query.solution and query.budget.target and not query.done:
            _go_on(query, problem, "neural-rrtstar")
        elif query.solution and not query.done and _may_miss_a_door(query, problem, verifier):
            _go_on(query, problem, "neural-rrtstar", _DETOUR)


def _may_miss_a_door(query: Query, problem: MapProblem, verifier: MapVerifier) -> bool:
    """Say whether the path is a long way round a door that the robot may just fit through.

    The search passes a door only if the robot fits at the centre of one of its cells. With costs
    that is left so, as in Nav2.
    """
    ends, world = query.endpoints.states[[0, -1]], problem.map
    shorter = query.solution.cost / _DETOUR
    if problem.has_costs or math.dist(*ends[:, :2]) >= shorter or not problem.robot.half_width:
        return False
    layer = problem.layer(thinner=world.resolution / 2)
    with RouteSearch.borrow(layer, verifier.model, query.budget.spent) as search:
        search.entry_radius = 0.0
        is_found = search.find(ends, query.samples_left * _REGIONS_A_SAMPLE, shorter)[0]
    query.lap("search")
    return is_found


def _candidates(query: Query, problem: MapProblem, search: RouteSearch) -> list[Array]:
    """Return the paths to offer in turn, of which a robot without a footprint has at most one."""
    states, robot = query.endpoints.states, problem.robot
    ends = states if len(states) == 2 else states[[0, -1]]
    if ends[0].tolist() == ends[1].tolist():
        return [ends]
    if not problem.space.flat:
        search.entry_radius = 0.0
    is_found, expansions = search.find(ends, query.samples_left * _REGIONS_A_SAMPLE)
    query.samples += -(-expansions // _REGIONS_A_SAMPLE)
    if query.keeps_tree and not robot.car:
        query.tree = search.tree(problem.space.dimension)
    paths = []
    if is_found and problem.space.flat:
        paths = [search.points(ends)]
    elif is_found:
        ends = np.array([ends[0], _goal_facing(states[1:], search, ends)])
        paths = _for_car(query, problem, search, ends) if robot.car else _turned(search, ends)
    query.lap("search")
    return paths


def _goal_facing(goals: Array, search: RouteSearch, ends: Array) -> Array:
    """Return the one of (k, 3) goals at one place whose heading is most like the route's last."""
    if len(goals) == 1:
        return goals[0]
    x, y = np.diff(search.points(ends)[-2:], axis=0)[0]
    return goals[np.cos(goals[:, 2] - math.atan2(y, x)).argmax()]


def _for_car(query: Query, problem: MapProblem, search: RouteSearch, ends: Array) -> list[Array]:
    robot, world = problem.robot, problem.map
    prices = robot.prices(max(_SHORTEST_LEG * (robot.turning_radius or 0.0), world.resolution))
    with CarSearch.borrow(search, robot, prices, _FAR_BACK if world.units == "m" else 1e9) as car:
        path = car.path_between(ends, query.samples_left)
        expansions, checks = car.counts
        query.samples, query.exact_checks = query.samples + expansions, query.exact_checks + checks
        if query.keeps_tree:
            query.tree = car.tree()
    return [] if path is None else [path]


def _turned(search: RouteSearch, ends: Array) -> list[Array]:
    """Give a route headings: turning evenly from the first to the last; or else facing along it."""
    points = search.points(ends)
    steps = np.diff(points, axis=0)
    lengths = np.append(0.0, np.hypot(*steps.T).cumsum())
    shares = lengths / lengths[-1] if lengths[-1] else np.linspace(0, 1, len(points))
    even = ends[0, 2] + shares * math.remainder(ends[1, 2] - ends[0, 2], math.tau)
    along = np.concatenate([ends[:1, 2], np.arctan2(*steps.T[::-1]).repeat(2), ends[1:, 2]])
    paths = [np.column_stack([points, even]), np.column_stack([points.repeat(2, axis=0), along])]
    for path in paths:
        path[:, 2] = (path[:, 2] + math.pi) % math.tau - math.pi
        path[[0, -1]] = ends
    return paths


def _rest_of_previous(
    problem: MapProblem, verifier: MapVerifier, search: RouteSearch
) -> Array | None:
    """Have a search keep to any previous route. Return the rest of that, if it is still valid."""
    if (old := problem.previous) is None:
        return None
    rest = np.concatenate([problem.start[None], old[search.keep_to(old, problem.start) :]])
    if verifier.first_failure(rest) >= 0:
        return None
    if problem.robot.car and len(problem.space.detailed(rest[:2])) > 2:
        return None  # The car is not quite on it, and would have to shuffle.
    return rest


def _better_of(
    path: Array, rest: Array | None, problem: MapProblem, verifier: MapVerifier
) -> Array:
    """Return the rest of the previous path, unless a new one is clearly better."""
    if rest is None or rest[-1].tolist() != path[-1].tolist():
        return path
    costs = problem.cost_with(problem.preferred_clearance, verifier.model)
    return rest if costs.of_path(rest) <= _AS_GOOD * costs.of_path(path) else path


def _fall_back(query: Query, problem: MapProblem, verifier: MapVerifier) -> None:
    """Find a path with a complete planner, which also tells if the goal is cut off."""
    query.fallbacks += 1
    costs = problem.cost_with(problem.preferred_clearance, verifier.model)
    weighted = shallow_copy(problem, motion_cost=costs)
    _go_on(query, weighted, "astar" if problem.space.flat else "neural-rrtstar")


def _go_on(query: Query, problem: Any, name: str, gain: float = 0.0) -> None:
    """Run another planner with the rest of the budget. Offer its path if that has some gain."""
    budget = query.budget
    seconds = math.inf if budget.deadline is None else max(budget.deadline - perf_counter(), 0.0)
    iterations = None if budget.iterations == budget.ENDLESS else query.samples_left
    target = budget.target if query.solution and budget.target else None
    request = Request(seconds, query.seed, iterations, target, query.simplify, converges=True)
    result = run_within(query, shallow_copy(problem, comfort=0.0), PLANNERS[name](), request)[0]
    if result and gain * result.cost < query.solution.cost:
        query.offer(result.path)
    elif result.status is Status.NO_PATH and not query.solution:
        query.give_up(result.message)
