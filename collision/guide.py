"""A proxy as a planner uses it during one query."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlsbmp.errors import InputError, ModelError
from mlsbmp.native.calls import MotionCheck, python_check
from mlsbmp.protocols import Array, Proxy

_STATES_PER_DIAGONAL = 400
_PATIENCE, _ADVANTAGE = 64, 0.125


class Guide(NamedTuple):
    """What a search and a repair need of a proxy.

    Attributes:
        motion_check: The proxy's verdict on a motion.
        gradient: From (n, d) states to the (n, d) directions in which clearance grows.
        push: The gain in clearance that one step of repair aims at, or 0 if its unit is unknown.
        patience: The samples that the first search on the proxy may draw.
        advantage: The samples that the proxy gets for each that the exact fallback gets.
    """

    motion_check: MotionCheck
    gradient: Callable[[Array], Array]
    push: float
    patience: int
    advantage: float


def central_differences(function: Callable[[Array], Array], q: Array, step: float) -> Array:
    """Return the (n, d) gradients of a batched function, from one call to it."""
    n, d = q.shape
    offsets = np.concatenate([np.eye(d), -np.eye(d)]) * step
    values = function((q[:, None] + offsets).reshape(-1, d)).reshape(n, 2, d)
    with np.errstate(invalid="ignore"):
        return (values[:, 0] - values[:, 1]) / (2 * step)


def python_guide(proxy: Proxy, ends: Array, bounds: Array) -> Guide:
    """Make a guide of any object with ``clearance``, which then scores each edge in one batch.

    The threshold drops from zero until the (n, d) ends of the query pass. NaN counts as blocked.
    """
    if not callable(getattr(proxy, "clearance", None)):
        raise InputError(f"a proxy needs the method clearance(q), which {proxy!r} lacks")
    spacing = float(np.linalg.norm(np.ptp(bounds, axis=1))) / _STATES_PER_DIAGONAL or 1.0

    def clearance(q: Array) -> Array:
        return _shaped(proxy.clearance(q), q.shape[:1], "clearance")

    def gradient(q: Array) -> Array:
        if hasattr(proxy, "gradient"):
            return _shaped(proxy.gradient(q), q.shape, "gradient")
        return central_differences(clearance, q, spacing / 4)

    def is_free(a: Array, b: Array) -> bool:
        count = int(np.linalg.norm(b - a) / spacing) + 1
        fractions = np.arange(1, count + 1)[:, None] / count
        return bool((clearance(a + fractions * (b - a)) > threshold).all())

    lowest = np.fmin.reduce(clearance(ends.copy()))
    threshold = 1.05 * lowest if lowest < 0 else 0.0
    return Guide(python_check(is_free, len(bounds)), gradient, 0.0, _PATIENCE, _ADVANTAGE)


def _shaped(answer: object, shape: tuple[int, ...], method: str) -> Array:
    try:
        values = np.asarray(answer, dtype=float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"the proxy's {method} must be an array of numbers: {error}") from error
    if values.shape not in (shape, (*shape, 1)):
        raise ModelError(f"the proxy's {method} must have the shape {shape}, got {values.shape}")
    return values.reshape(shape)
