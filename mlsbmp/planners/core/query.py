"""One query: its budget, random numbers and counts, and the only way to a solved result."""

import functools
import math
from time import perf_counter
from typing import Any, Self

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError
from mlsbmp.native.calls import RUNNING, Clock, MotionCheck, run_check
from mlsbmp.native.kernels import load
from mlsbmp.planners.core.budget import Budget, Laps
from mlsbmp.planners.core.shortcut import shorten
from mlsbmp.planners.core.stopping import TerminationCondition
from mlsbmp.planners.core.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.problem.solution import Solution
from mlsbmp.protocols import Array, Stop
from mlsbmp.result import Improvement, Stats, Status
from mlsbmp.samplers.mixture import Mixture
from mlsbmp.verify.validator import Fault, bounds_fault

KERNELS = (shorten, run_check)
"""What the methods of a query for a path run."""
STAGES = ("prepare", "search", "shortcut", "repair", "proof")
_COUNTS = ("exact_checks", "proxy_checks", "repairs", "fallbacks", "learned_samples", "vertices")


class Query:
    """What a planner works on. ``plan`` makes one, and hands it to the planner's ``solve``.

    A planner written in Python needs only ``start``, ``goal``, ``done``, ``sample``, ``is_free``,
    ``shortened`` and ``offer``.

    Attributes:
        problem: What is being solved.
        validator: What decides validity.
        space: Where to search, with its ``bounds``, ``distance`` and ``interpolate``.
        endpoints: The valid starts and goals.
        budget: When to give up.
        seed: Seeds ``rng``, and all else that is random.
        simplify: Whether paths are to be shortened.
        keeps_tree: Whether the result is to hold ``tree`` and ``guidance``.
        mixture: The sampler's states among a share of uniform ones, if there is a sampler.
        solution: The best one that has been offered. It is true once there is one.
        samples: The iterations so far. The planner adds those that ``sample`` has not counted.
        progress: Each better solution of an optimal planner.
        lap: Called with a stage's name, it counts the time since its last call toward that stage.
        remark: Words to add to the result's message.
        refusal: Why the planner has given up, if it has.

    The planner may also add to ``proxy_checks``, ``repairs``, ``fallbacks``, ``learned_samples``
    and ``vertices``, which ``Stats`` describes; and set ``tree``, ``route`` and ``guidance`` for
    the ``Result``.
    """

    samples = exact_checks = proxy_checks = repairs = fallbacks = learned_samples = vertices = 0
    keeps_tree = records_offers = False
    mixture: Mixture | None = None
    stop: Stop | None = None
    tree: Array | None = None
    route: Array | None = None
    guidance: Array | None = None
    refusal: Refusal | None = None
    last_fault: Fault | None = None
    remark = ""
    first_path: Array | None = None
    """A path from the problem's own compiled search, which may need repair."""

    def __init__(
        self,
        problem: Any,
        validator: Any,
        endpoints: Endpoints,
        budget: Budget,
        seed: int,
        simplify: bool = True,
        detailed: bool = False,
    ) -> None:
        self.problem, self.validator, self.endpoints = problem, validator, endpoints
        self.space, self.budget, self.seed, self.simplify = endpoints.space, budget, seed, simplify
        kind = Solution if problem is None else problem.solution_class
        self.solution = kind(problem, validator, endpoints, detailed)
        self.progress: list[Improvement] = []
        self._workspaces: list[Workspace] = []
        self.lap = Laps(budget.began, STAGES)
        self.clock = Clock.asking(budget.spent)

    def __enter__(self) -> Self:
        self._outer = RUNNING.set(self.budget.spent)
        return self

    def __exit__(self, *exception: object) -> None:
        RUNNING.reset(self._outer)
        while self._workspaces:
            self._workspaces.pop().give_back()

    @property
    def start(self) -> Array:
        """The (d,) state to start from. If there are several, the first."""
        return self.endpoints.states[0].copy()

    @property
    def goal(self) -> Array:
        """A (d,) state to reach. If there are several, it is the last of ``goals``."""
        return self.endpoints.states[-1].copy()

    @property
    def goals(self) -> Array:
        """The (k, d) valid states of which a path has to reach any."""
        return self.endpoints.states[self.endpoints.start_count :].copy()

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """The query's random numbers."""
        return np.random.default_rng(self.seed)

    @property
    def samples_left(self) -> int:
        """How many more iterations the budget allows."""
        return self.budget.iterations - self.samples

    @property
    def satisfied(self) -> bool:
        """Whether there is a solution that meets the target cost."""
        return self.solution.cost < math.inf and self.solution.cost <= self.budget.target * _AS_LOW

    @property
    def done(self) -> bool:
        """Whether to return: the time or the iterations are used up, or the solution will do."""
        if self.solution.cost < math.inf and (
            self.satisfied or self.budget.first_will_do or (self.stop_rule and self.stop_rule())
        ):
            return True
        return self.samples >= self.budget.iterations or self.budget.spent()

    @functools.cached_property
    def stop_rule(self) -> TerminationCondition | None:
        """If the planner has a ``stop``, a call says whether that is content with ``progress``."""
        if self.stop is None:
            return None
        given = self.progress, self.budget.began, self.endpoints.direct, self.problem
        return TerminationCondition(self.stop, *given)

    def sample(self) -> Array:
        """Count an iteration, and return a (d,) state: the sampler's, or else a uniform one."""
        self.samples += 1
        if self.mixture is None or (state := self.mixture.draw()) is None:
            return self.space.sample(1, self.rng if self.mixture is None else self.mixture.rng)[0]
        return state

    def is_free(self, a: Array, b: Array) -> bool:
        """Say whether the validator accepts the motion from a valid (d,) state to another."""
        a, b = (numbers(state, (self.space.dimension,), "a state", math.inf) for state in (a, b))
        check, ends = self._motion_check(), np.array([a, b])
        if not np.isfinite(ends).all():
            return False
        if bounds_fault(self.space, ends):  # A compiled check takes the bounds for granted.
            return not self.validator.fault(ends)
        load(run_check)
        check.calls += 1
        return run_check(check, a, b)

    def _motion_check(self) -> MotionCheck:
        if self.problem is not None and self.problem.kinodynamic:
            raise InputError(
                "a vehicle moves by controls, not from state to state; "
                "use query.validator.stepped(state, control)"
            )
        return self.validator.motion_check

    def more_goals(self, attempts: int) -> Array:
        """If goals can be sampled, as a pose's can, try for more. Return the (k, d) new ones."""
        endpoints = self.endpoints
        found = endpoints.more_goals(len(self.goals), attempts) if endpoints.more_goals else []
        endpoints.states = np.array([*endpoints.states, *found]) if found else endpoints.states
        return np.array(found)

    @property
    def workspace(self) -> Workspace:
        """The memory and the random numbers of compiled searches."""
        return self._workspaces[0] if self._workspaces else self.new_workspace(self.seed)

    def new_workspace(self, seed: int) -> Workspace:
        """Return further such memory, which is taken back when the query ends."""
        self._workspaces.append(Workspace.borrow(self.space, seed))
        return self._workspaces[-1]

    def shortened(self, path: Any) -> Array:
        """Shorten (n, d) waypoints on the validator, unless ``simplify`` is off.

        Once the time is up, this may still use half of the time that is left for the proof.
        """
        check = self._motion_check()
        load(shorten)
        if type(path) is not np.ndarray or path.dtype != float or not path.flags.c_contiguous:
            path = numbers(path, (None, self.space.dimension), "the path", math.inf)
        if path.shape[1:] != (self.space.dimension,) or not math.isfinite(path.sum()):
            return path  # Offering it says what is wrong.
        budget = self.budget
        self.clock = Clock.asking(lambda: budget.overdue(0.5))
        return self.shortened_on(check, path)

    def shortened_on(self, check: MotionCheck, path: Array, stage: str = "shortcut") -> Array:
        """Shorten a path on any motion check, and count the time toward a stage."""
        if self.simplify and 2 < len(path) <= MOST_WAYPOINTS:
            shorten(self.workspace, check, self.clock, path)
            short, costs = self.workspace.take_path(), self.problem and self.problem.motion_cost
            path = costs.improved(path, short) if costs else short
            self.lap(stage)
        return path

    def offer(self, solution: Any, *, replaces: bool = False) -> Fault | None:
        """Verify a solution, and keep it if it is valid and the best so far.

        This is the only way to a solved result.

        Args:
            solution: (n, d) waypoints from a start to a goal; for a vehicle, (k, m) controls.
            replaces: Keep it even if an earlier one cost less.

        Returns:
            What is wrong with it, or None if it is valid.
        """
        before = self.solution.cost
        self.last_fault = fault = self.solution.offer(solution, replaces)
        if self.records_offers and self.solution.cost < before:
            self._record(self.solution.cost)
        self.lap("proof")
        return fault

    def offer_shortened(self, short: Array, path: Array) -> bool:
        """Offer a shortened path, or failing that the one it came from; say if either is valid.

        A checker that samples its edges can reject a part of an edge that it accepted whole.
        """
        return not self.offer(short) or (short is not path and not self.offer(path))

    def note(self, cost: float) -> None:
        """Record a better cost whose path will be offered later. Offers are then not recorded."""
        self.records_offers = False
        self._record(cost)

    def _record(self, cost: float) -> None:
        self.progress.append(self.improvement(cost))

    def improvement(self, cost: float) -> Improvement:
        """Return the record of a cost that has been reached just now."""
        return Improvement(perf_counter() - self.budget.began, self.samples, self.vertices, cost)

    def give_up(self, message: str, status: Status = Status.NO_PATH) -> None:
        """End the query unsolved, for a reason other than its budget."""
        self.refusal = Refusal(Status.NO_PATH if status == Status.SOLVED else status, message)

    def absorb(self, inner: Stats) -> None:
        """Add the counts of a planner that ran inside this query."""
        self.samples += inner.iterations
        for count in _COUNTS:
            setattr(self, count, getattr(self, count) + getattr(inner, count))

    def stats(self) -> Stats:
        """Return the times and the counts so far."""
        mixture = self.mixture
        return Stats(
            perf_counter() - self.budget.began,
            self.samples,
            self.exact_checks + self.validator.checks,
            self.proxy_checks,
            self.repairs,
            self.fallbacks + (mixture.replaced if mixture else 0),
            self.learned_samples + (mixture.drawn if mixture else 0),
            self.lap.stages,
            self.vertices,
            self.progress,
        )


_AS_LOW = 1 + 1e-12
