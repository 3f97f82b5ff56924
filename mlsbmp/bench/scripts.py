"""Plain OMPL scripts, as users write them today: the baselines of the suites."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import numpy as np
from ompl import base as ob
from ompl import geometric as og

from mlsbmp.bridge.spaces import OmplSpace, box_space
from mlsbmp.bridge.stock import GeometricSetup, box_setup, silenced
from mlsbmp.protocols import Array

ARM_STEP = 1 / 32
"""Radians between the states that an arm's script checks along an edge."""


class CountingChecker(Protocol):
    """A user's test of OMPL's states, which counts its own calls, whoever makes them."""

    calls: int

    def is_valid(self, state: Any) -> bool: ...


class UserScript(NamedTuple):
    """A ``SimpleSetup`` that is ready to solve, and the checker behind it."""

    setup: Any
    checker: CountingChecker


@dataclass(frozen=True, eq=False)
class ScriptQuery:
    """What a script is built from. Unlike a ``SimpleSetup``, it can be sent to another process.

    Attributes:
        new_checker: Makes the checker.
        bounds: The (d, 2) limits of the state, or of the position in SE3.
        ends: The start and the goal. With four numbers more than the bounds, they are in SE3.
        step: The distance between the checks along an edge; None for OMPL's default.
    """

    new_checker: Callable[[], CountingChecker]
    bounds: Array
    ends: Array
    step: float | None = None

    def script(self, planner: str | None = "RRTConnect") -> UserScript:
        """Return a fresh script with the stock planner of a name, or with no planner set."""
        space = box_space(self.bounds)
        if self.ends.shape[1] > len(self.bounds):
            positions, space = space.getBounds(), ob.SE3StateSpace()
            space.setBounds(positions)
        setup, checker = GeometricSetup(space), self.new_checker()
        si = setup.getSpaceInformation()
        setup.setStateValidityChecker(checker.is_valid)
        if self.step:
            si.setStateValidityCheckingResolution(self.step / si.getMaximumExtent())
        setup.setStartAndGoalStates(*map(OmplSpace(si).to_state, self.ends))
        if planner:
            setup.setPlanner(getattr(og, planner)(si))
        return UserScript(setup, checker)

    def setup(self) -> Any:
        """Return a fresh setup with no planner. ``Problem.from_ompl`` takes this method."""
        return self.script(None).setup

    def judge(self, waypoints: Array) -> tuple[bool, int]:
        """Return whether ``check()`` passes (n, d) waypoints on a fresh setup, and its checks."""
        setup, checker = self.script(None)
        si = setup.getSpaceInformation()
        with silenced():
            si.setup()
            return OmplSpace(si).to_path(waypoints).check(), checker.calls

    def has_free_ends(self) -> bool:
        return all(self.judge(end[None])[0] for end in self.ends)

    def needs_a_detour(self) -> bool:
        """Say whether the ends are free, and the direct motion between them is not."""
        return self.has_free_ends() and not self.judge(self.ends)[0]


def arm_script(bounds: Array, start: Array, goal: Array, is_free: Callable[[Array], bool]) -> Any:
    """Return a ``SimpleSetup`` with RRTConnect, within (d, 2) bounds, on a checker of states."""
    setup, joints = box_setup(bounds, start, goal), len(start)
    si = setup.getSpaceInformation()
    setup.setStateValidityChecker(lambda state: is_free(np.array(state[0:joints])))
    si.setStateValidityCheckingResolution(ARM_STEP / si.getMaximumExtent())
    setup.setPlanner(og.RRTConnect(si))
    return setup


def timed_solve(setup: Any, limit: float) -> float:
    """Set a script up, and return the seconds that its ``solve`` then takes."""
    setup.setup()
    began = perf_counter()
    setup.solve(ob.timedPlannerTerminationCondition(limit))
    return perf_counter() - began
