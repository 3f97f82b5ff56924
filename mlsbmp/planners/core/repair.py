"""Repairing a path that the proxy accepted and the validator did not."""

import math

import numpy as np

from mlsbmp.collision.query_proxy import QueryProxy
from mlsbmp.planners.core.query import Query
from mlsbmp.planners.core.tree_search import TreeSearch
from mlsbmp.protocols import Array
from mlsbmp.verify.validator import Fault

_STEPS, _DETOURS = 8, 4  # The most gradient steps for one path, and then local searches.
_DETOUR_SAMPLES = 256
_LONGEST_STEP = 0.01  # The longest gradient step, as a share of the space's extent.


def verified(trees: TreeSearch, query_proxy: QueryProxy | None, path: Array) -> Array | None:
    """Offer a path until it is valid, repaired by gradient steps and then by local searches.

    Returns:
        The path that was accepted, if any.
    """
    query, steps, detours = trees.query, _STEPS * trees.bends, _DETOURS
    while fault := query.offer(path):
        if not detours or query.budget.overdue():
            return None
        repaired = _pushed(query, query_proxy, path, fault) if query_proxy and steps else None
        if repaired is None:
            steps, detours = 0, detours - 1
            query.fallbacks += 1
            if (repaired := _with_detour(trees, path, fault.edge)) is None:
                return None
        else:
            steps -= 1
            query.repairs += 1
        query.lap("repair")
        path = repaired
    return path


def _pushed(query: Query, query_proxy: QueryProxy, path: Array, fault: Fault) -> Array | None:
    """Bend the path at its fault, up the proxy's gradient and across the direction of travel."""
    edge, space = fault.edge, query.space
    around = np.clip(fault.fraction + np.array([0, -1e-3, 1e-3]), 0.0, 1.0)
    contact, behind, ahead = space.interpolate(path[edge], path[edge + 1], around)
    slope, travel = query_proxy.gradient(contact[None].copy())[0], ahead - behind
    if not (np.isfinite(slope).all() and travel.any()):
        return None
    across = slope - travel * (slope @ travel / (travel @ travel))
    if not 1e-9 < (size := math.hypot(*across)) < math.inf:
        return None
    longest = _LONGEST_STEP * space.extent
    step = min(query_proxy.push / size, longest) if query_proxy.push else longest

    # A contact beside a waypoint moves that waypoint, instead of crowding it with a new one.
    nearest = edge + round(fault.fraction)
    if 0 < nearest < len(path) - 1 and math.dist(contact, path[nearest]) < 2 * step:
        before, after, contact = path[:nearest], path[nearest + 1 :], path[nearest]
    else:
        before, after = path[: edge + 1], path[edge + 1 :]
    return np.concatenate([before, space.clipped(contact[None] + across * (step / size)), after])


def _with_detour(trees: TreeSearch, path: Array, edge: int) -> Array | None:
    """Search on exact checks from the start of a faulty edge to the next valid waypoint."""
    validator = trees.query.validator
    later = (i for i in range(edge + 1, len(path)) if validator.state_fault(path[i]) is None)
    if (rejoin := next(later, None)) is None:
        return None
    detour = trees.join(validator.motion_check, path[[edge, rejoin]], 1, _DETOUR_SAMPLES)
    if detour is None:
        return None
    detour = trees.shortened(validator.motion_check, detour, "repair")
    return np.concatenate([path[:edge], detour, path[rejoin + 1 :]])
