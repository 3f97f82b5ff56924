"""What the checks of earlier queries have taught."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from mlsbmp._support.values import whole
from mlsbmp.collision.query_proxy import check_proxy
from mlsbmp.errors import InputError, ModelError
from mlsbmp.geometry.space import Space
from mlsbmp.models.file import ModelFile
from mlsbmp.models.model import Model
from mlsbmp.native.lanes import WIDTH
from mlsbmp.native.structs import F64, I64, POINTER, Struct, reserve, view
from mlsbmp.protocols import Array, Proxy
from mlsbmp.registry import MODELS

MOST_CAPACITY = 1 << 20
_LAYOUT, _HEAD = "outcomes-1", "head_start."
_STATES_PER_PATH, _MOST_WAYPOINTS = 32, 64
_MOST_MISSES = 3


class PathTable(Struct):
    """The last paths for compiled code. Each has room for ``most`` waypoints."""

    _fields_ = (("states", POINTER(F64)), ("lengths", POINTER(I64)), ("most", I64), ("count", I64))
    count: int
    added: int

    @classmethod
    def empty(cls, paths: int, dimension: int) -> "PathTable":
        rows = np.empty((paths, _MOST_WAYPOINTS, dimension))
        table = cls(view(F64, rows), reserve(I64, paths), _MOST_WAYPOINTS)
        table.rows, table.added = rows, 0
        return table

    def add(self, path: Array) -> None:
        """Keep (n, d) waypoints, if need be in place of the oldest."""
        if len(self.rows) and len(path) <= _MOST_WAYPOINTS:
            at, self.added = self.added % len(self.rows), self.added + 1
            self.rows[at, : len(path)], self.lengths[at] = path, len(path)
            self.count = max(self.count, at + 1)


class Experience(Model):
    """What was learned from a script's checks, kept from one query to the next.

    Give it as ``experience=`` to ``attach`` or ``plan``, for any number of setups in one space. It
    holds the states that were found free or blocked, and the last paths. It only decides what is
    checked and sampled first, so one from another scene costs time and never validity.

    Args:
        head_start: A trained ``ClearanceNet``, or any proxy. Each query first searches on it. It is
            left out once three queries in a row have contradicted it.
        capacity: The most states to keep; the oldest give way. With 0 nothing is learned, not even
            during a query.

    Attributes:
        space: The space of its first query, which all others have to share; until then None.
        queries: How many queries it has learned from.
        paths: The (n, d) paths that it has kept, one for every 32 states of its capacity.
    """

    name = role = "experience"
    _table: PathTable | None = None

    def __init__(self, head_start: Proxy | None = None, *, capacity: int = 8192) -> None:
        if head_start is not None and not callable(getattr(head_start, "clearance", None)):
            raise InputError(
                f"a head start is a proxy with clearance(q), not a {type(head_start).__name__}"
            )
        if (capacity := whole(capacity, "capacity")) > MOST_CAPACITY:
            raise InputError(f"capacity must be at most {MOST_CAPACITY}, got {capacity}")
        self.head_start, self.capacity = head_start, capacity
        self.space: Space | None = None
        self.queries = self._misses = 0
        self.paths: list[Array] = []
        self._blocks, self._added = np.empty((2, 0, 0, WIDTH), np.float32), [0, 0]

    def __len__(self) -> int:
        """Return how many states it knows."""
        return int((self._blocks[:, :, -1:] < 1e29).sum())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_table": None}

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return (
            f"Experience({len(self)} states and {len(self.paths)} paths of {self.queries} queries)"
        )

    def check_space(self, space: Space) -> None:
        """Raise a ``ModelError`` unless it may be used in a space."""
        if self.space is not None:
            self.space.require_same(space, "the experience")
        if self.head_start is not None:
            check_proxy(self.head_start, space)

    def outcomes(self, space: Space, width: int) -> Iterator[tuple[np.ndarray, int]]:
        """Return the memory of its blocked and of its free states, with how many each has had."""
        self.check_space(space)
        if self.space is None:
            self.space = Space.described(space.description())
            shape = 2, self.capacity // (2 * WIDTH), width + 1, WIDTH
            self._blocks = np.full(shape, 1e30, np.float32)
        if self._blocks.shape[2] != width + 1:
            raise ModelError("the experience was made for a space with other distances")
        return zip(self._blocks, self._added, strict=True)

    def path_table(self, space: Space) -> PathTable:
        """Return its paths for compiled code, in a space that has been checked."""
        if self._table is None:
            if self.space is None:
                self.outcomes(space, space.dimension)
            self._table = PathTable.empty(self.capacity // _STATES_PER_PATH, space.dimension)
            for path in self.paths:
                self._table.add(path)
        return self._table

    def add(self, path: Array | None, added: list[int] | None = None) -> None:
        """Count a query and keep its path. ``added`` counts what it wrote to the ``outcomes``."""
        self._added, self.queries = added or self._added, self.queries + 1
        if path is not None and 2 < len(path) <= _MOST_WAYPOINTS:
            if self._table is not None:
                self._table.add(path)
            self.paths.append(path.copy())
            del self.paths[: max(len(self.paths) - self.capacity // _STATES_PER_PATH, 0)]

    def similar_paths(self, start: Array, goal: Array, most: int) -> list[Array]:
        """Return the paths whose ends are nearest to two states, each running from the start."""
        if not (self.paths and self.space):
            return []
        paths, space = [*self.paths[::-1], *(path[::-1] for path in self.paths[::-1])], self.space
        ends = space.embedded(np.array([end for path in paths for end in (path[0], path[-1])]))
        wanted = space.embedded(np.array([start, goal]))
        gaps = np.linalg.norm(ends.reshape(-1, *wanted.shape) - wanted, axis=2).sum(axis=1)
        near = 0.5 * np.linalg.norm(wanted[1] - wanted[0])
        return [paths[k] for k in np.argsort(gaps, kind="stable")[:most] if gaps[k] < near]

    @property
    def trusted_head_start(self) -> Proxy | None:
        """The head start, unless it has been contradicted too often."""
        return self.head_start if self._misses < _MOST_MISSES else None

    def judge_head_start(self, held: bool) -> None:
        """Note whether a search on the head start has led to a valid path."""
        self._misses = 0 if held else self._misses + 1

    def to_file(self) -> ModelFile:
        arrays: dict[str, Any] = {
            "outcomes": self._blocks,
            **{f"path.{k}": p for k, p in enumerate(self.paths)},
        }
        details: dict[str, Any] = {
            "space": self.space and self.space.description(),
            "counts": [self.capacity, self.queries, self._misses, len(self.paths), *self._added],
        }
        if self.head_start is not None:
            if not isinstance(self.head_start, Model):
                raise InputError("only a head start that is a Model can be saved with it")
            head = self.head_start.to_file()
            arrays |= {_HEAD + name: array for name, array in head.arrays.items()}
            details["head_start"] = dataclasses.asdict(dataclasses.replace(head, arrays={}))
        return ModelFile(self.name, _LAYOUT, self.command, arrays, details)

    @classmethod
    def from_file(cls, file: ModelFile) -> Self:
        with cls.reading(file, _LAYOUT):
            head: Any = file.details.get("head_start")
            if head is not None:
                arrays = {k.removeprefix(_HEAD): a for k, a in file.arrays.items() if _HEAD in k}
                head = MODELS[head["method"]].from_file(ModelFile(**{**head, "arrays": arrays}))
            counts = [whole(count, "a count") for count in file.details["counts"]]
            made = cls(head, capacity=counts[0])
            _, made.queries, made._misses, paths, blocked, free = counts
            if (described := file.details["space"]) is None:
                return made
            made.space, made._added = Space.described(described), [blocked, free]
            made._blocks = np.array(file.arrays["outcomes"], np.float32, order="C")
            made.paths = [np.array(file.arrays[f"path.{k}"], float) for k in range(paths)]
            shape, d = made._blocks.shape, made.space.dimension
            if shape != (2, made.capacity // (2 * WIDTH), shape[2], WIDTH) or any(
                path.shape[1:] != (d,) or len(path) < 2 or not np.isfinite(path).all()
                for path in made.paths
            ):
                raise ValueError("its arrays have the wrong shapes")
        return made
