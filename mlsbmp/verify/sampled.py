"""A validator made from a function that tests states."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import answer, instance, non_negative
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Fault, Validator, bounds_fault


class SampledValidator(Validator):
    """Calls a motion valid if a function accepts evenly spaced states along it, as OMPL does.

    Args:
        space: Gives the bounds, and the motion between two states.
        is_free: Takes (n, d) states, and returns n truth values.
        resolution: The longest distance between two tested states. By default a hundredth of the
            space's extent.
    """

    def __init__(
        self, space: Space, is_free: Callable[[Array], Any], resolution: float | None = None
    ) -> None:
        self._space, self._is_free = instance(space, Space, "space"), is_free
        self.dimension = space.dimension
        spacing = space.spacing if resolution is None else resolution
        self.resolution = non_negative(spacing, "resolution")
        if not (callable(is_free) and self.resolution > 1e-7 * space.extent):
            raise InputError("give a function, and a resolution above 1e-7 of the space's extent")

    def state_test(self, state: Array) -> bool:
        """Say whether a (d,) state that is within the bounds is free."""
        self.motion_check.calls += 1
        return bool(self._ask(state[None].copy())[0])

    def _ask(self, states: Array) -> np.ndarray:
        if (free := answer(self._is_free(states), "is_free")).shape != states.shape[:1]:
            raise InputError(f"is_free must return {len(states)} values, got {free.shape}")
        return free > 0

    def fault(self, path: Array) -> Fault | None:
        if fault := bounds_fault(self._space, path):
            return fault
        for edge, (a, b) in enumerate(itertools.pairwise(path if len(path) > 1 else [*path] * 2)):
            steps = int(np.ceil(self._space.distance(a, b) / self.resolution))
            fractions = np.linspace(0, 1, steps + 1)
            if len(blocked := fractions[~self._ask(self._space.interpolate(a, b, fractions))]):
                return Fault("the function is_free rejects a state", None, edge, float(blocked[0]))
        return None
