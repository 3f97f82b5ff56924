"""Searching and shortening on any motion check, with the time of each stage."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.local_planners.constrained.local_planner import ConstrainedLocalPlanner
from mlsbmp.local_planners.constrained.manifold import Manifold
from mlsbmp.local_planners.constrained.search import connect_constrained, shorten_constrained
from mlsbmp.native.calls import RUNNING, Clock, MotionCheck
from mlsbmp.planners.core.budget import Budget, Laps
from mlsbmp.planners.core.connect import add_goals, connect
from mlsbmp.planners.core.guided_connect import OVERRUN, connect_advised
from mlsbmp.planners.core.shortcut import shorten
from mlsbmp.planners.core.workspace import MOST_WAYPOINTS, Workspace
from mlsbmp.protocols import Array
from mlsbmp.samplers.arm.sampler import ArmSampler
from mlsbmp.samplers.mixture import Mixture
from mlsbmp.verify.constraints import Constraint

KERNELS = (connect, shorten, add_goals)
STAGES = ("prepare", "search", "shortcut", "repair", "proof")

STEP = 1 / 13  # The longest extension, as a share of the space's extent.
LOCAL_SHARE = 0.85  # Of the samples, those that are drawn around a node.

_ROUNDABOUT = 1.2  # Times the straight line.
_SECOND_SAMPLES = 384
_FIRST_BURST = 1000  # The samples of the advised search's first turn, and of the plain one's next.
# Its later turns against the plain one's, as its samples take longer: far longer on exact checks,
# since they are short motions beside obstacles, which have to be proven to their end.
_LATER_SHARE, _EXACT_SHARE = 0.7, 0.25
_FIRST_MEAL, _SAMPLES_AN_ATTEMPT = 96, 16  # The samples before more goals; and to balance a try.
_APART = 0x5851F42D4C957F2D  # Keeps the random numbers of the two searches apart.


def _without_constraint(check: MotionCheck) -> MotionCheck:
    """Return a check without its constraint, which a local planner tests by itself."""
    return check.parts[-1] if check.parts else check


class Search:
    """Searches between valid states. Use it in a ``with`` block, once ``KERNELS`` are loaded.

    Args:
        space: Where to search.
        ends: The (n, d) starts, then the goals.
        starts: How many of them are starts.
        budget: When to give up. Its making is the beginning of the query.
        seed: Seeds the samples.
        simplify: Whether paths are shortened.
        mixture: The learned samples, if there are any.

    Attributes:
        parameters: Those that the user has set for the planner.
        more_goals: Returns up to so many further goals from some attempts, if the goal is a pose.
        relax: Makes the proxy accept (n, d) new goals.
    """

    parameters: Mapping[str, Any] = MappingProxyType({})
    was_advised = False
    proxy_check: MotionCheck | None = None
    local_planner: ConstrainedLocalPlanner | None = None
    more_goals: Callable[[int, int], list[Array]] | None = None
    relax: Callable[[Array], None] | None = None
    _advice: ArmSampler | None = None
    _advised: Workspace | None = None  # The trees that follow it, once a search has stalled.

    def __init__(
        self,
        space: Space,
        ends: Array,
        starts: int,
        budget: Budget,
        seed: int,
        simplify: bool = True,
        mixture: Mixture | None = None,
    ) -> None:
        self.space, self.ends, self.starts, self.budget = space, ends, starts, budget
        self.seed, self.simplify, self.mixture = seed, simplify, mixture
        self.lap = Laps(budget.began, STAGES)
        self.clock = Clock.asking(budget.spent)
        self.workspace = workspace = Workspace.borrow(space, seed)
        if not space.flat:  # The kernel can only sample a box.
            rng, share = np.random.default_rng([seed, 1]), mixture.learned_share if mixture else 0.0
            workspace.draw_from(
                lambda: (
                    mixture.learned()
                    if mixture and rng.random() < share
                    else space.sample(1, rng)[0]
                ),
                share=1.0,
            )
        elif mixture and isinstance(mixture.sampler, ArmSampler):
            self._advice = mixture.sampler
        elif mixture:
            workspace.draw_from(mixture.learned, mixture.learned_share)

    def __enter__(self) -> Self:
        self._outer = RUNNING.set(self.budget.spent)
        return self

    def __exit__(self, *exception: object) -> None:
        RUNNING.reset(self._outer)
        self.workspace.give_back()
        if self._advised:
            self._advised.give_back()

    def keep_to(self, constraint: Constraint, manifold: Manifold | None) -> None:
        """Search and shorten in steps that keep a constraint, once their kernels are loaded."""
        self.local_planner = ConstrainedLocalPlanner.of(constraint, manifold, self.space, self.seed)
        if self._advice and self.mixture:  # Its stretches would not keep it.
            self.workspace.draw_from(self.mixture.learned, self.mixture.learned_share)

    @property
    def samples(self) -> int:
        return self.workspace.samples

    @property
    def samples_left(self) -> int:
        return self.budget.iterations - self.workspace.samples

    @property
    def exhausted(self) -> bool:
        return self.samples_left <= 0 or self.budget.spent()

    @property
    def advice_counts(self) -> tuple[int, int]:
        """The samples that compiled code had from a model, and the fallbacks there."""
        if self.local_planner:
            return self.local_planner.learned, self.local_planner.fallbacks
        return (self._advised.learned, self._advised.replaced) if self._advised else (0, 0)

    def count_sample(self, count: int = 1) -> None:
        self.workspace.samples += count

    def search(
        self, check: MotionCheck, samples: int, between: Array | None = None
    ) -> Array | None:
        """Return a path that a check accepts: between the query's ends, or two given states."""
        workspace, space = self.workspace, self.space
        ends, starts = (self.ends, self.starts) if between is None else (between, 1)
        samples = min(samples, self.samples_left)
        step = max(self.parameters.get("step", STEP) * space.extent, 1e-9)
        workspace.local_share = self.parameters.get("local_share", LOCAL_SHARE)
        task = check, self.clock, space.bounds, step, ends, starts
        if self.local_planner:
            found = connect_constrained(
                workspace, _without_constraint(check), *task[1:], samples, self.local_planner
            )
            path = workspace.take_path() if found else None
            if not found and between is None:
                self._feed(samples)
        elif self._advice and between is None:
            path = self._in_turns(self._advice, task, samples)
        elif self.more_goals and between is None:
            path = self._in_meals(task, samples)
        else:
            path = workspace.take_path() if connect(workspace, *task, 0, samples) else None
        self.lap("search" if between is None else "repair")
        return path

    def _feed(self, samples: int, *growing: Workspace) -> None:
        """Seek more goals for about as long as some samples took, and root them in trees."""
        attempts = samples // _SAMPLES_AN_ATTEMPT
        if self.more_goals and (found := self.more_goals(len(self.ends) - self.starts, attempts)):
            goals = np.array(found)
            self.ends = np.concatenate([self.ends, goals])
            if self.relax:
                self.relax(goals)
            for workspace in growing:
                add_goals(workspace, goals)

    def _in_meals(self, task: tuple, samples: int) -> Array | None:
        """Search in ever longer bursts, with more goals after each."""
        workspace, done = self.workspace, 0
        while True:
            burst = min(max(done, _FIRST_MEAL), samples - done)
            if connect(workspace, *task, done, burst):
                return workspace.take_path()
            if (done := done + burst) == samples or self.exhausted:
                return None
            self._feed(burst, workspace)

    def _in_turns(self, sampler: ArmSampler, task: tuple, samples: int) -> Array | None:
        """Run the plain search just as it would run alone, and in its pauses an advised one."""
        plain, done, advised = self.workspace, 0, 0
        later = self._advised is not None  # It has had its head start in an earlier search.
        burst = _FIRST_BURST if later else sampler.patience
        share = _LATER_SHARE if task[0] is self.proxy_check else _EXACT_SHARE
        while True:
            burst = min(burst, samples - done, self.samples_left)
            if connect(plain, *task, done, burst):
                return plain.take_path()
            if (done := done + burst) == samples or self.exhausted:
                return None
            self._feed(burst, plain, *[self._advised] if self._advised and advised else [])
            task = *task[:4], self.ends, self.starts
            if self._advised is None:
                self._advised = Workspace.borrow(self.space, self.seed ^ _APART)
                self._adviser = sampler.adviser(self.seed ^ (_APART >> 1))
            own, burst = self._advised, max(_FIRST_BURST, done // 2)
            allowed = int(burst * (share if advised or later else 1))
            allowed = min(allowed, self.samples_left // 2 - OVERRUN)
            if allowed <= 0:
                continue
            own.local_share, own.samples = plain.local_share, 0
            found = connect_advised(own, *task, advised, allowed, self._adviser)
            advised, plain.samples = advised + own.samples, plain.samples + own.samples
            if found:
                self.was_advised = True
                return own.take_path()

    def improved(self, check: MotionCheck, path: Array) -> Array:
        """Shorten a path. If it stays roundabout and checks are cheap, try another way round."""
        path, length = self.shortened(check, path), self.space.length
        if (
            self.simplify
            and check.compiled
            and len(path) > 2
            and not (self.was_advised or self.local_planner)
        ):
            cost = length(path)
            if cost > _ROUNDABOUT * self.space.distance(path[0], path[-1]):
                self._advice = self.more_goals = None  # It had no need of them the first time.
                other = self.search(check, _SECOND_SAMPLES)
                if other is not None and length(other := self.shortened(check, other)) < cost:
                    return other
        return path

    def shortened(self, check: MotionCheck, path: Array, stage: str = "shortcut") -> Array:
        if self.simplify and 2 < len(path) <= MOST_WAYPOINTS:
            if self.local_planner:
                shorten_constrained(
                    self.workspace, _without_constraint(check), self.clock, path, self.local_planner
                )
            else:
                shorten(self.workspace, check, self.clock, path)
            path = self.workspace.take_path()
            self.lap(stage)
        return path
