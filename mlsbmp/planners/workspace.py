"""The memory of a search, kept between queries so that they allocate nothing."""

from collections import defaultdict

import numpy as np

from mlsbmp.native.structs import F64, I64, POINTER, Struct, view
from mlsbmp.planners.tree import CAPACITY, Random, Tree
from mlsbmp.protocols import Array

MOST_WAYPOINTS = 2 * CAPACITY


class Workspace(Struct):
    """Two trees, and the path that a kernel last left."""

    _fields_ = (
        ("dimension", I64),
        ("trees", Tree * 2),
        ("random", Random),
        ("samples", I64),  # Drawn so far in this query.
        ("path", POINTER(F64)),
        ("length", I64),
    )
    waypoints: Array

    @classmethod
    def borrow(cls, dimension: int, seed: int) -> "Workspace":
        try:
            workspace = _idle[dimension].pop()
        except IndexError:
            waypoints = np.empty((MOST_WAYPOINTS, dimension))
            workspace = cls(dimension, (Tree.empty(dimension), Tree.empty(dimension)))
            workspace.path, workspace.waypoints = view(F64, waypoints), waypoints
        workspace.random.state, workspace.samples = seed, 0
        return workspace

    def give_back(self) -> None:
        _idle[self.dimension].append(self)

    def take_path(self) -> Array:
        return self.waypoints[: self.length].copy()


_idle: dict[int, list[Workspace]] = defaultdict(list)
