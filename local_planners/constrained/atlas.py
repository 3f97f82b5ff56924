"""A manifold's charts during one query, in compiled code. More are fitted where none serves."""

import ctypes
import math
import weakref

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.local_planners.constrained.charts import chart_around
from mlsbmp.local_planners.constrained.manifold import (
    RADIUS,
    Manifold,
    packed,
    row_length,
    unpacked,
)
from mlsbmp.native.calls import RUNNING
from mlsbmp.native.kernels import INT, kernel, routine
from mlsbmp.native.random import normal, uniform
from mlsbmp.native.structs import F64, I64, POINTER, Ptr, Struct, stack_doubles, view
from mlsbmp.planners.core.metric import Metric, distance
from mlsbmp.planners.core.tree import Tree, add_node, nearest
from mlsbmp.protocols import Array
from mlsbmp.verify.constraints import Constraint

_MOST_ADDED = 2048
_HUGE = 1e9
_TRUSTED = 2.0  # A chart serves a valid state within so many radii of its centre,
_MISSED = 0.15  # if the state lies within so many radii of the chart itself.


class Atlas(Struct):
    """The charts of a model, and those that a query adds."""

    _fields_ = (
        ("metric", Metric),
        ("centres", Tree),
        ("rows", POINTER(F64)),  # As ``manifold.packed`` has them.
        ("length", I64),  # The numbers in a row.
        ("learned", I64),  # How many of the rows are the model's.
        ("growing", I64),  # Whether charts may be added.
        ("grow", ctypes.py_object),  # Fits a chart at ``wanted``.
        ("wanted", POINTER(F64)),
    )

    @classmethod
    def of(
        cls, manifold: Manifold | None, constraint: Constraint, space: Space, seed: int
    ) -> "Atlas":
        """Return the atlas for a query.

        A constraint that can project needs no further charts, so its queries share the model's.
        """
        if constraint.projects and manifold is not None:
            if manifold not in _shared:
                _shared[manifold] = cls._holding(manifold.arrays["charts"], space.dimension, 0)
            return _shared[manifold]
        d = space.dimension
        rows = manifold.arrays["charts"] if manifold else np.empty((0, row_length(d)))
        atlas = cls._holding(rows, d, 0 if constraint.projects else _MOST_ADDED)
        if not constraint.projects:
            growth = _Growth(atlas, constraint, RADIUS * space.extent, seed)
            atlas.growing, atlas.grow, atlas.wanted = 1, growth, view(F64, growth.wanted)
        return atlas

    @classmethod
    def _holding(cls, given: Array, d: int, room: int) -> "Atlas":
        given = given[(np.abs(given) < _HUGE).all(axis=1) & (given[:, 1] > 0)]
        rows = np.empty((len(given) + room + 1, given.shape[1]))
        rows[: len(given)] = given
        centres = Tree.empty(d, d, 16 * (len(rows) // 16 + 1))
        atlas = cls(Metric(d), centres, view(F64, rows), rows.shape[1], len(given))
        atlas.owner = rows
        enter(atlas, len(given))
        return atlas


_shared: "weakref.WeakKeyDictionary[Manifold, Atlas]" = weakref.WeakKeyDictionary()


class _Growth:
    """Adds a chart at ``wanted`` to an atlas, when compiled code calls it."""

    def __init__(self, atlas: Atlas, constraint: Constraint, radius: float, seed: int) -> None:
        self._atlas = weakref.ref(atlas)  # The collector cannot see a cycle through a structure.
        self._constraint = Constraint(lambda state: not RUNNING.get()() and constraint(state))
        self._radius = radius
        self.wanted, self._rng = np.empty(atlas.metric.dimension), np.random.default_rng(seed)

    def __call__(self) -> None:
        atlas, centre, d = self._atlas(), self.wanted.copy(), len(self.wanted)
        assert atlas is not None
        rows, count, beside, radius = atlas.owner, atlas.centres.count, None, self._radius
        if count:
            apart = np.linalg.norm(rows[:count, 2 : 2 + d] - centre, axis=1)
            if apart.min() < 3 * (row := rows[apart.argmin()])[1]:
                beside, radius = unpacked(row, d), min(max(row[1], radius / 4), radius)
        chart = chart_around(centre, np.empty((0, d)), radius, self._constraint, self._rng, beside)
        rows[count], atlas.growing = packed(chart), count + 2 < len(rows)
        enter(atlas, count + 1)


@kernel(Atlas, INT)
def enter(atlas: Ptr, count: int) -> None:
    """Index the centres of the first so many rows."""
    for i in range(atlas.centres.count, count):
        add_node(atlas.centres, atlas.metric, atlas.rows + (i * atlas.length + 2), -1)


@routine
def chart_at(atlas: Ptr, state: Ptr) -> tuple[int, float]:
    """Return a valid state's chart and how many radii away that is; or -1 if none fits it."""
    if not atlas.centres.count:
        return -1, math.inf
    metric, placed = atlas.metric, stack_doubles(atlas.metric.dimension)
    chart = nearest(atlas.centres, metric, state)
    row = atlas.rows + chart * atlas.length
    far = distance(metric, state, row + 2) / row[1]
    if far < _TRUSTED:
        onto_chart(atlas, chart, state, placed)
        if not far or distance(metric, state, placed) < _MISSED * row[1]:
            return chart, far
    return -1, math.inf


@routine
def _place(row: Ptr, d: int, u: Ptr, out: Ptr) -> None:
    """Write a chart's state with the tangent coordinates ``u[1:]``. ``u`` has d + 1 entries."""
    k, term = int(row[0]), row + (2 + d + d * d)
    u[0] = 1.0
    for n in range(k, d):
        u[1 + n] = 0.0
    for i in range(k + 1):
        for j in range(i + 1):
            for n in range(d - k):
                u[1 + k + n] += u[i] * u[j] * term[n]
            term += d - k
    for j in range(d):
        out[j] = row[2 + j]
        for i in range(d):
            out[j] += row[1] * u[1 + i] * row[2 + d + i * d + j]


@routine
def onto_chart(atlas: Ptr, chart: int, state: Ptr, out: Ptr) -> None:
    """Write the state of a chart that has the same tangent coordinates as another."""
    row, d = atlas.rows + chart * atlas.length, atlas.metric.dimension
    u = stack_doubles(d + 1)
    for i in range(int(row[0])):
        u[1 + i] = 0.0
        for j in range(d):
            u[1 + i] += (state[j] - row[2 + j]) * row[2 + d + i * d + j] / row[1]
    _place(row, d, u, out)


@routine
def draw_on_chart(atlas: Ptr, random: Ptr, near: Ptr, candidates: int, out: Ptr) -> None:
    """Write a random state on a chart of the model: of some candidates, the nearest to a state."""
    d, best, row = atlas.metric.dimension, math.inf, atlas.rows
    for _ in range(candidates):
        other, total = atlas.rows + int(uniform(random) * atlas.learned) * atlas.length, 0.0
        for k in range(d):
            total += (near[k] - other[2 + k]) ** 2
        if total < best:
            best, row = total, other
    u = stack_doubles(d + 1)
    for i in range(int(row[0])):
        u[1 + i] = normal(random) / math.sqrt(row[0])
    _place(row, d, u, out)
