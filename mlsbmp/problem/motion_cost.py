"""The interface of a cost other than length."""

import itertools
from abc import ABC, abstractmethod

from mlsbmp.native.calls import MotionCheck, python_move
from mlsbmp.protocols import Array


class MotionCost(ABC):
    """What a problem's motions cost. Results report it, and optimal planners lower it.

    A subclass has to define ``of_motion``. No motion may cost less than its length.
    """

    @abstractmethod
    def of_motion(self, a: Array, b: Array) -> float:
        """Return the cost of the motion from one (d,) state to another."""

    def of_path(self, path: Array) -> float:
        """Return the cost of (n, d) waypoints."""
        return sum(itertools.starmap(self.of_motion, itertools.pairwise(path)), 0.0)

    def compiled(self, dimension: int) -> MotionCheck:
        """Return a kernel that takes both states in one array, and writes the cost at index 0."""

        def answer(ends: Array) -> bool:
            ends[0] = self.of_motion(*ends.reshape(2, dimension).copy())
            return True

        return python_move(answer, 2 * dimension)

    def improved(self, path: Array, shortened: Array) -> Array:
        """Return a valid path that costs no more than one, given that one shortened by length."""
        return min(shortened, path, key=self.of_path)
