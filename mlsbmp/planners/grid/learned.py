"""What the searches with learned heuristics share. If one fails, a complete planner goes on."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

from mlsbmp.errors import ModelError
from mlsbmp.models.network import Network, kind_of
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.grid.astar import AStarPlanner, fall_back
from mlsbmp.protocols import Array
from mlsbmp.search.astar import between_ends
from mlsbmp.search.guided import GuidedSearch


def heuristic_model(given: Any, kind: type[Network], method: str, call: str = "") -> Any:
    """Return the given heuristic if a planner can use it; without one, the shipped model.

    Args:
        given: What the user gave, or None.
        kind: The planner's model.
        method: The method by which the planner asks that model. A user's object may have it too.
        call: Another method that a user's object may have, with its arguments for the message.
    """
    if given is None:
        return kind.shipped()
    other_model = isinstance(given, Network) and not isinstance(given, kind)
    names = call.partition("(")[0], "" if other_model else method
    if isinstance(given, type) or not any(callable(getattr(given, name, None)) for name in names):
        other = call and f", or an object with {call}"
        raise ModelError(f"heuristic must be a model of {kind.name}{other}, not {kind_of(given)}")
    return given


def run_search(
    query: Query,
    search: GuidedSearch,
    poses: Callable[[np.ndarray], Array],
    seconds: float = math.inf,
) -> np.ndarray | None:
    """Run a search for at most some seconds. ``poses`` takes its states into the map's frame."""
    end = perf_counter() + seconds
    search.run(lambda: query.budget.spent() or perf_counter() > end, query.samples_left)
    query.samples += search.expansions
    query.lap("search")
    if query.keeps_tree:
        query.tree = poses(search.edges())
    return search.path()


def turns(points: np.ndarray) -> np.ndarray:
    """Return which points of a path are its ends or its corners."""
    steps, turns = np.diff(points, axis=0), np.ones(len(points), bool)
    turns[1:-1] = (steps[1:] != steps[:-1]).any(axis=1)
    return turns


def finish(query: Query, points: Array | None) -> None:
    """Offer the path by way of (n, 2) points in cells. Without a valid one, fall back on A*."""
    if points is not None:
        points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
        query.offer(query.shortened(between_ends(query.problem.modelled, points[turns(points)])))
    fall_back(query, AStarPlanner())
