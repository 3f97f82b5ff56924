"""A vehicle: its equations, limits and shape."""

import copy
import math
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlsbmp._support import values
from mlsbmp._support.values import non_negative, numbers
from mlsbmp.dynamics.equations import IN_PYTHON, Plant, StateColumn
from mlsbmp.errors import InputError
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.native.structs import F64, table, view
from mlsbmp.protocols import Array

MAX_STATES, MAX_CONTROLS = 32, 16
_WEIGHTS = {"position": 1.0, "angle": 0.5, "other": 0.25}


def _limits(value: Any, what: str, most: int) -> Array:
    rows = numbers(value, (None, 2), what)
    if not (len(rows) <= most and (rows[:, 0] < rows[:, 1]).all()):
        raise InputError(
            f"{what} must be at most {most} rows, each lower below its upper; got {rows.tolist()}"
        )
    return rows


class Vehicle:
    """A robot in the plane that is driven by controls. A state begins with x and y.

    ``dynamics.built_in`` and ``Problem.from_dynobench`` give vehicles whose equations are compiled.

    Args:
        dynamics: Takes a state and a control, and returns the state's derivative.
        state_bounds: A row of lower, upper for each number after x and y. None marks an angle that
            wraps around; the first of those is the heading.
        control_bounds: A row of lower, upper for each control.
        dt: The seconds of one explicit Euler step, during which a control is held.
        radius: Of a disc; with a footprint, a padding around it.
        footprint: (k, 2) corners, with x along the heading.
        weights: How much position, and then each other number, counts toward the distance to a
            goal. By default 1 for position, 0.5 for an angle and 0.25 for the rest.
        names: Of the numbers of a state.

    Attributes:
        bodies: Each shape, with the column of its heading, or None.
    """

    kind, constants, hitch = IN_PYTHON, (0.0, 0.0, 0.0), math.inf
    stepped, optimised, most_states = False, True, MAX_STATES
    places: tuple[int, ...] = ()  # The column of each body's x, if it is not the first.
    joined: tuple[int, ...] = (0,)
    is_valid: Callable[[Array], bool] | None = None  # An OMPL checker, which stands in for bodies.

    def __init__(
        self,
        dynamics: Callable[[Array, Array], Any] | None,
        state_bounds: Sequence[Any] | Array,
        control_bounds: Any,
        dt: float,
        *,
        radius: float = 0.0,
        footprint: Any = None,
        weights: Any = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if self.kind == IN_PYTHON and not callable(dynamics):
            raise InputError(
                f"dynamics must be a function of a state and a control, got {dynamics!r}"
            )
        if not (isinstance(state_bounds, Sequence | np.ndarray) and np.iterable(state_bounds)):
            raise InputError(
                f"state_bounds must be a list of rows, got {reprlib.repr(state_bounds)}"
            )
        self.dynamics, self.dt = dynamics, non_negative(dt, "dt")
        if not self.dt:
            raise InputError("dt must be positive")
        self.angles = tuple(k for k, row in enumerate(state_bounds, 2) if row is None)
        rows = [(-math.pi, math.pi) if row is None else row for row in state_bounds]
        self.state_bounds = _limits(rows or np.empty((0, 2)), "state_bounds", self.most_states - 2)
        self.control_bounds = _limits(control_bounds, "control_bounds", MAX_CONTROLS)
        if not len(self.control_bounds):
            raise InputError("a vehicle needs at least one control")
        self.dimension = n = 2 + len(rows)
        if weights is None:
            kinds = ("angle" if k in self.angles else "other" for k in range(2, n))
            weights = [_WEIGHTS[kind] for kind in ("position", *kinds)]
        groups = np.cumsum([k - 1 not in self.joined for k in range(n)]) - 1
        self.weights = numbers(weights, (int(groups[-1]) + 1,), "weights")[groups]
        if not (self.weights > 0).all():
            raise InputError(f"weights must be positive, got {reprlib.repr(weights)}")
        names = ["x", "y", *(f"q{k}" for k in range(2, n))] if names is None else names
        self.joint_names = values.names(names, "names")
        if len(self.joint_names) != n:
            raise InputError(f"names must name {n} numbers, x and y included; got {names!r}")
        if footprint is not None and not self.angles:
            raise InputError("a footprint needs a heading: put None for it in state_bounds")
        self.bodies = [
            (MobileRobot(radius, footprint), None if footprint is None else self.angles[0])
        ]

    @property
    def at_rest(self) -> Array:
        """The numbers of a state after x and y, each as near zero as its limits allow."""
        return np.clip(0.0, *self.state_bounds.T)

    def padded(self, margin: float) -> "Vehicle":
        other = copy.copy(self)
        other.bodies = [(shape.padded(margin), column) for shape, column in self.bodies]
        return other

    def unchecked(self) -> "Vehicle":
        """Return it without a user's checker, in place of which it is a point."""
        other = copy.copy(self)
        other.is_valid, other.bodies = None, self.bodies or [(MobileRobot(), None)]
        return other

    def derivative(self, state: Array, control: Array) -> Array:
        """Call the user's function, and refuse an answer that is no derivative."""
        assert self.dynamics is not None
        answer = self.dynamics(state.copy(), control.copy())
        try:
            rate = np.asarray(answer, float)
        except (TypeError, ValueError):
            rate = np.empty(0)
        if rate.shape != state.shape or not math.isfinite(rate.sum()):
            raise InputError(
                f"the dynamics must return {len(state)} finite numbers, but returned "
                f"{reprlib.repr(answer)} for the state {state.tolist()} "
                f"and the control {control.tolist()}"
            )
        return rate

    def plant(self, area: Array) -> Plant:
        """Return it for compiled code, with x and y within (2, 2) bounds."""
        n, m, limits = (
            self.dimension,
            len(self.control_bounds),
            np.vstack([area, self.state_bounds]),
        )
        columns = [
            StateColumn(*limits[k], self.weights[k], k in self.angles, k in self.joined)
            for k in range(n)
        ]
        controls = table(StateColumn, [StateColumn(*row) for row in self.control_bounds])
        plant = Plant(
            self.kind,
            self.stepped,
            n,
            m,
            self.dt,
            table(StateColumn, columns),
            controls,
            self.constants,
            self.hitch,
        )
        if self.kind == IN_PYTHON:
            state, control, rate = np.split(message := np.empty(2 * n + m), [n, n + m])
            plant.ask = lambda: np.copyto(rate, self.derivative(state, control))
            plant.message = view(F64, message)
        return plant
