"""What has to hold along a whole path, besides being free."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlsbmp._support.values import number
from mlsbmp.errors import InputError, shown
from mlsbmp.native.calls import RUNNING, MotionCheck, python_check, python_move, run_check
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F64, table
from mlsbmp.protocols import Array, never
from mlsbmp.robots.links import Link
from mlsbmp.robots.orientation import CONE, Orientation, Upright
from mlsbmp.robots.robot import Robot
from mlsbmp.verify import orientation_proof as proof
from mlsbmp.verify.validator import OUT_OF_TIME, Fault

_FEWEST_INTERVALS, _MOST_INTERVALS = 4, 10**6


class Constraint:
    """A user's constraint on every state of a path, which is tested at a resolution.

    Unlike ``Upright`` and ``Orientation``, it cannot be proven between the states that are tested.
    Calling it with a (d,) state says whether that state keeps it.

    Args:
        test: A function that says whether a (d,) state keeps the constraint, within whatever
            tolerance. Or an ``ompl.base.Constraint``, which can also project a state onto itself.
        resolution: The greatest distance between the states that are tested along a motion. By
            default 0.01; or 0.05 for OMPL's, whose error between the states is estimated too.

    Raises:
        InputError: If ``test`` is neither, or the resolution is not positive.
    """

    robot: Robot | None = None
    is_proven = False
    """Whether ``tube_fault`` covers all states of a tube."""

    def __init__(self, test: Any, resolution: float | None = None) -> None:
        self.test = test
        self._is_ompls = hasattr(test, "isSatisfied") and hasattr(test, "getAmbientDimension")
        if not (self._is_ompls or (callable(test) and not isinstance(test, type))):
            raise InputError(
                "a constraint is an Upright, an Orientation, a list of those, a function that "
                f"tests a state, or OMPL's Constraint; got {shown(test)}"
            )
        usual = 0.05 if self._is_ompls else 0.01
        self.resolution = usual if resolution is None else number(resolution, "resolution")
        if not self.resolution > 0:
            raise InputError(f"resolution must be positive, got {resolution!r}")

    @property
    def projects(self) -> bool:
        """Whether ``project`` can move a state onto the constraint."""
        return self._is_ompls

    def check_dimension(self, d: int) -> None:
        """Raise an ``InputError`` if the constraint is known not to be for states of d numbers."""
        if self._is_ompls and (ambient := self.test.getAmbientDimension()) != d:
            raise InputError(f"the constraint is for states of {ambient} numbers, not {d}")

    def __call__(self, state: Any) -> bool:
        values = np.array(state, float)
        if self._is_ompls:
            return self.test.isSatisfied(values)
        if not isinstance(kept := self.test(values), bool | np.bool_):
            raise InputError(f"the constraint's test must return a bool, got {shown(kept)}")
        return bool(kept)

    def project(self, state: Array) -> bool:
        """Move a state onto the constraint, which must be one that ``projects``.

        Args:
            state: A (d,) state, which is changed in place.

        Returns:
            Whether the projection converged.
        """
        return self.test.project(state)

    def fault(self, a: Array, b: Array, should_stop: Callable[[], bool] = never) -> Fault | None:
        """Test the straight motion between two states.

        Args:
            a: The (d,) state where it begins.
            b: The (d,) state where it ends.
            should_stop: Polled during the test. Once it is true, the motion counts as faulty.

        Returns:
            A ``Fault`` with a place that breaks the constraint, or None if there is none.
        """
        count = min(math.dist(a, b) / self.resolution, _MOST_INTERVALS)
        count = max(2 * math.ceil(count / 2), _FEWEST_INTERVALS) if count else 0
        shares, order = _shares(count)
        states = a + shares * (b - a)
        states[-1] = b
        errors = [0.0] * (count + 1)
        for k in order:
            if should_stop():
                return OUT_OF_TIME
            if self._is_ompls:
                errors[k] = self.test.distance(states[k]) / self.test.getTolerance()
                if not errors[k] <= 1:
                    return _too_far(errors[k], k / (count or 1))
            elif not self(states[k]):
                return Fault("the constraint's test fails", None, 0, k / (count or 1))
        # Between its samples, an error that bends can rise further.
        for k in range(1, count * self._is_ompls):
            before, middle, after = errors[k - 1 : k + 2]
            if (peak := max(before, middle, after) + (2 * middle - before - after) / 8) > 1:
                return _too_far(peak, k / count)
        return None

    def tube_fault(self, a: Array, b: Array, widths: Array | None) -> Fault | None:
        """Test a motion as ``fault`` does, with the states around it.

        Args:
            a: The (d,) state where it begins.
            b: The (d,) state where it ends.
            widths: How far the other states lie from the motion in each of the d joints. Only a
                constraint that is proven takes them into account.
        """
        return self.fault(a, b)

    def motion_check(self, d: int) -> MotionCheck:
        """Return ``fault`` as a check that compiled planners can call, for states of d numbers."""
        return python_check(lambda a, b: self.fault(a, b, RUNNING.get()) is None, d)

    def projector(self, d: int) -> MotionCheck:
        """Return ``project`` in a form that compiled planners can call, for states of d numbers."""
        return python_move(self.project, d)


def _too_far(error: float, fraction: float) -> Fault:
    return Fault(f"the constraint's error is {error:.4g} times its tolerance", None, 0, fraction)


@functools.lru_cache(maxsize=256)
def _shares(count: int) -> tuple[Array, list[int]]:
    """Return the fractions that cut a motion into ``count`` parts, and the order to test them in.

    The end comes first, and then the fractions from coarse to fine.
    """
    inner = sorted(range(1, count), key=lambda k: (k != count // 2, -(k & -k)))
    return np.linspace(0, 1, count + 1)[:, None], [count, *inner, 0][: count + 1]


def limit_row(robot: Robot, limit: Upright | Orientation) -> proof.Limit:
    """Return a limit on the orientation of a robot's link, for compiled code."""
    kind, inner, wanted, tolerances = limit.terms()
    return proof.Limit(Link.named(robot, limit.link, inner), kind, (*wanted[:3].flat,), tolerances)


class Orientations(Constraint):
    """``Upright`` and ``Orientation`` limits on a robot. They are proven along whole motions."""

    robot: Robot
    projects = is_proven = True

    def __init__(self, robot: Robot, limits: Sequence[Upright | Orientation]) -> None:
        load(*proof.KERNELS, run_check)
        self.robot, self.limits = robot, tuple(limits)
        rows = [limit_row(robot, limit) for limit in limits]
        self._rows, self._bounds = table(proof.Limit, rows), table(F64, robot.accepted.ravel())
        self._measured = self._compiled()

    @property
    def compiled_limits(self) -> Any:
        """The limits as a table for compiled code."""
        return self._rows

    def _compiled(self) -> proof.OrientationLimits:
        rows, dimension = self.compiled_limits, len(self.robot.bounds)
        return proof.OrientationLimits(rows, len(rows), dimension, self._bounds)

    def check_dimension(self, d: int) -> None:
        if d != len(self.robot.bounds):
            raise InputError(f"the constraint is for {len(self.robot.bounds)} joints, not {d}")

    def angles(self, state: Any) -> tuple[Array, Array]:
        """Return (3 n,) angles that the n limits bound, and their (3 n, d) derivatives.

        For an ``Upright`` they are its tilt, and two zeros.
        """
        values, count = self.robot.state(state), 3 * len(self.limits)
        angles, rows = np.empty(count), np.empty((count, len(values)))
        proof.measure(self._measured, values, angles, rows)
        return angles, rows

    def __call__(self, state: Any) -> bool:
        values = self.robot.state(state)
        return run_check(self.motion_check(len(values)), values, values)

    def project(self, state: Array) -> bool:
        return run_check(self.projector(len(state)), state, state)

    def fault(self, a: Array, b: Array, should_stop: Callable[[], bool] = never) -> Fault | None:
        return self.tube_fault(a, b, None)

    def tube_fault(self, a: Array, b: Array, widths: Array | None) -> Fault | None:
        check = self.motion_check(len(a))
        if widths is not None:
            frames = self.robot.arm.frames[1 : self.robot.arm.frame_count]
            turns = (abs(f.multiplier) * widths[f.variable] for f in frames if not f.sliding)
            check.owner.spare = sum(turns)
        if run_check(check, a, b):
            return None
        broken, fraction = check.owner.broken, check.owner.fraction
        angles = self.angles(a + fraction * (b - a))[0][3 * broken :][:3]
        limit = self.limits[broken]
        kind, _, _, tolerances = limit.terms()
        if kind == CONE:
            reason = f"is tilted by {angles[0]:.4g} rad, and the tolerance is {tolerances[0]:g}"
        else:
            turned, most = (", ".join(f"{x:.4g}" for x in row) for row in (angles, tolerances))
            reason = f"is turned by {turned} rad about x, y, z, and the tolerances are {most}"
        return Fault(f"{limit.link} breaks the constraint: it {reason}", None, 0, fraction)

    def motion_check(self, d: int) -> MotionCheck:
        return MotionCheck.of(proof.prove_kept, self._compiled(), cost=3)

    def projector(self, d: int) -> MotionCheck:
        return MotionCheck.of(proof.project, self._compiled(), cost=2)

    def __reduce__(self) -> tuple:
        return Orientations, (self.robot, self.limits)


def constraint_of(given: Any, d: int, robot: Robot | None = None) -> Constraint | None:
    """Return a user's ``constraint`` argument as a ``Constraint`` on d numbers, or None."""
    limits = given.limits if isinstance(given, Orientations) and robot else given
    on_link = Upright | Orientation
    limits = [limits] if isinstance(limits, on_link) else limits
    if isinstance(limits, list | tuple) and all(isinstance(limit, on_link) for limit in limits):
        if limits and robot is None:
            raise InputError("a limit on a link needs its robot: give a problem's constraint")
        given = Orientations(robot, limits) if limits and robot else None
    if given is None:
        return None
    constraint = given if isinstance(given, Constraint) else Constraint(given)
    constraint.check_dimension(d)
    return constraint
