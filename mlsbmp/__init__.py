"""Learned components for OMPL motion planning, with verified paths."""

from mlsbmp import bridge, collision, planners
from mlsbmp.api import check, plan
from mlsbmp.errors import Error, InputError, ModelError
from mlsbmp.problem import Problem
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.truth import Fault

__all__ = [
    "Error",
    "Fault",
    "InputError",
    "ModelError",
    "Problem",
    "Result",
    "Robot",
    "Scene",
    "Stats",
    "Status",
    "bridge",
    "check",
    "collision",
    "plan",
    "planners",
]
