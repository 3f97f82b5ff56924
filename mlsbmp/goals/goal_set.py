"""The goals of one problem, of which a path has to reach any."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, located
from mlsbmp.geometry import poses
from mlsbmp.goals import inverse
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F64, I64, table
from mlsbmp.protocols import Array
from mlsbmp.robots.links import Link
from mlsbmp.robots.orientation import UNLIMITED, Orientation, Upright
from mlsbmp.robots.pose_goal import Conditions, Region, Turn
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.verify.constraints import Orientations, limit_row
from mlsbmp.verify.orientation_proof import Limit

MAX_GOALS = 10_000


def is_goal_set(goal: Any) -> bool:
    """Say whether a goal is more than one state."""
    if isinstance(goal, list | tuple):
        return any(
            isinstance(own, Conditions | Mapping | list | tuple) or np.ndim(own) for own in goal
        )
    return isinstance(goal, Conditions) or np.ndim(goal) == 2


class GoalSet:
    """States and ``Conditions``.

    Attributes:
        goals: Each of them, with the states as arrays.
        states: The states by their place among the goals.
        posed: The places of the others.
        aims: Their compiled forms, after ``bound``.
    """

    def __init__(self, robot: Robot, given: Any) -> None:
        several = is_goal_set(given) and not isinstance(given, Conditions)
        if not 0 < len(goals := list(given) if several else [given]) <= MAX_GOALS:
            raise InputError(f"a goal set must hold from 1 to {MAX_GOALS:,} goals")
        self.robot, self.goals = robot, list[Any]()
        for k, goal in enumerate(goals):
            what = f"goal {k}" if several else "the goal"
            self.goals.append(goal if isinstance(goal, Conditions) else robot.state(goal, what))
        self.posed = [k for k, own in enumerate(self.goals) if isinstance(own, Conditions)]
        self.states = {k: own for k, own in enumerate(self.goals) if isinstance(own, np.ndarray)}

    def ranges(self, start: Array) -> list[Array]:
        """Return the start with each joint that a pose also limits in the middle of its range."""
        named = dict(zip(self.robot.joint_names, start, strict=True))
        ranges = (self.goals[k].joints.items() for k in self.posed if self.goals[k].joints)
        return [self.robot.state(named | {n: sum(ends) / 2 for n, ends in own}) for own in ranges]

    def bound(self, bounds: Array, constraint: Any) -> None:
        """Compile the poses for (d, 2) bounds, under the limits that a whole path has to keep."""
        load(*inverse.KERNELS)
        along = constraint.limits if isinstance(constraint, Orientations) else ()
        with located("the goal"):
            aims = [self._aim(self.goals[k], bounds, along) for k in self.posed]
        self.aims = table(inverse.Aim, aims)

    def _aim(self, goal: Conditions, bounds: Array, along: tuple) -> inverse.Aim:
        robot, names, bounds = self.robot, self.robot.joint_names, bounds.copy()
        parts = [self._part(own) for own in (*goal.parts, *along)]
        skeleton, drivers = robot.skeleton, set(goal.joints)
        for own in goal.parts:
            drivers |= skeleton.drivers(skeleton.frame_of[own.link], 0)
        for name, ends in goal.joints.items():
            own = robot.accepted[k := names.index(name)]
            bounds[k] = max(ends[0], own[0] + ROUNDING), min(ends[1], own[1] - ROUNDING)
            if bounds[k, 0] > bounds[k, 1] + ROUNDING:
                raise InputError(f"the range of {name!r}, {ends}, is outside its limits")
            bounds[k].sort()
        uneven = {j.driver for j in skeleton.joints if j.kind == "prismatic" or j.multiplier % 1}
        roles = [
            inverse.MOVES * (n in drivers) + inverse.PERIODIC * (n not in uneven) for n in names
        ]
        limits = table(F64, bounds.ravel().tolist())
        counts = len(parts), len(goal.parts)
        return inverse.Aim(table(inverse.Part, parts), *counts, limits, table(I64, roles))

    def _part(self, part: Region | Orientation | Upright) -> inverse.Part:
        if not isinstance(part, Region):
            return inverse.Part(limit_row(self.robot, part), ball=isinstance(part, Turn))
        point = poses.from_quaternion(part.offset, (0, 0, 0, 1))
        link = Link.named(self.robot, part.link, point)
        return inverse.Part(Limit(link), 1, part.body.solid())

    def reached_by(self, state: Array) -> int | None:
        """Return the place of a goal that a state reaches."""
        for k, goal in self.states.items():
            if np.abs(state - goal).max() <= ROUNDING:
                return k
        own = np.ascontiguousarray(state)
        pairs = zip(self.posed, self.aims, strict=True)
        return next((k for k, aim in pairs if inverse.holds(aim, own)), None)

    def miss(self, index: int, state: Array) -> str:
        """Say how far a state is from the middle of a goal."""
        links, gaps = self.robot.link_poses(state), dict[str, list[str]]()
        for part in self.goals[index].parts:
            pose = links[part.link]
            if isinstance(part, Region):
                metres = math.dist(
                    poses.apply(pose, np.array([part.offset]))[0], part.body.pose[:3, 3]
                )
                gaps.setdefault(part.link, []).append(f"{metres:.3g} m")
            else:
                angles = Orientations(self.robot, [part]).angles(state)[0]
                limited = np.array(part.terms()[3]) < UNLIMITED
                gaps.setdefault(part.link, []).append(f"{math.hypot(*angles[limited]):.3g} rad")
        return ", and ".join(f"{link} {' and '.join(own)} off" for link, own in gaps.items())
