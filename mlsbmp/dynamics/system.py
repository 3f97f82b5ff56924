"""A simulator in one scene, of which a planner may see no more than observations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, numbers, reals
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, shown
from mlsbmp.maps.boxes import Boxes
from mlsbmp.maps.map import Map
from mlsbmp.protocols import Array

MAX_SYSTEM_STATES = 256


class System(Vehicle):
    """A simulator in one scene, for ``l2rrt``, which plans in a learned latent space.

    Unlike a ``Vehicle``, it is given by a function for a whole step and a validity checker, and a
    planner's model may see only observations of its states. Pose a query with
    ``Problem.for_system``.

    Args:
        step: Takes an (n,) state and an (m,) control, and returns the next state. The result must
            depend on nothing else.
        state_bounds: The (n, 2) lower and upper limit of each number of a state; n is 2 to 256.
        control_bounds: The (m, 2) lower and upper limit of each control.
        dt: The duration of a step in seconds.
        is_free: Takes a state, and says whether it is allowed.
        observe: Takes a state, and returns its observation: a vector or a picture, as in the
            training data. By default the observation is the state.
        scene: A vector or picture of the obstacles, as in the training data.
        weights: How much each number counts toward the distance to a goal; by default 1. Neighbours
            of equal weight share a Euclidean norm, and the norms are added.

    Attributes:
        name: For a built-in system, the name of its shipped model; otherwise None.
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
                raise InputError(f"{what} must be a function, got {shown(given)}")
        if len(limits) < 2:
            raise InputError("a system's state needs at least 2 numbers")
        n = len(limits)
        factors = np.ones(n) if weights is None else numbers(weights, (n,), "weights")
        if not ((factors >= 0).all() and factors.any()):
            got = shown(weights)
            raise InputError(f"weights must not be negative, nor all 0; got {got}")
        self.joined = tuple(np.flatnonzero(np.diff(factors) == 0).tolist())
        factors = np.maximum(np.delete(factors, self.joined), 1e-9 * factors.max())
        names = [f"q{k}" for k in range(n)]
        super().__init__(step, limits[2:], control_bounds, dt, weights=factors, names=names)
        self.obstacles: Boxes | Map = Boxes(limits[:2])
        if scene is not None:
            reals(scene, "scene")
        self.bodies, self._observe, self.scene = [], observe, scene
        self.is_valid = is_free and (lambda state: bool(is_free(state.copy())))

    def padded(self, margin: float) -> Vehicle:
        """Return a copy whose bodies are larger all round by ``margin`` metres.

        Raises:
            InputError: If the margin is not 0 and the system is a user's, which has no bodies.
        """
        if margin and not self.bodies:
            raise InputError("a system of your own takes no margin: build it into is_free")
        return super().padded(margin)

    def observe(self, state: Array) -> Any:
        """Return the observation of an (n,) state: a vector or a picture."""
        return state.copy() if self._observe is None else self._observe(state.copy())
