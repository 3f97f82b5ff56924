"""``neural-astar``: the search of ``search.guidance`` as a planner."""

from typing import Any, Self

import numpy as np

from mlsbmp._support.values import shaped_answer
from mlsbmp.errors import InputError, ModelError
from mlsbmp.maps.field import spread
from mlsbmp.maps.grid import Grid
from mlsbmp.planners.core.parameters import parameter
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.grid.astar import AStarPlanner, GridPlanner
from mlsbmp.planners.grid.learned import finish, heuristic_model, run_search
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.search import guided
from mlsbmp.search.astar import entries
from mlsbmp.search.guidance import GuidanceNet, guided_by
from mlsbmp.search.guided import GuidedSearch
from mlsbmp.search.lattice import cells
from mlsbmp.search.squares import shift_for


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

    def bind(self, problem: Problem) -> Self:
        if self.beam and self.suboptimality:
            cure = "give it or suboptimality"
            raise InputError(f"a beam forgets states, so it keeps no bound; {cure}")
        ready = super().bind(problem)
        if getattr(given := ready.heuristic, "channels", 1) > 1 and not hasattr(given, "guidance"):
            cure = "use its path_on"
            raise ModelError(f"the heuristic was trained on raw images, not on maps; {cure}")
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
        search, costs, shift = self._guided(query, grid, centres.astype(int))
        search.ratio = search.ratio if self.g_ratio is None else self.g_ratio
        search.beam, search.bound = self.beam or 0, self.suboptimality or 0.0
        query.lap("predict")
        states = run_search(query, search, lambda cell: problem.map.to_world(cell[..., :2] + 0.5))
        if query.keeps_tree:
            on_cells = costs.repeat(2**shift, 0).repeat(2**shift, 1)
            query.guidance = on_cells[: grid.height, : grid.width]
        finish(query, None if states is None else states[:, :2] + 0.5)

    def _guided(
        self, query: Query, grid: Grid, ends: np.ndarray
    ) -> tuple[GuidedSearch, Array, int]:
        """Return the search between two cells, its guidance, and how often the map was halved."""
        model, lattice = self.heuristic, cells(1.0) if self.diagonal == "unit" else cells()
        if not hasattr(model, "guidance"):
            shift, rng = shift_for((grid.height, grid.width), model.variant.side), None
            if query.seed and model.variant.routes != "one":
                rng = np.random.default_rng(query.seed)
            costs = model.on_map(grid, ends[None], shift, rng)[0]
            return model.search(lattice, grid, ends, costs, shift), costs, shift
        given = model.guidance(~grid.blocked, *ends.copy())
        costs = shaped_answer(given, (grid.height, grid.width), "the guidance")
        return guided_by(lattice, grid, ends, costs), costs, 0
