"""A simulator in one scene, of which a planner may see no more than observations."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, numbers, reals
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.map import Map
from mlsbmp.protocols import Array

MAX_SYSTEM_STATES = 256


class System(Vehicle):
    """What ``l2rrt`` plans for.

    Args:
        step: Takes a state and a control, and returns the next state. It must not depend on more.
        state_bounds: A row of lower, upper for each number of a state.
        control_bounds: Likewise for each control.
        dt: The seconds of a step.
        is_free: Says whether a state is allowed.
        observe: Returns a state's vector or picture, as in the training data. By default the state.
        scene: The vector or picture of the obstacles, likewise.
        weights: How much each number counts toward the distance to a goal; by default 1. Neighbours
            of equal weight share a Euclidean norm, and the norms are added.

    Attributes:
        name: That of its shipped model, if it is built in.
    """

    stepped, optimised, most_states = True, False, MAX_SYSTEM_STATES
    name: str | None = None

    def __init__(
        self,
        step: Callable[[Array, Array], Any] | None,
        state_bounds: Any,
        control_bounds: Any,
        dt: float,
        *,
        is_free: Callable[[Array], bool] | None,
        observe: Callable[[Array], Any] | None = None,
        scene: Any = None,
        weights: Any = None,
    ) -> None:
        limits = numbers(state_bounds, (None, 2), "state_bounds", FARTHEST)
        for what, given in (("step", step), ("is_free", is_free), ("observe", observe)):
            if not (callable(given) or (given is None and (self.name or what == "observe"))):
                raise InputError(f"{what} must be a function, got {reprlib.repr(given)}")
        if len(limits) < 2:
            raise InputError("a system's state needs at least 2 numbers")
        own = (
            np.ones(len(limits)) if weights is None else numbers(weights, (len(limits),), "weights")
        )
        if not ((own >= 0).all() and own.any()):
            raise InputError(
                f"weights must not be negative, nor all 0; got {reprlib.repr(weights)}"
            )
        self.joined = tuple(np.flatnonzero(np.diff(own) == 0).tolist())
        own = np.maximum(np.delete(own, self.joined), 1e-9 * own.max())
        names = [f"q{k}" for k in range(len(limits))]
        super().__init__(step, limits[2:], control_bounds, dt, weights=own, names=names)
        self.obstacles: Boxes | Map = Boxes(limits[:2])
        if scene is not None:
            reals(scene, "scene")
        self.bodies, self._observe, self.scene = [], observe, scene
        self.is_valid = is_free and (lambda state: bool(is_free(state.copy())))

    def padded(self, margin: float) -> Vehicle:
        if margin and not self.bodies:
            raise InputError("a system of your own takes no margin: build it into is_free")
        return super().padded(margin)

    def observe(self, state: Array) -> Any:
        return state.copy() if self._observe is None else self._observe(state.copy())
