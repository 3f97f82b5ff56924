"""A learned clearance model for URDF robots, after ClearanceNet (Kew et al. 2020).

What is learned: spheres that cover each link, and for each pair of links either the spheres that
matter or a small network. The paper learns one network from joint values and obstacle poses to
clearance; here the kinematics are inside the model, so it fits any scene without retraining and
stays accurate next to obstacles. If the model is wrong, planning takes longer and nothing else.
"""

import ctypes
from typing import Any

import numpy as np

from mlsbmp._support.values import instance, non_negative, numbers
from mlsbmp.collision.arm.kernels import RELAXED_OBSTACLES, ClearanceField, measure, score_motion
from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.query_proxy import QueryProxy, central_differences
from mlsbmp.errors import ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F32, I32, array_type
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.obstacles import Obstacles, arrange
from mlsbmp.scenes.scene import Scene

KERNELS = (arrange, score_motion, measure)

_NOWHERE = np.empty(0)
_PATIENCE, _ADVANTAGE = 8192, 8.0


class ArmProxy:
    """The approximate clearance of a robot in a scene, in metres.

    The robot is fitted on its first use, and the fit is cached on disk.

    Args:
        robot: The robot.
        scene: The obstacles, taken as they are now.
        margin: Taken off the clearance from obstacles, and between the links that must keep it.
    """

    def __init__(self, robot: Robot, scene: Scene, margin: float = 0.0) -> None:
        load(*KERNELS)
        self.robot, self.margin = instance(robot, Robot, "robot"), non_negative(margin, "margin")
        obstacles = Obstacles.of(instance(scene, Scene, "scene"), robot)
        self._obstacles = obstacles.with_distance_fields()
        self._model = ArmModel.of(self._obstacles.robot, self.margin)

    @property
    def obstacles(self) -> Obstacles:
        """The scene as it was taken, with its distance fields."""
        return self._obstacles

    def clearance(self, q: Any) -> Array:
        """Return (n,) clearances of (n, d) states: negative in contact, and at most the span."""
        states = numbers(q, (None, len(self.robot.bounds)), "the states")
        out = np.empty(len(states))
        measure(self.field(), states, out)
        return out

    def from_obstacles(self, states: Array) -> Array:
        """Return the same for contiguous states, without the robot's clearance from itself."""
        field, model = self.field(), self._model.copy()
        model.rule_count, model.net_count, field.model = 0, 0, ctypes.pointer(model)
        if len(out := np.empty(len(states))):
            measure(field, states, out)
        return out

    def gradient(self, q: Any) -> Array:
        """Return the (n, d) gradients of the clearance."""
        states = numbers(q, (None, len(self.robot.bounds)), "the states")
        return central_differences(self.clearance, states, 1e-3)

    def prepare_for(self, problem: Any) -> None:
        """Refuse to stand in for another robot, or for other joints."""
        if isinstance(problem.robot, Robot):
            self.robot.identity.require_same(problem.robot.identity, "the proxy", "fitted to")

    def check_space(self, space: Space) -> None:
        """Refuse a space that is not one real number for each joint."""
        if not space.flat or space.dimension != len(self.robot.bounds):
            raise ModelError(
                f"the proxy is for the {len(self.robot.bounds)} joints of {self.robot.name!r}, "
                f"in R^n, but the space has {space.dimension} dimensions or is not R^n"
            )

    def for_query(self, ends: Array) -> QueryProxy:
        """Return it in compiled form for one query, relaxed so that its (n, d) ends are clear."""
        field = self.field()

        def relax(states: Array) -> None:
            measure(field, states, _NOWHERE)

        relax(ends)
        check = MotionCheck.of(score_motion, field, cost=1 + self._obstacles.count // 64)
        return QueryProxy(
            check, self.gradient, 0.006 * self._model.span, _PATIENCE, _ADVANTAGE, relax
        )

    def relaxed_field(self, ends: Array, model: ArmModel, margin: float) -> ClearanceField:
        """Return a model among these obstacles, with a margin, such that (n, d) ends are clear."""
        (field := self.field(model)).margin = margin
        measure(field, ends, _NOWHERE)
        return field

    def field(self, model: ArmModel | None = None) -> ClearanceField:
        """Return its model, or another one, among these obstacles. Nothing is relaxed yet."""
        model, obstacles = model or self._model, self._obstacles
        for_itself = model.net_count + model.couple_count
        relaxations = for_itself + (RELAXED_OBSTACLES + 1) * model.sphere_count
        relaxed, rows = array_type(F32, relaxations)(), array_type(I32, obstacles.count)()
        pointers = ctypes.pointer(model), ctypes.pointer(obstacles)
        return ClearanceField(*pointers, self.margin, relaxed, rows)

    def __deepcopy__(self, memo: dict) -> "ArmProxy":
        return self  # It never changes.

    def __reduce__(self) -> tuple:
        return type(self), (self.robot, Scene.of(self._obstacles.contents), self.margin)

    def __repr__(self) -> str:
        return f"ArmProxy({self.robot.name!r}, {self._model.sphere_count} spheres)"


class FittedProxy:
    """The default proxy of an arm's problem: an ``ArmProxy`` for its robot, scene and margin."""

    def prepare_for(self, problem: Any) -> None:
        """Fit the robot, and index any meshes and clouds."""
        arm = problem.modelled
        ArmModel.of(arm.robot, arm.margin)
        load(*KERNELS)
        if arm.scene.contents.irregular:
            Obstacles.of(arm.scene, arm.robot).with_distance_fields()

    def bind(self, problem: Any) -> ArmProxy:
        arm = problem.modelled
        return ArmProxy(arm.robot, arm.scene, arm.margin)


FITTED_PROXY = FittedProxy()
