"""A vehicle: its equations, limits and shape."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlsbmp._support import values
from mlsbmp._support.values import non_negative, numbers
from mlsbmp.dynamics.equations import IN_PYTHON, Plant, StateColumn
from mlsbmp.errors import InputError, shown
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.native.structs import F64, table, view
from mlsbmp.protocols import Array

MAX_STATES, MAX_CONTROLS = 32, 16
_WEIGHTS = {"position": 1.0, "angle": 0.5, "other": 0.25}


def _limits(value: Any, what: str, most: int) -> Array:
    rows = numbers(value, (None, 2), what)
    if not (len(rows) <= most and (rows[:, 0] < rows[:, 1]).all()):
        wanted = f"at most {most} rows, each lower below its upper"
        raise InputError(f"{what} must be {wanted}; got {rows.tolist()}")
    return rows


class Vehicle:
    """A robot in the plane that is driven by controls. A state begins with x and y, in metres.

    Pose a query with ``Problem.for_vehicle``. ``dynamics.built_in`` and ``Problem.from_dynobench``
    give vehicles whose equations are compiled, which is much faster than a Python function.

    Args:
        dynamics: Takes an (n,) state and an (m,) control, and returns the state's (n,) derivative.
        state_bounds: A row of lower, upper for each number after x and y. None in place of a row
            marks an angle that wraps around; the first of those is the heading.
        control_bounds: A row of lower, upper for each control.
        dt: The seconds of one explicit Euler step, during which a control is held.
        radius: The radius of a disc in metres; with a footprint, a padding around the footprint.
        footprint: (k, 2) corners in metres, with x along the heading.
        weights: How much position, and then each other number, counts toward the distance to a
            goal. By default 1 for position, 0.5 for an angle and 0.25 for the rest.
        names: The names of the n numbers of a state, x and y included.

    Attributes:
        dimension: n, the number of values in a state.
        joint_names: The names of those values.
        angles: The columns of a state that wrap around.
        bodies: Each shape as a ``MobileRobot``, with the column of its heading; None for a disc.

    Raises:
        InputError: If a limit, weight or name does not fit, or there is a footprint but no heading.
    """

    kind = IN_PYTHON  # Which of ``dynamics.equations`` it has, with which constants.
    constants = (0.0, 0.0, 0.0)
    hitch = math.inf  # The greatest angle between a trailer and its car.
    stepped = False  # Whether its equations give the next state, in place of a derivative.
    optimised = True  # Whether trajectory optimisation is used on it.
    most_states = MAX_STATES
    places: tuple[int, ...] = ()  # The column of each body's x, if it is not the first.
    joined: tuple[int, ...] = (0,)  # The columns that share a Euclidean norm with the next.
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
            wanted = "a function of a state and a control"
            raise InputError(f"dynamics must be {wanted}, got {dynamics!r}")
        if not (isinstance(state_bounds, Sequence | np.ndarray) and np.iterable(state_bounds)):
            got = shown(state_bounds)
            raise InputError(f"state_bounds must be a list of rows, got {got}")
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
            raise InputError(f"weights must be positive, got {shown(weights)}")
        names = ["x", "y", *(f"q{k}" for k in range(2, n))] if names is None else names
        self.joint_names = values.names(names, "names")
        if len(self.joint_names) != n:
            raise InputError(f"names must name {n} numbers, x and y included; got {names!r}")
        if footprint is not None and not self.angles:
            raise InputError("a footprint needs a heading: put None for it in state_bounds")
        heading = None if footprint is None else self.angles[0]
        self.bodies = [(MobileRobot(radius, footprint), heading)]

    @property
    def at_rest(self) -> Array:
        """The numbers of a state after x and y, each as near zero as its limits allow."""
        return np.clip(0.0, *self.state_bounds.T)

    def padded(self, margin: float) -> "Vehicle":
        """Return a copy whose bodies are larger all round by ``margin`` metres."""
        other = copy.copy(self)
        other.bodies = [(shape.padded(margin), column) for shape, column in self.bodies]
        return other

    def unchecked(self) -> "Vehicle":
        """Return a copy without the user's validity checker. If it has no body, it gets a point."""
        other = copy.copy(self)
        other.is_valid, other.bodies = None, self.bodies or [(MobileRobot(), None)]
        return other

    def derivative(self, state: Array, control: Array) -> Array:
        """Evaluate the user's ``dynamics``. A built-in vehicle has none.

        Args:
            state: An (n,) state.
            control: An (m,) control.

        Returns:
            The state's (n,) derivative.

        Raises:
            InputError: If the function does not return n finite numbers.
        """
        assert self.dynamics is not None
        answer = self.dynamics(state.copy(), control.copy())
        try:
            rate = np.asarray(answer, float)
        except (TypeError, ValueError):
            rate = np.empty(0)
        if rate.shape != state.shape or not math.isfinite(rate.sum()):
            raise InputError(
                f"the dynamics must return {len(state)} finite numbers, but returned "
                f"{shown(answer)} for the state {state.tolist()} "
                f"and the control {control.tolist()}"
            )
        return rate

    def plant(self, area: Array) -> Plant:
        """Return the vehicle in the form that compiled code takes.

        Args:
            area: (2, 2) lower and upper limits of x, then of y.
        """
        n, m = self.dimension, len(self.control_bounds)
        bounds = np.vstack([area, self.state_bounds])
        kinds = [(self.weights[k], k in self.angles, k in self.joined) for k in range(len(bounds))]
        columns = [StateColumn(*limits, *kind) for limits, kind in zip(bounds, kinds, strict=True)]
        plant = Plant(self.kind, self.stepped, n, m, self.dt, table(StateColumn, columns))
        plant.controls = table(StateColumn, [StateColumn(*row) for row in self.control_bounds])
        plant.constants, plant.hitch = self.constants, self.hitch
        if self.kind == IN_PYTHON:
            state, control, rate = np.split(message := np.empty(2 * n + m), [n, n + m])
            plant.ask = lambda: np.copyto(rate, self.derivative(state, control))
            plant.message = view(F64, message)
        return plant
