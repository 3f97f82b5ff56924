"""The memory of a search, kept between queries so that they allocate nothing."""

import ctypes
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.native.random import Random
from mlsbmp.native.structs import F64, I64, POINTER, Struct, table, view
from mlsbmp.planners.core.metric import Metric
from mlsbmp.planners.core.tree import CAPACITY, Tree
from mlsbmp.protocols import Array

MOST_WAYPOINTS = 2 * CAPACITY


class Workspace(Struct):
    """Two trees, the source of their samples, and the path that a kernel last left."""

    _fields_ = (
        ("metric", Metric),
        ("trees", Tree * 2),
        ("random", Random),
        ("samples", I64),  # Drawn so far by this kernel.
        ("last", I64),  # The count of those at which a guided search ends.
        ("learned", I64),  # Waypoints that a sampler proposed.
        ("replaced", I64),  # Its answers that were no numbers.
        ("local_share", F64),  # The share of them that is drawn around a node.
        ("supplies_local", I64),  # If set, those come from Python:
        ("supply_local", ctypes.py_object),  # It writes one as ``supply`` does, if it returns true.
        ("supplied", F64),  # The share of the others that comes from Python.
        ("textbook", I64),  # If set, the trees take turns, and connect by ordinary steps.
        ("stride", F64),  # How many times the usual step one toward a uniform sample may be.
        ("thrift", F64),  # How many times the usual gain a shortcut has to promise.
        ("parts", POINTER(I64)),  # The space's, if ``part_count`` is not zero.
        ("part_count", I64),
        ("supply", ctypes.py_object),  # Writes one to the start of ``path``.
        ("path", POINTER(F64)),
        ("length", I64),
    )
    part_count: int
    waypoints: Array
    shape: tuple[int, int]

    @classmethod
    def borrow(cls, space: Space, seed: int) -> "Workspace":
        d = space.dimension
        width = d if space.flat else space.search_width
        try:
            workspace = _idle[d, width].pop()
        except IndexError:
            waypoints = np.empty((MOST_WAYPOINTS, d))
            workspace = cls(Metric(d), (Tree.empty(d, width), Tree.empty(d, width)))
            workspace.path, workspace.waypoints = view(F64, waypoints), waypoints
            workspace.shape = d, width
        workspace.random.state = seed
        workspace.thrift = workspace.stride = 1.0
        if not space.flat:
            workspace.metric.follow(space, width)
        elif space.is_weighted:
            workspace.metric.weigh(space.weights)
        if space.parts:
            workspace.parts, workspace.part_count = table(I64, space.parts), len(space.parts) - 1
        return workspace

    def draw_from(self, source: Callable[[], Array], share: float) -> None:
        """Take a share of the uniform samples from a function."""
        sample = self.waypoints[0]
        self.supply, self.supplied = lambda: np.copyto(sample, source()), share

    def draw_uniformly(self) -> None:
        """Undo that, and let go of the function."""
        self.supply, self.supplied = lambda: None, 0.0

    def draw_locally_by(self, write: Callable[[Array], bool], share: float) -> None:
        """Leave the samples around nodes to a function, which says whether it has written one."""
        sample = self.waypoints[0]
        self.supply_local, self.supplies_local, self.local_share = lambda: write(sample), 1, share

    def give_back(self) -> None:
        """Leave it for a later query, without keeping a user's objects alive."""
        if self.supplied:
            self.draw_uniformly()
        if self.supplies_local:
            self.supply_local, self.supplies_local = lambda: False, 0
        if self.part_count or self.metric.curved or self.metric.weighted:
            self.part_count = 0
            self.metric.straighten()
        _idle[self.shape].append(self)

    def take_path(self) -> Array:
        return self.waypoints[: self.length].copy()


_idle: dict[tuple[int, int], list[Workspace]] = defaultdict(list)
