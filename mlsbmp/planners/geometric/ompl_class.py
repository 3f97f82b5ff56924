"""A user's subclass of OMPL's ``Planner`` as one of our planners."""

from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.attach.entry import attach
from mlsbmp.bridge.attach.injection import stock_class
from mlsbmp.bridge.attach.stepping_aside import may_run_alone
from mlsbmp.bridge.bare_run import BareRun
from mlsbmp.bridge.poses import has_ompl_form
from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import PLANNERS
from mlsbmp.bridge.time_limit import TimeLimit
from mlsbmp.bridge.user_validator import UserValidator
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
        limit = TimeLimit.after(seconds, frees_graph=True)
        is_stock = stock_class(planner).__name__ in PLANNERS
        is_script, run, attached = isinstance(query.validator, UserValidator), None, None
        if is_script and (may_run_alone(planner) or not is_stock):
            run = BareRun(setup, query.problem.checker(), query.validator)
        elif is_stock:  # OMPL's own need this to keep a time limit.
            attached = attach(setup, lazy=False)
            attached.limit, attached.within = limit, query
        setup.setup()
        if run and is_stock:
            run.solve(limit.is_reached, limit)
        else:
            setup.solve(ob.timedPlannerTerminationCondition(min(seconds, 1e9)))
        solved = setup.haveExactSolutionPath()
        path = Layout(si).from_path(setup.getSolutionPath()) if solved else None
        if run:
            if path is not None and len(path) and np.isfinite(path).all():
                run.prove(path)
            query.exact_checks += run.checks
        elif attached and attached.interceptor and is_script:
            query.exact_checks += attached.interceptor.all_checks
        return path
