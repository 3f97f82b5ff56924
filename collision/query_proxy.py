"""A proxy as a planner uses it during one query."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsbmp._support.values import answer
from mlsbmp.errors import InputError, ModelError, shown
from mlsbmp.geometry.space import Space
from mlsbmp.native.calls import MotionCheck, python_check
from mlsbmp.protocols import Array, Proxy, shortcut_of

_PATIENCE, _ADVANTAGE = 256, 1.0
_RELAXED = (
    0.08  # How far from a start or goal the relaxation reaches, as a share of the space's extent.
)


class QueryProxy(NamedTuple):
    """What a search and a repair need of a proxy.

    Attributes:
        motion_check: The proxy's verdict on a motion.
        gradient: From (n, d) states to the (n, d) directions in which clearance grows.
        push: The gain in clearance that one step of repair aims at, or 0 if its unit is unknown.
        patience: The samples that the first search on the proxy may draw.
        advantage: The samples that the proxy gets for each that the exact fallback gets.
        relax: Makes the proxy accept more (n, d) ends.
        slider: If it can, returns a kernel that moves a state within some (d, 2) bounds a step
            toward another, along the obstacles; see ``sliding_search``.
    """

    motion_check: MotionCheck
    gradient: Callable[[Array], Array]
    push: float
    patience: int
    advantage: float
    relax: Callable[[Array], None]
    slider: Callable[[Array], MotionCheck] | None = None


def central_differences(function: Callable[[Array], Array], q: Array, step: float) -> Array:
    """Return the (n, d) gradients of a batched function, from one call to it."""
    n, d = q.shape
    offsets = np.concatenate([np.eye(d), -np.eye(d)]) * step
    values = function((q[:, None] + offsets).reshape(-1, d)).reshape(n, 2, d)
    with np.errstate(invalid="ignore"):
        return (values[:, 0] - values[:, 1]) / (2 * step)


def check_proxy(proxy: object, space: Space) -> None:
    """Refuse what is no proxy, or was made for another space."""
    if not callable(getattr(proxy, "clearance", None)):
        raise InputError(f"a proxy needs the method clearance(q), which {shown(proxy)} lacks")
    if callable(check := getattr(proxy, "check_space", None)):
        check(space)


class ProxyScorer:
    """The verdicts of any object with ``clearance``, which gets each motion in one batch.

    Free is what lies above the proxy's ``threshold``, or zero if it has none; NaN is blocked.
    Around each of the (n, d) ``ends``, which are known to be free, the threshold dips as need be.
    """

    def __init__(self, proxy: Proxy, space: Space, ends: Array) -> None:
        check_proxy(proxy, space)
        self._proxy, self._space = proxy, space
        self.threshold = float(getattr(proxy, "threshold", 0.0))
        self._relaxed, self._dips = space.embedded(ends[:0]), np.empty(0)
        self.relax(ends)

    def relax(self, ends: Array) -> None:
        values = self.clearance(ends.copy()) - self.threshold if len(ends) else np.empty(0)
        blocked = np.isfinite(values) & (values < 0)
        self._relaxed = np.concatenate([self._relaxed, self._space.embedded(ends[blocked])])
        self._dips = np.concatenate([self._dips, 1.25 * values[blocked]])

    def clearance(self, q: Array) -> Array:
        return _shaped(self._proxy.clearance(q), q.shape[:1], "clearance")

    def gradient(self, q: Array) -> Array:
        if hasattr(self._proxy, "gradient"):
            return _shaped(self._proxy.gradient(q), q.shape, "gradient")
        return central_differences(self.clearance, q, self._space.spacing / 4)

    def state_free(self, q: Array) -> bool:
        return self._all_free(q[None])

    def motion_free(self, a: Array, b: Array) -> bool:
        return self._all_free(self._space.along(a, b))

    def for_query(self) -> QueryProxy:
        check = python_check(self.motion_free, self._space.dimension)
        return QueryProxy(check, self.gradient, 0.0, _PATIENCE, _ADVANTAGE, self.relax)

    def _all_free(self, q: Array) -> bool:
        values = self.clearance(q.copy()) - self.threshold
        if (lowest := values.min()) > 0:
            return True
        if not (len(self._dips) and lowest > self._dips.min()):
            return False
        apart = np.linalg.norm(self._space.embedded(q)[:, None] - self._relaxed, axis=2)
        dips = self._dips * np.maximum(1 - (apart / (_RELAXED * self._space.extent)) ** 2, 0.0)
        return bool((values > dips.min(axis=1)).all())


def query_proxy_of(proxy: Proxy, space: Space, ends: Array) -> QueryProxy:
    """Return a proxy for one query: its own ``for_query(ends)``, or else calls of ``clearance``."""
    if for_query := shortcut_of(proxy, "for_query", "clearance"):
        return for_query(ends)
    return ProxyScorer(proxy, space, ends).for_query()


def _shaped(given: object, shape: tuple[int, ...], method: str) -> Array:
    values = answer(given, f"the proxy's {method}")
    if values.shape not in (shape, (*shape, 1)):
        raise ModelError(f"the proxy's {method} must have the shape {shape}, got {values.shape}")
    return values.reshape(shape)
