"""A user's subclass of OMPL's ``Planner`` as one of our planners."""

from typing import Any

from ompl import base as ob

from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.attach.injection import stock_class
from mlsbmp.bridge.poses import has_ompl_form
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import PLANNERS
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.planners.core.function import FunctionPlanner
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.base import Problem


class OmplClassPlanner(FunctionPlanner):
    """Runs a subclass of OMPL's ``Planner`` in the problem's ``SimpleSetup``."""

    def unsuited(self, problem: Problem) -> str | None:
        if problem.kinodynamic:
            return "an ompl.base.Planner class takes arms and maps; for a vehicle, give a function"
        if not has_ompl_form(problem.space):
            return f"{self.name} cannot plan in a {type(problem.space).__name__}; use rrt-connect"
        return None

    def keywords(self, iterations: int | None) -> dict[str, Any]:
        return self._settings

    def _call(self, query: Query) -> Any:
        setup, seconds = query.problem.simple_setup(query.problem.margin), query.budget.seconds
        setup.setPlanner(planner := self._code(si := setup.getSpaceInformation(), **self._settings))
        if stock_class(planner).__name__ in PLANNERS:  # OMPL's own need this to keep a time limit.
            attach(setup, lazy=False).limit = TimeLimit.after(seconds, frees_graph=True)
        setup.setup()
        setup.solve(ob.timedPlannerTerminationCondition(min(seconds, 1e9)))
        solved = setup.haveExactSolutionPath()
        return Layout(si).from_path(setup.getSolutionPath()) if solved else None
