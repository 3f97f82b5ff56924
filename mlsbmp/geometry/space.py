"""A state space, as rows of numbers."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from mlsbmp._support.values import FARTHEST, numbers
from mlsbmp.errors import InputError, ModelError
from mlsbmp.protocols import Array

_STATES_PER_EXTENT = 100
DISTANCE, BLEND, EMBED = range(3)
"""The requests that a compiled planner can make of a space's ``compiled`` kernel."""


class Space:
    """A box in R^d. ``bridge.OmplSpace`` extends it to spaces with angles and rotations.

    A state is the numbers of its parts in OMPL's order: SE2 is x, y, yaw, and SE3 is x, y, z and a
    quaternion x, y, z, w.

    Attributes:
        bounds: (d, 2) limits: -pi to pi for an angle, -1 to 1 for a quaternion's numbers.
        dimension: d, the number of values in a state.
        angles: The columns that wrap around.
        rotations: The first column of each quaternion.
        weights: (d,) factors by which the columns count toward distance.
        flat: Whether motions are straight lines, and their length is Euclidean.
        is_weighted: Whether a flat space's lengths are taken after multiplying by ``weights``.
        compiled: For a space that is not flat, a kernel that measures, interpolates and embeds its
            states, and that kernel's first argument; None if there is no such kernel.
        is_product: Whether it is not flat, but a product of R^n, SO2 and SO3, as SE3 is.
        parts: The columns at which a state divides into parts that shortening also straightens one
            at a time, such as a position and a rotation; with 0 and d. By default there are none.
    """

    angles: tuple[int, ...] = ()
    rotations: tuple[int, ...] = ()
    flat = True
    compiled: tuple[Any, Any] | None = None
    is_product = is_weighted = False
    parts: tuple[int, ...] = ()

    def __init__(self, bounds: Array) -> None:
        self.bounds, self.dimension, self.weights = bounds, len(bounds), np.ones(len(bounds))

    @staticmethod
    def within(bounds: Any) -> "Space":
        """Return the box with a user's (d, 2) bounds."""
        box = numbers(bounds, (None, 2), "the bounds", 2 * FARTHEST)  # A map reaches past it.
        if not (len(box) and (box[:, 0] <= box[:, 1]).all()):
            raise InputError(f"the bounds must be rows of lower, upper; got {box.tolist()}")
        return Space(box)

    @staticmethod
    def described(description: dict[str, Any]) -> "Space":
        """Return a space from a ``description``. It samples and embeds as the original does."""
        space = Space.within(description["bounds"])
        space.angles, space.rotations = (tuple(description[k]) for k in ("angles", "rotations"))
        return space

    def description(self) -> dict[str, Any]:
        """Return the bounds, angles and rotations in a form that JSON can hold."""
        angles, rotations = list(self.angles), list(self.rotations)
        return {"bounds": self.bounds.tolist(), "angles": angles, "rotations": rotations}

    def admits(self, bounds: Array) -> bool:
        """Say whether a model that was made for some (d, 2) bounds may be used in this space."""
        return bool((np.abs(bounds - self.bounds) <= 1e-4 * (1 + np.diff(self.bounds))).all())

    def require_same(self, other: "Space", what: str) -> None:
        """Raise a ``ModelError`` unless a model of this space can be used in another.

        Args:
            other: The space in which the model is to be used.
            what: Names the model in the message.
        """
        if self.dimension != other.dimension:
            reason = f"{self.dimension} numbers to a state, and this one has {other.dimension}"
        elif (self.angles, self.rotations) != (other.angles, other.rotations):
            reason = f"other kinds of parts: {self.description()}, against {other.description()}"
        elif not other.admits(self.bounds):
            reason = f"the bounds {self.bounds.tolist()}, and this one has {other.bounds.tolist()}"
        else:
            return
        raise ModelError(f"{what} was made for a space with {reason}")

    @functools.cached_property
    def reals(self) -> list[int]:
        """The columns that are neither angles nor parts of quaternions."""
        turning = {*self.angles, *(first + k for first in self.rotations for k in range(4))}
        return [column for column in range(self.dimension) if column not in turning]

    @functools.cached_property
    def straight(self) -> int:
        """The number of leading columns whose Euclidean distance bounds a motion's length below."""
        return self.dimension if self.flat else 0

    @functools.cached_property
    def search_width(self) -> int:
        """The numbers in the embedding by which compiled code finds a state's neighbours."""
        if self.is_product and self.compiled:
            return self.compiled[1].width
        return (
            self.dimension if self.flat else self.embedded(np.zeros((1, self.dimension))).shape[1]
        )

    @functools.cached_property
    def extent(self) -> float:
        """The longest distance in the space."""
        bounds = self.bounds * self.weights[:, None] if self.is_weighted else self.bounds
        return math.hypot(*(high - low for low, high in bounds.tolist()))

    @functools.cached_property
    def spacing(self) -> float:
        """How far apart the states are at which a proxy scores a motion."""
        return self.extent / _STATES_PER_EXTENT or 1.0

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return (n, d) uniform states."""
        low, high = self.bounds.T
        q = low + (high - low) * rng.random((n, self.dimension))
        for first in self.rotations:
            q[:, first : first + 4] = rng.normal(size=(n, 4))
        return self.wrapped(q)

    def wrapped(self, q: Array) -> Array:
        """Return (n, d) states with angles in [-pi, pi) and unit quaternions."""
        q, angles = q.copy(), list(self.angles)
        if not (angles or self.rotations):
            return q
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            turned = (q[:, angles] + np.pi) % (2 * np.pi) - np.pi
            inside = (-np.pi <= q[:, angles]) & (q[:, angles] < np.pi)
            q[:, angles] = np.where(inside, q[:, angles], np.where(turned == np.pi, -np.pi, turned))
            for first in self.rotations:
                part = q[:, first : first + 4]
                part /= np.linalg.norm(part, axis=1, keepdims=True)
        return q

    def clipped(self, q: Array) -> Array:
        """Return the nearest (n, d) states of the space."""
        return np.minimum(np.maximum(self.wrapped(q), self.bounds[:, 0]), self.bounds[:, 1])

    def embedded(self, q: Array) -> Array:
        """Return (n, e) points that are near each other where the states are."""
        if not (self.angles or self.rotations):
            return q * self.weights
        parts = [q[:, self.reals] * self.weights[self.reals]]
        for k in self.angles:
            parts.append(self.weights[k] * np.column_stack([np.cos(q[:, k]), np.sin(q[:, k])]))
        for k in self.rotations:  # Products, since q and -q are the same rotation.
            products = q[:, k : k + 4, None] * q[:, None, k : k + 4]
            parts.append(self.weights[k] / math.sqrt(2) * products.reshape(-1, 16))
        return np.concatenate(parts, axis=1)

    def distance(self, a: Array, b: Array) -> float:
        """Return the length of the motion from one (d,) state to another."""
        return (
            math.dist(a * self.weights, b * self.weights) if self.is_weighted else math.dist(a, b)
        )

    def length(self, path: Array) -> float:
        """Return the length of (n, d) waypoints."""
        rows = (path * self.weights if self.is_weighted else path).tolist()
        return sum(itertools.starmap(math.dist, itertools.pairwise(rows)), 0.0)

    def interpolate(self, a: Array, b: Array, fractions: Any) -> Array:
        """Return the (n, d) states at some fractions of the motion from a to b."""
        return a + np.asarray(fractions).reshape(-1, 1) * (b - a)

    def detailed(self, path: Array) -> Array:
        """Return the same motion with the waypoints that a user needs to follow it."""
        return path

    def along(self, a: Array, b: Array) -> Array:
        """Return states of a motion at most ``spacing`` apart, with both of its ends."""
        count = int(self.distance(a, b) / self.spacing) + 1
        return self.interpolate(a, b, np.arange(count + 1) / count)
