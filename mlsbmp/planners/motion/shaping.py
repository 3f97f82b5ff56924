"""Shaping a route on the gradients of the arm's proxy, as TrajOpt and cuRobo do on their spheres.

If the proxy is wrong, a shaped route fails its proof, and the route that it was made from is used.
"""

import ctypes
from collections.abc import Callable

import numpy as np

from mlsbmp.collision.arm.kernels import ClearanceField
from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.proxy import FITTED_PROXY, ArmProxy
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F64, view
from mlsbmp.planners.motion.control_polygon import (
    MOST_EDGES,
    MOST_SAMPLES,
    from_rest_to_rest,
    lay_out,
    push_away,
)
from mlsbmp.planners.motion.descent import CurveCost, descend
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.spacing import COMFORT
from mlsbmp.timing import corners

KERNELS = (descend, lay_out, push_away)

SOFT = 0.008  # Beyond the clearance that is wanted, as a share of the robot's span.
_WEIGHT = 0.6
_EDGES, _DENSITY, _CONVERGED = 8, 1.5, 1e-3
_ROUNDS, _MORE_ROUNDS = 32, 8
_INSET = 0.01  # From the joints' limits.
_LOWER = 3.0  # The factor between two clearances that are aimed at.


def lone_seconds(travels: Array, rates: Array) -> Array:
    """Return the seconds that joints need to travel from rest to rest, given (2, d) limits."""
    return from_rest_to_rest(travels, rates[0], rates[1])


def place_on(path: Array, state: Array) -> float:
    """Return where (n, d) waypoints pass nearest to a (d,) state, counted in waypoints."""
    edges, offsets = np.diff(path, axis=0), state - path[:-1]
    shares = np.clip((offsets * edges).sum(axis=1) / (np.square(edges).sum(axis=1) + 1e-300), 0, 1)
    edge = np.square(offsets - shares[:, None] * edges).sum(axis=1).argmin()
    return float(edge + shares[edge])


def states_at(path: Array, places: Array) -> Array:
    """Return the states of (n, d) waypoints at some places, which are counted in waypoints."""
    before = np.minimum(places.astype(int), len(path) - 2)
    return path[before] + (places - before)[:, None] * (path[before + 1] - path[before])


def levels_for(problem: ArmProblem) -> list[float]:
    """Return the clearances to aim at in turn: one that is far out of reach distorts a route."""
    levels, least = [max(problem.comfort, problem.margin)], max(problem.margin, COMFORT)
    while levels[-1] > 1.5 * least:
        levels.append(max(levels[-1] / _LOWER, least))
    return levels


class Shaper:
    """Shapes routes for some clearance: for a short duration, given (2, d) rates, or for length."""

    def __init__(
        self,
        problem: ArmProblem,
        bounds: Array,
        wanted: float,
        should_stop: Callable[[], bool],
        rates: Array | None = None,
    ) -> None:
        self.clock = Clock.asking(should_stop)
        self.rates, self.weights, self.bounds = rates, problem.robot.weights, bounds.copy()
        if rates is not None:  # A joint that ran along its limit could not brake at every moment.
            self.bounds += np.minimum(np.ptp(bounds, axis=1, keepdims=True) / 100, _INSET) * (1, -1)
        robot = problem.robot
        self._proxy = ArmProxy(robot, problem.scene)
        self._model = ArmModel.preferring(self._proxy.obstacles.robot, wanted)
        self.orientations = getattr(problem.constraint, "compiled_limits", None)
        self.wanted = wanted

    @staticmethod
    def prepare_for(problem: ArmProblem) -> None:
        """Compile, and fit the robot, unless that has been done."""
        load(*KERNELS, *corners.KERNELS)
        FITTED_PROXY.prepare_for(problem)
        for wanted in levels_for(problem):
            ArmModel.of(problem.robot.template, wanted)

    def shaped(self, route: Array) -> "Shape":
        """Return a curve between the ends of (n, d) waypoints, beginning with their shape."""
        field = self._proxy.relaxed_field(route[[0, -1]], self._model, self.wanted)
        field.margin += SOFT * self._model.span
        return Shape(self, field, route)


class Shape:
    """A curve that has been shaped.

    Attributes:
        points: Its (n, d) control points.
        cost: What is left of the cost that was minimised.
        nearness: The part of that which is for being near to things.
    """

    def __init__(self, shaper: Shaper, field: ClearanceField, route: Array) -> None:
        is_timed = shaper.rates is not None
        rates = shaper.weights if shaper.rates is None else shaper.rates[:2]
        self._curve = curve = new_curve(field, shaper.clock, shaper.bounds, rates, is_timed)
        if shaper.orientations:
            curve.limits, curve.limit_count = shaper.orientations, len(shaper.orientations)
        lay_out(curve, np.ascontiguousarray(route))
        self.points = curve.waypoints[: curve.edges + 1]
        self._descend(_ROUNDS)

    def _descend(self, rounds: int) -> None:
        self.cost, self.nearness = descend(self._curve, rounds), self._curve.nearness

    def push_away(self, state: Array, depth: float) -> None:
        """Ask for some more metres of room where it passes a (d,) state, and shape it again."""
        push_away(self._curve, place_on(self.points, state), depth)
        self._descend(_MORE_ROUNDS)


def new_curve(
    field: ClearanceField, clock: Clock, bounds: Array, rates: Array, is_timed: bool
) -> CurveCost:
    """Return a curve with its memory. Its control points are the first of its ``waypoints``."""
    d = len(bounds)
    parts = ctypes.pointer(field), ctypes.pointer(clock)
    curve = CurveCost(*parts, view(F64, bounds), is_timed, view(F64, rates.copy()))
    curve.depth_weight = _WEIGHT
    curve.least_edges, curve.density, curve.converged = _EDGES, _DENSITY, _CONVERGED
    curve.waypoints = np.empty((MOST_EDGES + 1, d))
    curve.points, curve.paces = view(F64, curve.waypoints), view(F64, np.empty(2 * d))
    curve.samples = view(F64, np.empty(2 * MOST_SAMPLES))
    curve.room = view(F64, np.empty((3 * d + 3) * curve.waypoints.size))
    return curve
