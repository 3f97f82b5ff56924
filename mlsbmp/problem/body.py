"""A problem for a free rigid body."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlsbmp._support.files import FilePath
from mlsbmp._support.values import instance, numbers
from mlsbmp.geometry.product import answer_in_product
from mlsbmp.geometry.se3 import SE3Space
from mlsbmp.geometry.space import Space
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array, never
from mlsbmp.registry import declared
from mlsbmp.result import Result
from mlsbmp.robots.rigid_body import RigidBody
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify import body_verifier
from mlsbmp.verify.body_verifier import body_of
from mlsbmp.verify.validator import Validator


@dataclass(frozen=True, eq=False)
class BodyProblem(Problem):
    """A problem for a rigid body, whose states are x, y, z, qx, qy, qz, qw.

    Attributes:
        bounds: The (3, 2) limits of the body's origin.
        space: SE3, in which a radian of turning counts as the body's radius.
    """

    robot: RigidBody
    scene: Scene
    start: Array
    goal: Array
    bounds: Array

    kind = "body"
    validates_bounds, is_black_box = True, False
    kernels = (*body_verifier.KERNELS, answer_in_product)

    def __post_init__(self) -> None:
        body, scene = body_of(self.robot), instance(self.scene, Scene, "scene").copy()
        bounds = Space.within(numbers(self.bounds, (3, 2), "the bounds (of x, y and z)")).bounds
        vars(self).update(robot=body, scene=scene, bounds=bounds)
        start, goal = body.state(self.start, "the start"), body.state(self.goal, "the goal")
        self._set_ends(start, goal, SE3Space(bounds, body.radius))

    def validator(self, margin: float = 0.0, should_stop: Callable[[], bool] = never) -> Validator:
        return body_verifier.BodyVerifier(self.robot, self.scene, self.bounds, margin, should_stop)

    @property
    def family(self) -> tuple:
        return self.kind, self.robot.fingerprint

    def features(self) -> Array:
        """Return the sizes of the query and of the body against the space's, and of the scene."""
        extent = self.space.extent
        return np.array([self.direct / extent, self.robot.radius / extent, len(self.scene)])

    def default_planner(self, components: Mapping[str, Any]) -> str:
        return "clearance-rrt"

    def default_component(self, role: str) -> Any:
        return declared("collision.arm.body_proxy:FITTED_PROXY") if role == "proxy" else None

    def describe(self, result: Result) -> str:
        return f"{super().describe(result)}, proven free of {len(self.scene)} obstacles"

    def save_picture(self, result: Result, file: FilePath, sampler: Any = None) -> None:
        from mlsbmp.viz.body_picture import draw_path

        if result:
            draw_path(self, result.path, file)

    def simple_setup(self, margin: float = 0.0) -> Any:
        from mlsbmp.bridge.body_checker import body_setup

        return body_setup(self, margin)

    def __reduce__(self) -> tuple:
        return BodyProblem, (self.robot, self.scene, self.start, self.goal, self.bounds)
