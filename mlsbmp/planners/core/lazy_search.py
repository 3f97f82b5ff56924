"""Searching on lazy checks, and making a valid path of what such a search finds.

A candidate is checked more closely at each stage: coarsely before it is shortened, then almost at
the resolution, and last by the validator. So a wrong one is mostly found out after a few checks.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from mlsbmp.collision.online import check as lazy_check
from mlsbmp.collision.online.check import REPAIRING, SEARCHING, SHORTENING, LazyCheck
from mlsbmp.collision.online.experience import Experience
from mlsbmp.collision.query_proxy import query_proxy_of
from mlsbmp.geometry.product import answer_in_product
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import run_check
from mlsbmp.planners.core import tree_search
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.protocols import Array, Proxy, never
from mlsbmp.verify.validator import OUT_OF_TIME, Fault

KERNELS = (run_check, answer_in_product, *tree_search.KERNELS, *lazy_check.KERNELS)

MISLED = 1.02
"""How much longer than an optimal planner's path its repair may be, if the planner is to go on."""
POLISHING = 0.4
"""The ``thrift`` with which an optimal planner's paths are shortened."""
_SHORT_STEP = 1 / 40  # Around a contact of a path that is otherwise finished.
_FIRST_SAMPLES, _DETOUR_SAMPLES, _FEW_SAMPLES = 8192, 2048, 32
_BETTER = 0.999  # A later path has to be this much shorter to be worth its proof.
_LONG_STEP = 0.2  # Short steps get out of a shelf, and long ones round a wall.
_STUCK_SHARE = 0.75
_GRACE = 0.05  # The seconds after the limit in which a path may still be finished.
_RECALLED_SAMPLES = 96  # For a detour in an earlier path, which may lead the wrong way.
_MOST_REPAIRS, _GOAL_TRIES = 32, 8
_THRIFT = 10.0  # Times the gain that a shortcut has to promise where checks are compiled.
_AFTER_A_CONTACT, _AFTER_A_THIN_ONE = 0.95, 0.6  # What the distance between checks shrinks by.


def step_in(space: Space) -> float:
    """Return the longest extension of a search on lazy checks, as a share of a space's extent."""
    return 1 / 20 if space.flat else 1 / 12


class LazySearch:
    """Plans for a query whose validator tests states, once ``KERNELS`` are loaded.

    Args:
        query: Has the endpoints, the validator and the budget.
        experience: What earlier queries have taught, or None.
        trees: The search; by default one without the query's sampler.

    Attributes:
        lazy: The online model.
        detours: How often a path could not be bent past a contact, and was searched for again.
        goals: The (k, d) states that a path may be made to end at instead. They may be invalid.
        hurries: Whether to draw only a few more samples for a repair, whatever the budget.
        path: The last one that the validator accepted.
    """

    def __init__(
        self, query: Query, experience: Experience | None, trees: TreeSearch | None = None
    ) -> None:
        self.query, self.detours = query, 0
        validator = query.validator
        test = getattr(validator, "state_test", lambda q: not validator.state_fault(q.copy()))
        lazy = self.lazy = LazyCheck(
            query.space, test, validator.resolution, experience, query.seed
        )
        self.trees = trees or TreeSearch(query, step_in(query.space), uses_sampler=False)
        self.path: Array | None = None
        self.goals, self._detour_samples = query.goals, _DETOUR_SAMPLES
        self.hurries: Callable[[], bool] = never
        self._deadlines = [lazy.deadline, getattr(validator, "deadline", lazy.deadline)]
        query.workspace.stride = _LONG_STEP / step_in(query.space)
        has_joints = query.space.flat and query.space.dimension > 3
        query.workspace.thrift = _THRIFT if has_joints else _THRIFT / 5
        if query.space.is_product and query.workspace.local_share:
            query.workspace.draw_locally_by(lazy.draw_near_stuck, _STUCK_SHARE)
        for end in query.endpoints.states:
            lazy.learn(end, True)

    @contextlib.contextmanager
    def in_time(self) -> Iterator[None]:
        """Give up on checks in the block soon after the query's time, however slow they are."""
        for deadline in self._deadlines:
            deadline.is_past = lambda: self.query.budget.past_by(_GRACE)
        try:
            yield
        finally:
            for deadline in self._deadlines:
                deadline.is_past = never

    def solve(self) -> None:
        """Try what the experience suggests, and then search until the query is solved."""
        query, lazy, samples = self.query, self.lazy, _FIRST_SAMPLES
        query.lap("prepare")
        with self.in_time():
            solved = self.from_experience()
            while not (solved or query.done):
                lazy.trust(SEARCHING)
                if (path := self.trees.search(lazy.motion_check, samples)) is None:
                    samples *= 2
                elif not (solved := self.finished(path)):
                    self.distrust()
        self.close()

    def from_experience(self) -> bool:
        """Try the head start, and then the most similar earlier path. Say if that solves it."""
        recalled = self.lazy.recalled(self.query.start, self.query.goal, 1)
        if self.from_head_start():
            return True
        unit, self._detour_samples = self.lazy.unit, _RECALLED_SAMPLES
        if not (solved := any(map(self.finished, recalled))):  # It was for another scene.
            self.lazy.unit = unit
        self._detour_samples = _DETOUR_SAMPLES
        return solved

    def holds_up(self, path: Array) -> bool:
        """Finish an optimal planner's path, and say whether the valid one is about as short."""
        length = self.query.space.length
        return (
            self.finished(path)
            and self.path is not None
            and (length(self.path) <= MISLED * length(path))
        )

    def distrust(self) -> None:
        """Check more closely from now on, as a candidate has come to nothing."""
        self.query.fallbacks += 1
        self.lazy.distrust()

    def close(self) -> None:
        """Count the lazy checks, and add what was learned to the experience."""
        self.query.proxy_checks += self.lazy.motion_check.calls
        self.lazy.keep(self.path)

    def from_head_start(self, search: Callable[[Proxy], Array | None] | None = None) -> bool:
        """Plan on the experience's proxy, by our search or a given one. Say if that solves it."""
        query, experience = self.query, self.lazy.experience
        if experience is None or (proxy := experience.trusted_head_start) is None:
            return False
        check = query_proxy_of(proxy, query.space, query.endpoints.states).motion_check
        samples = min(_DETOUR_SAMPLES, query.samples_left // 2)
        path = search(proxy) if search else self.trees.search(check, samples)
        solved = path is not None and self.finished(query.shortened_on(check, path), is_short=True)
        experience.judge_head_start(solved and not self.detours)
        query.proxy_checks += check.calls
        return solved

    def finished(self, path: Array, is_short: bool = False) -> bool:
        """Repair, shorten and offer a path that may collide. Say if ``path`` is as good."""
        query, lazy, found = self.query, self.lazy, path
        is_short = is_short or not query.simplify
        for _ in range(_MOST_REPAIRS):
            lazy.trust(SHORTENING)
            fault = lazy.fault(found)
            if not (fault or is_short):
                found, is_short = query.shortened_on(lazy.motion_check, found), True
                if (sooner := self._to_nearer_goal(found)) is not found:
                    found = query.shortened_on(lazy.motion_check, sooner)
            if query.simplify and is_short and self._is_no_better(found):
                return True
            if not (fault := fault or lazy.close_fault(found) or self._offer(found)):
                self.path = found
                return True
            query.lap("proof")
            if query.budget.past_by(_GRACE):
                break
            query.repairs += 1
            repaired = lazy.bent(found, fault) if is_short else None
            if repaired is None and (repaired := self._with_detour(found, fault, is_short)) is None:
                break
            query.lap("repair")
            found = repaired
        return False

    def _to_nearer_goal(self, path: Array) -> Array:
        """Return a path that ends at a nearer goal, or as soon as it is in the goals' region."""
        space, endpoints, found = self.query.space, self.query.endpoints, path
        if len(self.goals) > 1:
            so_far = np.cumsum([0, *map(space.distance, path[:-2], path[1:-1])])
            ways = itertools.product(range(len(so_far))[-3:], range(len(self.goals)))
            costs = [(so_far[i] + space.distance(path[i], self.goals[k]), i, k) for i, k in ways]
            for cost, i, k in sorted(costs)[:_GOAL_TRIES]:
                tail = np.array([path[i], self.goals[k]])
                if cost < _BETTER * space.length(path) and not self.lazy.fault(tail):
                    found = np.concatenate([path[:i], tail])
                    break
        if endpoints.contains and len(found) > 1:
            states = space.interpolate(found[-2], found[-1], np.arange(1, 32) / 32)
            if (first := next(filter(endpoints.contains, states), None)) is not None:
                found = np.concatenate([found[:-1], first[None]])
        if found is not path:
            endpoints.states = np.concatenate([endpoints.states, found[-1:]])
        return found

    def _is_no_better(self, path: Array) -> bool:
        length = self.query.space.length
        return self.path is not None and length(path) > _BETTER * length(self.path)

    def _offer(self, path: Array) -> Fault | None:
        if (fault := self.query.offer(path)) and fault is not OUT_OF_TIME:
            a, b = path[fault.edge], path[min(fault.edge + 1, len(path) - 1)]
            self.lazy.learn(self.query.space.interpolate(a, b, [fault.fraction])[0], False)
        return fault

    def _with_detour(self, path: Array, fault: Fault, is_short: bool) -> Array | None:
        """Join any waypoint before a contact to any after it."""
        query, lazy = self.query, self.lazy
        head, tail = fault.edge + (fault.fraction > 0), fault.edge + 1 + (fault.fraction == 1)
        if not (head and tail < len(path)):  # An end itself collides.
            return None
        self.detours += 1
        # A contact that only close checks found, and that no bend gets past, is a thin obstacle.
        lazy.tighten(_AFTER_A_THIN_ONE if is_short else _AFTER_A_CONTACT)
        lazy.trust(REPAIRING if is_short else SEARCHING)
        roots = np.concatenate([path[:head], path[tail:]])
        join = functools.partial(self.trees.join, lazy.motion_check, roots, head)
        detour = join(_FEW_SAMPLES, _SHORT_STEP) if is_short else None
        if detour is None:
            detour = join(_FEW_SAMPLES if self.hurries() else self._detour_samples)
        if detour is None:
            return None
        first = np.flatnonzero((path[:head] == detour[0]).all(axis=1))[0]
        last = tail + np.flatnonzero((path[tail:] == detour[-1]).all(axis=1))[-1]
        joined = np.concatenate([path[:first], detour, path[last + 1 :]])
        return query.shortened_on(lazy.motion_check, joined, "repair") if is_short else joined
