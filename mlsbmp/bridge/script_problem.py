"""The query in a geometric OMPL script, as a ``Problem``."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import shallow_copy
from mlsbmp.bridge.ends import all_starts, can_sample, endpoints_of, minimises_length
from mlsbmp.bridge.goal_states import listed_states, valid_states
from mlsbmp.bridge.projections import keep_projection
from mlsbmp.bridge.spaces import AmbientSpace, OmplSpace
from mlsbmp.bridge.stock import validated_setup
from mlsbmp.bridge.user_checker import checker_function, world_revision
from mlsbmp.bridge.user_validator import UserValidator, steps_through
from mlsbmp.bridge.validity import geometry_checker
from mlsbmp.errors import InputError
from mlsbmp.native.calls import ask_python
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.solution import Solution
from mlsbmp.protocols import Array, never
from mlsbmp.result import Result, Status
from mlsbmp.verify import constrained
from mlsbmp.verify.constraints import constraint_of
from mlsbmp.verify.validator import Validator


class ScriptProblem(Problem):
    """A script's space and checks, with starts and goals that are given later by ``between``.

    Until then its ends are the middle of the space, which is enough to prepare a planner.

    Args:
        si: The script's ``SpaceInformation``.
        constraint: One to keep in place of that of the space, or of our checker.
        interceptor: What stands in for the script's checker, once components are attached.
        sets_up: False if it will only be used to prepare, for which the space may stay as it is.

    Attributes:
        states: The script's own space, which reads and writes its states.
        objective: The script's, or None.
        ompl_goal: The script's ``Goal``.
    """

    kernels = (ask_python,)
    validates_bounds = True
    objective: Any = None
    ompl_goal: Any = None

    def __init__(
        self, si: Any, constraint: Any = None, interceptor: Any = None, sets_up: bool = True
    ) -> None:
        self._si, self._interceptor = si, interceptor
        checker, suffices = geometry_checker(si)
        if sets_up and not si.isSetup():
            keep_projection(si.getStateSpace())
            si.setup()
        wrapped = isinstance(si.getStateSpace(), ob.ConstrainedStateSpace)
        self.states = states = (AmbientSpace if wrapped else OmplSpace)(si, sets_up)
        self._prover = checker if suffices else None
        self.is_black_box = self._prover is None
        self.space = self._prover.search_space(states) if self._prover else states
        self.constraint = (
            constraint_of(constraint, states.dimension, getattr(checker, "robot", None))
            or constraint_of(getattr(states, "constraint", None), states.dimension)
            or (checker and checker.constraint)
        )
        if self.constraint is not None and not states.flat:
            raise InputError("a constraint needs a RealVectorStateSpace")
        if interceptor is not None:
            self.report_checks = interceptor.report_to
        self._starts = self._goals = [[(low + high) / 2 for low, high in states.bounds.tolist()]]
        self._modelled: tuple[object, Problem] | None = None

    def between(self, starts: list[list[float]], goals: list[list[float]], definition: Any) -> Self:
        """Take the query of a ``ProblemDefinition``, with the states of its ends that are known."""
        self._starts, self._goals, self.ompl_goal = starts, goals, definition.getGoal()
        self.objective, self._modelled = definition.getOptimizationObjective(), None
        self.minimises_length = minimises_length(definition)
        if self.objective is not None and self.minimises_length:
            self.good_enough = self.objective.getCostThreshold().value()
        return self

    @property
    def start(self) -> Array:  # type: ignore[override]
        return np.array(self._starts[0])

    @property
    def goal(self) -> Array:  # type: ignore[override]
        if not self._goals:
            self._goals = self._valid_goals(self.validator(), never)
        if not self._goals:
            raise InputError("no valid state that satisfies the script's goal was found")
        return np.array(self._goals[0])

    def _valid_goals(self, validator: Validator, should_stop: Callable[[], bool]) -> list:
        return valid_states(
            self.ompl_goal, self.states, lambda state: not validator.state_fault(state), should_stop
        )

    @property
    def modelled(self) -> Problem:
        if not hasattr(checker := self._si.getStateValidityChecker(), "as_problem"):
            return self
        revision = world_revision(self._si)
        if self._modelled is None or self._modelled[0] != revision:
            self._modelled = revision, checker.as_problem(self.start, self.goal)
        return self._modelled[1]

    @property
    def robot(self) -> Any:
        return None if (modelled := self.modelled) is self else modelled.robot

    @property
    def scene(self) -> Any:
        return None if (modelled := self.modelled) is self else modelled.scene

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.modelled.kind if self.robot else Problem.kind

    @property
    def family(self) -> tuple:
        return *(self.modelled.family if self.robot else super().family), self.space.dimension

    def features(self) -> Array:
        return self.modelled.features() if self.robot else super().features()

    @property
    def expected_cost(self) -> float:
        single = len(self._starts) == len(self._goals) == 1
        return self.modelled.expected_cost if single and self.robot else math.nan

    def default_planner(self, components: Any) -> str:
        fitted = self.default_component("proxy") is not None
        return "clearance-rrt" if fitted else super().default_planner(components)

    def default_component(self, role: str) -> Any:
        return self.modelled.default_component(role) if self.robot else None

    def with_margin(self, margin: float) -> Self:
        if margin:
            raise InputError("a script's checker decides the clearance, so it takes no margin")
        return self

    def prepare(self) -> None:
        constrained.prepare(self.constraint)

    def validator(self, margin: float = 0.0, should_stop: Callable[[], bool] = never) -> Validator:
        """Return our checker's proofs, if only those count; or else the script's checks."""
        self.with_margin(margin)
        if (prover := self._prover) is None:
            validator: Validator = UserValidator(self.states, self._interceptor)
        else:
            validator = prover.validator(should_stop)
            if self.constraint is prover.constraint:
                return validator
        return constrained.under(validator, self.constraint, self.space.dimension, should_stop)

    def endpoints(
        self, validator: Validator, seed: int, more_later: bool, should_stop: Callable[[], bool]
    ) -> Endpoints | Refusal:
        faults = [validator.state_fault(np.array(start)) for start in self._starts]
        if faults[0] and all(faults):
            return Refusal.of_end("start", faults[0])
        starts = [start for start, fault in zip(self._starts, faults, strict=True) if not fault]
        goals = [goal for goal in self._goals if not validator.state_fault(np.array(goal))]
        if goals := goals or self._valid_goals(validator, should_stop):
            return endpoints_of(self.space, self.states, starts, goals, self.ompl_goal)
        status = Status.TIMEOUT if should_stop() else Status.INVALID_GOAL
        return Refusal(
            status, "goal: the validity checker rejects each of its states that was found"
        )

    def whole_path(self, given: Any) -> tuple[Array, dict[str, Any]]:
        is_ompls = isinstance(given, og.PathGeometric)
        return super().whole_path(self.states.from_path(given) if is_ompls else given)

    def _ends_of(self, path: Array) -> tuple[Array, Array]:
        def nearest(states: list[list[float]], to: Array) -> Array:
            return min(np.array(states), key=lambda state: math.dist(state, to))

        arrives = self.ompl_goal.isSatisfied(self.states.to_state(path[-1]))
        last = path[-1] if arrives else nearest(self._goals or [self.goal.tolist()], path[-1])
        return nearest(self._starts, path[0]), last

    def ompl_path(self, result: Result) -> Any:
        """Return a solved result as a ``PathGeometric``, unless OMPL would drive it otherwise."""
        path = self._prover.for_ompl(result.path) if self._prover else result.path
        return None if path is None else self.states.to_path(path)

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        (self.modelled.save_picture if self.robot else super().save_picture)(result, file, sampler)

    def checker(self) -> Callable[[Any], Any]:
        """Return the script's test of one of OMPL's states."""
        return checker_function(self._si)

    def simple_setup(self, margin: float = 0.0) -> Any:
        ends = np.array([*self._starts, self.goal])
        setup = validated_setup(self.space, ends, self.validator(margin), len(self._starts))
        setup.setGoal(self.ompl_goal)
        if self.objective is not None:
            setup.setOptimizationObjective(self.objective)
        return setup


class _ObjectiveSolution(Solution):
    """Its cost is that of the script's objective, unless a higher value of that is better."""

    def _keep(self, fields: dict[str, Any], cost: float, replaces: bool) -> None:
        problem = self._problem
        if not problem.minimises_length and problem.objective.isCostBetterThan(
            *map(ob.Cost, (0, 1))
        ):
            cost = problem.states.to_path(fields["path"]).cost(problem.objective).value()
        super()._keep(fields, cost, replaces)


class SetupProblem(ScriptProblem):
    """What ``Problem.from_ompl`` returns.

    Attributes:
        maker: The function that has made its setup, or None.
    """

    solution_class = _ObjectiveSolution
    _remake: Callable[[], Problem] | None = None

    def __init__(self, given: Any) -> None:
        self.maker = given if callable(given) else None
        # It is kept, since a setup that is collected can take its checker with it.
        self._setup = setup = _made(given) if callable(given) else given
        if not isinstance(setup, og.SimpleSetup):
            raise InputError(
                "from_ompl takes an ompl.geometric.SimpleSetup, or a function that returns one; "
                f"got a {type(setup).__module__}.{type(setup).__name__}"
            )
        si, definition = setup.getSpaceInformation(), setup.getProblemDefinition()
        if si.getStateValidityChecker() is None:
            raise InputError("the setup has no validity checker yet; set one first")
        if not definition.getStartStateCount() or definition.getGoal() is None:
            raise InputError("the setup needs its start and its goal; call setStartAndGoalStates")
        super().__init__(si)
        keep_projection(
            self.states.ompl_space
        )  # Now, so that no query finds another than the first.
        try:
            starts = all_starts(definition, self.states)
        except RuntimeError as error:
            if "bad_cast" not in str(error):
                raise
            raise InputError("OMPL needs a bool from the checker; wrap it in bool()") from None
        if not starts:
            raise InputError("the script's start lies outside the bounds of its space")
        self.between(starts, listed_states(definition.getGoal(), self.states), definition)
        self._given_goals = list(self._goals)
        _ = self.goal

    def with_margin(self, margin: float) -> Self:
        """Each query looks anew at the script's checker, motion validator and resolution."""
        now = vars(ScriptProblem(self._si).with_margin(margin))
        return shallow_copy(
            self,
            **{k: now[k] for k in ("states", "space", "constraint", "_prover", "is_black_box")},
        )

    def checker(self) -> Callable[[Any], Any]:
        return checker_function(self._setup)

    @property
    def planner(self) -> Any:
        """The planner that the script has set, or None."""
        allocate = self._setup.getPlannerAllocator()
        return self._setup.getPlanner() or (allocate and allocate(self._si))

    def query_numbers(self) -> list:
        """Return the numbers that say how finely it checks, and where its paths may end."""
        space, goal = self.states.ompl_space, self.ompl_goal
        fineness = space.getLongestValidSegmentFraction(), space.getValidSegmentCountFactor()
        return [fineness, self._starts, self._given_goals, getattr(goal, "getThreshold", int)()]

    def definition(self) -> Any:
        states, goal = self.with_margin(0.0).states, self.ompl_goal
        space = states.description(), states.weights, states.resolution, type(states.ompl_space)
        objective = None if self.minimises_length else self.objective
        # The goal and the objective are called, so that an experiment sees what that changes.
        state = states.to_state(self.start)
        if objective is not None:
            objective.motionCost(state, state)
        if not goal.isSatisfied(state) and can_sample(goal) and not self._given_goals:
            goal.sampleGoal(state)
        motions = None if steps_through(self._si) else self._si.getMotionValidator()
        code = self.checker(), motions, None if self._given_goals else goal, objective
        return space, self.query_numbers(), self.good_enough, code

    def remade_by(self, remake: Callable[[], Problem], maker: Any = None) -> Self:
        """Return a copy that another process gets by a call. It may also learn of its ``maker``."""
        return shallow_copy(self, _remake=remake, maker=self.maker or maker)

    def __reduce__(self) -> tuple:
        if self._remake is not None:
            return self._remake, ()
        if self.maker is None:
            raise InputError(
                "OMPL's objects cannot be sent to another process; in place of the setup, give "
                "a function that returns the setup"
            )
        return SetupProblem, (self.maker,)

    def __repr__(self) -> str:
        return f"Problem.from_ompl(start={self._starts[0]}, goal={self._goals[0]})"


def _made(function: Callable[[], Any]) -> Any:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        raise InputError("the function that makes the setup must take no arguments") from None
    return function()
