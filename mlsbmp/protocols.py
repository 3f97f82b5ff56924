"""What a learned component has to offer: one batched method, on arrays.

Any component may also have ``bind(problem)``, which is called at the start of each query and
returns the component for that query; and ``prepare_for(problem)``, for work that only its first
query needs, which is called before the clock starts.
"""

from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]


def never() -> bool:
    """A stopping condition that does not ever hold."""
    return False


def shortcut_of(component: Any, quick: str, *plain: str) -> Any:
    """Return a component's method that stands in for others, unless just those are overridden.

    A subclass or a wrapper that changes a plain method then has its change used.
    """
    owner = getattr(method := getattr(component, quick, None), "__self__", None)
    for name in plain:
        if owner is None or owner is not getattr(getattr(component, name, None), "__self__", None):
            return None
    for kind in type(owner).__mro__:
        if quick in vars(kind):
            return method
        if not vars(kind).keys().isdisjoint(plain):
            break
    return None


@runtime_checkable
class Sampler(Protocol):
    """A guess at where samples are useful. A share of samples always stays uniform.

    A sampler that also has ``observe(q, free)`` is told the (n, d) states that a user's checker has
    seen since the last call, with their (n,) outcomes.

    Optional attributes are ``uniform_share``, the share of uniform samples that it is mixed with;
    and ``in_path_order``, true if its samples run from start to goal along likely paths, so that an
    optimal planner must not drop or displace any.
    """

    def sample(self, n: int, rng: np.random.Generator) -> ArrayLike:
        """Return (n, d) states."""


@runtime_checkable
class GuidedSampler(Sampler, Protocol):
    """A sampler that can also say how to extend a tree from a given state.

    ``rrt-connect`` and ``clearance-rrt`` then grow a second pair of trees along its proposals, in
    the pauses of their plain search. Other planners call ``sample``.

    Optional attributes are ``parts``, the number of groups of joints that are moved one at a time
    (1 by default), and ``patience``, the plain samples before it is first asked (64).
    """

    def extend_toward(
        self, state: Array, target: Array, part: int, rng: np.random.Generator
    ) -> ArrayLike:
        """Return (k, w, d) proposals of w waypoints each that lead on from a (d,) state.

        They are tried in order, up to twenty, until three waypoints of one are free. An empty
        array says that this part has nowhere to go.
        """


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
        expected: On a ``Map``, an estimate of the shortest path's length; elsewhere NaN.
    """

    times: Array
    costs: Array
    now: float
    direct: float
    expected: float


@runtime_checkable
class Stop(Protocol):
    """A guess at when more planning no longer pays. It is asked only once there is a path.

    Two optional attributes make asking cheaper. ``not_before`` is the seconds until which it is not
    asked. With ``uses_expected = False`` no route is searched for, and ``SoFar.expected`` is NaN.
    """

    def should_stop(self, so_far: SoFar) -> bool:
        """Say whether the last of the paths will do."""
