"""The verifier for a free rigid body among the obstacles of a ``Scene``."""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import LARGEST, instance
from mlsbmp.errors import InputError
from mlsbmp.geometry.se3 import NAMES
from mlsbmp.native.calls import MotionCheck
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array, never
from mlsbmp.robots.rigid_body import BodyCheck, RigidBody, check_body_motion
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.obstacles import Obstacles
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify import verifier
from mlsbmp.verify.validator import Fault

KERNELS = (*verifier.KERNELS, check_body_motion)

_ANYWHERE = np.array([(-LARGEST, LARGEST)] * 3)
_UNIT = 1e-6  # How far the squared length of a quaternion may be from 1.
_bodies = weakref.WeakKeyDictionary[Scene, RigidBody]()


def body_of(given: Any) -> RigidBody:
    """Return a user's body. Until its scene is edited it is the same one, with the same fit."""
    if isinstance(given, RigidBody):
        return given
    shapes = instance(given, Scene, "the body").bodies
    if given.contents.allowed:
        raise InputError("a body's contacts are allowed in the scene of the obstacles, not its own")
    if (body := _bodies.get(given)) is None or body.shapes is not shapes:
        body = _bodies[given] = RigidBody(shapes)
    return body


def chain_among(body: RigidBody, scene: Scene) -> Robot:
    """Return a body's chain, anchored at a scene's first obstacle."""
    shapes = scene.bodies
    if not shapes:
        return body.chain()
    first = shapes[0]
    middle = getattr(first.shape, "middle", None)
    anchor = first.pose[:3, 3] if middle is None else first.pose[:3] @ (*middle, 1.0)
    return body.chain(anchor.tolist())


def body_check(check: MotionCheck, body: RigidBody, obstacles: Obstacles) -> BodyCheck:
    """Return what runs a check of the chain that some obstacles were laid out for."""
    pointers = ctypes.pointer(check), ctypes.pointer(obstacles.robot.arm)
    return BodyCheck(*pointers, obstacles.anchor, body.radius)


class BodyVerifier(verifier.Verifier):
    """Proves a body's paths free, along straight lines and true rotations. Use one per thread.

    Args:
        body: The body.
        scene: The obstacles, taken as they are now.
        bounds: The (3, 2) limits of the body's origin, if it has any.
        margin: The clearance to keep.
        should_stop: Polled during a proof. Once it is true, nothing more is called valid.
    """

    def __init__(
        self,
        body: RigidBody,
        scene: Scene,
        bounds: Array | None = None,
        margin: float = 0.0,
        should_stop: Callable[[], bool] = never,
    ) -> None:
        load(*KERNELS)
        super().__init__(chain_among(body, scene), scene, margin, should_stop)
        self._accepted = np.vstack([_ANYWHERE if bounds is None else bounds, [(-2.0, 2.0)] * 4])
        subject = body_check(self.motion_check, body, self.obstacles)
        self.motion_check = MotionCheck.of(check_body_motion, subject, self.motion_check.cost)

    def fault(self, path: Array) -> Fault | None:
        turns = path[:, 3:].tolist() if path.shape[1:] == (7,) else []
        for row, (x, y, z, w) in enumerate(turns):
            if not abs(x * x + y * y + z * z + w * w - 1) <= _UNIT:
                return Fault(
                    "a quaternion is not of unit length", None, max(row - 1, 0), min(row, 1)
                )
        return super().fault(path)

    def _limits_of(self, column: int) -> tuple[str, tuple[float, float]]:
        return NAMES[column], self._accepted[column]
