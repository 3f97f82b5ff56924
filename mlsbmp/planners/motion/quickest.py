"""The search for the quickest proven motion, once a planner has found a path.

Several routes, to several goal states, are shaped for a short duration and timed. They are then
proven in the order of their durations. Where a proof finds a contact or too little clearance, the
route is pushed away there. If all fail, the planner's own path is timed.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np

from mlsbmp._support.values import shallow_copy
from mlsbmp.errors import Error
from mlsbmp.native.kernels import load
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.planner import Planner
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.request import Request
from mlsbmp.planners.core.solving import run
from mlsbmp.planners.motion.motion import COMFORTABLE, Motion
from mlsbmp.planners.motion.room import free_part, make_room
from mlsbmp.planners.motion.routes import Ends
from mlsbmp.planners.motion.shaping import Shape, Shaper, levels_for, lone_seconds
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.timing import proven
from mlsbmp.timing.limits import Limits
from mlsbmp.timing.proven import Timer
from mlsbmp.timing.section import TooTightError
from mlsbmp.timing.torques import OverloadError
from mlsbmp.verify.constrained import under

_ROUTES = 4  # The most that are shaped by default.
_ENOUGH = 1.04  # A motion within this factor of a straight move ends the search.
_GOALS = 4  # The most goal states that get a route.
_PUSHES = 3  # The most times that a route is pushed away from a tight place.
_WORTH = 1.005  # A motion has to be quicker by this factor to be worth a proof.
_BLOCKED = 0.5  # A shaped route with this much nearness left goes through something.
_SAMPLES = 500  # For each further route, beyond twice what the first took.


class Quickest:
    """Finishes a query with its quickest motion.

    Args:
        limits: What the motion has to keep.
        refine: The seconds to go on trying routes for.
        hurried: Whether to shape one route fewer, for a robot that is moving already.

    Attributes:
        motion: The best proven motion, if there is one. Otherwise the query has been given up.
    """

    motion: Motion | None = None
    _refusal: Refusal | None = None

    def __init__(self, limits: Limits, refine: float, hurried: bool) -> None:
        self._limits, self._refine, self._routes = limits, refine, _ROUTES - hurried
        self._quickly = replace(limits, torques=None, links=None)  # For a bound on a duration.
        self._overloads: set[str] = set()
        self._ends: dict[bytes, Ends] = {}

    def prepare_for(self, problem: ArmProblem) -> None:
        """Do the work of first use."""
        load(*proven.KERNELS, *tree_search.KERNELS)
        Shaper.prepare_for(problem)

    def too_heavy(self, state: Array) -> str | None:
        """Say which joint cannot hold a (d,) state, if any."""
        try:
            if self._limits.torques:
                self._limits.torques.holding(state[None])
        except OverloadError as error:
            self._overloads.add(str(error))
            return str(error)
        return None

    def is_about_weight(self, message: str) -> bool:
        """Say whether a message ends with one of those reasons."""
        return message.endswith(tuple(self._overloads))

    def __call__(self, query: Query, planner: Planner) -> None:
        self._query, until, path = query, perf_counter() + self._refine, free_part(query)
        for end, state in (("start", query.problem.start), ("goal", path[-1])):
            if reason := self.too_heavy(state):
                return query.give_up(f"{end}: {reason}", Status.TOO_HEAVY)
        goals, levels = self._goals(path[-1]), levels_for(query.problem)
        if not self._goes_straight(goals[0]):
            for wanted in levels:
                given = query.problem, query.space.bounds, wanted, query.budget.overdue
                self._shaper = Shaper(*given, self._limits.rates)
                routes = self._ways(planner, path, goals)
                self._choose(routes, self._routes, _ENOUGH * self._periods(goals[0]))
                if self._is_comfortable():
                    break
            else:
                self._choose(routes, self._routes, math.inf)
            if not self._is_comfortable(0.75):
                self._time_the_path()
            while perf_counter() < until and self._choose(routes, 1, 0.0):
                pass
        query.lap("repair")
        if self.motion is None:
            query.refusal = self._refusal
        return None

    def _is_comfortable(self, share: float = 1.0) -> bool:
        """Say whether there is a motion that has a share of enough room, or no time for another."""
        is_enough = self.motion and self.motion.comfort >= share * COMFORTABLE
        return bool(is_enough or (self.motion and self._query.budget.spent()))

    def _give_up(self, error: Error) -> None:
        """Note why a route cannot be timed, in case that no other can."""
        is_heavy = isinstance(error, OverloadError)
        reason = f"on each route that was found, {error}" if is_heavy else str(error)
        self._refusal = Refusal(Status.TOO_HEAVY if is_heavy else Status.NO_PATH, reason)

    def _periods(self, goal: Array) -> float:
        """Return roughly the periods of a straight move to a goal state."""
        rates, period = self._limits.rates, self._limits.period
        seconds = lone_seconds(np.abs(goal - self._query.start), rates).max()
        return (seconds + (rates[1] / rates[2]).max()) / period + 5

    def _goals(self, reached: Array) -> list[Array]:
        """Return the goal states that are worth a route, the nearest in time first."""
        endpoints = self._query.endpoints
        if endpoints.held_back and (more := endpoints.held_back(math.inf, _GOALS)):
            endpoints.states = np.vstack([endpoints.states, *more])
        goals = [*self._query.goals] or [reached]
        return sorted(goals, key=self._periods)[:_GOALS] if len(goals) > 1 else goals

    def _ends_to(self, goal: Array) -> Ends:
        if (key := goal.tobytes()) not in self._ends:
            self._ends[key] = Ends.of(self._query, goal)
        return self._ends[key]

    def _goes_straight(self, goal: Array) -> bool:
        """Take the straight move to the nearest goal if it is comfortable. None is quicker."""
        query = self._query
        if not query.is_free(query.start, goal):
            return False
        ends = self._ends_to(goal)
        self._prove(self._timed(ends, ends.through(np.array([query.start, goal]))))
        return self._is_comfortable()

    def _ways(self, planner: Planner, path: Array, goals: list[Array]) -> Iterator[Array | None]:
        """Yield the path, straight lines to the nearest goals, and then other paths or None."""
        query, start = self._query, self._query.start
        yield path
        yield from (
            np.array([start, x]) for x in goals[:2] if len(path) > 2 or (x != path[-1]).any()
        )
        problem, samples = shallow_copy(query.problem, comfort=0.0), 2 * query.samples + _SAMPLES
        for turn in itertools.count(1) if planner.uses_endpoints else ():
            goal = goals[(turn - 1) % len(goals)]
            if self.motion and self._periods(goal) > self.motion.cost:
                goal = goals[0]
            ends = Endpoints(query.space, np.array([start, goal]))
            request = Request(seed=(query.seed + turn * 0x9E3779B9) % 2**63, iterations=samples)
            result, _ = run(problem, planner, request, Budget(query.budget.spent, samples), ends)
            query.absorb(result.stats)
            yield result.path if result else None

    def _choose(self, routes: Iterator[Array | None], count: int, enough: float) -> bool:
        """Shape some routes, and prove the best. Say whether there may be more to try."""
        motions, is_left = list[Motion](), False
        for route in itertools.islice(routes, count):
            if not (is_left := not self._query.budget.spent()):
                break
            if route is not None:
                ends = self._ends_to(route[-1])
                shape = self._shaper.shaped(ends.through(route))
                if shape.nearness < _BLOCKED:
                    motions.append(motion := self._timed(ends, shape.points, shape))
                    if motion.cost <= enough:
                        break
        for motion in sorted(motions, key=lambda motion: motion.cost):
            self._prove(motion)
        return is_left

    def _timed(self, ends: Ends, free: Array, shape: Shape | None = None) -> Motion:
        course = ends.course(free, math.nan)
        return Motion(ends, course, Timer(course, self._quickly).widest(), shape)

    def _may_be_best(self, motion: Motion) -> bool:
        if self.motion is None:
            return True
        return (
            _WORTH * len(motion.draft.controls) < self.motion.cost
            and not self._query.budget.spent()
        )

    def _prove(self, motion: Motion) -> None:
        """Keep a motion if it is valid and the best so far; push it away from where it is tight."""
        ends, wanted, limits = motion.ends, self._query.problem.comfort, self._limits
        before = -1.0
        for pushes in range(_PUSHES, -1, -1):
            if self._may_be_best(motion) and not limits.allows(motion.draft.controls, False):
                try:
                    motion.draft = Timer(motion.course, limits).widest()
                except (OverloadError, TooTightError) as error:
                    self._give_up(error)
                    return
            if not self._may_be_best(motion):
                return
            if motion.prove(wanted):
                self._keep(motion)
                if motion.comfort <= before:  # The tight place cannot be avoided.
                    return
                before = motion.comfort
            if not (pushes and motion.shape) or motion.comfort >= COMFORTABLE:
                return
            self._query.repairs += 1
            motion.shape.push_away(
                ends.prover.tight_state, self._shaper.wanted * (1 - motion.comfort)
            )
            motion = self._timed(ends, motion.shape.points, motion.shape)

    def _keep(self, motion: Motion) -> None:
        if self.motion is None or motion.cost < self.motion.cost:
            self.motion = motion

    def _time_the_path(self) -> None:
        """Round the corners of the query's proven path."""
        make_room(query := self._query)
        ends = Ends.of(query, (path := free_part(query))[-1])
        valid = under(ends.verifier, query.problem.constraint, len(path[0]))
        if valid.fault((course := ends.course(ends.through(path), math.inf)).path):
            ends = Ends.of(query, path[-1], leads=())
            course = ends.course(path, math.inf)
        try:
            self._keep(Motion.rounded(ends, course, self._limits, query.problem.comfort))
        except (OverloadError, TooTightError) as error:
            self._give_up(error)
