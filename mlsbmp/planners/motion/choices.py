"""Choosing where each move of a sequence ends, such that the later steps work.

It is a depth-first search. A move first takes its quickest motion; if a later step fails, it tries
its other goals and the other solutions of their inverse kinematics. A first pass gives each move
little effort, so that a bad grasp is left soon. A second one gives each a share of the time.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support import first_use
from mlsbmp._support.values import shallow_copy
from mlsbmp.errors import located
from mlsbmp.goals.lines import Line
from mlsbmp.planners.motion.entry import quickest
from mlsbmp.planners.motion.motion import Motion, cartesian_motion
from mlsbmp.planners.motion.steps import Move, Situation
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.endpoints import Refusal
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Status
from mlsbmp.robots.robot import Robot
from mlsbmp.timing.limits import Limits, limits_of
from mlsbmp.verify.verifier import Verifier

_FIRST_SAMPLES, _SHARE = 20_000, 0.25
_FOR_EACH_GOAL, _SAME = 4, 0.05


class Done(NamedTuple):
    """A step that has been planned.

    Attributes:
        during: The robot and the scene that it is proven for, and the state that it ends in.
        after: The situation that it leaves.
        limits: For a move, what it keeps.
        motion: For a move, its motion from rest to rest.
        reached: For a move to one of several goals, the index of that.
    """

    during: Situation
    after: Situation
    limits: Limits | None = None
    motion: Motion | None = None
    reached: int | None = None


def timing_for(robot: Robot, timing: dict[str, Any], loads: set[str]) -> dict[str, Any]:
    """Return the arguments of ``limits_of`` without the speeds of loads that it does not carry."""
    if not isinstance(speeds := timing.get("link_speed"), Mapping):
        return timing
    absent = loads - robot.loads.keys()
    return timing | {"link_speed": {key: speeds[key] for key in speeds.keys() - absent}}


class Chooser:
    """Plans the steps of one sequence.

    Args:
        steps: The steps.
        timing: The arguments of ``limits_of``.
        planning: Those of ``plan``.
        loads: The names of all that is grasped.
        deadline: When to give up, by ``first_use.clock``.
        refine: As in ``plan_motion``.
        blends: Whether two moves in a row will be blended.

    Attributes:
        failure: The index of the latest step that has failed, and why it first did.
    """

    def __init__(
        self,
        steps: Sequence,
        timing: dict[str, Any],
        planning: dict[str, Any],
        loads: set[str],
        deadline: float,
        refine: float,
        blends: bool,
    ) -> None:
        self._steps, self._timing, self._planning, self._loads = steps, timing, planning, loads
        self._deadline, self._refine, self._blends = deadline, refine, blends
        self.failure = -1, Refusal(Status.TIMEOUT, "no step was planned in time")
        self._is_thorough = False

    def plan(self, first: Situation) -> list[Done] | None:
        """Return all steps, planned; or None."""
        for self._is_thorough in (False, True):
            done, pending = list[Done](), [self._ways(0, first)]
            while pending and not self._is_late():
                del done[len(pending) - 1 :]
                with located(f"step {len(done)}"):
                    found = next(pending[-1], None)
                if found is None:
                    pending.pop()
                    continue
                done.append(found)
                if len(done) == len(self._steps):
                    return done
                pending.append(self._ways(len(done), found.after))
        return None

    def _is_late(self) -> bool:
        return first_use.clock() >= self._deadline

    def _fail(self, index: int, refusal: Refusal) -> None:
        if index > self.failure[0]:
            self.failure = index, refusal

    def _ways(self, index: int, before: Situation) -> Iterator[Done]:
        """Yield the ways to do one step, the best first."""
        if isinstance(step := self._steps[index], Move):
            yield from self._moves(index, step, before)
            return
        after = step.after(before)
        # A load may still touch what it stands on. The next move says whether that is allowed.
        scene = after.scene.copy().allow(step.name)
        if not index and (
            fault := Verifier(before.robot, before.scene.copy().allow(step.name)).state_fault(
                before.state
            )
        ):
            self._fail(index, Refusal.of_end("start", fault))
        elif fault := Verifier(after.robot, scene).state_fault(after.state):
            self._fail(
                index, Refusal(Status.INVALID_GOAL, f"once the gripper has acted, {fault.reason}")
            )
        else:
            yield Done(after._replace(scene=scene), after)

    def _moves(self, index: int, move: Move, before: Situation) -> Iterator[Done]:
        robot, scene, start = before.robot, move.scene_for(before.scene), before.state
        lines: dict[str, Any] = {"retreat": move.retreat, "approach": move.approach}
        goal = start if move.is_cartesian else move.goal
        problem = Problem.for_arm(
            robot, scene, start, goal, move.constraint, **lines, ranked=move.ranked
        )
        limits = limits_of(
            problem.robot, problem.scaling, **timing_for(robot, self._timing, self._loads)
        )
        planning = self._planning | ({} if move.margin is None else {"margin": move.margin})

        def done(found: Motion | Refusal, reached: int | None = None) -> list[Done]:
            if isinstance(found, Refusal):
                self._fail(index, found)
                return []
            path, is_on_line = found.course.path, found.course.end_tolerance(-1) < math.inf
            after = before._replace(
                state=path[-1], heading=path[-1] - path[-2] if is_on_line else None
            )
            during = after._replace(scene=scene)
            return [Done(during, after, limits, found, reached)]

        if move.is_cartesian:
            problem = problem.within(limits.ranges).with_margin(planning.get("margin", 0.0))
            problem = problem.with_comfort(planning.get("clearance"))
            yield from done(cartesian_motion(problem, Line(problem.robot, move.goal), limits))
            return
        best = self._motion(problem, before, limits, planning)
        if isinstance(best, Refusal):
            yield from done(best)
            return
        yield from done(best, best.ends.fields.get("reached"))
        for reached, state in self._other_ends(problem, planning):
            if np.abs(state - best.course.path[-1]).max() > _SAME:
                other = Problem.for_arm(robot, scene, start, state, move.constraint, **lines)
                yield from done(self._motion(other, before, limits, planning), reached)

    def _motion(
        self, problem: ArmProblem, before: Situation, limits: Limits, planning: dict
    ) -> Motion | Refusal:
        problem = shallow_copy(
            problem.within(limits.ranges), heading=before.heading if self._blends else None
        )
        left = max(self._deadline - first_use.clock(), 0.0)
        effort: dict[str, Any] = {"time_limit": _SHARE * left if self._is_thorough else left}
        if not self._is_thorough:
            problem, effort["iterations"] = shallow_copy(problem, insists=False), _FIRST_SAMPLES
        result, motion = quickest(problem, limits, planning | effort, self._refine)
        return motion or Refusal(result.status, result.message, result.nearest)

    def _other_ends(self, problem: ArmProblem, planning: dict) -> list[tuple[int, Array]]:
        """Return a few states for each goal: first each goal's nearest, then its second nearest."""
        if not isinstance(problem, ReachProblem):
            return []
        problem, rows = problem.with_margin(planning.get("margin", 0.0)), []
        for index in range(len(problem.goals.goals)):
            states = problem.goal_states(_FOR_EACH_GOAL, planning["seed"], self._is_late, index)
            for place, state in enumerate(states):
                order = (
                    (index, place) if problem.ranked else (place, math.dist(state, problem.start))
                )
                rows.append((order, index, state))
        return [row[1:] for row in sorted(rows, key=lambda row: row[0])]
