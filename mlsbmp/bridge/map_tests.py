"""The map's verifier as functions of OMPL's states, with as little Python as can be."""

from collections.abc import Callable
from typing import Any

from mlsbmp.verify.map_verifier import MapVerifier


def map_tests(verifier: MapVerifier) -> tuple[Callable[[Any], bool], Callable[[Any, Any], bool]]:
    """Return a test of a state, and one of the motion from a valid state to another."""
    joins = verifier.joins

    def point_free(state: Any) -> bool:
        x, y = state[0], state[1]
        return joins(x, y, 0.0, x, y, 0.0)

    def line_free(a: Any, b: Any) -> bool:
        return joins(a[0], a[1], 0.0, b[0], b[1], 0.0)

    def pose_free(state: Any) -> bool:
        x, y, yaw = state.getX(), state.getY(), state.getYaw()
        return joins(x, y, yaw, x, y, yaw)

    def curve_free(a: Any, b: Any) -> bool:
        return joins(a.getX(), a.getY(), a.getYaw(), b.getX(), b.getY(), b.getYaw())

    return (point_free, line_free) if verifier.space.flat else (pose_free, curve_free)
