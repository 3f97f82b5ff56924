"""Our planners as ``ompl.base.Planner`` objects, for ``SimpleSetup`` and ``Benchmark``."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp._support.values import flag, whole
from mlsbmp.bridge.ends import can_sample, valid_ends
from mlsbmp.bridge.interceptor import CheckerInterceptor
from mlsbmp.bridge.setups import own_checker
from mlsbmp.bridge.solutions import Solutions, answers_query
from mlsbmp.bridge.spaces import AmbientSpace, OmplSpace, space_information
from mlsbmp.bridge.stock import drawn_seed
from mlsbmp.bridge.user_validator import UserValidator
from mlsbmp.bridge.validity import OwnChecker, ValidityChecker
from mlsbmp.collision.arm.proxy import ArmProxy
from mlsbmp.errors import InputError
from mlsbmp.local_planners.constrained import search as constrained
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.native.calls import ask_python
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.defaults import for_ends, prepare_sampler
from mlsbmp.planners.core.query import Query, Strategy
from mlsbmp.planners.core.tree_search import KERNELS
from mlsbmp.planners.geometric.clearance_rrt import clearance_rrt, prepare_for
from mlsbmp.planners.geometric.rrt_connect import rrt_connect
from mlsbmp.protocols import Array, CostToGo, Proxy, Sampler, Stop
from mlsbmp.result import Stats
from mlsbmp.samplers.mixture import Mixture, learns
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import Constraint, constraint_of
from mlsbmp.verify.validator import Validator

_MOST_GOALS = 32


class PythonPlanner(ob.Planner):
    """A geometric planner that never counts as set up.

    A ``SimpleSetup`` then makes a new simplifier for each ``solve``. The old one would move the
    end of the path to the old goal, if that was replaced through the problem definition.
    """

    def setup(self) -> None:
        if not (si := self.getSpaceInformation()).isSetup():
            si.setup()


class OwnPlanner(PythonPlanner):
    """Runs a strategy from any valid start to any of up to 32 sampled goals.

    Attributes:
        stats: The times and counts of the last ``solve``.
        shortened: Its path, if that was shortened.
    """

    optimal, takes_sampler = False, True
    follows = False  # Whether it steps along a constraint.
    _constraint: Any = None
    _manifold: Manifold | None = None

    def __init__(
        self,
        si: Any,
        name: str,
        strategy: Strategy,
        sampler: Sampler | None,
        seed: int | None,
        simplify: bool,
    ) -> None:
        super().__init__(si := space_information(si), name)
        self._strategy, self._sampler = strategy, sampler
        self._simplify = flag(simplify, "simplify")
        self._seed = None if seed is None else whole(seed, "seed")
        self._solves, self.stats = 0, Stats()
        self.shortened: Array | None = None
        if learns(sampler):
            raise InputError("a sampler that learns from checks needs mlsbmp.attach to see them")
        load(*KERNELS, ask_python)
        if si.getStateValidityChecker() is not None:
            prepare_sampler(sampler, si.getStateValidityChecker())

    def _follow(self, constraint: Any, manifold: Manifold | None) -> None:
        self.follows, self._constraint, self._manifold = True, constraint, manifold
        si = self.getSpaceInformation()
        wrapped = isinstance(si.getStateSpace(), ob.ConstrainedStateSpace)
        if wrapped or constraint is not None or manifold is not None:
            load(*constrained.KERNELS)

    def clear(self) -> None:
        super().clear()
        self._solves = 0

    def solve(self, until: float | Callable[[], bool]) -> Any:
        """Plan for some seconds, or until a termination condition holds."""
        return self.solve_with(Budget.until(until), None, None, None, None, None)

    def solve_with(
        self,
        budget: Budget,
        mixture: Mixture | None,
        proxy: Proxy | None,
        cost_to_go: CostToGo | None,
        stop: Stop | None,
        interceptor: CheckerInterceptor | None,
    ) -> Any:
        """Solve with attached components, where there are any, in place of its own."""
        if (definition := self.getProblemDefinition()) is None:
            raise InputError("the planner has no problem definition")
        solutions = Solutions(definition)
        given = solutions, budget, mixture, proxy, cost_to_go, stop, interceptor
        return solutions.solve(lambda: self._search(*given), budget.spent)

    def _search(
        self,
        solutions: Solutions,
        budget: Budget,
        mixture: Mixture | None,
        proxy: Proxy | None,
        cost_to_go: CostToGo | None,
        stop: Stop | None,
        interceptor: CheckerInterceptor | None,
    ) -> Any:
        si, definition = self.getSpaceInformation(), self.getProblemDefinition()
        self.stats, self.shortened = Stats(), None
        checker, sufficient = own_checker(si)
        if not si.isSetup():
            si.setup()
        if not can_sample(definition.getGoal()):
            return ob.PlannerStatus(ob.PlannerStatus.UNRECOGNIZED_GOAL_TYPE)
        wrapped = self.follows and isinstance(si.getStateSpace(), ob.ConstrainedStateSpace)
        states = AmbientSpace(si) if wrapped else OmplSpace(si)
        constraint = self._prepared_constraint(states, checker)
        starts, goals = valid_ends(self, states, _MOST_GOALS, budget.spent)
        if constraint is not None:
            starts, goals = (list(filter(constraint, ends)) for ends in (starts, goals))
        if not starts:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_START)
        if not goals:
            return ob.PlannerStatus(ob.PlannerStatus.INVALID_GOAL)

        prover = checker if sufficient else None

        def still_answers(path: Any) -> bool:
            validator = _validator_of(states, prover, constraint, interceptor, lambda: False)
            return definition.hasExactSolution() and answers_query(
                path, definition, states, starts, validator
            )

        solutions.review(still_answers)
        validator = _validator_of(states, prover, constraint, interceptor, budget.overdue)
        space = prover.search_space(states) if prover else states
        seed, self._solves = drawn_seed(self._seed) + self._solves, self._solves + 1
        ends, proxy = np.array(starts + goals), self._proxy_for(si) if proxy is None else proxy
        if (
            mixture is None
            and (sampler := self._component("sampler", self._sampler, ends)) is not None
        ):
            mixture = Mixture(sampler, states, seed)
        search = space, ends, len(starts), budget, seed, self._simplify, mixture
        with Query(validator, proxy, *search) as query:
            query.stop = stop
            if self.follows:
                query.follow_constraint(self._manifold)
            self._equip(query, cost_to_go)
            self._strategy(query)
            if (path := query.solution.path) is not None and prover:
                path = prover.for_ompl(path)
            self.stats, self.shortened = query.stats(), path if self._simplify else None
        if path is not None:
            solutions.add(states.to_path(path), self.getName())
        return solutions.status()

    def _prepared_constraint(self, states: OmplSpace, checker: Any) -> Constraint | None:
        """Return the one that it was given, or else that of the space or of our checker."""
        robot, d = getattr(checker, "robot", None), states.dimension
        constraint = (
            constraint_of(self._constraint, d, robot)
            or constraint_of(getattr(states, "constraint", None), d)
            or getattr(checker, "constraint", None)
        )
        if constraint is not None and not states.flat:
            raise InputError("a constraint needs a RealVectorStateSpace")
        constrained.prepare_constraint(constraint, self._manifold, d, robot)
        return constraint

    def _proxy_for(self, si: Any) -> Proxy | None:
        return None

    def _component(self, role: str, given: Any, ends: Array) -> Any:
        """Return a sampler or cost-to-go as it applies to a query."""
        return for_ends(given, own_checker(self.getSpaceInformation())[0], ends[0], ends[-1])

    def _equip(self, query: Query, cost_to_go: CostToGo | None) -> None:
        """Give a query what only this kind of planner takes."""


def _validator_of(
    states: OmplSpace,
    prover: OwnChecker | None,
    constraint: Constraint | None,
    interceptor: CheckerInterceptor | None,
    should_stop: Callable[[], bool],
) -> Validator:
    """Return what judges paths now: the prover's verifier, or else the space's own checks."""
    if prover is None:
        validator: Validator = UserValidator(
            states, interceptor.last_rejected if interceptor else None
        )
    else:
        validator = prover.validator(should_stop)
        if constraint is getattr(prover, "constraint", None):
            return validator
    return under(validator, constraint, states.dimension, should_stop)


class RRTConnect(OwnPlanner):
    """``rrt-connect``: the compiled loop on exact checks.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        sampler: Any object with ``sample(n, rng)``.
        constraint: What has to hold along the path, as in ``Problem.for_arm``. By default that of
            a constrained space, or of our checker.
        manifold: Charts of it.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the path is shortened before it is verified.
    """

    def __init__(
        self,
        si: Any,
        *,
        sampler: Sampler | None = None,
        constraint: Any = None,
        manifold: Manifold | None = None,
        seed: int | None = None,
        simplify: bool = True,
    ) -> None:
        super().__init__(si, "mlsbmp-rrt-connect", rrt_connect, sampler, seed, simplify)
        self._follow(constraint, manifold)


class ClearanceRRT(OwnPlanner):
    """``clearance-rrt``: plans on a proxy, and returns only what the space's checker accepts.

    Args:
        si: The ``SpaceInformation``, with any validity checker.
        proxy: Any object with ``clearance(q)``. By default an ``ArmProxy`` if the checker is a
            ``bridge.ValidityChecker``; with any other, exact checks stand in, as a fallback.
        sampler: Any object with ``sample(n, rng)``.
        constraint: What has to hold along the path, as in ``Problem.for_arm``. By default that of
            a constrained space, or of our checker.
        manifold: Charts of it.
        seed: Seeds the samples. By default it is drawn from OMPL's random numbers.
        simplify: Whether the path is shortened before it is verified.
    """

    def __init__(
        self,
        si: Any,
        proxy: Proxy | None = None,
        *,
        sampler: Sampler | None = None,
        constraint: Any = None,
        manifold: Manifold | None = None,
        seed: int | None = None,
        simplify: bool = True,
    ) -> None:
        super().__init__(si, "mlsbmp-clearance-rrt", clearance_rrt, sampler, seed, simplify)
        self._proxy = proxy
        self._follow(constraint, manifold)
        self._prepare(self.getSpaceInformation())

    def setup(self) -> None:
        super().setup()
        self._prepare(self.getSpaceInformation())

    def _prepare(self, si: Any) -> None:
        """Fit the robot before the clock starts, whenever its checker turns up."""
        if isinstance(checker := own_checker(si)[0], ValidityChecker):
            prepare_for(checker.robot, self._proxy)

    def _proxy_for(self, si: Any) -> Proxy | None:
        if self._proxy is None and isinstance(checker := own_checker(si)[0], ValidityChecker):
            return ArmProxy(checker.robot, checker.scene, checker.margin)
        return self._proxy
