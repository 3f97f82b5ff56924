"""``move_straight``."""

import math
from dataclasses import replace
from typing import Any

from mlsbmp._support.values import non_negative
from mlsbmp.goals.lines import Line
from mlsbmp.planners.core.budget import Budget
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.solving import result_of
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.endpoints import Endpoints, Refusal
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Status
from mlsbmp.robots.pose_goal import Straight, Through
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.validator import Fault


def move_straight(
    robot: Robot,
    scene: Scene,
    start: Any,
    move: Straight | Through,
    margin: float = 0.0,
    constraint: Any = None,
) -> Result:
    """Return a proven path on which a link makes one Cartesian move, or ``no_path`` and why.

    Args:
        robot: The arm.
        scene: Its obstacles.
        start: The state from which it moves.
        move: Which link moves, and by how much or through which poses.
        margin: The clearance to keep, as in ``plan``.
        constraint: What has to hold along the path, as in ``Problem.for_arm``.
    """
    problem = ArmProblem(robot, scene, start, start, constraint)
    problem = problem.with_margin(non_negative(margin, "margin"))
    line, validator = Line.of(robot, move, "move"), problem.query_validator()
    endpoints = Endpoints(problem.space, problem.start[None])
    query = Query(problem, validator, endpoints, Budget.lasting(math.inf), 0)

    def offer(path: Array) -> Fault | None:
        endpoints.states = path[[0, -1]]  # Its goal is wherever the line leads.
        return query.offer(path)

    if fault := validator.state_fault(problem.start):
        return result_of(query, Refusal.of_end("start", fault))
    if isinstance(found := line.follow(problem.start, offer), str):
        return result_of(query, Refusal(Status.NO_PATH, found))
    return replace(result_of(query), lines=[(0, len(found) - 1, move)] * (len(found) > 1))
