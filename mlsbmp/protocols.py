"""What a learned component has to offer: one batched method, on arrays."""

from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]


@runtime_checkable
class Sampler(Protocol):
    """A guess at where samples are useful. A share of samples always stays uniform.

    A sampler that also has ``observe(q, free)`` is told the (n, d) states that a user's checker has
    seen since the last call, with their (n,) outcomes.
    """

    def sample(self, n: int, rng: np.random.Generator) -> ArrayLike:
        """Return (n, d) states."""


@runtime_checkable
class CostToGo(Protocol):
    """A guess at the cost of the best path. It may be wrong: it only chooses samples."""

    def estimate(self, q: Array, goal: Array) -> ArrayLike:
        """Return (n,) costs from (n, d) states to a (d,) goal."""


@runtime_checkable
class Proxy(Protocol):
    """A cheap guess at clearance. It may be wrong: paths are verified on the true geometry.

    A proxy may also have ``gradient(q) -> (n, d)``; without one, repair takes finite differences.
    """

    def clearance(self, q: Array) -> ArrayLike:
        """Return (n,) values for (n, d) states, positive where a state is free."""


@runtime_checkable
class Steering(Protocol):
    """A guess at how to drive a vehicle. It may be wrong: the true equations are followed.

    It may also have ``duration(states, targets) -> (k,)`` in seconds. If it has ``senses = True``
    it is a policy: its targets are (k, 2) positions, and both methods also get (k, 32) ranges.
    """

    def control(self, states: Array, targets: Array) -> ArrayLike:
        """Return the (k, m) controls to apply at (k, n) states, toward (k, n) targets."""


@runtime_checkable
class EdgeSelector(Protocol):
    """A guess at which edge of a path to check next. It only orders the checks."""

    def score(self, features: Array) -> ArrayLike:
        """Return (k,) scores for k edges, whose columns are ``lazy.FEATURES``. The highest wins."""


class SoFar(NamedTuple):
    """A query that is under way, and has a path.

    Attributes:
        times: (k,) seconds into the query at which each better path was found.
        costs: Their (k,) costs.
        now: The seconds that have passed.
        direct: The distance from start to goal, were there no obstacles.
        expected: On a ``Map``, the length of a rough route between them; elsewhere NaN.
    """

    times: Array
    costs: Array
    now: float
    direct: float
    expected: float


@runtime_checkable
class Stop(Protocol):
    """A guess at when more planning no longer pays. It is asked only once there is a path."""

    def should_stop(self, so_far: SoFar) -> bool:
        """Say whether the last of the paths will do."""
