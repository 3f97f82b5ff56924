"""The roadmap of the lazy planners, with a record of what was blocked in the training worlds."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlsbmp._support.values import whole
from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.models.file import ModelFile
from mlsbmp.models.model import Model
from mlsbmp.protocols import Array

MAX_NODES, MAX_WORLDS = 100_000, 1024
_AT_ONCE = 256  # The nodes whose neighbours are found between two looks at the clock.


def usual_nodes(space: Space) -> int:
    """Return how many nodes a roadmap starts with by default."""
    return 1000 if space.dimension <= 3 else 2000


def neighbour_count(space: Space) -> int:
    return min(10 + space.dimension, 24)


def spread(space: Space, count: int, rng: np.random.Generator) -> Array:
    """Return states that cover a space evenly: Roberts's additive sequence, at a random shift."""
    if space.rotations:
        return space.sample(count, rng)
    ratio, (low, high) = 2.0, space.bounds.T
    for _ in range(32):
        ratio = (1 + ratio) ** (1 / (space.dimension + 1))
    strides = ratio ** -np.arange(1.0, space.dimension + 1)
    shares = (rng.random(space.dimension) + np.arange(count)[:, None] * strides) % 1
    return space.wrapped(low + (high - low) * shares)


def edges_to(
    points: Array, first: int, k: int, should_stop: Callable[[], bool] = lambda: False
) -> np.ndarray:
    """Return (m, 2) edges from each point from ``first`` on to its k nearest, each once."""
    k, new = min(k + 1, len(points)), np.arange(first, len(points))
    if 0 < len(new) <= 4:
        far = [np.einsum("ij,ij->i", *[points - points[i]] * 2) for i in new]
        near = np.argpartition(far, k - 1, axis=1)[:, :k]
    else:
        from scipy.spatial import KDTree  # Kept off the start-up of other planners.

        tree, parts = KDTree(points), [np.empty((0, k), int)]
        for at in range(first, len(points), _AT_ONCE):
            if not should_stop():
                parts.append(tree.query(points[at : at + _AT_ONCE], np.arange(k) + 1, eps=0.2)[1])
        near = np.concatenate(parts)
    sources = new[: len(near), None]
    keys = np.maximum(sources, near) * len(points) + np.minimum(sources, near)
    keys = np.unique(keys[sources != near])
    return np.column_stack(np.divmod(keys, len(points))).astype(np.int32)


class LazyRoadmap(Model):
    """A roadmap for ``lazy-prm`` and ``stroll``. It holds no obstacles, so it serves any scene.

    A new one is empty, and is laid out by its first query. A query that finds no path in it makes
    it denser; if that helps, it stays so.

    Args:
        size: How many nodes it starts with. By default 1,000, or 2,000 in over three dimensions.

    Attributes:
        nodes: Its (n, d) states.
        edges: (m, 2) indices of nodes.
        blocked: If a policy was trained on it, a column for each training world, and a row for each
            node and then each edge of that time. An entry is 1 where that was blocked; an edge
            whose node was blocked has 0.

    Raises:
        InputError: If the size is not from 2 to 100,000.
    """

    name = "lazy-roadmap"
    role = "roadmap"
    planner = "stroll"
    layout = "edges-1"

    def __init__(self, size: int | None = None) -> None:
        if size is not None and not 2 <= whole(size, "size") <= MAX_NODES:
            raise InputError(f"a roadmap has 2 to {MAX_NODES:,} nodes, got {size}")
        self.nodes, self.edges = np.empty((0, 0)), np.empty((0, 2), np.int32)
        self.blocked, self.known_nodes = np.empty((0, 0), np.uint8), 0
        self.size = size
        self.space: Any = None  # As ``Space.description`` gives it.
        self.robot: str | None = None
        self._lengths: dict[Any, Array] = {}  # Copies share it.

    @property
    def is_empty(self) -> bool:
        """Whether it has yet to be laid out."""
        return not len(self.nodes)

    def lay_out(self, space: Space, robot: Any, seed: int, paths: Sequence[Array] = ()) -> None:
        """Replace its nodes and edges by those of some paths, and by evenly spread states.

        Args:
            space: The space to cover.
            robot: What identifies the robot, or None.
            seed: For the spread states.
            paths: (n, d) waypoints, whose states and edges it is to have.
        """
        states = np.concatenate([np.empty((0, space.dimension)), *paths])
        given, index = np.unique(states, axis=0, return_inverse=True)
        breaks = np.cumsum([*map(len, paths)], dtype=int)[:-1] - 1
        steps = np.delete(np.column_stack([index[:-1], index[1:]]), breaks, 0)
        count = (self.size or usual_nodes(space)) - len(given)
        nodes = np.vstack([given, spread(space, count, np.random.default_rng(seed))])
        edges = edges_to(space.embedded(nodes), 0, neighbour_count(space))
        if len(steps := np.sort(steps[steps[:, 0] != steps[:, 1]])[:, ::-1]):
            edges = np.unique(np.concatenate([edges, steps]), axis=0).astype(np.int32)
        self.edges = edges
        self.nodes, self.space, self.robot = nodes, space.description(), robot

    def check_fits(self, space: Space, robot: Any) -> None:
        """Raise a ``ModelError`` for another robot or space.

        The bounds may differ a little, as those of maps do.
        """
        if None not in (robot, self.robot) and robot != self.robot:
            raise ModelError(f"the roadmap was made for {self.robot}, not for {robot}")
        stored = Space.described(self.space)
        if robot is not None and robot == self.robot:
            return  # A continuous joint's bounds follow the query.
        if stored.dimension == space.dimension:
            lows, highs = np.sort([stored.bounds, space.bounds], axis=0).transpose(2, 0, 1)
            if (highs[0] - lows[1] >= 0.4 * (highs[1] - lows[0])).all():
                stored.bounds = space.bounds
        stored.require_same(space, "the roadmap")

    def lengths(self, space: Space, nodes: Array, edges: np.ndarray) -> Array:
        """Return the (m, 2) lengths, forth and back, of the roadmap's edges and any further."""
        probes = self.nodes[self.edges[:: max(len(self.edges) // 8, 1)]]
        key = *(space.distance(*pair) for pair in probes), len(self.edges)

        def measured(some: np.ndarray) -> Array:
            both = [(space.distance(a, b), space.distance(b, a)) for a, b in nodes[some]]
            return np.reshape(both, (-1, 2))

        # The key has some lengths, as a car's turning radius is no part of a space's description.
        if (known := self._lengths.get(key)) is None:
            self._lengths.clear()
            known = self._lengths[key] = measured(self.edges)
        return np.concatenate([known, measured(edges[len(self.edges) :])])

    def copy(self) -> "LazyRoadmap":
        """Return a roadmap that can grow without changing this one."""
        twin = LazyRoadmap()
        vars(twin).update(vars(self))  # Its arrays are replaced, and never changed.
        return twin

    def parts(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return the arrays and the details of its file."""
        arrays: dict[str, np.ndarray] = {"nodes": self.nodes, "edges": self.edges}
        arrays["blocked"] = np.packbits(self.blocked, axis=1)
        details = {name: getattr(self, name) for name in ("size", "space", "robot", "known_nodes")}
        return arrays, {**details, "worlds": self.blocked.shape[1]}

    @classmethod
    def from_parts(cls, arrays: Any, details: dict[str, Any]) -> "LazyRoadmap":
        """Return the roadmap that ``parts`` described.

        Raises:
            ValueError: If the parts do not fit each other. Compiled code relies on them unchecked.
        """
        new, worlds = cls(details["size"]), int(details["worlds"])
        new.space, new.robot = details["space"], details["robot"]
        new.nodes, new.edges = arrays["nodes"].astype(float), arrays["edges"].astype(np.int32)
        new.known_nodes, (n, d) = int(details["known_nodes"]), new.nodes.shape
        if not (
            d == (new.space is not None and Space.described(new.space).dimension)
            and np.isfinite(new.nodes).all()
            and new.edges.shape[1:] == (2,)
            and ((new.edges >= 0) & (new.edges < n)).all()
            and 0 <= worlds <= MAX_WORLDS
            and arrays["blocked"].shape[1:] == (math.ceil(worlds / 8),)
            and 0 <= new.known_nodes <= n
            and 0 <= len(arrays["blocked"]) - new.known_nodes <= len(new.edges)
        ):
            raise ValueError("its nodes, edges and worlds do not fit each other")
        if worlds:
            new.blocked = np.unpackbits(arrays["blocked"], axis=1, count=worlds)
        return new

    def to_file(self) -> ModelFile:
        return ModelFile(self.name, self.layout, "mlsbmp.LazyRoadmap", *self.parts())

    @classmethod
    def from_file(cls, file: ModelFile) -> "LazyRoadmap":
        with cls.reading(file, cls.layout):
            return cls.from_parts(file.arrays, file.details)

    def __repr__(self) -> str:
        counts = len(self.nodes), len(self.edges), self.blocked.shape[1]
        return "LazyRoadmap({} nodes, {} edges, {} worlds)".format(*counts)
