"""``neural-astar``: the search of ``search.guidance`` as a planner.

A bound is kept as in optimistic search (Thayer and Ruml 2008). The guided search finds a path
without regard to it. Then plain A* runs only until it has shown that no path is much cheaper.
"""

from typing import Any, Self

import numpy as np

from mlsbmp._support.values import shaped_answer
from mlsbmp.errors import ModelError
from mlsbmp.maps.field import spread
from mlsbmp.maps.grid import Grid
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.grid.astar import AStarPlanner, GridPlanner
from mlsbmp.planners.grid.learned import finish, heuristic_model, run_search, turns
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.search import guided
from mlsbmp.search.astar import between_ends, entries
from mlsbmp.search.best_first import GridSearch
from mlsbmp.search.guidance import GuidanceNet, guided_by
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.lattice import cells
from mlsbmp.search.squares import shift_for

_HEAD_START = 1000  # If plain A* needs no more expansions, the shipped network is not run.


class NeuralAStarPlanner(GridPlanner):
    """A* on a map's cells, under learned guidance costs.

    Attributes:
        heuristic: A model, or any object with ``guidance(free, start, goal)``; by default the
            shipped model.
        suboptimality: A bound on the cost over that of the best path on the cells.
        g_ratio: The weight of the cost so far, against the estimate; by default the model's.
        beam: The most open states to keep.
        diagonal: What a diagonal step costs.
    """

    name = "neural-astar"
    kernels = (spread, *guided.KERNELS, *AStarPlanner.kernels)

    heuristic: Any = None
    suboptimality: float | None = None
    g_ratio: float | None = parameter(None, 0, 1, kind=float)
    beam: int | None = parameter(None, 1, 512, kind=int)
    diagonal: str = parameter("euclidean", choices=("unit", "euclidean"))

    _head_start = 0

    def bind(self, problem: Problem) -> Self:
        ready = super().bind(problem)
        if getattr(given := ready.heuristic, "channels", 1) > 1 and not hasattr(given, "guidance"):
            cure = "use its path_on"
            raise ModelError(f"the heuristic was trained on raw images, not on maps; {cure}")
        is_default = given is None and not (self.beam or self.g_ratio is not None)
        ready._head_start = _HEAD_START * (is_default and self.diagonal == "euclidean")
        call = "guidance(free, start, goal)"
        ready.heuristic = heuristic_model(given, GuidanceNet, "on_map", call)
        return ready

    def solve(self, query: Query) -> None:
        problem = query.problem.modelled
        grid, centres = entries(problem)
        query.lap("prepare")
        if centres is None:
            finish(query, None)
            return
        plain = GridSearch(grid, centres[0], tiles=problem.tiles)
        corners = _run_plain(query, plain, centres[1], 0 if query.keeps_tree else self._head_start)
        if corners is None:
            corners = self._guided_corners(query, grid, centres.astype(int))
        if corners is None or not self.suboptimality:
            finish(query, corners)
            return
        path, costs = query.shortened(between_ends(problem, corners)), problem.motion_cost
        cost = costs.of_path(path) if costs else problem.space.length(path)
        plain.enough = cost / problem.map.resolution / self.suboptimality
        if (best := _run_plain(query, plain, centres[1])) is None and plain.has_enough:
            query.offer(path)
        finish(query, best)

    def _guided_corners(self, query: Query, grid: Grid, ends: np.ndarray) -> Array | None:
        """Return the (n, 2) corners of the guided search's path, in cells."""
        problem, search = query.problem.modelled, self._guided(query, grid, ends)
        search.ratio = search.ratio if self.g_ratio is None else self.g_ratio
        search.with_weights(problem.tiles).beam = self.beam or 0
        query.lap("predict")
        states = run_search(query, search, lambda cell: problem.map.to_world(cell[..., :2] + 0.5))
        return None if states is None else states[turns(states), :2] + 0.5

    def _guided(self, query: Query, grid: Grid, ends: np.ndarray) -> GuidedSearch:
        """Return the search between two cells, and give the query its guidance to show."""
        model, lattice = self.heuristic, cells(1.0) if self.diagonal == "unit" else cells()
        if hasattr(model, "guidance"):
            given, shift = model.guidance(~grid.blocked, *ends.copy()), 0
            costs = shaped_answer(given, (grid.height, grid.width), "the guidance")
            search = guided_by(lattice, grid, ends, costs)
        else:
            shift, rng = shift_for((grid.height, grid.width), model.variant.side), None
            if query.seed and model.variant.routes != "one":
                rng = np.random.default_rng(query.seed)
            costs = model.on_map(grid, ends[None], shift, rng)[0]
            search = model.search(lattice, grid, ends, costs, shift)
        if query.keeps_tree:
            on_cells = costs.repeat(2**shift, 0).repeat(2**shift, 1)
            query.guidance = on_cells[: grid.height, : grid.width]
        return search


def _run_plain(query: Query, search: GridSearch, goal: Array, most: int = 2**62) -> Array | None:
    """Let plain A* expand some more cells. Return the corners of its path, if it has one."""
    before = search.expansions
    search.run(goal, query.budget.spent, before + min(most, query.samples_left, 2**61))
    query.samples += search.expansions - before
    query.lap("search")
    return search.path_to(goal)
