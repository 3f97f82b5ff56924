"""The goals of one problem, of which a path has to reach any."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlsbmp._support.values import is_name, shallow_copy
from mlsbmp.errors import InputError, located
from mlsbmp.geometry import poses
from mlsbmp.goals import inverse
from mlsbmp.goals.targets import MOVES, PERIODIC, Part, Target, holds
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F64, I64, table
from mlsbmp.protocols import Array
from mlsbmp.robots.links import Link
from mlsbmp.robots.orientation import UNLIMITED, Orientation, Upright
from mlsbmp.robots.pose_goal import Conditions, Region, Turn
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.verify.constraints import Constraint, Orientations, limit_row
from mlsbmp.verify.orientation_proof import Limit

MAX_GOALS = 10_000


def is_goal_set(goal: Any) -> bool:
    """Say whether a goal is more than one state."""
    if isinstance(goal, list | tuple):
        goal_types = Conditions | Mapping | list | tuple
        return any(isinstance(item, goal_types) or is_name(item) or np.ndim(item) for item in goal)
    return isinstance(goal, Conditions) or np.ndim(goal) == 2


def nearest_goal(robot: Robot, goal: Array, start: Array, constraint: Constraint | None) -> Array:
    """Return a goal state with each continuous joint at the turn that lies nearest the start."""
    if not robot.continuous or np.array_equal(turned := robot.nearest_turn(goal, start), goal):
        return goal
    # A user's constraint may tell one turn from another.
    return goal if constraint and not constraint(turned) else turned


class GoalSet:
    """A problem's goals, each a state or ``Conditions`` on the poses of links.

    The continuous joints of a goal are put at the turns that lie nearest the start.

    Attributes:
        goals: All goals, with the states as arrays.
        states: The goals that are states, by their index in ``goals``.
        posed: The indices of the goals that are ``Conditions``.
        targets: The ``posed`` goals for compiled code. ``bound`` makes them.
    """

    def __init__(
        self, robot: Robot, given: Any, start: Array, constraint: Constraint | None
    ) -> None:
        several = is_goal_set(given) and not isinstance(given, Conditions)
        if not 0 < len(goals := list(given) if several else [given]) <= MAX_GOALS:
            raise InputError(f"a goal set must hold from 1 to {MAX_GOALS:,} goals")
        self.robot, self.goals, self._start = robot, list[Any](), start
        self._along = constraint.limits if isinstance(constraint, Orientations) else ()
        for k, goal in enumerate(goals):
            what = f"goal {k}" if several else "the goal"
            if not isinstance(goal, Conditions):
                goal = nearest_goal(robot, robot.state(goal, what), start, constraint)
            self.goals.append(goal)
        self.posed = [k for k, goal in enumerate(self.goals) if isinstance(goal, Conditions)]
        self.states = {k: goal for k, goal in enumerate(self.goals) if isinstance(goal, np.ndarray)}

    def _middle(self, goal: Conditions) -> Array:
        """Return the start, with each joint that a goal limits in the middle of its range."""
        named = dict(zip(self.robot.joint_names, self._start, strict=True))
        return self.robot.state(named | {name: sum(ends) / 2 for name, ends in goal.joints.items()})

    def middles(self) -> list[Array]:
        """Return a state within the ranges of each pose that also limits some joints."""
        limiting = (self.goals[k] for k in self.posed if self.goals[k].joints)
        return [self.robot.nearest_turn(self._middle(goal), self._start) for goal in limiting]

    def farthest(self, state: Array) -> float:
        """Return the farthest that any link, at a state, is from a goal position, in metres."""
        links = self.robot.link_poses(state) if self.posed else {}
        parts = (part for k in self.posed for part in self.goals[k].parts)
        regions = [part for part in parts if isinstance(part, Region) and part.link in links]
        distances = (math.dist(links[r.link][:3, 3], r.body.pose[:3, 3]) for r in regions)
        return max(distances, default=0)

    def bound(self, bounds: Array) -> None:
        """Make the ``targets``, within (d, 2) bounds and under the path's orientation limits."""
        load(*inverse.KERNELS)
        with located("the goal"):
            targets = [self._target(self.goals[k], bounds) for k in self.posed]
        self.targets = table(Target, targets)

    def only(self, index: int) -> "GoalSet":
        """Return it with one of its goals, which keeps its index. Call ``bound`` first."""
        if index in self.states:
            return shallow_copy(self, states={index: self.states[index]}, posed=[])
        targets = table(Target, [self.targets[self.posed.index(index)]])
        one = shallow_copy(self, states={}, posed=[index], targets=targets, _whole=self)
        vars(one).pop("_whole_targets", None)
        return one

    @functools.cached_property
    def _whole_targets(self) -> Any:
        """The ``targets`` within the robot's limits, which may be wider than a search's window."""
        if not self.robot.wide:
            return self.targets
        return [self._target(self.goals[k], self.robot.accepted) for k in self.posed]

    def _target(self, goal: Conditions, bounds: Array) -> Target:
        robot, names, bounds = self.robot, self.robot.joint_names, bounds.copy()
        parts = [self._part(part) for part in (*goal.parts, *self._along)]
        skeleton, drivers = robot.skeleton, set(goal.joints)
        for part in goal.parts:
            drivers |= skeleton.drivers(skeleton.frame_of[part.link], 0)
        for name, ends in goal.joints.items():
            k, middle = names.index(name), self._middle(goal)
            turns = (robot.nearest_turn(middle, self._start) - middle)[k]
            lower, upper = robot.accepted[k] + [ROUNDING, -ROUNDING]
            bounds[k] = max(ends[0] + turns, lower), min(ends[1] + turns, upper)
            if bounds[k, 0] > bounds[k, 1] + ROUNDING:
                raise InputError(f"the range of {name!r}, {ends}, is outside its limits")
            bounds[k].sort()
        uneven = {j.driver for j in skeleton.joints if j.kind == "prismatic" or j.multiplier % 1}
        moves, periodic = MOVES, PERIODIC
        roles = [moves * (name in drivers) + periodic * (name not in uneven) for name in names]
        limits = table(F64, bounds.ravel().tolist())
        counts, per_joint = (len(parts), len(goal.parts)), (table(I64, roles), self._drive(goal))
        return Target(table(Part, parts), *counts, limits, *per_joint)

    def _drive(self, goal: Conditions) -> Any:
        """Return how far each slide of a base goes to a goal, if the arm stays as at the start."""
        robot, skeleton = self.robot, self.robot.skeleton
        drive = dict.fromkeys(robot.joint_names, 0.0)
        if skeleton.base_axes and (regions := [p for p in goal.parts if isinstance(p, Region)]):
            links = robot.link_poses(self._start)
            way = np.mean([r.body.pose[:3, 3] - links[r.link][:3, 3] for r in regions], axis=0)
            for joint, axis in zip(skeleton.joints, skeleton.base_axes, strict=False):
                if joint.name in drive:
                    drive[joint.name] = float(axis @ way)
        return table(F64, [*drive.values()])

    def _part(self, part: Region | Orientation | Upright) -> Part:
        if not isinstance(part, Region):
            return Part(limit_row(self.robot, part), ball=isinstance(part, Turn))
        point = poses.from_quaternion(part.offset, (0, 0, 0, 1))
        link = Link.named(self.robot, part.link, point)
        return Part(Limit(link), 1, part.body.solid())

    def reached_by(self, state: Array, tolerance: float = ROUNDING) -> int | None:
        """Return the index of a goal that a state reaches, or None.

        Whole turns of the continuous joints make no difference.
        """
        turn = self.robot.nearest_turn
        for k, goal in self.states.items():
            if np.abs(turn(state, goal) - goal).max() <= tolerance:
                return k
        for k, target in zip(self.posed, self._whole_targets, strict=True):
            near = turn(self._middle(self.goals[k]), self._start) if self.robot.wide else state
            if holds(target, np.ascontiguousarray(turn(state, near))):
                return k
        return None

    def miss(self, index: int, state: Array) -> str:
        """Describe, for a message, how far a state is from the middle of the goal with an index."""
        links, gaps = self.robot.link_poses(state), dict[str, list[str]]()
        for part in self.goals[index].parts:
            pose = links[part.link]
            if isinstance(part, Region):
                point = poses.apply(pose, np.array([part.offset]))[0]
                metres = math.dist(point, part.body.pose[:3, 3])
                gaps.setdefault(part.link, []).append(f"{metres:.3g} m")
            else:
                angles = Orientations(self.robot, [part]).angles(state)[0]
                limited = np.array(part.terms()[3]) < UNLIMITED
                gaps.setdefault(part.link, []).append(f"{math.hypot(*angles[limited]):.3g} rad")
        return ", and ".join(f"{link} {' and '.join(gap)} off" for link, gap in gaps.items())
