"""Between rows of numbers and OMPL's spaces, states and paths.

States come from ``si.allocState()`` and are left to the collector: freeing one, or listing one
without a slice, crashes the process.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from ompl import base as ob
from ompl import control as oc
from ompl import geometric as og

from mlsbmp.errors import InputError
from mlsbmp.geometry.product import ANGLE, REALS, ROTATION, Factor, Product, answer_in_product
from mlsbmp.geometry.space import Space
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.native.kernels import load
from mlsbmp.protocols import Array
from mlsbmp.robots.joint_space import JointSpace
from mlsbmp.robots.robot import Robot

_KINDS = "R^n, SO2, SO3, SE2, SE3, time, a car's or an airplane's, or a compound of those"
CARS = {ob.DubinsStateSpace: "dubins", ob.ReedsSheppStateSpace: "reeds-shepp"}
_HALF_TURN = {"dubins": 7 * math.pi / 3, "reeds-shepp": math.pi}  # In turning radii.
_SIMPLE = (ob.RealVectorStateSpace, ob.SO2StateSpace, ob.SO3StateSpace, ob.TimeStateSpace)


def box_space(bounds: Array) -> Any:
    """Return OMPL's R^d within (d, 2) bounds."""
    space, box = ob.RealVectorStateSpace(len(bounds)), ob.RealVectorBounds(len(bounds))
    box.low, box.high = bounds.T.tolist()
    space.setBounds(box)
    return space


def _parts(space: Any, weight: float) -> Iterator[tuple[Any, float]]:
    if isinstance(space, _SIMPLE):
        yield space, weight
    elif isinstance(space, ob.CompoundStateSpace):
        for k in range(space.getSubspaceCount()):
            yield from _parts(space.getSubspace(k), weight * space.getSubspaceWeight(k))
    else:
        raise InputError(f"a {type(space).__name__} is not supported; the space must be {_KINDS}")


def _set_up(space: Any) -> None:
    if hasattr(space, "setup"):
        space.setup()
    else:  # The bindings have left it out for SO3.
        (si := ob.SpaceInformation(space)).setStateValidityChecker(lambda state: True)
        si.setup()


def space_information(owner: Any) -> Any:
    """Return the ``SpaceInformation`` that is given, or that a ``SimpleSetup`` has."""
    is_setup = isinstance(owner, og.SimpleSetup | oc.SimpleSetup)
    si = owner.getSpaceInformation() if is_setup else owner
    if not isinstance(si, ob.SpaceInformation):
        kind = type(owner).__name__
        raise InputError(f"expected OMPL's SpaceInformation or SimpleSetup, got a {kind}")
    return si


class Layout(Space):
    """Where the numbers of an OMPL space's states are.

    It does not hold the ``SpaceInformation``, so a checker or a sampler may keep it.

    Args:
        si: Has the space.
        sets_up: False if no state will be written. Setting a space up uses OMPL's random numbers.
    """

    def __init__(self, si: Any, sets_up: bool = True) -> None:
        self.ompl_space = space = self._stored_in(si.getStateSpace())
        rows: list[tuple[float, float]] = []
        weights: list[float] = []
        for part, weight in _parts(space, 1.0):
            if isinstance(part, ob.SO2StateSpace):
                self.angles, limits = (*self.angles, len(rows)), [(-math.pi, math.pi)]
            elif isinstance(part, ob.SO3StateSpace):
                self.rotations, limits = (*self.rotations, len(rows)), [(-1.0, 1.0)] * 4
            elif isinstance(part, ob.TimeStateSpace):
                limits = [
                    (
                        part.getMinTimeBound(),
                        part.getMaxTimeBound() if part.isBounded() else math.inf,
                    )
                ]
            else:
                box = part.getBounds()
                limits = list(zip(box.low, box.high, strict=True))
            rows += limits
            weights += [weight] * len(limits)
        if not 0 < sum(abs(high - low) for low, high in rows) < math.inf:
            raise InputError(f"the space needs finite bounds, but has {rows}; call setBounds")
        super().__init__(np.array(rows))
        self.weights, self.flat = np.array(weights), isinstance(space, ob.RealVectorStateSpace)
        parts = (
            [space.getSubspace(k) for k in range(space.getSubspaceCount())]
            if type(space) is ob.CompoundStateSpace
            else []
        )
        sliced = all(isinstance(part, ob.RealVectorStateSpace) for part in parts)
        self._is_se3 = type(space) is ob.SE3StateSpace
        self._sizes = [part.getDimension() for part in parts if sliced]
        if sets_up and not si.isSetup():  # Before that, writing to a compound state crashes.
            _set_up(space)
        if math.isfinite(extent := si.getMaximumExtent()):  # That of space-time is infinite.
            self.extent = extent
        self.spacing = max(self.spacing, self.resolution)
        self._robot = getattr(si.getStateValidityChecker(), "robot", None)

    def admits(self, bounds: Array) -> bool:
        """Where the checker has a ``robot``, also take what was made for its looser limits."""
        robot: Any = self._robot
        is_arm = isinstance(robot, Robot) and self.flat and len(robot.bounds) == self.dimension
        return super().admits(bounds) or (is_arm and JointSpace(robot, self.bounds).admits(bounds))

    def _stored_in(self, space: Any) -> Any:
        return space

    @property
    def resolution(self) -> float:
        """How far apart the states are that OMPL checks along a motion."""
        return self.ompl_space.getLongestValidSegmentLength()

    def read(self, state: Any) -> list[float]:
        if self.flat:
            return state[0 : self.dimension]
        if self._is_se3:  # This and slices are far quicker than the general way.
            turn = state.rotation()
            return [state.getX(), state.getY(), state.getZ(), turn.x, turn.y, turn.z, turn.w]
        if self._sizes:
            return [x for k, size in enumerate(self._sizes) for x in state[k][0:size]]
        value = self.ompl_space.getValueAddressAtIndex
        return [value(state, k) for k in range(self.dimension)]

    def write(self, state: Any, values: Any) -> Any:
        self.ompl_space.copyFromReals(state, values.tolist())
        return state

    def from_path(self, path: Any) -> Array:
        return np.array([self.read(path.getState(i)) for i in range(path.getStateCount())])


def _factors(space: Any, weight: float = 1.0, first: int = 0) -> list[Factor] | None:
    """Return a space's factors; or None if it has distances or motions of its own."""
    if type(space) in _SIMPLE:
        kind = {ob.SO2StateSpace: ANGLE, ob.SO3StateSpace: ROTATION}.get(type(space), REALS)
        return [Factor(kind, first, space.getDimension() + (kind == ROTATION), weight, weight)]
    if type(space) not in (ob.CompoundStateSpace, ob.SE2StateSpace, ob.SE3StateSpace):
        return None
    found: list[Factor] = []
    for k in range(space.getSubspaceCount()):
        if not (
            inner := _factors(space.getSubspace(k), weight * space.getSubspaceWeight(k), first)
        ):
            return None
        found, first = found + inner, inner[-1].first + inner[-1].size
    return found


class Motions(Layout):
    """An OMPL space with its own distances and motions. It does not hold the ``si`` either."""

    def __init__(self, si: Any, sets_up: bool = True) -> None:
        super().__init__(si, sets_up)
        if not self.flat:
            private = ob.SpaceInformation(self.ompl_space)  # A state keeps its allocator alive.
            self._a, self._b, self._between = (private.allocState() for _ in range(3))

    @functools.cached_property
    def compiled(self) -> tuple[Any, Any] | None:  # type: ignore[override]
        if self.is_product:
            load(answer_in_product)
            return answer_in_product, Product.of(_factors(self.ompl_space) or [])
        if (radius := turning_radius(self)) is None:
            return None
        return PoseSpace(self.bounds[:2], CARS[type(self.ompl_space)], radius).compiled

    @functools.cached_property
    def is_product(self) -> bool:  # type: ignore[override]
        fits = max(self.rotations, default=0) < 63  # Compiled code marks them by bits.
        return not self.flat and fits and _factors(self.ompl_space) is not None

    def distance(self, a: Array, b: Array) -> float:
        if self.flat:
            return super().distance(a, b)
        return self.ompl_space.distance(self.write(self._a, a), self.write(self._b, b))

    def length(self, path: Array) -> float:
        return sum(itertools.starmap(self.distance, itertools.pairwise(path)), 0.0)

    def interpolate(self, a: Array, b: Array, fractions: Any) -> Array:
        if self.flat:
            return super().interpolate(a, b, fractions)
        first, last, rows = self.write(self._a, a), self.write(self._b, b), []
        for fraction in np.ravel(fractions):
            self.ompl_space.interpolate(first, last, float(fraction), self._between)
            rows.append(self.read(self._between))
        return np.array(rows)


def turning_radius(space: Motions) -> float | None:
    """Return that of Reeds-Shepp space, or of a Dubins space that is not symmetric; else None."""
    car = CARS.get(type(states := space.ompl_space))
    if car is None or (car == "dubins" and states.hasSymmetricDistance()):
        return None
    # There is no getter for it.
    half_turn = space.distance(np.array([0, 0, -math.pi / 2]), np.array([0, 0, math.pi / 2]))
    return half_turn / _HALF_TURN[car]


class OmplSpace(Motions):
    """The same with its ``SpaceInformation``. Never keep one in a checker."""

    def __init__(self, si: Any, sets_up: bool = True) -> None:
        super().__init__(si, sets_up)
        self.si = si

    def to_state(self, values: Any) -> Any:
        return self.write(self.si.allocState(), np.asarray(values, dtype=float))

    def to_path(self, waypoints: Array) -> Any:
        path, state = og.PathGeometric(self.si), self.si.allocState()
        for values in waypoints:
            path.append(self.write(state, values))
        return path


class AmbientSpace(OmplSpace):
    """R^n under one of OMPL's constrained spaces, whose states wrap its own."""

    def _stored_in(self, space: Any) -> Any:
        self.constraint = space.getConstraint()
        if not isinstance(ambient := space.getSpace(), ob.RealVectorStateSpace):
            raise InputError(f"a constraint needs R^n under it, not a {type(ambient).__name__}")
        return ambient

    def read(self, state: Any) -> list[float]:
        return [state[k] for k in range(self.dimension)]

    def write(self, state: Any, values: Any) -> Any:
        (state := self.si.allocState()).copy(values.tolist())  # An old one would keep its chart.
        return state
