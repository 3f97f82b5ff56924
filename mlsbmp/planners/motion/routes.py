"""From the waypoints between a query's endpoints to a course that can be timed."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mlsbmp.goals.lines import Line
from mlsbmp.planners.core.query import Query
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.scenes.scene import Scene
from mlsbmp.timing.corners import APART, without_noise
from mlsbmp.timing.course import Course
from mlsbmp.verify.constrained import under
from mlsbmp.verify.tubes import CurveProver
from mlsbmp.verify.verifier import Verifier

_LEADS = 2.0, 1.0  # How far a line is prolonged, in lengths of its last edge.
_ROOM_FOR_LEADS = 4.0  # The free part has to be so many times as long.


class Ends(NamedTuple):
    """All of a motion to one goal state but its free part.

    A Cartesian move is prolonged by a lead, if that is free. The corner between it and the free
    part can then be rounded widely, without leaving the line.

    Attributes:
        head: The course up to the free part; a single waypoint if there is no retreat.
        tail: The course from the free part on.
        joints: The tolerances of the two corners between those and the free part.
        fields: What a ``Result`` says of the goal.
        clearances: Those of the first state and of the last, up to the comfort.
    """

    head: Course
    tail: Course
    joints: tuple[float, float]
    fields: dict[str, Any]
    clearances: tuple[float, float]

    @classmethod
    def of(cls, query: Query, goal: Array, leads: tuple[float, ...] = _LEADS) -> "Ends":
        """Return them for one of a query's goal states."""
        whole, before, fields = query.endpoints.extended(np.array([query.start, goal]))
        lines = getattr(query.problem, "lines", (None, None))
        return cls.around(query.problem, whole, before, lines, leads)._replace(fields=fields)

    @classmethod
    def around(
        cls, problem: ArmProblem, whole: Array, before: int, lines: tuple, leads: tuple[float, ...]
    ) -> "Ends":
        """Return them for a path whose free part is the edge from the waypoint ``before``."""
        verifier = Verifier(problem.robot, problem.scene, problem.margin)
        verifier.begin_at(whole[0], problem.comfort)
        clearances = verifier.end_at(whole[-1])
        prover, parts, joints = CurveProver(verifier, problem.constraint), list[Course](), []
        room = math.dist(*whole[before : before + 2]) / _ROOM_FOR_LEADS
        for line, path in zip(lines, (whole[: before + 1], whole[:before:-1]), strict=True):
            path, joint, lead = np.ascontiguousarray(path), 0.0, 0
            heading = None if parts else problem.heading
            if len(path) > 1:
                heading, joint = path[-1] - path[-2], line.least_tolerance
            if heading is not None:
                fitting = (k * heading for k in leads if k * math.hypot(*heading) < room)
                edges = (np.array([path[-1], path[-1] + step]) for step in fitting)
                valid = under(_untouching(problem, verifier), problem.constraint, len(heading))
                if (free := next((x for x in edges if not valid.fault(x)), None)) is not None:
                    path, joint, lead = np.vstack([path, free[1]]), math.inf, 1
            parts.append(_along(line, path, lead, prover, backward=bool(parts)))
            joints.append(joint)
        return cls(parts[0], parts[1], (joints[0], joints[1]), {}, clearances)

    @property
    def prover(self) -> CurveProver:
        return self.head.legs[0][1]

    @property
    def verifier(self) -> Verifier:
        return self.prover.verifier

    @property
    def is_led(self) -> bool:
        """Whether it begins by prolonging a Cartesian move that comes before it."""
        return len(self.head.path) > 1 and not self.head.lines

    def through(self, route: Array) -> Array:
        """Return a path between the query's endpoints, with the ends of the leads as its ends."""
        return np.vstack([self.head.path[-1], route[1:-1], self.tail.path[0]])

    def course(self, free: Array, tolerance: float) -> Course:
        """Return the whole course around a free part, whose corners have some tolerance."""
        free = without_noise(free, -1.0 if math.isnan(tolerance) else APART)
        tolerances = np.full(len(free), tolerance)
        tolerances[0] = tolerances[-1] = 0.0
        course = Course(free, tolerances, self.head.legs)
        if len(self.head.path) > 1:
            course = self.head.then(course, self.joints[0])
        if len(self.tail.path) > 1:
            course = course.then(self.tail, self.joints[1] if len(free) > 1 else min(self.joints))
        return course._replace(legs=self.head.legs)


def _untouching(problem: ArmProblem, verifier: Verifier) -> Verifier:
    """Return a verifier to which no obstacle may be touched. A lead must not press on into one."""
    contents, links = problem.scene.contents, problem.robot.skeleton.frame_of
    allowed = frozenset(pair for pair in contents.allowed if len(pair) > 1 and pair <= links.keys())
    if allowed == contents.allowed:
        return verifier
    stricter = replace(contents, allowed=allowed, prepared=None, contact_tables={})
    return Verifier(problem.robot, Scene.of(stricter), problem.margin)


def _along(
    line: Line | None, path: Array, lead: int, prover: CurveProver, backward: bool
) -> Course:
    """Return the course of a line's waypoints and of ``lead`` more, or its reverse."""
    if line is None or len(path) == 1 + lead:
        return Course(path, np.zeros(len(path)), [(0, prover)])
    path = path[::-1].copy() if backward else path
    first = lead * backward
    tolerances = np.concatenate([[0.0], line.corner_tolerances(path), [0.0]])
    return Course(path, tolerances, [(0, prover)], [(first, first + len(path) - 1 - lead, line)])
