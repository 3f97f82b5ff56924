"""What a viewer shows of a path: its states in time, and where it first touches something."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body
from mlsbmp.geometry.space import Space
from mlsbmp.geometry.surface import points_on
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Status
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.check import check
from mlsbmp.verify.matching import waypoints_for
from mlsbmp.verify.validator import Fault

_HALVINGS = 24


@dataclass(frozen=True)
class PacedPath:
    """Waypoints that get a second for each radian, and move between them as their space does."""

    space: Space
    positions: Array
    times: Array

    @classmethod
    def of(cls, space: Space, path: Array) -> "PacedPath":
        radian = space.weights[space.rotations[0]] / 2 if space.rotations else 1.0
        lengths = [space.distance(a, b) / radian + 1e-9 for a, b in itertools.pairwise(path)]
        return cls(space, space.wrapped(path), np.cumsum([0.0, *lengths]))

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    def at(self, seconds: Any) -> Array:
        """Return the state at a time, or one for each of several."""
        if np.ndim(seconds):
            return np.array([*map(self.at, seconds)])
        edge, fraction = divmod(np.interp(seconds, self.times, range(len(self.times))), 1)
        first, last = self.positions[int(edge) :][:2][[0, -1]]
        return self.space.interpolate(first, last, fraction)[0]


@dataclass(frozen=True)
class JudgedMotion:
    """A motion, the verdict on it in words, and when and how it first fails, if it does."""

    motion: Trajectory | PacedPath
    verdict: str
    fault: Fault | None = None
    failing_at: float = 0.0

    @classmethod
    def of(cls, problem: Problem, path: Any, margin: float) -> "JudgedMotion":
        """Check what ``view`` was given."""
        verdict, robot = "", problem.robot
        if isinstance(path, Result) and not path:
            at_goal = path.status is Status.INVALID_GOAL
            state = path.nearest if path.nearest is not None else problem.goal if at_goal else None
            verdict, path = f"{path.status}: {path.message}", None if state is None else [state]
        motion: Trajectory | PacedPath
        if isinstance(path, Trajectory):
            motion = path.ordered(robot.joint_names)
        else:
            path = waypoints_for(robot, [problem.start] if path is None else path)
            motion = PacedPath.of(problem.space, path)
        if not (fault := check(robot, problem.scene, path, margin, problem.constraint)):
            proven = "proven free" if len(motion.times) > 1 else "this state is free"
            return cls(motion, verdict or proven)
        fault, when = _earliest(problem, motion, fault, margin)
        return cls(motion, verdict or f"invalid at {when:.3f} s: {fault.reason}", fault, when)


def _earliest(
    problem: Problem, motion: Trajectory | PacedPath, fault: Fault, margin: float
) -> tuple[Fault, float]:
    """Return the first contact, and its time, by bisection: a proof reports any on its edge."""
    begin, end = motion.times[[fault.edge, min(fault.edge + 1, len(motion.times) - 1)]].tolist()
    first, free, failing = motion.at(begin), begin, begin + fault.fraction * (end - begin)
    for _ in range(_HALVINGS):
        middle = (free + failing) / 2
        way = [first, motion.at(middle)]
        if earlier := check(problem.robot, problem.scene, way, margin, problem.constraint):
            fault, failing = replace(earlier, edge=fault.edge), middle
        else:
            free = middle
    return fault, failing


def contact_point(problem: Problem, state: Array, names: tuple[str, str], margin: float) -> Array:
    """Return a point of the first of two bodies that is about the nearest to the second."""
    links, span = problem.robot.link_poses(state), problem.robot.skeleton.span
    placed = [replace(b, pose=links[b.name] @ b.pose) for b in problem.robot.skeleton.urdf.bodies]
    triangles = np.concatenate([body.triangles() for body in placed if body.name == names[0]])
    room = margin + 0.05 * span
    box = np.array([triangles.min(axis=(0, 1)) - room, triangles.max(axis=(0, 1)) + room])

    def surface(body: Body) -> Array:
        if isinstance(body.shape, Cloud):
            return poses.apply(body.pose, body.shape.points)
        return points_on(body.triangles(), span / 300, box)

    points = points_on(triangles, span / 300, box)
    others = np.concatenate([surface(b) for b in (*placed, *problem.scene) if b.name == names[1]])
    if not len(others):  # It lies deep inside.
        return points.mean(axis=0)
    return points[KDTree(others).query(points)[0].argmin()]
