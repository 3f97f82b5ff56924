"""The verifier as OMPL's validity checker and motion validator.

Neither keeps its ``SpaceInformation``: that cycle could never be collected. Both return a real
``bool``, as the bindings take nothing else.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp._support.values import instance, non_negative, shallow_copy
from mlsbmp.bridge.interceptor import validator_in_force
from mlsbmp.bridge.spaces import Layout, space_information
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array, never, shortcut_of
from mlsbmp.robots.joint_space import JointSpace
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import Constraint, constraint_of
from mlsbmp.verify.validator import Validator
from mlsbmp.verify.verifier import Verifier


class GeometryChecker(ob.StateValidityChecker):
    """A checker that shows its geometry, so that our planners prove motions in compiled code."""

    constraint: Any = None

    def __init__(self, si: Any) -> None:
        super().__init__(si)
        self._of_thread = threading.local()  # A verifier serves one thread.

    def as_problem(self, start: Array, goal: Array) -> Any:
        """Return a query as a problem with its robot and its obstacles."""
        raise NotImplementedError

    @property
    def world_revision(self) -> tuple:
        """A value that differs whenever the checker's answers may."""
        raise NotImplementedError

    def read(self, state: Any) -> list[float]:
        """Return the numbers of one of OMPL's states."""
        raise NotImplementedError

    def accepts(self, *states: Any) -> bool:
        """Say whether a state, or the motion through several, is proven free."""
        # Read before the verifier is made, so that an edit in between brings yet another.
        revision, kept = self.world_revision, self._of_thread
        if revision != getattr(kept, "revision", None):
            kept.verifier, kept.revision = self.validator(never), revision
        return kept.verifier.fault(np.array([*map(self.read, states)])) is None

    def validator(self, should_stop: Callable[[], bool]) -> Validator:
        """Return what proves paths among the obstacles as they are now."""
        raise NotImplementedError

    def search_space(self, states: Space) -> Space:
        """Return OMPL's space as one that our planners search without calling back."""
        raise NotImplementedError

    def for_ompl(self, path: Array) -> Array | None:
        """Return a proven path such that OMPL's motions between its waypoints are proven too."""
        return path

    def isValid(self, state: Any) -> bool:
        return self.accepts(state)

    def install_validator(self, si: Any) -> bool:
        """Have a space prove motions for this checker, unless its validator is the user's own."""
        current = validator_in_force(si)
        if type(current) is _ProvingValidator and current.checker is not self:
            si.setMotionValidator(_ProvingValidator(si, self, current.default))
        elif type(current).__module__.startswith("ompl."):  # Cars have defaults of their own.
            si.setMotionValidator(_ProvingValidator(si, self, current))
        return type(validator_in_force(si)) is _ProvingValidator


class ValidityChecker(GeometryChecker):
    """Checks states of a robot on its true geometry. With it, our planners run compiled.

    Making one also gives the space a motion validator that proves whole edges, unless the space has
    one of the user's own.

    Args:
        si: A space with one real number for each of ``robot.joint_names``.
        robot: The robot.
        scene: The obstacles. Later changes to it, from any thread, are followed.
        margin: The clearance in metres that moving links must keep from obstacles.
        constraint: What also has to hold, as in ``Problem.for_arm``.

    Each argument but the first is also an attribute, which may be assigned.
    """

    def __init__(
        self, si: Any, robot: Robot, scene: Scene, margin: float = 0.0, constraint: Any = None
    ) -> None:
        super().__init__(si := space_information(si))
        self.robot, self.scene = instance(robot, Robot, "robot"), instance(scene, Scene, "scene")
        self.margin = non_negative(margin, "margin")
        if not (space := Layout(si)).flat or space.dimension != len(robot.bounds):
            raise InputError(
                f"the robot needs a RealVectorStateSpace for its {len(robot.bounds)} joints, "
                f"not a {type(si.getStateSpace()).__name__} of {space.dimension} dimensions"
            )
        self.constraint = constraint
        self._last_problem: tuple[object, Any] = None, None
        self.install_validator(si)

    @property
    def constraint(self) -> Constraint | None:
        """The constraint, compiled for the present robot."""
        robot, constraint = self._constraint
        if robot is not self.robot:
            self.constraint = constraint
        return self._constraint[1]

    @constraint.setter
    def constraint(self, given: Any) -> None:
        self._constraint = self.robot, constraint_of(given, len(self.robot.bounds), self.robot)

    @property
    def world_revision(self) -> tuple:
        scene = self.scene
        return self.robot, scene, scene.revision, self.margin, self.constraint

    def read(self, state: Any) -> list[float]:
        return state[0 : len(self.robot.bounds)]

    def validator(self, should_stop: Callable[[], bool]) -> Validator:
        validator = Verifier(self.robot, self.scene, self.margin, should_stop)
        return under(validator, self.constraint, len(self.robot.bounds), should_stop)

    def search_space(self, states: Space) -> Space:
        return JointSpace(self.robot, states.bounds)

    def as_problem(self, start: Array, goal: Array) -> ArmProblem:
        revision, (known_at, problem) = self.world_revision, self._last_problem
        if revision == known_at and not self.robot.wide:  # Only the ends are new.
            return shallow_copy(problem, start=start, goal=goal)
        problem = ArmProblem(self.robot, self.scene, start, goal).with_margin(self.margin)
        self._last_problem = revision, problem
        return problem


def geometry_checker(si: Any) -> tuple[GeometryChecker | None, bool]:
    """Return a space's checker if it shows its geometry, and whether only its proofs count.

    More does if a subclass has its own ``isValid`` or ``accepts``, or the space has a motion
    validator of the user's.
    """
    if not isinstance(checker := si.getStateValidityChecker(), GeometryChecker):
        return None, False
    unchanged = all(shortcut_of(checker, "validator", test) for test in ("isValid", "accepts"))
    return checker, checker.install_validator(si) and unchanged


class _ProvingValidator(ob.MotionValidator):
    def __init__(self, si: Any, checker: GeometryChecker, default: Any) -> None:
        super().__init__(si)
        self.checker, self.default = checker, default

    def checkMotion(self, a: Any, b: Any) -> bool:
        # The default validator asks whichever checker the space has by now, which we cannot see.
        return self.checker.accepts(a, b) and self.default.checkMotion(a, b)
