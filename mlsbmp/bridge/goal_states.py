"""Finding states that satisfy any of OMPL's goals, for planners that have to aim at one."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.ends import can_sample, lists_states
from mlsbmp.bridge.spaces import OmplSpace
from mlsbmp.protocols import Array, never

MOST_GOALS = 32
_SAMPLES = 256  # That a goal which can be sampled is asked for.
_MOST_FOUND, _TESTS, _DESCENT = 8, 20_000, 200  # Of a search; and the steps of one descent in it.


def listed_states(goal: Any, space: OmplSpace) -> list[list[float]]:
    """Return the states of a ``GoalState`` or ``GoalStates``, valid or not; otherwise none."""
    if not lists_states(goal):
        return []
    if type(goal) is ob.GoalState:
        return [space.read(goal.getState())]
    return [space.read(goal.getState(k)) for k in range(goal.getStateCount())]


def valid_states(
    goal: Any,
    space: OmplSpace,
    is_valid: Callable[[Array], bool],
    should_stop: Callable[[], bool] = never,
) -> list[list[float]]:
    """Return some valid states of a goal: its own samples, or failing those what a search finds."""
    found = list(itertools.islice(filter(is_valid, _samples(goal, space, should_stop)), MOST_GOALS))
    if not (found or (can_sample(goal) and goal.getThreshold() < 1e-9 * space.extent)):
        found = list(
            itertools.islice(filter(is_valid, _search(goal, space, should_stop)), _MOST_FOUND)
        )
    return [state.tolist() for state in found]


def _samples(goal: Any, space: OmplSpace, should_stop: Callable[[], bool]) -> Iterator[Array]:
    state = space.si.allocState()
    for _ in range(min(goal.maxSampleCount(), _SAMPLES) if can_sample(goal) else 0):
        goal.sampleGoal(state)
        if goal.isSatisfied(state):
            yield np.array(space.read(state))
        if should_stop():
            return


def _search(goal: Any, space: OmplSpace, should_stop: Callable[[], bool]) -> Iterator[Array]:
    """Yield states that satisfy a goal: uniform ones, led down its distance if it has one."""
    rng, scratch = np.random.default_rng(0), space.si.allocState()
    steps = _DESCENT if isinstance(goal, ob.GoalRegion) else 0
    tests = 0
    while tests < _TESTS and not should_stop():
        state, stride, tests = space.sample(1, rng)[0], 0.3, tests + 1
        gap = goal.distanceGoal(space.write(scratch, state)) if steps else 0.0
        for _ in range(steps):
            if gap < goal.getThreshold():
                break
            nearby = space.clipped(state + stride * np.diff(space.sample(2, rng), axis=0))[0]
            tests += 1
            if (distance := goal.distanceGoal(space.write(scratch, nearby))) < gap:
                state, gap, stride = nearby, distance, min(2 * stride, 1.0)
            else:
                stride *= 0.85
        if goal.isSatisfied(space.write(scratch, state)):
            yield state
