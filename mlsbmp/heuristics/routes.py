"""The inputs of ``MapCostNet``: a summary of the route to each portal of a map."""

import math

import numpy as np

from mlsbmp.maps.blocks import FULL, detour
from mlsbmp.maps.field import PortalField, apart, is_open
from mlsbmp.maps.portals import cell_at
from mlsbmp.native.kernels import SINGLES, kernel
from mlsbmp.native.structs import Ptr, data

_SUMS = 11
INPUTS = _SUMS + 2


def route_inputs(field: PortalField) -> np.ndarray:
    """Return (n, INPUTS) numbers for the portals in ``field.order``."""
    rows = np.empty((field.count, INPUTS), np.float32)
    describe_routes(field, np.empty((field.graph[0].count, _SUMS), np.float32), rows)
    return rows


@kernel(PortalField, SINGLES, SINGLES)
def describe_routes(field: Ptr, sums: np.ndarray, rows: np.ndarray) -> None:
    """Add up, along each route, the kinds of step at which the rough distance goes wrong."""
    graph, marks = field.graph, field.marks
    for i in range(field.count):
        index = field.order[i]
        mark, portal, total = marks + index, graph.portals + index, data(sums) + index * _SUMS
        for k in range(_SUMS):
            total[k] = sums[mark.parent, k] if mark.parent >= 0 else 0.0
        if mark.parent >= 0:
            before, entry = marks + mark.parent, graph.portals + mark.parent
            region, x, y = graph.regions + before.beyond, portal.x - entry.x, portal.y - entry.y
            # How far it turns from the route's last straight leg, from 0 to 2.
            leg_x, leg_y = entry.x - before.x, entry.y - before.y
            turn = 1 - (x * leg_x + y * leg_y) / (apart(x, y) * apart(leg_x, leg_y) + 1e-9)
            kind = 0 if is_open(graph, before.beyond) else 1 if region.cells == FULL else 2
            total[kind] += 1
            total[3 + kind] += turn * (0.5 + (kind < 2) * 0.5)
            total[6] += turn * entry.width / 8
            total[7] += 1 / portal.width
            if kind == 2:
                enters, leaves = cell_at(entry, before.beyond), cell_at(portal, before.beyond)
                extra = detour(region.cells, enters, leaves)
                total[8] += extra
                total[9] += extra > 0
                total[10] += region.count / 4
        scale = 8 / (mark.cost + 8)
        for k in range(_SUMS):
            rows[i, k] = total[k] * scale
        straight = apart(portal.x - field.x, portal.y - field.y)
        rows[i, _SUMS] = math.sqrt(max(1 - straight / (mark.cost + 1e-9), 0.0))
        rows[i, _SUMS + 1] = math.sqrt(scale)
