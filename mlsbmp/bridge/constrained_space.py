"""OMPL's constrained spaces, as the planners of a script move in them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ompl import base as ob

from mlsbmp.bridge.interceptor import CheckerInterceptor, validator_in_force
from mlsbmp.bridge.spaces import AmbientSpace, OmplSpace
from mlsbmp.collision.query_proxy import ProxyScorer
from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array, Proxy


class ConstrainedSpace(AmbientSpace):
    """A projected, atlas or tangent-bundle space. Its samples lie on the constraint's manifold.

    As in OMPL, distance is that of the R^n around the manifold. ``interpolate`` projects the
    straight line, which is close to OMPL's motion; ``geodesic`` gives that motion itself.
    """

    def __init__(self, si: Any, sets_up: bool = True) -> None:
        super().__init__(si, sets_up)
        self.flat = self.is_product = False
        self.compiled, self.straight = None, self.dimension

    @property
    def resolution(self) -> float:
        return self._constrained.getDelta()

    def _stored_in(self, space: Any) -> Any:
        self._constrained = space
        return super()._stored_in(space)

    def write(self, state: Any, values: Any) -> Any:
        self.si.copyState(state, super().write(state, values))  # Which drops its old chart too.
        return state

    def projected(self, q: Array) -> Array:
        """Return (n, d) states moved onto the manifold. Where that fails, a state stays."""
        moved = np.array(q, dtype=float, order="C")
        for state, before in zip(moved, q, strict=True):
            if not (self.constraint.project(state) and np.isfinite(state).all()):
                state[:] = before
        return moved

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self.clipped(super().sample(n, rng))

    def clipped(self, q: Array) -> Array:
        return super().clipped(self.projected(q))

    def distance(self, a: Array, b: Array) -> float:
        return Space.distance(self, a, b)

    def interpolate(self, a: Array, b: Array, fractions: Any) -> Array:
        return self.projected(Space.interpolate(self, a, b, fractions))

    def geodesic(self, interceptor: CheckerInterceptor, a: Array, b: Array) -> Array | None:
        """Return the states that OMPL checks along a motion, with both ends. None is checked.

        Returns:
            (n, d) states; or None if OMPL finds no way along the manifold.
        """
        with interceptor.answered_by(walk := _Walk(self)):
            arrives = validator_in_force(self.si).checkMotion(self.to_state(a), self.to_state(b))
        return np.array([a, *walk.states, b]) if arrives else None


class _Walk:
    """Accepts every state, and keeps its numbers."""

    def __init__(self, space: ConstrainedSpace) -> None:
        self._read, self.states = space.read, list[list[float]]()

    def state_valid(self, state: Any) -> bool:
        self.states.append(self._read(state))
        return True

    def motion_valid(self, a: Any, b: Any, exact: Callable[[Any, Any], Any]) -> bool:
        return bool(exact(a, b))

    def sample_valid(self, state: Any, uniform: Any) -> bool:
        return bool(uniform.sample(state))


class _GeodesicScorer(ProxyScorer):
    """Scores a motion on the states that the script's checker would be asked about."""

    def __init__(
        self, proxy: Proxy, space: ConstrainedSpace, ends: Array, interceptor: CheckerInterceptor
    ) -> None:
        super().__init__(proxy, space, ends)
        self._geodesic, self._interceptor = space.geodesic, interceptor

    def motion_free(self, a: Array, b: Array) -> bool:
        states = self._geodesic(self._interceptor, a, b)
        return states is not None and self._all_free(states)


def is_constrained(si: Any) -> bool:
    """Say whether a ``SpaceInformation`` is that of one of OMPL's constrained spaces."""
    return isinstance(si.getStateSpace(), ob.ConstrainedStateSpace)


def script_space(si: Any) -> OmplSpace:
    """Return the space in which a script's own planner moves, be it constrained or not."""
    return ConstrainedSpace(si) if is_constrained(si) else OmplSpace(si)


def scorer_in(
    space: OmplSpace, proxy: Proxy, ends: Array, interceptor: CheckerInterceptor | None
) -> ProxyScorer:
    """Return a proxy's verdicts on the motions of a script's space, relaxed around (n, d) ends."""
    if isinstance(space, ConstrainedSpace) and interceptor:
        return _GeodesicScorer(proxy, space, ends, interceptor)
    return ProxyScorer(proxy, space, ends)
