"""Shaping a route on the gradients of the arm's proxy, as TrajOpt and cuRobo do on their spheres.

If the proxy is wrong, a shaped route fails its proof, and the route that it was made from is used.
"""

import ctypes
import math

import numpy as np

from mlsbmp.collision.arm.kernels import ClearanceField
from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.collision.arm.proxy import FITTED_PROXY, ArmProxy
from mlsbmp.native.kernels import load
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.structs import F64, view
from mlsbmp.planners.motion.descent import CurveCost, descend
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.spacing import COMFORT
from mlsbmp.timing import corners

_SOFT = 0.008  # Beyond the clearance that is wanted, as a share of the robot's span.
_WEIGHT = 0.6  # Of a centimetre of depth all along a curve, against its duration or length.
_DENSITY, _MOST_SAMPLES = 1.5, 1024  # Samples in each of the proxy's strides.
_EDGES, _MOST_EDGES = 8, 48
_ROUNDS, _MORE_ROUNDS = 32, 8
_INSET = 0.01  # From the joints' limits.
_LOWER = 3.0  # The factor between two clearances that are aimed at.
_RELAXED = 0.5  # Within this distance of an end, in joint space, spheres at fault there shrink.
_PUSH = 0.003  # The least further room at a tight place, as a share of the span.


def lone_seconds(travels: Array, rates: Array) -> Array:
    """Return the seconds that joints need to travel from rest to rest, given (2, d) limits."""
    speeds = np.minimum(rates[0], np.sqrt(travels * rates[1])) + 1e-300
    return travels / speeds + speeds / rates[1]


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
        self, problem: ArmProblem, bounds: Array, wanted: float, rates: Array | None = None
    ) -> None:
        self.rates, self.weights, self.bounds = rates, problem.robot.weights, bounds.copy()
        if rates is not None:  # A joint that ran along its limit could not brake at every moment.
            self.bounds += np.minimum(np.ptp(bounds, axis=1, keepdims=True) / 100, _INSET) * (1, -1)
        robot = problem.robot
        self._proxy = ArmProxy(robot, problem.scene)
        self._model = ArmModel.of(self._proxy.obstacles.robot.template, wanted)
        if robot.template is not robot:
            self._model = self._model.copy()
            self._model.arm = ctypes.pointer(robot.arm)
        self.orientations = getattr(problem.constraint, "compiled_limits", None)
        self.span = self._model.span
        self.wanted = wanted
        self.levers = np.array(self._model.levers[: len(bounds)])

    @staticmethod
    def prepare_for(problem: ArmProblem) -> None:
        """Compile, and fit the robot, unless that has been done."""
        load(descend, *corners.KERNELS)
        FITTED_PROXY.prepare_for(problem)
        for wanted in levels_for(problem):
            ArmModel.of(problem.robot.template, wanted)

    def shaped(self, route: Array) -> "Shape":
        """Return a curve between the ends of (n, d) waypoints, beginning with their shape."""
        field = self._proxy.relaxed_field(route[[0, -1]], self._model, self.wanted)
        field.margin += _SOFT * self.span
        return Shape(self, field, route)


class Shape:
    """A curve that has been shaped.

    Attributes:
        points: Its (n, d) control points.
        cost: What is left of the cost that was minimised.
        nearness: The part of that which is for being near to things.
    """

    def __init__(self, shaper: Shaper, field: ClearanceField, route: Array) -> None:
        edges, d, rates = route[1:] - route[:-1], route.shape[1], shaper.rates
        strides = np.sqrt(np.square(edges * shaper.levers).sum(axis=1)).sum()
        samples = min(WIDTH * math.ceil(_DENSITY * strides / WIDTH + 1e-9), _MOST_SAMPLES)
        count = min(max(_EDGES, samples // 10), _MOST_EDGES)
        if rates is None:
            lengths = np.sqrt(np.square(edges * shaper.weights).sum(axis=1))
            paces = np.array([shaper.weights, np.zeros(d)]) * (count**0.5 / (lengths.sum() + 1e-9))
        else:
            lengths = np.abs(edges / rates[0]).max(axis=1)
            travels = (np.abs(edges).sum(axis=0) + np.abs(route[-1] - route[0])) / 2
            each = (lone_seconds(travels, rates).max() + 1e-9) / count
            paces = 1 / (rates[:2] * [[each], [each**2]] * count**0.5)
        marks = np.concatenate([[0.0], lengths.cumsum()])
        places = np.interp(np.arange(count + 1) * (marks[-1] / count), marks, np.arange(len(route)))
        self.points = states_at(route, places)
        self.points[0], self.points[-1] = route[0], route[-1]
        self._samples = np.zeros((samples, 2))
        self._samples[:, 0] = (np.arange(samples) + 0.5) * (count / samples)
        weight, self._push = _WEIGHT / (samples * (0.01 * shaper.span) ** 3), _PUSH * shaper.span
        tables = ctypes.pointer(field), view(F64, shaper.bounds), view(F64, paces)
        self._curve = CurveCost(*tables, rates is not None, weight, _RELAXED)
        if shaper.orientations:
            self._curve.limits, self._curve.limit_count = (
                shaper.orientations,
                len(shaper.orientations),
            )
        self._room = np.empty((3 * d + 3, self.points.size))
        self._descend(_ROUNDS)

    def _descend(self, rounds: int) -> None:
        self.cost = descend(self._curve, self.points, self._samples, rounds, self._room)
        self.nearness = self._curve.nearness

    def push_away(self, state: Array, depth: float) -> None:
        """Ask for some more metres of room where it passes a (d,) state, and shape it again."""
        (places, more), place = self._samples.T, place_on(self.points, state)
        apart = (places - place) * (len(places) / (len(self.points) - 1))
        more += (depth + self._push) * np.exp(-np.square(apart / 3))
        places[np.abs(apart).argmin()] = place
        self._descend(_MORE_ROUNDS)
