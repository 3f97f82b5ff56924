"""The paths in a ``ProblemDefinition``, which outlive the query that they were found for.

OMPL keeps every path that is added, and hands out the shortest. It never asks whether that one
still starts at the start, ends at the goal or is free.
"""

from collections.abc import Callable
from typing import Any

from ompl import base as ob

from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.bridge.user_checker import world_revision
from mlsbmp.verify.validator import Validator


class Solutions:
    """Keeps a problem's solution true to the problem through one ``solve``.

    Only the best path can be read through the bindings, so the others do not matter.
    """

    def __init__(self, definition: Any) -> None:
        self._definition = definition
        self._is_valid: Callable[[Any], bool] | None = None

    def solve(self, search: Callable[[], Any], time_is_up: Callable[[], bool]) -> Any:
        """Run a search, which calls ``review`` before it adds a path, and return its status.

        If it ends without that call, by a return or an exception, the old paths are dropped. If
        the scene was edited meanwhile so that the solution collides, it is run again.
        """
        definition, si = self._definition, self._definition.getSpaceInformation()
        while True:
            revision, self._is_valid = world_revision(si), None
            try:
                status = search()
            finally:
                if self._is_valid is None:
                    definition.clearSolutionPaths()
            unchanged = world_revision(si) == revision
            if unchanged or not (self._is_valid and definition.hasSolution()):
                return status
            if self.review(self._is_valid):
                return status
            if time_is_up():
                return self.status()

    def review(self, is_valid: Callable[[Any], bool]) -> bool:
        """Keep the paths only if the best one passes a test, and say whether it does."""
        definition, kept = self._definition, False
        try:
            kept = definition.hasSolution() and is_valid(definition.getSolutionPath())
        finally:
            if not kept:
                definition.clearSolutionPaths()
        self._is_valid = is_valid
        return kept

    def add(self, path: Any, planner_name: str) -> None:
        """Make a verified path the solution, unless the present one costs no more."""
        definition = self._definition
        if definition.hasExactSolution() and not is_cheaper(
            definition, path, definition.getSolutionPath()
        ):
            return
        # Clearing frees a stock planner's path even while the user holds it, so it comes last.
        definition.addSolutionPath(path, False, 0.0, planner_name)
        if definition.getSolutionPath() is not path:
            definition.clearSolutionPaths()
            definition.addSolutionPath(path, False, 0.0, planner_name)

    def status(self) -> Any:
        """Return the status of a search that had a valid start and goal."""
        solved = self._definition.hasExactSolution()
        return ob.PlannerStatus(
            ob.PlannerStatus.EXACT_SOLUTION if solved else ob.PlannerStatus.TIMEOUT
        )


def is_cheaper(definition: Any, a: Any, b: Any) -> bool:
    """Compare two of OMPL's paths by a problem's objective; without one, by their lengths."""
    if (objective := definition.getOptimizationObjective()) is None:
        return a.length() < b.length()
    return objective.isCostBetterThan(a.cost(objective), b.cost(objective))


def answers_query(
    path: Any, definition: Any, space: OmplSpace, starts: list[list[float]], validator: Validator
) -> bool:
    """Say whether a problem's best geometric path is right for the problem as it is now.

    It has to lead from one of the starts through valid states; and to the goal, if it is exact.
    """
    if not (count := path.getStateCount()):
        return False
    waypoints, last = space.from_path(path), path.getState(count - 1)
    return (
        waypoints[0].tolist() in starts
        and bool(definition.hasApproximateSolution() or definition.getGoal().isSatisfied(last))
        and all(space.si.satisfiesBounds(path.getState(k)) for k in range(count))
        and validator.fault(waypoints) is None
    )


def misses_by_its_claim(path: Any, definition: Any) -> bool:
    """Say whether an approximate path, which OMPL ranks by its gap, still has that gap."""
    goal, count = definition.getGoal(), path.getStateCount()
    return bool(
        count
        and isinstance(goal, ob.GoalRegion)
        and goal.distanceGoal(path.getState(count - 1)) == definition.getSolutionDifference()
    )
