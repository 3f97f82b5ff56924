"""The searches with learned heuristics, as strategies. If one fails, a complete planner goes on."""

import functools
import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp._support.values import answer
from mlsbmp.errors import ModelError
from mlsbmp.maps.grid import Grid
from mlsbmp.models.network import Network, kind_of
from mlsbmp.planners.core.parameters import Parameter
from mlsbmp.planners.core.query import Query, Strategy
from mlsbmp.planners.geometric.rrt_connect import rrt_connect
from mlsbmp.planners.geometric.rrt_star import rrt_star
from mlsbmp.planners.grid.astar import astar
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.search import car
from mlsbmp.search.astar import between_ends, entries
from mlsbmp.search.cost_table import Table, TableNet, table_for, under
from mlsbmp.search.guidance import GuidanceNet, guided_by
from mlsbmp.search.guided import Guided
from mlsbmp.search.lattice import cells
from mlsbmp.search.loha import EscapeNet
from mlsbmp.search.primitives import Primitives
from mlsbmp.search.squares import shift_for
from mlsbmp.verify.map_verifier import MapVerifier

NEURAL_ASTAR = {
    "g_ratio": Parameter(float),
    "beam": Parameter(int, 1, 512),
    "diagonal": Parameter.among("unit", "euclidean"),
}
LEARNED_ASTAR = {"weight": Parameter(float, 0, 1000)}
LOHA = {"crowding": Parameter(float, 0, 1000)}
LOHAS_WEIGHT, TABLES_WEIGHT = 8.0, 1.2
_LOHAS_SHARE = 0.7  # Of the time limit.


def _model(given: Any, kind: type[Network], call: str = "") -> Any:
    """Return a planner's heuristic: the shipped one, or one that it can use."""
    if given is None:
        return kind.shipped()
    answers = callable(getattr(given, call.partition("(")[0], None)) and not isinstance(given, type)
    if not (isinstance(given, kind) or answers):
        other = call and f", or an object with {call}"
        raise ModelError(f"heuristic must be a model of {kind.name}{other}, not {kind_of(given)}")
    return given


def guidance_model(given: Any) -> Any:
    if isinstance(given, GuidanceNet) and given.channels > 1:
        raise ModelError("the heuristic was trained on raw images, not on maps; use its path_on")
    return _model(given, GuidanceNet, "guidance(free, start, goal)")


def table_model(given: Any) -> Any:
    return _model(given, TableNet, "table(free, distances, goal)")


def escape_model(given: Any) -> EscapeNet:
    car.car()  # Built on first use, before the clock starts.
    return _model(given, EscapeNet)


def neural_astar(query: Query) -> None:
    problem = query.problem
    assert isinstance(problem, MapProblem)
    grid, centres = entries(problem)
    query.lap("prepare")
    if centres is None:
        _finish(query, None)
        return
    search, costs, shift = _guided(query, grid, centres.astype(int))
    search.ratio = query.parameters.get("g_ratio", search.ratio)
    search.beam, search.bound = query.parameters.get("beam", 0), query.suboptimality or 0.0
    query.lap("predict")
    states = _run(query, search, lambda own: problem.map.to_world(own[..., :2] + 0.5))
    if query.keeps_tree:
        query.guidance = costs.repeat(2**shift, 0).repeat(2**shift, 1)[: grid.height, : grid.width]
    _finish(query, None if states is None else states[:, :2] + 0.5)


def _guided(query: Query, grid: Grid, ends: np.ndarray) -> tuple[Guided, Array, int]:
    model, lattice = (
        query.heuristic,
        cells(1.0) if query.parameters.get("diagonal") == "unit" else cells(),
    )
    if isinstance(model, GuidanceNet):
        shift, rng = shift_for((grid.height, grid.width), model.variant.side), None
        if query.seed and model.variant.routes != "one":
            rng = np.random.default_rng(query.seed)
        costs = model.on_map(grid, ends[None], shift, rng)[0]
        return model.search(lattice, grid, ends, costs, shift), costs, shift
    costs = answer(model.guidance(~grid.blocked, *ends.copy()), "the guidance")
    if costs.shape != (grid.height, grid.width):
        raise ModelError(
            f"the guidance must have the map's shape {grid.height, grid.width}, got {costs.shape}"
        )
    return guided_by(lattice, grid, ends, costs), costs, 0


def learned_astar(query: Query) -> None:
    problem = query.problem
    assert isinstance(problem, MapProblem) and isinstance(query.validator, MapVerifier)
    if (problem.start == problem.goal).all():
        rrt_connect(query)
        return
    primitives = Primitives(query.validator)
    ends = primitives.entries(problem.start, problem.goal)
    query.lap("prepare")
    if ends is not None:
        table = table_for(query.heuristic, primitives, ends, query.budget.spent)
        search = under(table, primitives, ends)
        search.ratio = 1 / (1 + query.parameters.get("weight", TABLES_WEIGHT))
        search.bound = query.suboptimality or 0.0
        query.lap("predict")
        states = _run(query, search, primitives.poses)
        if query.keeps_tree:
            query.guidance = _on_cells(table, primitives, problem)
        if states is not None:
            poses = primitives.poses(states[_turns(states)])
            query.offer(query.polished(_apart(np.vstack([problem.start, poses, problem.goal]))))
    query.budget.target = math.inf  # The default planner's first path will do.
    _fall_back(query, functools.partial(rrt_star, informed=True))


def _on_cells(table: Table, primitives: Primitives, problem: MapProblem) -> Array:
    """Return the least cost ``[y, x]`` of any heading, in the map's units; NaN without any."""
    costs, (x, y), pitch = np.full(primitives.valid.shape, np.nan), table.corner, primitives.pitch
    least = np.where(np.isfinite(own := table.costs.min(axis=0)), own, np.nan)
    costs[y : y + len(least), x : x + least.shape[1]] = least * pitch * problem.map.resolution
    return costs[np.ix_(*(np.arange(n) // pitch for n in problem.map.occupancy.shape))]


def loha(query: Query) -> None:
    """A disc's centre is proven on a grid with more room: the car's way is not through centres."""
    problem = query.problem
    assert isinstance(problem, MapProblem)
    grid, centres = entries(problem)
    if radius := problem.robot.radius:
        grid = problem.map.grid_for(radius + 0.5**0.5 * problem.map.resolution)
    query.lap("prepare")
    if centres is None or not grid.portals.joins(*centres):
        _finish(query, None)
        return
    start, goal = centres.astype(int).tolist()
    search = query.heuristic.search(
        grid, start, goal, query.suboptimality or LOHAS_WEIGHT, **query.parameters
    )
    # Finding that the car has no way can outlast any limit. A bound that was asked for holds.
    seconds = math.inf if query.suboptimality else _LOHAS_SHARE * query.budget.seconds
    states = _run(query, search, lambda own: problem.map.to_world(car.positions(own)), seconds)
    _finish(
        query,
        None if states is None else np.vstack([centres[0], car.positions(states), centres[1]]),
    )


def _run(
    query: Query, search: Guided, poses: Callable[[np.ndarray], Array], seconds: float = math.inf
) -> np.ndarray | None:
    end = perf_counter() + seconds
    search.run(lambda: query.budget.spent() or perf_counter() > end, query.samples_left)
    query.count_sample(search.expansions)
    query.lap("search")
    if query.keeps_tree:
        query.tree = poses(search.edges())
    return search.path()


def _apart(points: Array) -> Array:
    """Drop each inner point that is the same as the next, or as the first."""
    kept = np.abs(np.diff(points, axis=0, append=np.inf)).max(axis=1) > 1e-9
    kept &= np.abs(points - points[0]).max(axis=1) > 1e-9
    kept[[0, -1]] = True
    return points[kept]


def _turns(points: np.ndarray) -> np.ndarray:
    """Return which points are ends, or lie between unlike steps."""
    steps, turns = np.diff(points, axis=0), np.ones(len(points), bool)
    turns[1:-1] = (steps[1:] != steps[:-1]).any(axis=1)
    return turns


def _finish(query: Query, points: Array | None) -> None:
    """Offer the path by way of (n, 2) points in cells. Without a valid one, fall back on A*."""
    assert isinstance(query.problem, MapProblem)
    if points is not None:
        points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
        query.offer(query.polished(between_ends(query.problem, points[_turns(points)])))
    _fall_back(query, astar)


def _fall_back(query: Query, strategy: Strategy) -> None:
    if not (query.solution or query.exhausted):
        query.fallbacks += 1
        strategy(query)
