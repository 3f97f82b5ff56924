"""A user's black-box checker, with the things that move in it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, numbers
from mlsbmp.bridge.spaces import Layout, OmplSpace, space_information
from mlsbmp.bridge.user_checker import checker_function
from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array

MAX_MOVABLE = 64
_POSE_SIZES = (2, 3, 7)


class Cell:
    """A work cell to train on: your validity checker, and how to arrange its movable obstacles.

    It is a source for ``clearance-net``, ``cost-to-go`` and ``stroll``.

    Args:
        checker: A ``SimpleSetup`` or ``SpaceInformation``; or a function of one (d,) state that
            returns a bool, true if free, or a float distance, positive if free.
        space: For a function: (d, 2) bounds, a ``SimpleSetup`` or a ``SpaceInformation``.
        draw_poses: Given a numpy generator, returns random poses of the movable obstacles: a row
            each, of x, y; of x, y, z; or of x, y, z and a quaternion x, y, z, w.
        move: Given such poses, puts the checker's obstacles there.
        draw_query: Given a generator, returns a typical start and goal; blocked ones are passed
            over. By default they are uniform.
    """

    def __init__(
        self,
        checker: Any,
        space: Any = None,
        *,
        draw_poses: Callable[[np.random.Generator], Any] | None = None,
        move: Callable[[Array], object] | None = None,
        draw_query: Callable[[np.random.Generator], Any] | None = None,
    ) -> None:
        if (draw_poses is None) != (move is None):
            raise InputError("movable obstacles need both draw_poses and move")
        for what, given in (("draw_poses", draw_poses), ("move", move), ("draw_query", draw_query)):
            if not (given is None or callable(given)):
                raise InputError(f"{what} must be a function, got {given!r}")
        if callable(checker) and space is None:
            raise InputError("a function needs its space: give mlsbmp.Cell(function, bounds)")
        if not callable(checker) and space is not None:
            raise InputError("give a space only with a function; OMPL's objects have their own")
        self._draw_poses, self._move, self._draw_query = draw_poses, move, draw_query
        self.is_ompls = space is None
        if isinstance(space, list | tuple | np.ndarray):
            self.space, self._ask = Space.within(space), checker
        else:
            self.space = states = OmplSpace(space_information(checker if space is None else space))
            self._ask = checker
            if space is None:
                self._test = test = checker_function(checker)
                state = states.si.allocState()
                self._ask = lambda q: bool(test(states.write(state, q)))
        self.pose_shape: tuple[int, ...] = (0, 3)
        if draw_poses:
            drawn = draw_poses(np.random.default_rng(0))
            self.pose_shape = numbers(drawn, (None, None), "the poses", FARTHEST).shape
            if self.pose_shape[1] not in _POSE_SIZES or not 0 < self.pose_shape[0] <= MAX_MOVABLE:
                wanted = f"1 to {MAX_MOVABLE} rows of 2, 3 or 7 numbers"
                raise InputError(f"the poses must be {wanted}, got the shape {self.pose_shape}")

    def poses(self, rng: np.random.Generator) -> Array:
        """Return random poses of the movable obstacles, a row each."""
        drawn = self._draw_poses(rng) if self._draw_poses else np.empty(self.pose_shape)
        return numbers(drawn, self.pose_shape, "the poses", FARTHEST)

    def arrange(self, poses: Array) -> None:
        """Put the checker's movable obstacles at some poses."""
        if self._move:
            self._move(poses.copy())

    def query(self, rng: np.random.Generator) -> Array:
        """Return a (2, d) start and goal, which may be blocked."""
        if self._draw_query is None:
            return self.space.sample(2, rng)
        ends = self._draw_query(rng)
        return numbers(ends, (2, self.space.dimension), "the start and goal", FARTHEST)

    def state_test(self, layout: Layout) -> Callable[[Any], bool]:
        """Return the checker as a function of OMPL's states, which a layout reads if need be."""
        if self.is_ompls:
            test = self._test
            return lambda state: bool(test(state))
        ask, read = self._ask, layout.read
        return lambda state: bool(ask(np.array(read(state))) > 0)

    def measure(self, q: Array) -> float:
        """Return a state's clearance. A checker that gives bools has +inf for free, else -inf."""
        found = np.asarray(self._ask(q.copy()))
        if found.size != 1 or found.dtype.kind not in "biuf" or np.isnan(found):
            raise InputError(f"the checker must return a bool or a distance, got {found!r} at {q}")
        if found.dtype.kind == "f":
            return float(found.item())
        return np.inf if found > 0 else -np.inf
