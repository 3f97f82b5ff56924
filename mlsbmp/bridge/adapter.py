"""The one adapter that makes any ``Planner`` an ``ompl.base.Planner``."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import control as oc

from mlsbmp._support.values import flag, whole
from mlsbmp.bridge import control
from mlsbmp.bridge.ends import can_sample, endpoints_of, valid_ends
from mlsbmp.bridge.goal_states import MOST_GOALS
from mlsbmp.bridge.script_problem import ScriptProblem
from mlsbmp.bridge.solutions import Solutions, answers_query
from mlsbmp.bridge.spaces import OmplSpace, space_information
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.bridge.user_checker import world_revision
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core import query
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.choice import choose
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.solving import prepared, run
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Endpoints
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats
from mlsbmp.samplers.mixture import learns


class PythonPlanner(ob.Planner):
    """A planner that never counts as set up.

    A ``SimpleSetup`` then makes a new simplifier for each ``solve``. The old one would move the
    end of the path to the old goal, if that was replaced through the problem definition.
    """

    def setup(self) -> None:
        if not (si := self.getSpaceInformation()).isSetup():
            si.setup()


class OmplPlanner(PythonPlanner):
    """Any of our planners, or yours, for OMPL's ``SimpleSetup`` and ``Benchmark``.

    A geometric one plans from any valid start to any of up to 32 sampled goals. One for vehicles
    returns its first solution, as a ``PathControl``. Each ``solve`` starts afresh.

    Args:
        si: The ``SpaceInformation``, with any validity checker; ``ompl.control``'s for a vehicle.
        planner: A name from ``mlsbmp list``, a ``Planner``, or its class.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the solution is shortened before it is verified. By default it is, unless
            a planner for vehicles is given a roadmap.
        constraint: What has to hold along the path, as in ``Problem.for_arm``. By default that of
            a constrained space, or of a ``ValidityChecker``.
        parameters: The planner's own, as in ``plan``.
        **components: Those that the planner takes, such as ``sampler``, as in ``plan``.

    Attributes:
        method: The ``Planner``.
        stats: The times and counts of the last ``solve``.
        shortened: The last path, if it was shortened.
    """

    _prepared_for: object = None
    bound_proxy: Any = None  # That of the last query, on which attach also simplifies.

    def __init__(
        self,
        si: Any,
        planner: Any,
        *,
        seed: int | None = None,
        simplify: bool | None = None,
        constraint: Any = None,
        parameters: Mapping[str, Any] | None = None,
        **components: Any,
    ) -> None:
        given = {role: component for role, component in components.items() if component is not None}
        method = choose(planner, given, parameters)
        if method.kinodynamic and not isinstance(si, oc.SpaceInformation):
            raise InputError(
                f"{type(self).__name__} needs the SpaceInformation of an ompl.control.SimpleSetup"
            )
        super().__init__(
            si if method.kinodynamic else space_information(si), f"mlsbmp-{method.name}"
        )
        self.method, self._constraint = method, constraint
        self._seed = None if seed is None else whole(seed, "seed")
        self._simplify = not (method.kinodynamic and "roadmap" in given)
        self._simplify = self._simplify if simplify is None else flag(simplify, "simplify")
        self._solves, self.stats = 0, Stats()
        self.shortened: Array | None = None
        if learns(given.get("sampler")):
            raise InputError("a sampler that learns from checks needs mlsbmp.attach to see them")
        load(
            *method.kernels,
            *(VehicleProblem.kernels if method.kinodynamic else query.KERNELS),
            ask_python,
        )
        self.prepare({})

    def setup(self) -> None:
        super().setup()
        self.prepare({})

    def prepare(self, components: Mapping[str, Any]) -> None:
        """Compile and fit before any clock starts, as soon as the space has its checker."""
        si = self.getSpaceInformation()
        checker = None if self.method.kinodynamic else si.getStateValidityChecker()
        now = id(checker), world_revision(si), [*map(id, components.values())]
        if checker is not None and now != self._prepared_for:  # Each solve comes by here.
            problem = ScriptProblem(si, self._constraint, sets_up=False)
            prepared(problem, self.method.using(components), 0.0)
            self._prepared_for = now

    def clear(self) -> None:
        super().clear()
        self._solves = 0

    def bestCost(self) -> Any:
        """Return the cost of an optimal planner's last best path, before it was shortened."""
        return ob.Cost(self.stats.progress[-1].cost if self.stats.progress else math.inf)

    def solve(self, until: float | Callable[[], bool]) -> Any:
        """Plan for at most some seconds, or until a termination condition holds."""
        return self.solve_with(Budget.until(until), self.method, Request())

    def solve_with(
        self, budget: Budget, method: Planner, request: Request, interceptor: Any = None
    ) -> Any:
        """Solve with a method that has further components, which ``attach`` has given it."""
        if (definition := self.getProblemDefinition()) is None:
            raise InputError("the planner has no problem definition")
        given = (solutions := Solutions(definition)), budget, method, request, interceptor
        return solutions.solve(lambda: self._search(*given), budget.spent)

    def _search(
        self,
        solutions: Solutions,
        budget: Budget,
        method: Planner,
        request: Request,
        interceptor: Any,
    ) -> Any:
        si, definition = self.getSpaceInformation(), self.getProblemDefinition()
        self.stats, self.shortened = Stats(), None
        script = None if method.kinodynamic else ScriptProblem(si, self._constraint, interceptor)
        if not si.isSetup():
            si.setup()
        if not can_sample(goal := definition.getGoal()):
            return ob.PlannerStatus(ob.PlannerStatus.UNRECOGNIZED_GOAL_TYPE)
        states = script.states if script else OmplSpace(si)
        starts, goals = valid_ends(self, states, MOST_GOALS if script else 1, budget.spent)
        if script and script.constraint is not None:
            starts, goals = (list(filter(script.constraint, ends)) for ends in (starts, goals))
        if not (starts and goals):
            status = ob.PlannerStatus.INVALID_GOAL if starts else ob.PlannerStatus.INVALID_START
            return ob.PlannerStatus(status)

        def answers(path: Any) -> bool:
            """Say whether one of OMPL's paths solves the query as it is now."""
            if script is None:
                return control.drives_to_goal(path, states, starts, goal)
            exact = definition.hasExactSolution()
            return exact and answers_query(path, definition, states, starts, script.validator())

        problem: Problem
        if script:
            problem = script.between(starts, goals, definition)
        else:
            ends, budget.first_will_do = [starts[0], goals[0]], True
            problem = control.problem_in(
                states, np.array(ends[0]), np.array(ends[1]), goal.getThreshold()
            )
        solutions.review(answers)
        request.seed, self._solves = drawn_seed(self._seed) + self._solves, self._solves + 1
        request.simplify, request.detailed = self._simplify, False
        endpoints = endpoints_of(
            problem.space, states, starts if script else starts[:1], goals, goal
        )
        result = self._run(problem, method, request, budget, endpoints)
        self.stats = result.stats
        if result and script and (path := script.ompl_path(result)) is not None:
            self.shortened = states.from_path(path) if self._simplify else None
            solutions.add(path, self.getName())
        elif result and result.controls is not None:
            path = control.to_path(states, problem.start, result.controls)
            if answers(path):  # The user's own propagator, checker and goal have the last word.
                solutions.add(path, self.getName())
        return solutions.status()

    def _run(
        self, problem: Problem, method: Planner, request: Request, budget: Budget, ends: Endpoints
    ) -> Result:
        prepared(problem, method, 0.0)
        ready = method.bind(problem)
        self.bound_proxy = getattr(ready, "proxy", None)
        return run(problem, ready, request, budget, ends)[0]
