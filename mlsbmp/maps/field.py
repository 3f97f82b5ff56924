"""Approximate path lengths from a point to the portals of a grid: the input of the map models.

Dijkstra's algorithm on the portals would overrate lengths, since a path from middle to middle of
portals zigzags. So the search smooths as it goes, as if it dragged a point behind it on a rope: a
portal's distance is how far that point has moved, plus the rope. The rope grows in the open, and is
shortened beside obstacles, where it would cut corners.
"""

import ctypes
import math

import numpy as np

from mlsbmp.maps.blocks import FULL, SIDE, detour
from mlsbmp.maps.portals import Portals, cell_at, region_at
from mlsbmp.native.calls import RUNNING, Clock, spend
from mlsbmp.native.heap import Heap, pop, push
from mlsbmp.native.kernels import BOOL, FLOAT, inline, kernel
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, Ptr, Struct, as_table, reserve

_LONGEST_ROPE = 32.0
_PAY_OUT = 0.9  # The share of the rope and the last step that stays rope.
_HELD = 0.25  # Beside obstacles, the rope is at most this share of the portal's width.


class Mark(Struct):
    """The search's record for one portal."""

    _fields_ = (
        ("cost", F32),
        ("parent", I32),  # -1 if it is reached straight from the source.
        ("beyond", I32),  # The region that it leads into; its complement until it is settled.
        ("x", F32),  # The end of the rope.
        ("y", F32),
    )


class PortalField(Struct):
    """The distances, in cells, from a source at (x, y) to the portals of a grid."""

    _fields_ = (
        ("graph", POINTER(Portals)),
        ("marks", POINTER(Mark)),
        ("order", POINTER(I32)),  # The settled portals, each after its parent.
        ("heap", Heap),
        ("x", F64),
        ("y", F64),
        ("count", I64),
        ("home", I64),  # The source's region.
        ("length", F64),  # The distance to the target, if the search had one.
        ("last", I64),  # The last portal on the way there, or -1.
    )

    @classmethod
    def at(cls, graph: Portals, source: np.ndarray) -> "PortalField":
        """Return a field for a free source, in cells. ``everywhere`` or ``toward`` fills it."""
        tables = reserve(Mark, graph.count), reserve(I32, graph.count)
        heap = Heap.holding(3 * graph.count + 32)
        return cls(ctypes.pointer(graph), *tables, heap, *source.tolist())

    @property
    def mark_table(self) -> np.ndarray:
        """The ``Mark`` of each portal, as a numpy view."""
        return as_table(self.marks, self.graph[0].count)

    @property
    def order_table(self) -> np.ndarray:
        """The indices of the settled portals, each after its parent."""
        return as_table(self.order, self.count)

    def everywhere(self) -> "PortalField":
        """Find the distance to every portal that can be reached, and return the field."""
        spread(self, self, Clock.asking(RUNNING.get()), False, 0.0, 0.0)
        return self

    def toward(self, other: "PortalField", share: float, slack: float) -> "PortalField":
        """Search toward another field's source with A*, and return this field.

        The search covers all routes that are at most ``1 + share`` times the shortest, plus
        ``slack`` cells. If ``other`` has already searched toward this field's source, its distances
        are the heuristic, which makes this search short.
        """
        spread(self, other, Clock.asking(RUNNING.get()), True, share, slack)
        return self


@inline
def apart(x: float, y: float) -> float:
    """Return the length of a vector."""
    return math.sqrt(x * x + y * y)


@inline
def is_open(graph: Ptr, region: int) -> bool:
    """Say whether a region is a whole block with nothing along its sides."""
    area = graph.regions + region
    if area.cells != FULL or area.count != 4:
        return False
    width = 0
    for link in range(area.first, area.first + 4):
        width += graph.portals[graph.links[link]].width
    return width == 4 * SIDE


@inline
def _offer(
    field: Ptr, other: Ptr, aimed: bool, region: int, parent: int, x: float, y: float, hauled: float
) -> None:
    """Relax the portals of a region, from the dragged point (x, y) that has moved ``hauled``."""
    graph, area = field.graph, field.graph.regions + region
    entry = (int(field.y) & 7) * 8 + (int(field.x) & 7)
    if parent >= 0:
        entry = cell_at(graph.portals + parent, region)
    for link in range(area.first, area.first + area.count):
        index = graph.links[link]
        mark, portal = field.marks + index, graph.portals + index
        if mark.beyond >= 0:
            continue
        cost = np.float32(hauled + apart(portal.x - x, portal.y - y))
        if cost < mark.cost and area.cells != FULL:
            cost = np.float32(cost + detour(area.cells, entry, cell_at(portal, region)))
        if cost >= mark.cost or field.heap.count == field.heap.capacity:
            continue
        ahead = 0.0
        if aimed and other.count:
            ahead = other.marks[index].cost
        elif aimed:
            ahead = apart(portal.x - other.x, portal.y - other.y)
        mark.cost, mark.parent = cost, parent
        mark.beyond = ~(portal.before + portal.after - region)
        push(field.heap, cost + ahead, index)


@kernel(PortalField, PortalField, Clock, BOOL, FLOAT, FLOAT)
def spread(field: Ptr, other: Ptr, clock: Ptr, aimed: bool, share: float, slack: float) -> None:
    """Fill in a field: toward the source of ``other`` if ``aimed``, and otherwise everywhere.

    If the clock stops, the field is left as if its source were blocked.
    """
    graph, marks, heap = field.graph, field.marks, field.heap
    for index in range(graph.count):
        marks[index].cost, marks[index].beyond = math.inf, -1
    field.home, target = region_at(graph, field.x, field.y), region_at(graph, other.x, other.y)
    field.count, field.length, field.last, heap.count = 0, math.inf, -1, 0
    region, index, x, y, hauled = field.home, -1, field.x, field.y, 0.0
    while region >= 0:
        spend(clock, int(field.count & 63 == 0))
        if clock.stopped:
            field.home, field.count, field.length, field.last = -1, 0, math.inf, -1
            return
        if aimed and region == target and hauled + apart(other.x - x, other.y - y) < field.length:
            field.length, field.last = hauled + apart(other.x - x, other.y - y), index
        _offer(field, other, aimed, region, index, x, y, hauled)
        region = -1
        longest = field.length * (1 + share) + slack
        while region < 0 and heap.count and heap.entries[0].key <= longest:
            index = pop(heap)
            if marks[index].beyond < 0:
                region = ~marks[index].beyond
        if region >= 0:
            mark, portal = marks + index, graph.portals + index
            x, y = field.x, field.y
            if mark.parent >= 0:
                x, y = float(marks[mark.parent].x), float(marks[mark.parent].y)
            length = apart(portal.x - x, portal.y - y)
            most = _LONGEST_ROPE if is_open(graph, region) else portal.width * _HELD
            rope = min(length * _PAY_OUT, most)
            kept = rope / max(length, 1e-9)
            x, y = portal.x + (x - portal.x) * kept, portal.y + (y - portal.y) * kept
            hauled = mark.cost - rope
            mark.beyond, mark.x, mark.y = region, x, y
            field.order[field.count] = index
            field.count += 1
