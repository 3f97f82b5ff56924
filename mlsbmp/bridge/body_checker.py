"""A rigid body among obstacles as OMPL's validity checker."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp._support.values import instance, non_negative
from mlsbmp.bridge.spaces import Layout, space_information
from mlsbmp.bridge.stock import setup_in
from mlsbmp.bridge.validity import GeometryChecker
from mlsbmp.errors import InputError
from mlsbmp.geometry.se3 import SE3Space
from mlsbmp.geometry.space import Space
from mlsbmp.problem.body import BodyProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.rigid_body import RigidBody
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.body_verifier import BodyVerifier, body_of


class BodyChecker(GeometryChecker):
    """Checks poses of a rigid body on its true geometry. With it, our planners run compiled.

    Making one also gives the space a motion validator that proves whole edges, unless the space has
    one of the user's own.

    Args:
        si: An ``SE3StateSpace`` that has its bounds.
        body: A ``Scene`` in the body's own frame, or a problem's ``robot``.
        scene: The obstacles. Later changes to it or to the body, from any thread, are followed.
        margin: The clearance to keep.

    Each argument but the first is also an attribute, which may be assigned.
    """

    def __init__(self, si: Any, body: Scene | RigidBody, scene: Scene, margin: float = 0.0) -> None:
        super().__init__(si := space_information(si))
        if not isinstance(states := si.getStateSpace(), ob.SE3StateSpace):
            raise InputError(f"a body needs an SE3StateSpace, not a {type(states).__name__}")
        body_of(body)
        self.body, self.scene = body, instance(scene, Scene, "scene")
        self.margin, self._layout = non_negative(margin, "margin"), Layout(si)
        self.install_validator(si)

    @property
    def world_revision(self) -> tuple:
        scene = self.scene
        return body_of(self.body), scene, scene.revision, self.margin

    def read(self, state: Any) -> list[float]:
        return self._layout.read(state)

    def validator(self, should_stop: Callable[[], bool]) -> BodyVerifier:
        return BodyVerifier(body_of(self.body), self.scene, None, self.margin, should_stop)

    def search_space(self, states: Space) -> Space:
        if states.weights[0] != 1 or not states.weights[3]:
            return states
        return SE3Space(states.bounds[:3], states.weights[3] / 2)

    def as_problem(self, start: Array, goal: Array) -> BodyProblem:
        # The middle of the space, which stands for ends that are not known yet, has no rotation.
        start, goal = (q if q[3:].any() else np.append(q[:6], 1.0) for q in (start, goal))
        problem = BodyProblem(body_of(self.body), self.scene, start, goal, self._layout.bounds[:3])
        return problem.with_margin(self.margin)


def body_setup(problem: BodyProblem, margin: float) -> Any:
    """Return a ``SimpleSetup`` for a body's problem, with a ``BodyChecker``."""
    setup = setup_in(problem.space, problem.start, problem.goal)
    setup.setStateValidityChecker(BodyChecker(setup, problem.robot, problem.scene.copy(), margin))
    return setup
