"""``getPlannerData`` for a graph that the user's checker has not seen.

The graph is checked when it is asked for, so a script that never asks pays nothing.
"""

import functools
import inspect
import weakref
from typing import Any

from ompl import base as ob

# By the id of the planner, which cannot be given an attribute or another class.
_unverified: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def drop_invalid(data: Any) -> None:
    """Remove each state and edge of a ``PlannerData`` that its space's checks reject."""
    si = data.getSpaceInformation()
    states = [data.getVertex(k).getState() for k in range(data.numVertices())]
    invalid = {k for k, state in enumerate(states) if not si.isValid(state)}
    for a, state in enumerate(states):
        for b in data.getEdges(a):
            if a in invalid or b in invalid or not si.checkMotion(state, states[b]):
                data.removeEdge(a, b)
    for k in sorted(invalid, reverse=True):  # Removing one renumbers those after it.
        data.removeVertexByIndex(k)


def mark(planner: Any, kind: type, owner: object | None) -> None:
    """Have a stock planner's own ``getPlannerData`` drop what is invalid, while an owner lives.

    Args:
        planner: The planner.
        kind: The class of OMPL's that it is, or is derived from.
        owner: Something that holds the planner; or None if its graph is verified again.
    """
    if owner is None:
        _unverified.pop(id(planner), None)
    elif kind is not ob.Planner:  # OMPL aborts if a planner in Python has that method replaced.
        _wrap_getter(kind)
        _unverified[id(planner)] = owner


def is_marked(planner: Any) -> bool:
    """Say whether a planner's own ``getPlannerData`` drops what is invalid."""
    return id(planner) in _unverified


@functools.cache
def _wrap_getter(kind: Any) -> None:
    """Planners that are not marked behave as before."""
    original = inspect.unwrap(kind.getPlannerData)  # A base class's may be wrapped already.

    @functools.wraps(original)
    def getPlannerData(self: Any, data: Any) -> None:
        original(self, data)
        if is_marked(self):
            drop_invalid(data)

    kind.getPlannerData = getPlannerData
